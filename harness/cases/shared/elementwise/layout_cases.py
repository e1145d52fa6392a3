"""Cases about layout: ranks and sizes, broadcasts, constant operands and resizing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Sample, shapes
from harness.cases.extras import resized
from harness.cases.sample import Lookup
from harness.cases.shapes import MAIN_TYPES, OperandShapes
from harness.cases.shared.elementwise.sampling import Effort
from harness.cases.shared.elementwise.subject import Subject
from harness.cases.shared.index_width import BEYOND_24_BITS, PLANE_24, with_large_count
from harness.model import Shape
from harness.ops.record import FUSED

_DISTINCT = 4096  # a larger tensor picks its values among so many
_PLAIN: Shape = (3, 7, 11)
_IMAGE: Shape = (2, 3, 5, 7)
# Other options get one case for each path that a kernel commonly has, with enough elements that they matter.
_VARIANT_LAYOUTS = (
    OperandShapes((_PLAIN, (11,))),
    OperandShapes(((7, 1), _PLAIN)),
    OperandShapes((_PLAIN, ())),
    OperandShapes(((), _PLAIN), (0,)),
    OperandShapes((_IMAGE, (7,)), (1,)),  # a bias
)


def layout_cases(subject: Subject) -> Iterator[Case]:
    if subject.effort is not Effort.FULL:
        layouts, resizes = _some_layouts(subject), subject.effort is Effort.COMMON
    elif subject.main:
        layouts, resizes = _all_layouts(subject), not subject.lowered or subject.sampling.lowered_resizes
    else:
        layouts, resizes = _variant_layouts(subject), False
    for layout in layouts:
        yield subject.case(layout.label, _laid_out(subject, layout))
    if subject.sampling.longest and subject.op.broadcasting and subject.main and subject.type == "float32":
        largest = subject.sample(
            [(PLANE_24[0], 1), PLANE_24[1:]]
        )  # whole operands would take too much memory
        yield subject.case(BEYOND_24_BITS, with_large_count(largest))
    if resizes:
        steps = [step if _takes(subject, step) else step[:1] * subject.op.arity for step in shapes.RESIZES]
        by_name = dict(zip(subject.names, zip(*steps, strict=True), strict=True))
        yield subject.case("resize", resized(subject.sample(steps[0]), **by_name))


def _takes(subject: Subject, operands: Sequence[Shape]) -> bool:
    if not subject.op.broadcasting:
        return len(operands) == subject.op.arity and len(set(operands)) == 1
    return subject.op.broadcasts_a or np.broadcast_shapes(*operands) == operands[0]


def _some_layouts(subject: Subject) -> Iterator[OperandShapes]:
    layouts: tuple[OperandShapes, ...] = shapes.RARE_LAYOUTS if subject.main else shapes.RARE_LAYOUTS[2:3]
    if subject.effort is Effort.COMMON:
        layouts = (*shapes.COMMON_LAYOUTS, *subject.sampling.layouts)
    for layout in layouts:
        if subject.op.arity == 1 and not layout.constant and len(set(layout.shapes)) == 1:
            layout = OperandShapes(layout.shapes[:1])
        elif not subject.op.broadcasts_a and not _takes(subject, layout.shapes):
            # The first operand grows, so that the second one's broadcast is still tried.
            whole = np.broadcast_shapes(*layout.shapes)
            if whole == layout.shapes[1]:
                continue
            layout = OperandShapes((whole, layout.shapes[1]), layout.constant)
        if _takes(subject, layout.shapes):
            yield layout


def _all_layouts(subject: Subject) -> Iterator[OperandShapes]:
    arity, main = subject.op.arity, subject.type in MAIN_TYPES
    large = [shapes.LARGE_SHAPE] if subject.type == "float32" else []
    for shape in (*shapes.SHAPES, *(shapes.MORE_SHAPES if main else ()), *large):
        yield OperandShapes((shape,) * arity)
    yield OperandShapes((shapes.CONSTANT,) * arity, tuple(range(arity)))
    if subject.op.broadcasting:
        for a, b in (*shapes.BROADCASTS, *(shapes.MORE_BROADCASTS if main else ())):
            yield from (OperandShapes((a, b)), OperandShapes((b, a)))
        for fed, constant in shapes.CONSTANT_OPERANDS:
            yield from (OperandShapes((fed, constant), (1,)), OperandShapes((constant, fed), (0,)))


def _variant_layouts(subject: Subject) -> Iterator[OperandShapes]:
    """Other types than the main ones try the broadcasts with one activation only, which has both limits."""
    main = subject.type in MAIN_TYPES
    yield OperandShapes((_IMAGE,) * subject.op.arity)
    if subject.op.broadcasting and (main or subject.variant.get(FUSED, "RELU6") == "RELU6"):
        yield from _VARIANT_LAYOUTS
    if main and subject.variant.get(FUSED) == "RELU6":
        yield OperandShapes(((2, 3, 2, 16), (16,)), (1,))  # a bias of whole vectors


def _laid_out(subject: Subject, layout: OperandShapes) -> Sample:
    if layout.label == "constant":
        return subject.sample([shapes.CONSTANT] * subject.op.arity, layout.constant)
    sample, shape = subject.sample(*layout), layout.shapes[0]

    def picks(_: Sample, rng: Rng, profile: Profile) -> Lookup:
        table = tuple(map(np.concatenate, zip(*subject.feeds(rng, profile, _DISTINCT), strict=True)))
        rows = [start + rng.randint(_DISTINCT, size=shape, dtype=np.int64) for start in (0, _DISTINCT)]
        return subject.lookup(table, rows)

    return replace(sample, joint_fill=picks) if math.prod(shape) > _DISTINCT else sample
