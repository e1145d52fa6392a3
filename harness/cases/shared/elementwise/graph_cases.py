"""Cases about context: the operator between neighbours, with shared and tapped tensors."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Sample, quantization
from harness.cases.drawing import draw_vector
from harness.cases.extras import FOLDED_ACTIVATIONS, followed_by, preceded_by, read_twice, with_node
from harness.cases.fills import times
from harness.cases.sample import NodeSpec
from harness.cases.shared.elementwise.sampling import Effort
from harness.cases.shared.elementwise.subject import Feed, Subject
from harness.model import Array, Quantization, Shape
from harness.reference.shared.definition import DEFINITIONS

_SHAPE: Shape = (2, 5, 13)


def graph_cases(subject: Subject) -> Iterator[Case]:
    if not subject.main or subject.effort is Effort.RARE:
        return
    alone, scheme = subject.sample([_SHAPE] * subject.op.arity), subject.scheme
    neighbour = "RELU" if scheme else "NEG"
    consumer = "RELU6" if subject.dtype.kind == "f" else neighbour  # one that delegates like to fuse

    def then(op: str, tapped: bool) -> Sample:
        return followed_by(alone, op, tapped, exact_step=_exact_step(op, scheme.output if scheme else None))

    yield subject.case(f"graph_then_{consumer}", then(consumer, False))
    for op in dict.fromkeys((neighbour, consumer)):
        yield subject.case(f"graph_output_and_then_{op}", then(op, True))
    yield subject.case(f"graph_input_shared_with_{neighbour}", _shared_input(subject, alone, neighbour))
    if subject.op.arity == 2 and not subject.sampling.tame:  # no value is harmless in both places
        twice = replace(read_twice(alone, "a", "b"), fallbacks=(_plus_the_input,))
        yield subject.case("graph_same_tensor_twice", twice)
    if subject.op.activations and subject.type in ("float32", "float16", "qint8"):
        for name in FOLDED_ACTIVATIONS:
            if name != consumer:
                yield subject.case(f"graph_then_{name}", _activated(subject, name))


def _exact_step(op: str, parameters: Quantization | None) -> Callable[[Array], Array]:
    """Says what the neighbour does to stored values. Its output has the parameters of its input."""
    steps: dict[str, Callable[[Array], Array]] = {
        "NEG": np.negative,
        "RELU": lambda x: np.maximum(x, parameters.zero_point if parameters else 0),
        "RELU6": lambda x: np.clip(x, 0, 6),
    }
    return steps[op]


def _activated(subject: Subject, consumer: str) -> Sample:
    """The operator's results lie across the activation's bends, but short of its tails."""
    scheme = quantization.fused_schemes(subject.dtype)["limits_inside"] if subject.scheme else None
    alone = subject.sample([_SHAPE] * 2, scheme=scheme)

    def feed(rng: Rng, profile: Profile) -> Feed:
        pool = [draw_vector(spec, 1024, rng, profile) for spec in alone.inputs.values()]
        near = np.arange(1024) if scheme else np.flatnonzero(np.abs(subject.function(*pool)) < 8)
        return tuple(values[np.resize(near, _SHAPE)] for values in pool)

    sample = followed_by(subject.drawn_together(alone, lambda *given: [feed(*given), feed(*given)]), consumer)
    fixed = DEFINITIONS[consumer].op.fixed_output.get(subject.type)
    return sample.change("z", quantization=fixed or scheme.inputs[0]) if scheme else sample


def _shared_input(subject: Subject, alone: Sample, neighbour: str) -> Sample:
    """The first operand is an intermediate that is read again later, so it must not be overwritten."""
    name = subject.names[0]
    if neighbour == "NEG":  # so that the operand stays in its domain
        alone = alone.change(name, fill=times(alone.tensors[name].fill, -1))
    step = _exact_step(neighbour, subject.sources(subject.scheme)[0])
    return with_node(
        preceded_by(alone, name, neighbour, exact_step=step), NodeSpec(neighbour, (name,), ("z",))
    )


def _plus_the_input(sample: Sample) -> Sample:
    """x / x may be just below 1, so its floor may be 0 throughout. With x added, zeros are wrong."""
    return replace(with_node(sample, NodeSpec("ADD", ("y", "a"), ("z",))), outputs=("z",))
