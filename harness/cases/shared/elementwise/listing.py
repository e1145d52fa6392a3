"""Gives an elementwise operator its cases and its sampler."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from harness.cases import Case, Rng, Sample, cases_for, sampler, shapes
from harness.cases.pairwise import Row
from harness.cases.shared.elementwise.broadcast_cases import broadcast_cases
from harness.cases.shared.elementwise.graph_cases import graph_cases
from harness.cases.shared.elementwise.layout_cases import layout_cases
from harness.cases.shared.elementwise.resize_cases import resize_cases
from harness.cases.shared.elementwise.sampling import SAMPLINGS, Sampling
from harness.cases.shared.elementwise.shortcut_cases import shortcut_cases
from harness.cases.shared.elementwise.subject import Subject, subjects
from harness.cases.shared.elementwise.value_cases import value_cases
from harness.model import Shape
from harness.ops.shared.elementwise import Elementwise


def sample(op: Elementwise, **details: Any) -> None:
    """Registers the operator's cases. `details` are the fields of `Sampling`."""
    SAMPLINGS[op.name] = Sampling(**details)
    cases_for(op)(_cases)

    def subject(rng: Rng, row: Row) -> Subject:
        """Half of the draws have the usual options."""
        among = _subjects_in(op, row["type"])
        return among[rng.randint(len(among)) if rng.rand() < 0.5 else 0]

    def other(rng: Rng, row: Row) -> Shape:
        return shapes.broadcast_of(rng, row["shape"]) if op.broadcasting else row["shape"]

    factors: dict[str, Any] = {"shape": shapes.EVERY_RANK, "subject": subject}
    factors |= {"other": other, "constant": (False, True)} if op.arity == 2 else {}
    sampler(op, SAMPLINGS[op.name].types or op.types, factors)(_drawn)


def _cases(op: Elementwise) -> Iterator[Case]:
    every = list(subjects(op))
    for subject in every:
        for listing in (value_cases, resize_cases, shortcut_cases, layout_cases, graph_cases):
            yield from listing(subject)
    yield from broadcast_cases(every)
    yield from SAMPLINGS[op.name].more(op)


@cache
def _subjects_in(op: Elementwise, type_name: str) -> list[Subject]:
    return [subject for subject in subjects(op) if subject.type == type_name]


def _drawn(
    op: Elementwise, type_name: str, shape: Shape, subject: Subject, other: Shape = (), constant: bool = False
) -> Sample:
    return subject.sampling.adjust(subject.sample([shape, other][: op.arity], [1] if constant else []))
