"""Defines SLICE and STRIDED_SLICE: types, valid nodes and output shapes.

STRIDED_SLICE follows Python's indexing. A shrinking index must be in range. With `offset`, `end` counts from
`begin`.
"""

from typing import NamedTuple

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.shared.movement import data_movement
from harness.ops.shared.movement_operands import vector


class Part(NamedTuple):
    slices: tuple[slice, ...]  # for the first axes of the input; the others stay whole
    shape: Shape  # with the axes that are added, and without those that shrink


def part(node: Operation, x: Shape) -> Part:
    return _slice(node, x) if node.op == "SLICE" else _strided_slice(node, x)


def shape_of_part(node: Operation, x: Shape) -> list[Shape]:
    return [part(node, x).shape]


def _slice(node: Operation, x: Shape) -> Part:
    begins, sizes = vector(node.inputs[1], len(x), lowest=0), vector(node.inputs[2], len(x), lowest=-1)
    slices = []
    for length, begin, size in zip(x, begins, sizes, strict=True):
        if begin + max(size, 0) > length:
            raise InvalidModel(f"begin {begin} and size {size} reach beyond the length {length}")
        slices.append(slice(begin, length if size == -1 else begin + size))
    return Part(tuple(slices), tuple(each.stop - each.start for each in slices))


def _strided_slice(node: Operation, x: Shape) -> Part:
    """Entry i of the operands and bit i of the masks are the i-th item of a Python index."""
    begins = vector(node.inputs[1])
    ends, strides = (vector(tensor, len(begins)) for tensor in node.inputs[2:])

    def marked(mask: str) -> set[int]:
        return {i for i in range(min(len(begins), 32)) if node.options[f"{mask}_mask"] >> i & 1}

    ellipses, open_begin, open_end, shrunk = map(marked, ("ellipsis", "begin", "end", "shrink_axis"))
    added = marked("new_axis") - ellipses
    if len(ellipses) > 1:
        raise InvalidModel("ellipsis_mask has more than one bit set")
    if (spare := len(x) - len(begins) + len(added | ellipses)) < 0:
        raise InvalidModel(f"it slices {len(x) - spare} axes, but the input has the shape {list(x)}")
    slices: list[slice] = []
    shape: list[int] = []
    for i, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        if i in ellipses:
            shape += x[len(slices) : len(slices) + spare]
            slices += [slice(None)] * spare
        elif i in added:
            shape.append(1)
        elif stride == 0:
            raise InvalidModel("a stride is 0")
        else:
            whole = range(x[len(slices)])
            taken = whole[None if i in open_begin else begin : None if i in open_end else end : stride]
            if i in shrunk:
                if (index := taken.start if i in open_begin else begin) not in range(-len(whole), len(whole)):
                    raise InvalidModel(f"the index {index} is outside an axis of length {len(whole)}")
                taken = range(taken.start, taken.start + 1)
            else:
                if node.options["offset"] and i not in open_end:
                    taken = range(taken.start, min(max(taken.start + end, -1), len(whole)), stride)
                shape.append(len(taken))
            slices.append(_as_slice(taken))
    return Part(tuple(slices), (*shape, *x[len(slices) :]))


def _as_slice(taken: range) -> slice:
    """To a slice, the -1 at which a range stops would mean the last element."""
    if len(taken) < 2:
        return slice(taken.start, taken.start + len(taken))
    return slice(taken.start, taken.stop if taken.stop >= 0 else None, taken.step)


SLICE = data_movement(
    "SLICE",
    ("x", "begin", "size"),
    shape_of_part,
    {"int8": 2, "int16": 4, "above_4": 5, "uint32": 6, "float16": 8},
)
STRIDED_SLICE = data_movement(
    "STRIDED_SLICE",
    ("x", "begin", "end", "strides"),
    shape_of_part,
    {
        "int8": 2,
        "bool": 3,
        "above_4": 4,
        "ellipsis_mask": 6,
        "new_axis_mask": 6,
        "uint32": 7,
        "offset": 8,
    },
)
