"""Names generated graphs, so that a name alone rebuilds its graph.

A name is `OPERATOR-type-fuzz_PROFILE_SEED_NUMBER`. That seeds the generator. If anything was vetoed on the
way, a last part follows, which has a bit for each question that the generator asked.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from harness.accuracy.profiles import PROFILES, Profile
from harness.cases import BuiltCase, Case, seeded
from harness.cases.case import name_for
from harness.cases.generated import operators
from harness.cases.generated.generator import Vetoes, generate
from harness.cases.ops import SAMPLERS
from harness.errors import Unsupported
from harness.model import Operation

_MOST_STARTS = 500  # tried for one graph. A backend that takes none of so many takes nothing
_NAME = re.compile(
    rf"(?P<stem>(?P<op>\w+)-(?P<type>\w+)-fuzz_(?P<profile>{'|'.join(PROFILES)})_\d+_\d+)(_(?P<vetoes>[0-9a-z]{{1,999}}))?"
)


@dataclass(frozen=True, eq=False, kw_only=True)
class GeneratedCase(Case):
    """Generating a graph also builds it under one profile, and that work is kept."""

    profile: Profile
    built: BuiltCase

    def build(self, profile: Profile) -> BuiltCase:
        return self.built if profile == self.profile else super().build(profile)


class _Answers:
    """Records the answers of some vetoes, or without any gives those that were recorded."""

    def __init__(self, vetoes: Vetoes | None, bits: int = 0) -> None:
        self._vetoes, self.bits, self._asked = vetoes, bits, 0

    def operator(self, op: str, type_name: str) -> bool:
        return self._next(self._vetoes is not None and self._vetoes.operator(op, type_name))

    def nodes(self, nodes: Sequence[Operation]) -> bool:
        return self._next(self._vetoes is not None and self._vetoes.nodes(nodes))

    def _next(self, vetoed: bool) -> bool:
        self.bits |= vetoed << self._asked
        self._asked += 1
        return bool(self.bits >> self._asked - 1 & 1)


def numbered_case(
    profile: Profile, seed: int, number: int, ops: Sequence[str] = (), vetoes: Vetoes | None = None
) -> Case:
    """Gives a graph that starts with one of these operators, or with any."""
    rng, starts = seeded(f"start of graph {seed} {number}"), operators.starts(tuple(ops))
    for attempt in count():
        op, type_name = operators.choose(rng, starts)
        stem = name_for(op, type_name, f"fuzz_{profile.name}_{seed}_{number}")
        if attempt == _MOST_STARTS:
            vetoes = None  # the graph's verdict will say why the backend declines it
        try:
            if not (vetoes and vetoes.operator(op, type_name)):
                return _case(stem, op, type_name, profile, _Answers(vetoes))
        except Unsupported:
            if attempt > 2 * _MOST_STARTS:
                break
    raise Unsupported(f"no graph with {' or '.join(ops)} could be generated")


def is_generated(name: str) -> bool:
    """Tells by the form of a name alone, so it generates nothing."""
    return "-fuzz_" in name and bool(_NAME.fullmatch(name))


def case_named(name: str) -> Case | None:
    """Returns None for a name that is not that of a generated graph."""
    if not (found := _NAME.fullmatch(name)) or found["op"] not in operators.weights():
        return None
    if found["type"] not in operators.TENSOR_TYPES.intersection(SAMPLERS[found["op"]].types):
        return None
    answers = _Answers(None, int(found["vetoes"] or "0", 36))
    try:
        case = _case(found["stem"], found["op"], found["type"], PROFILES[found["profile"]], answers)
    except Unsupported:
        return None
    return case if case.name == name else None


def _case(stem: str, op: str, type_name: str, profile: Profile, answers: _Answers) -> Case:
    sample, built = generate(op, type_name, seeded(stem), profile, answers)
    name = f"{stem}_{np.base_repr(answers.bits, 36).lower()}" if answers.bits else stem
    return GeneratedCase(name, sample, profile=profile, built=built)
