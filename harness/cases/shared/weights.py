"""Constants that a model stores in fewer bytes, and the graphs that unpack them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Rng
from harness.cases.building import build_graph, draw, draw_runs
from harness.model import Array, Quantization, Shape, Tensor
from harness.model.graph import dtype_of
from harness.ops.builder import GraphBuilder


def draw_weights(rng: Rng, profile: Profile, type_name: str, shape: Shape) -> Array:
    values = draw(rng, profile, type_name, shape)
    return values >> 4 if type_name.endswith("int4") else values


def per_channel(rng: Rng, type_name: str, count: int, axis: int, symmetric: bool = False) -> Quantization:
    """Scales up to 16 times apart, which half precision holds as normal numbers."""
    lowest, reach = {"qint16": (2**-12, 0), "qint4": (2**-3, 3)}.get(type_name, (2**-7, 60))
    scales = lowest * rng.permutation(np.linspace(1.1, 15.7, count))
    zero_points = rng.randint(-reach, reach + 1, count) + 128 * (type_name == "quint8")
    symmetric = symmetric or dtype_of(type_name) == np.int16
    return Quantization(
        tuple(scales.astype(np.float32).tolist()), tuple((zero_points * (not symmetric)).tolist()), axis
    )


def then_added(weights: Tensor, unpacking: Sequence[str], rng: Rng, profile: Profile) -> BuiltCase:
    """Delegates unpack weights at load, and only for a node that they run themselves."""
    builder, x = GraphBuilder(), Tensor("x", np.dtype(np.float32), weights.shape)
    for op in unpacking:
        dense = replace(weights, name="dense", data=None, sparsity=None) if op == "DENSIFY" else None
        weights = builder.call(op, weights, into=dense)
    graph = builder.graph(builder.call("ADD", x, weights))
    feeds = [(values,) for values in draw_runs(rng, profile, "float32", x.shape)]
    return build_graph(graph, feeds, profile)
