"""Lists the cases of LOGICAL_AND, LOGICAL_OR and LOGICAL_NOT."""

from collections.abc import Iterator

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.building import named_case
from harness.cases.hazards import ORDINARY
from harness.cases.registry import cases_for
from harness.cases.shared.predicates import PredicateCases
from harness.ops.logical import LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR
from harness.ops.shared.predicate import Predicate


class LogicalCases(PredicateCases):
    def value_cases(self, type_name: str) -> Iterator[Case]:
        yield named_case(self.name, type_name, ORDINARY, self._values)

    def _values(self, rng: Rng, profile: Profile) -> BuiltCase:
        return self.build("bool", self.draw(rng, profile, "bool", [(1023,)] * self.arity, 2), profile, {})


@cases_for(LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT)
def logical_cases(op: Predicate) -> Iterator[Case]:
    return LogicalCases(op).cases()
