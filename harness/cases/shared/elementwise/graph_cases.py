"""Cases about context: the operator between neighbours, with shared and tapped tensors.

Most neighbours are exact and monotonic, so they carry the operator's bound through unchanged.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, Run, quantization
from harness.cases.building import FOLDED_ACTIVATIONS, build_graph
from harness.cases.shared.elementwise.sampling import Effort
from harness.cases.shared.elementwise.subject import Subject
from harness.model import Array, Shape, Tensor
from harness.ops.builder import GraphBuilder
from harness.reference.propagation import expect_graph
from harness.reference.registry import expect_node
from harness.reference.shared.definition import DEFINITIONS

_SHAPE: Shape = (2, 5, 13)


def graph_cases(subject: Subject) -> Iterator[Case]:
    if not subject.main or subject.effort is Effort.RARE:
        return
    neighbour = _neighbour(subject)
    consumer = "RELU6" if subject.dtype.kind == "f" else neighbour  # one that delegates like to fuse
    yield subject.case(f"graph_then_{consumer}", partial(_consumed, subject, consumer, False))
    yield subject.case(f"graph_output_and_then_{neighbour}", partial(_consumed, subject, neighbour, True))
    if consumer != neighbour:
        yield subject.case(f"graph_output_and_then_{consumer}", partial(_consumed, subject, consumer, True))
    yield subject.case(f"graph_input_shared_with_{neighbour}", partial(_shared_input, subject, neighbour))
    if subject.op.arity == 2 and not subject.sampling.tame:  # no value is harmless in both places
        yield subject.case("graph_same_tensor_twice", partial(_same_tensor, subject))
    if subject.op.activations and subject.type in ("float32", "float16", "qint8"):
        for name in FOLDED_ACTIVATIONS:
            if name != consumer:
                yield subject.case(f"graph_then_{name}", partial(_activated, subject, name))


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


def _consumed(subject: Subject, consumer: str, tapped: bool, rng: Rng, profile: Profile) -> BuiltCase:
    """operator -> y -> consumer -> z. If `tapped`, y is an output too, and comes after z."""
    feeds = subject.feeds(rng, profile, [_SHAPE] * subject.op.arity)
    operands, y = subject.tensors(feeds[0], subject.scheme)
    z = replace(y, name="z")
    builder = GraphBuilder()
    node = subject.add_to(builder, operands, y)
    builder.add(consumer, [y], z)
    runs = []
    for feed in feeds:
        expected = subject.expect(node, feed, profile)
        after = expected.through(_exact_step(consumer, y))
        runs.append(Run(feed, (after, expected) if tapped else (after,), feed))
    return BuiltCase(builder.graph(z, y) if tapped else builder.graph(z), tuple(runs))


def _activated(subject: Subject, consumer: str, rng: Rng, profile: Profile) -> BuiltCase:
    """operator -> y -> activation -> z, with y across the activation's bends but short of its tails."""
    scheme = quantization.fused_schemes(subject.dtype)["limits_inside"] if subject.scheme else None
    feeds = []
    for _ in range(2):
        pool = [subject.draw(rng, profile, (1024,), source) for source in subject.sources(scheme)]
        near = np.arange(1024) if scheme else np.flatnonzero(np.abs(subject.function(*pool)) < 8)
        feeds.append(tuple(values[np.resize(near, _SHAPE)] for values in pool))
    operands, y = subject.tensors(feeds[0], scheme)
    z = replace(y, name="z")
    if scheme:
        z = replace(
            z, quantization=DEFINITIONS[consumer].op.fixed_output.get(subject.type) or scheme.inputs[0]
        )
    builder = GraphBuilder()
    subject.add_to(builder, operands, y)
    builder.add(consumer, [y], z)
    graph = builder.graph(z)
    return BuiltCase(graph, tuple(Run(feed, expect_graph(graph, feed, profile), feed) for feed in feeds))


def _shared_input(subject: Subject, neighbour: str, rng: Rng, profile: Profile) -> BuiltCase:
    """The first operand is an intermediate that is read again later, so it must not be overwritten."""
    feeds = subject.feeds(rng, profile, [_SHAPE] * subject.op.arity)
    (shared, *rest), y = subject.tensors(feeds[0], subject.scheme)
    source, z = replace(shared, name="source"), replace(shared, name="z")
    builder = GraphBuilder()
    builder.add(neighbour, [source], shared)
    node = subject.add_to(builder, [shared, *rest], y)
    later = builder.add(neighbour, [shared], z)
    step = _exact_step(neighbour, shared)
    runs = []
    for first, *others in feeds:
        fed = np.negative(first) if neighbour == "NEG" else first  # so that the operand stays in its domain
        operands = (step(fed), *others)
        reread = expect_node(later, operands[:1], profile)
        runs.append(Run((fed, *others), (subject.expect(node, operands, profile), *reread), operands))
    return BuiltCase(builder.graph(y, z), tuple(runs))


def _same_tensor(subject: Subject, rng: Rng, profile: Profile) -> BuiltCase:
    feeds = subject.feeds(rng, profile, [_SHAPE] * 2)
    (a, _), y = subject.tensors(feeds[0], subject.scheme)
    builder = GraphBuilder()
    node = subject.add_to(builder, [a, a], y)
    runs = (Run((x,), (subject.expect(node, (x, x), profile),), (x, x)) for x, _ in feeds)
    built = BuiltCase(builder.graph(y), tuple(runs))
    if not built.blind_spots:
        return built
    # x / x may be just below 1, so its floor may be 0 throughout. With x added, an output of zeros is wrong.
    builder.add("ADD", [y, a], z := replace(y, name="z"))
    return build_graph(builder.graph(z), ((x,) for x, _ in feeds), profile)
