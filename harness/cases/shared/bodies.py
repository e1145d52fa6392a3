"""Builds the bodies of scatters and windows, and draws the terms that they combine."""

from dataclasses import replace

import numpy as np

from harness.cases import Draw, Fill, Sample, TensorSpec
from harness.cases.extras import with_node
from harness.cases.fills import ordinary, with_landmarks
from harness.model import Array, Graph, Quantization, Tensor
from harness.model.graph import dtype_of
from harness.model.limits import limits_of
from harness.ops.builder import GraphBuilder
from harness.ops.shared.stablehlo import FUNCTIONS, UPDATE

ARITHMETIC = ("ADD", "MUL", "MAXIMUM", "MINIMUM")
BODY = 1  # the index of its subgraph


def terms(function: str, count: int) -> Fill:
    """Draws values of which `count` can be combined in any order without leaving the type's range."""

    def fill(draw: Draw) -> Array:
        rng, kind = draw.rng, draw.dtype.kind
        if kind == "b":  # about half of the results are true
            is_neutral = rng.rand(*draw.shape) < 0.5 ** (1 / count)
            return np.asarray(is_neutral == (function in ("ALL", "MUL", "MINIMUM")))
        if function not in ("ADD", "MUL"):
            return with_landmarks(draw)
        if kind == "f" and function == "ADD":
            return ordinary(draw)
        signs = 1 if kind == "u" else 2 * rng.randint(2, size=draw.shape, dtype=np.int64) - 1
        if kind == "f":
            return draw.format.round(signs * (1 + rng.rand(*draw.shape)) * 0.7)
        most = min(limits_of(draw.dtype).max, 2**63 - 1)
        most = most // count if function == "ADD" else int(0.99 * most ** (1 / count))
        return np.asarray(signs * (1 + rng.randint(most, size=draw.shape, dtype=np.int64)))

    return fill


def body(function: str, x: TensorSpec, builtin: bool = False) -> Graph:
    """With `builtin`, its node is TFLite's own operator and not StableHLO's. OR has only that form."""
    assert x.quantization is None or isinstance(x.quantization, Quantization)
    a, b, y = (Tensor(name, dtype_of(x.type), (), x.quantization) for name in ("old", "new", "combined"))
    builder = GraphBuilder([a, b])
    if function == UPDATE:
        return builder.graph(b)
    spellings = [op for op, each in FUNCTIONS.items() if each == function]
    return builder.graph(builder.call(spellings[builtin or function == "ANY"], a, b, into=y))


def beside_another_body(sample: Sample, option: str, function: str) -> Sample:
    """Adds a second node that differs only in its body, which a cache or a merge may overlook."""
    other = replace(sample.node, outputs=("z",), options={**sample.node.options, option: BODY + 1})
    subgraphs = {**sample.subgraphs, BODY + 1: body(function, sample.tensors["x"])}
    return replace(with_node(sample, other), subgraphs=subgraphs)
