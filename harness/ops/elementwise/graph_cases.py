"""Cases about context: the operator between neighbours, with shared and tapped tensors.

The neighbours are exact and monotonic, so they carry the operator's bound through unchanged.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Run, Trial
from harness.model import Array, Shape, Tensor
from harness.ops.builder import GraphBuilder
from harness.ops.elementwise.expectation import expect
from harness.ops.elementwise.subject import Subject
from harness.ops.record import OPERATORS

_SHAPE: Shape = (2, 5, 13)


def graph_cases(subject: Subject) -> Iterator[Case]:
    if not subject.main:
        return
    neighbour = _neighbour(subject)
    consumer = "RELU6" if subject.dtype.kind == "f" else neighbour  # one that delegates like to fuse
    yield subject.case(f"graph_then_{consumer}", partial(_consumed, subject, consumer, False))
    yield subject.case(f"graph_output_and_then_{neighbour}", partial(_consumed, subject, neighbour, True))
    if consumer != neighbour:
        yield subject.case(f"graph_output_and_then_{consumer}", partial(_consumed, subject, consumer, True))
    yield subject.case(f"graph_input_shared_with_{neighbour}", partial(_shared_input, subject, neighbour))
    if subject.op.arity == 2:
        yield subject.case("graph_same_tensor_twice", partial(_same_tensor, subject))


def _neighbour(subject: Subject) -> str:
    return "RELU" if subject.scheme else "NEG"


def _exact_step(op: str, tensor: Tensor) -> Callable[[Array], Array]:
    """The neighbour on stored values. Its output has the parameters of its input."""
    steps: dict[str, Callable[[Array], Array]] = {
        "NEG": np.negative,
        "RELU": lambda x: np.maximum(x, tensor.zero_point),
        "RELU6": lambda x: np.clip(x, 0, 6),
    }
    return steps[op]


def _consumed(subject: Subject, consumer: str, tapped: bool, rng: Rng, profile: Profile) -> Trial:
    """operator -> y -> consumer -> z. If `tapped`, y is an output too, and comes after z."""
    feeds = subject.feeds(rng, profile, [_SHAPE] * subject.op.arity)
    operands, y = subject.tensors(feeds[0], subject.scheme)
    z = replace(y, name="z")
    builder = GraphBuilder()
    node = builder.add(subject.op.name, operands, y, subject.options)
    builder.add(consumer, [y], z)
    runs = []
    for feed in feeds:
        expected = expect(subject.op, node, feed, profile)
        after = expected.through(_exact_step(consumer, y))
        runs.append(Run(feed, (after, expected) if tapped else (after,), feed))
    return Trial(builder.graph(z, y) if tapped else builder.graph(z), tuple(runs))


def _shared_input(subject: Subject, neighbour: str, rng: Rng, profile: Profile) -> Trial:
    """The first operand is an intermediate that is read again later, so it must not be overwritten."""
    feeds = subject.feeds(rng, profile, [_SHAPE] * subject.op.arity)
    (shared, *rest), y = subject.tensors(feeds[0], subject.scheme)
    source, z = replace(shared, name="source"), replace(shared, name="z")
    builder = GraphBuilder()
    builder.add(neighbour, [source], shared)
    node = builder.add(subject.op.name, [shared, *rest], y, subject.options)
    later = builder.add(neighbour, [shared], z)
    step = _exact_step(neighbour, shared)
    runs = []
    for first, *others in feeds:
        fed = np.negative(first) if neighbour == "NEG" else first  # so that the operand stays in its domain
        operands = (step(fed), *others)
        reread = OPERATORS[neighbour].expect(later, operands[:1], profile)
        runs.append(Run((fed, *others), (expect(subject.op, node, operands, profile), *reread), operands))
    return Trial(builder.graph(y, z), tuple(runs))


def _same_tensor(subject: Subject, rng: Rng, profile: Profile) -> Trial:
    feeds = subject.feeds(rng, profile, [_SHAPE] * 2)
    (a, _), y = subject.tensors(feeds[0], subject.scheme)
    builder = GraphBuilder()
    node = builder.add(subject.op.name, [a, a], y, subject.options)
    runs = (Run((x,), (expect(subject.op, node, (x, x), profile),), (x, x)) for x, _ in feeds)
    return Trial(builder.graph(y), tuple(runs))
