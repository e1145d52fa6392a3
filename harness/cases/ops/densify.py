"""Lists the cases of DENSIFY.

`order_201-levels_dss-blocks_1x4` gives the axes in the order of traversal, whether each level is dense or
sparse, and the shape of a block.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import Case, Draw, Sample, case_of, cases_for, named, one_node, sampler, tensor
from harness.cases.extras import followed_by, not_finite
from harness.cases.fills import ordinary
from harness.cases.shapes import EVERY_RANK, label
from harness.cases.shared.conversions import symmetric_rows, then_added
from harness.model import Array, Shape, Sparsity
from harness.ops.densify import DENSIFY
from harness.ops.record import Operator

_TYPES = ("float32", "float16", "qint8")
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


def _mostly_zeros(blocks: dict[int, int], draw: Draw) -> Array:
    kept = draw.rng.rand(*(size // blocks.get(axis, 1) for axis, size in enumerate(draw.shape))) < 0.45
    for axis, size in enumerate(kept.shape):
        if size > 2:  # an empty row, so that a level has nothing to list
            np.moveaxis(kept, axis, 0)[draw.rng.randint(1, size - 1)] = False
    kept.flat[[0, -1]] = True
    for axis, size in blocks.items():
        kept = kept.repeat(size, axis)
    return np.where(kept, ordinary(draw), 0)


def _sparse(op: Operator, type_name: str, layout: _Layout) -> Sample:
    shape, order, levels, blocks = layout
    compressed = tuple(level == "s" for level in levels)
    sparsity = Sparsity(tuple(map(int, order)), compressed, tuple(blocks), tuple(blocks.values()))
    fill, scales = partial(_mostly_zeros, blocks), symmetric_rows if type_name == "qint8" else None
    x = tensor(type_name, shape, fill=fill, quantization=scales, constant=True, sparsity=sparsity)
    return one_node(op, {"x": x})


@sampler(DENSIFY, _TYPES, {"shape": EVERY_RANK[1:]})
def densify(op: Operator, type_name: str, shape: Shape) -> Sample:
    """Only the last axis is compressed, as converters write it."""
    return _sparse(op, type_name, (shape, "0123456"[: len(shape)], "s".rjust(len(shape), "d"), {}))


@cases_for(DENSIFY)
def densify_cases(op: Operator) -> Iterator[Case]:
    for type_name in _TYPES:
        for layout in _AS_CONVERTERS_WRITE + (_OTHERS if type_name == "float32" else _OTHERS[-4:-1]):
            shape, order, levels, blocks = layout
            name, alone = (
                f"shape_{label(shape)}-order_{order}-levels_{levels}",
                _sparse(op, type_name, layout),
            )
            if blocks:
                name += f"-blocks_{label(tuple(blocks.get(axis, 1) for axis in range(len(shape))))}"
            if type_name == "float32":
                yield case_of(f"{name}-graph_then_ADD", then_added(alone))
            else:
                unpacked = followed_by(alone, "DEQUANTIZE")
                yield case_of(f"{name}-graph_then_DEQUANTIZE_and_ADD", then_added(unpacked))
            if layout in _AS_CONVERTERS_WRITE:
                yield case_of(name, alone)
    yield from named(not_finite(densify(op, "float32", (37,)), "x", places=lambda _: [0, 18, 36]))
