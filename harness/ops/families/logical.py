"""LOGICAL_AND, LOGICAL_OR and LOGICAL_NOT."""

from collections.abc import Callable, Iterator, Sequence

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial
from harness.cases.hazards import ORDINARY
from harness.model import Array, Operation
from harness.ops.elementwise.predicate import Predicate
from harness.ops.record import register
from harness.ops.results import exact
from harness.ops.trials import named_case


class Logical(Predicate):
    def __init__(self, name: str, arity: int, function: Callable[..., Array]) -> None:
        """`function` works on 0 and 1."""
        self.name, self.arity, self.function, self.types = name, arity, function, {"bool": 1}

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return (exact(self.function(*(x.astype(int) for x in inputs)), node.output, profile),)

    def value_cases(self, type_name: str) -> Iterator[Case]:
        yield named_case(self.name, type_name, ORDINARY, self._values)

    def _values(self, rng: Rng, profile: Profile) -> Trial:
        return self.trial("bool", self.draw(rng, profile, "bool", [(1023,)] * self.arity, 2), profile, {})


LOGICAL_AND = register(Logical("LOGICAL_AND", 2, lambda a, b: a * b))
LOGICAL_OR = register(Logical("LOGICAL_OR", 2, lambda a, b: a + b - a * b))
LOGICAL_NOT = register(Logical("LOGICAL_NOT", 1, lambda x: 1 - x))
