"""Lists the cases of DENSIFY."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, Run
from harness.cases.building import HAZARDS, draw, named_case
from harness.cases.registry import cases_for
from harness.cases.shapes import label
from harness.cases.shared.weights import per_channel, then_added
from harness.model import Quantization, Shape, Sparsity, Tensor
from harness.ops.builder import GraphBuilder
from harness.ops.densify import DENSIFY
from harness.ops.record import Operator
from harness.reference.registry import expect_node

# The shape, the order of traversal, and for each level `d` if it is dense or `s` if it is compressed.
# Then the size of a block, for each axis that has one.
_Layout = tuple[Shape, str, str, dict[int, int]]
_AS_CONVERTERS_WRITE: tuple[_Layout, ...] = (
    ((9, 13), "01", "ds", {}),
    ((8, 3, 2, 12), "0123", "ddds", {}),
    ((6, 16), "012", "dsd", {1: 4}),
    ((5, 48), "012", "dsd", {1: 16}),
)
_OTHERS: tuple[_Layout, ...] = (
    ((37,), "0", "s", {}),
    ((7, 7), "10", "ds", {}),
    ((9, 13), "01", "ss", {}),
    ((9, 13), "01", "sd", {}),
    ((3, 5), "01", "dd", {}),
    ((4, 4, 4), "201", "dss", {}),
    ((3, 4, 5), "120", "sds", {}),
    ((2, 1, 3, 2, 2, 1, 3), "0123456", "dddsdds", {}),
    ((12, 5), "012", "dsd", {0: 4}),
    ((8, 12), "0123", "dsdd", {0: 2, 1: 3}),
    ((8, 12), "1023", "ssdd", {0: 2, 1: 3}),
    ((8, 12), "0132", "dsdd", {0: 2, 1: 3}),
    ((4, 2, 3, 8), "012345", "dddsdd", {0: 2, 3: 4}),
    ((12, 16), "0123", "dsdd", {0: 4, 1: 4}),  # a square block fits transposed too
    ((300, 7), "01", "ds", {}),  # segments of 16 bits
    ((3, 1031), "01", "ds", {}),  # indices of 16 bits
    ((2, 70001), "01", "ds", {}),  # and of 32
)


@cases_for(DENSIFY)
def densify_cases(_: Operator) -> Iterator[Case]:
    for type_name in ("float32", "float16", "qint8"):
        case = partial(named_case, "DENSIFY", type_name)
        for layout in _AS_CONVERTERS_WRITE + (_OTHERS if type_name == "float32" else _OTHERS[-4:-1]):
            shape, order, levels, blocks = layout
            block = label(tuple(blocks.get(axis, 1) for axis in range(len(shape))))
            topic = f"shape_{label(shape)}-order_{order}-levels_{levels}" + f"-blocks_{block}" * bool(blocks)
            words = "DEQUANTIZE_and_" * (type_name != "float32")
            yield case(f"{topic}-graph_then_{words}ADD", partial(_consumed, type_name, layout))
            if layout in _AS_CONVERTERS_WRITE:
                yield case(topic, partial(_alone, type_name, layout, ()))
    for hazard, values in HAZARDS.items():
        yield named_case("DENSIFY", "float32", hazard, partial(_alone, "float32", _OTHERS[0], values))


def _sparse(type_name: str, layout: _Layout, rng: Rng, profile: Profile) -> Tensor:
    shape, order, levels, blocks = layout
    kept = rng.rand(*(size // blocks.get(axis, 1) for axis, size in enumerate(shape))) < 0.45
    for axis, size in enumerate(kept.shape):
        if size > 2:  # an empty row, so that a level has nothing to list
            np.moveaxis(kept, axis, 0)[rng.randint(1, size - 1)] = False
    kept.flat[[0, -1]] = True
    for axis, size in blocks.items():
        kept = kept.repeat(size, axis)
    data = draw(rng, profile, type_name, shape)
    data[~kept] = 0
    given: Quantization | None = None
    if type_name == "qint8":
        given = per_channel(rng, type_name, shape[0], 0, symmetric=True)
    compressed = tuple(level == "s" for level in levels)
    sparsity = Sparsity(tuple(map(int, order)), compressed, tuple(blocks), tuple(blocks.values()))
    return Tensor("x", data.dtype, shape, given, data, sparsity=sparsity)


def _alone(
    type_name: str, layout: _Layout, special: tuple[float, ...], rng: Rng, profile: Profile
) -> BuiltCase:
    x, builder = _sparse(type_name, layout, rng, profile), GraphBuilder()
    assert x.data is not None
    if special:
        x.data.flat[[0, x.data.size // 2, -1]] = np.resize(special, 3)
    node = builder.add("DENSIFY", [x], replace(x, name="y", data=None, sparsity=None))
    run = Run((), expect_node(node, [x.data], profile))
    return BuiltCase(builder.graph(node.output), (run, run))


def _consumed(type_name: str, layout: _Layout, rng: Rng, profile: Profile) -> BuiltCase:
    weights = replace(_sparse(type_name, layout, rng, profile), name="weights")
    return then_added(weights, ["DENSIFY"] + ["DEQUANTIZE"] * (type_name != "float32"), rng, profile)
