"""Holds for each operator the function that lists its cases, and the sampler that draws more."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

from harness.cases.case import Case
from harness.cases.pairwise import Row
from harness.cases.rng import Rng
from harness.cases.sample import Sample
from harness.errors import Unsupported
from harness.model import Operation
from harness.ops.record import Operator

_Listing = TypeVar("_Listing", bound=Callable[[Any], Iterable[Case]])
_Make = TypeVar("_Make", bound=Callable[..., Sample])
# The values to choose among, or a function that draws one from the factors before it and "type".
Factor: TypeAlias = Sequence[Any] | Callable[[Rng, Row], Any]
_MOST_TRIES = 64


@dataclass(frozen=True)
class Sampler:
    """Draws ordinary samples of one operator: `make(op, type, **row)` for a random row of its factors.

    The factor `shape` is that of the data input. A caller may give any shape with the rank of a listed one.
    """

    op: Operator
    types: Sequence[str]
    make: Callable[..., Sample]
    factors: Mapping[str, Factor]
    allowed: Callable[[Row], bool]

    def draw(self, rng: Rng, **given: Any) -> Sample:
        """`given` fixes `type` or factors. Raises Unsupported if no row that is allowed goes with them."""
        for _ in range(_MOST_TRIES):
            row = dict(given)
            for name, factor in {"type": self.types, **self.factors}.items():
                if name not in row:
                    row[name] = factor(rng, row) if callable(factor) else factor[rng.randint(len(factor))]
            if self.allowed(row):
                return self.make(self.op, row.pop("type"), **row)
        raise Unsupported(f"{self.op.name} has no sample with {given}")


CASES: dict[str, Callable[[], Iterable[Case]]] = {}
SAMPLERS: dict[str, Sampler] = {}
# Where an operator's rules allow more than a converter writes, this tells whether it could write a node.
CONVERTER_WRITES: dict[str, Callable[[Operation], bool]] = {}


def cases_for(*ops: Operator) -> Callable[[_Listing], _Listing]:
    """Registers `function(op)`, which lists the cases of each of these operators."""

    def add(function: _Listing) -> _Listing:
        for op in ops:
            if op.name in CASES:
                raise ValueError(f"operator {op.name} has two lists of cases")
            CASES[op.name] = partial(function, op)
        return function

    return add


def sampler(
    op: Operator,
    types: Collection[str],
    factors: Mapping[str, Factor],
    allowed: Callable[[Row], bool] = lambda _: True,
) -> Callable[[_Make], _Make]:
    """Registers `function(op, type, **row)` as the operator's sampler."""

    def add(function: _Make) -> _Make:
        if op.name in SAMPLERS:
            raise ValueError(f"operator {op.name} has two samplers")
        SAMPLERS[op.name] = Sampler(op, tuple(types), function, factors, allowed)
        return function

    return add
