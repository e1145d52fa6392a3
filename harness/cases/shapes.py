"""The shapes and broadcasts that cases use. They appear in case names: add to them, never edit one."""

from collections.abc import Iterable
from typing import NamedTuple

from harness.cases.rng import Rng
from harness.model import Shape

MAIN_TYPES = ("float32", "qint8", "bool")  # those that delegates optimize most, which get the most shapes
# With float32, one for each width and kind that kernels tell apart.
FREQUENT_TYPES = ("float16", "int32", "quint8", "qint16")

# For every type: the lowest and highest rank, rank 3, a batch above 1, a length that leaves a tail at
# every vector width, a dimension that overflows 16 bits, and no elements at all.
SHAPES: tuple[Shape, ...] = ((), (127,), (70001,), (2, 3, 5), (2, 3, 5, 7), (2, 2, 3, 1, 2, 2, 3), (2, 0, 3))
# For the types that delegates optimize most: the other ranks, lengths around a whole vector, and the
# layouts of GPU textures.
MORE_SHAPES: tuple[Shape, ...] = (
    *((length,) for length in (0, 1, 7, 16, 33, 1026)),
    (3, 5),
    (1, 7, 3),
    (5, 1, 4),
    (1, 4, 6, 8),
    (3, 2, 2, 1),
    (2, 3, 1, 4, 5),
    (2, 1, 3, 2, 2, 3),
)
LARGE_SHAPE: Shape = (2, 257, 257, 4)  # above 2^19 elements, which splits across threads and grids
# What samplers draw from, where any rank will do.
EVERY_RANK: tuple[Shape, ...] = (
    (),
    (19,),
    (5, 8),
    (2, 3, 5),
    (1, 4, 6, 3),
    (2, 1, 3, 2, 4),
    (2, 1, 2, 3, 1, 2),
)
# For the tables of fast paths: each parity of height and width, with and without a batch.
IMAGE_FACTORS = {"batch": (1, 2), "height": (8, 7), "width": (8, 13)}
ROW_LENGTHS = (4, 16, 19, 64, 261, 1031)  # whole vectors and chunks, and each with a rest
RESIZED: tuple[Shape, ...] = ((2, 3, 5), (4, 7, 9), (1, 2, 3), (2, 3, 5))  # larger, smaller, and back
CONSTANT: Shape = (3, 7, 211)  # of a constant that is folded at load: more than a page holds

# Each pair is also tried the other way round.
BROADCASTS: tuple[tuple[Shape, Shape], ...] = (
    ((2, 3, 5), ()),
    ((3, 4, 19), (19,)),
    ((4, 4, 4), (4, 1)),  # equal sizes, so that the wrong axis fits too
    ((5, 1), (1, 7)),
    ((2, 3, 5, 7), (2, 1, 1, 7)),
    ((2, 1, 4, 1, 3), (3, 1, 5, 1)),
    ((2, 1, 2, 1, 3, 1, 2), (1, 3, 1, 2, 1, 2, 1)),  # no two dimensions can be merged
    ((2, 0, 3), (1, 3)),
)
MORE_BROADCASTS: tuple[tuple[Shape, Shape], ...] = (
    ((67,), (1,)),
    ((1, 1, 6), (6,)),  # the same elements at another rank
    ((3, 5, 4), (3, 1, 4)),
    ((3, 5, 4), (1, 5, 4)),
    ((3, 1, 6), (1, 6, 1)),  # as many elements on each side, yet a broadcast
    ((2, 3, 5, 7), (2, 3, 5, 1)),
    ((2, 3, 5, 7), (3, 1, 1)),
    ((2, 3, 1, 2, 5, 1), (3, 4, 1, 1, 2)),
    ((3, 131, 1), (1, 1, 173)),  # above 2^16 elements
)
# The other operand is a constant with the second shape.
CONSTANT_OPERANDS: tuple[tuple[Shape, Shape], ...] = (
    ((2, 3, 5), (2, 3, 5)),
    ((2, 3, 5), ()),
    ((2, 3, 5, 7), (7,)),
    ((3, 1), (2, 3, 5)),
)


def frequent(types: Iterable[str]) -> list[str]:
    """Picks the types that get all the cases of an operator that only moves values."""
    return [name for name in types if name in ("float32", "qint8", "int64", *FREQUENT_TYPES)]


def label(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"


def broadcast_of(rng: Rng, shape: Shape) -> Shape:
    """Draws a shape that broadcasts to this one: itself, a scalar, its last axis, or with axes at 1."""
    stretched = tuple(length if rng.rand() < 0.5 else 1 for length in shape[rng.randint(2) :])
    return (shape, shape, (), shape[-1:], stretched)[rng.randint(5)]


class OperandShapes(NamedTuple):
    """The shapes of a node's operands, and the places of those that are constants."""

    shapes: tuple[Shape, ...]
    constant: tuple[int, ...] = ()

    @property
    def label(self) -> str:
        if len(self.constant) == len(self.shapes):
            return "constant"
        if len(set(self.shapes)) == 1 and not self.constant:
            return f"shape_{label(self.shapes[0])}"
        suffix = "".join(f"-constant_{'ab'[side]}" for side in self.constant)
        return f"shapes_{'_and_'.join(map(label, self.shapes))}{suffix}"


# For two operands. These are one for each loop that a kernel commonly has.
RARE_LAYOUTS = (
    OperandShapes(((2, 3, 5, 7), (2, 3, 5, 7))),
    OperandShapes(((2, 3, 5), ()), (1,)),
    OperandShapes(((19,), (3, 4, 19))),
    OperandShapes(((2, 1, 4, 1, 3), (3, 1, 5, 1))),
)
# Every shape and broadcast, but only the simplest broadcasts both ways round.
COMMON_LAYOUTS = (
    *(OperandShapes((shape, shape)) for shape in SHAPES),
    *(OperandShapes(pair) for pair in BROADCASTS),
    *(OperandShapes((b, a)) for a, b in BROADCASTS[:3]),
    *(OperandShapes(pair, (1,)) for pair in CONSTANT_OPERANDS[:3]),
    OperandShapes(((), (2, 3, 5)), (0,)),
    OperandShapes(((2, 3, 5), (3, 1)), (0,)),
    OperandShapes(((3, 7, 11), (3, 7, 11)), (0, 1)),
)
# Larger, the same elements in another shape, smaller, and back; a broadcast comes and goes.
RESIZES: tuple[tuple[Shape, Shape], ...] = (
    ((2, 3, 5), (2, 3, 5)),
    ((4, 7, 9), (4, 1, 9)),
    ((9, 7, 4), (9, 7, 1)),
    ((1, 2, 3), (2, 1, 3)),
    ((2, 3, 5), (2, 3, 5)),
)
