"""Cases about layout: ranks and sizes, broadcasts, constant operands and resizing."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, shapes
from harness.cases.shapes import OperandShapes, label
from harness.cases.shared.elementwise.resize_sequence import MOST_OPTIMIZED
from harness.cases.shared.elementwise.sampling import Effort
from harness.cases.shared.elementwise.subject import Subject
from harness.model import Shape
from harness.ops.record import FUSED

_SAMPLE = 4096
_PLAIN: Shape = (3, 7, 11)
_IMAGE: Shape = (2, 3, 5, 7)
# Other options get one case for each path that a kernel commonly has, with enough elements that they matter.
_VARIANT_LAYOUTS: tuple[tuple[Shape, Shape, tuple[int, ...]], ...] = (
    (_PLAIN, (11,), ()),
    ((7, 1), _PLAIN, ()),
    (_PLAIN, (), ()),
    ((), _PLAIN, (0,)),
    (_IMAGE, (7,), (1,)),  # a bias
)


def layout_cases(subject: Subject) -> Iterator[Case]:
    return _all_layouts(subject) if subject.effort is Effort.FULL else _some_layouts(subject)


def _takes(subject: Subject, operands: tuple[Shape, ...]) -> bool:
    if not subject.op.broadcasting:
        return len(operands) == subject.op.arity and len(set(operands)) == 1
    return subject.op.broadcasts_a or np.broadcast_shapes(*operands) == operands[0]


def _some_layouts(subject: Subject) -> Iterator[Case]:
    layouts: tuple[OperandShapes, ...] = shapes.RARE_LAYOUTS if subject.main else shapes.RARE_LAYOUTS[2:3]
    if subject.effort is Effort.COMMON:
        layouts = (*shapes.COMMON_LAYOUTS, *subject.sampling.layouts)
        yield subject.case("resize", partial(_resize, subject))
    for layout in layouts:
        if subject.op.arity == 1 and not layout.constant and len(set(layout.shapes)) == 1:
            layout = OperandShapes(layout.shapes[:1])
        elif not subject.op.broadcasts_a and not _takes(subject, layout.shapes):
            # The first operand grows, so that the second one's broadcast is still tried.
            whole = np.broadcast_shapes(*layout.shapes)
            if whole == layout.shapes[1]:
                continue
            layout = OperandShapes((whole, layout.shapes[1]), layout.constant)
        if not _takes(subject, layout.shapes):
            continue
        if layout.topic == "constant":
            yield subject.case("constant", partial(_layout, subject, (shapes.CONSTANT,) * 2, layout.constant))
        elif math.prod(layout.shapes[0]) > _SAMPLE:
            yield subject.case(layout.topic, partial(_large, subject, layout.shapes[0]))
        else:
            yield subject.case(layout.topic, partial(_layout, subject, *layout))


def _all_layouts(subject: Subject) -> Iterator[Case]:
    arity = subject.op.arity

    def case(topic: str, *operands: Shape, constant: tuple[int, ...] = ()) -> Case:
        return subject.case(topic, partial(_layout, subject, operands, constant))

    def broadcast(a: Shape, b: Shape, constant: tuple[int, ...] = ()) -> Case:
        return case(OperandShapes((a, b), constant).topic, a, b, constant=constant)

    for shape in _shapes(subject):
        if math.prod(shape) > _SAMPLE:
            yield subject.case(f"shape_{label(shape)}", partial(_large, subject, shape))
        else:
            yield case(f"shape_{label(shape)}", *[shape] * arity)
    if not subject.main:
        # Other types try these with one activation only, which has both limits.
        tried = subject.type in MOST_OPTIMIZED or subject.variant.get(FUSED, "RELU6") == "RELU6"
        if subject.op.broadcasting and tried:
            yield from (broadcast(*layout) for layout in _VARIANT_LAYOUTS)
        if subject.variant.get(FUSED) == "RELU6" and subject.type in MOST_OPTIMIZED:
            yield broadcast((2, 3, 2, 16), (16,), (1,))  # a bias of whole vectors
        return
    yield case("constant", *[shapes.CONSTANT] * arity, constant=tuple(range(arity)))
    if not subject.lowered or subject.sampling.lowered_resizes:
        yield subject.case("resize", partial(_resize, subject))
    if subject.op.broadcasting:
        more = shapes.MORE_BROADCASTS if subject.type in MOST_OPTIMIZED else ()
        for a, b in (*shapes.BROADCASTS, *more):
            yield from (broadcast(a, b), broadcast(b, a))
        for fed, constant in shapes.CONSTANT_OPERANDS:
            yield from (broadcast(fed, constant, (1,)), broadcast(constant, fed, (0,)))


def _shapes(subject: Subject) -> Iterator[Shape]:
    if not subject.main:
        yield _IMAGE
        return
    yield from shapes.SHAPES
    if subject.type in MOST_OPTIMIZED:
        yield from shapes.MORE_SHAPES
    if subject.type == "float32":
        yield shapes.LARGE_SHAPE


def _layout(
    subject: Subject, operands: tuple[Shape, ...], constant: tuple[int, ...], rng: Rng, profile: Profile
) -> BuiltCase:
    return subject.build(subject.feeds(rng, profile, operands), profile, subject.scheme, constant)


def _large(subject: Subject, shape: Shape, rng: Rng, profile: Profile) -> BuiltCase:
    """Random picks from a sample, so that the expectation is worked out once for each distinct value."""
    feeds = subject.feeds(rng, profile, [(_SAMPLE,)] * subject.op.arity)
    sample = subject.build(feeds, profile, subject.scheme)
    runs = tuple(run.take(rng.randint(_SAMPLE, size=shape, dtype=np.int64)) for run in sample.runs)
    graph, _ = subject.model(runs[0].inputs, subject.scheme)
    return BuiltCase(graph, runs)


def _resize(subject: Subject, rng: Rng, profile: Profile) -> BuiltCase:
    operands = [step if _takes(subject, step) else step[:1] * subject.op.arity for step in shapes.RESIZES]
    feeds = [subject.feeds(rng, profile, each)[0] for each in operands]
    return subject.build(feeds, profile, subject.scheme)
