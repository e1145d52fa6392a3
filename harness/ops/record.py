"""The questions that every operator's record answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import Case
from harness.model import Array, Operation, Shape


class Operator(ABC):
    name: str
    arity: int  # how many inputs it has

    # The delegate layer uses these three.

    @abstractmethod
    def validate(self, node: Operation) -> None:
        """Raises InvalidModel if the node breaks the operator's rules, Unsupported if it is beyond them."""

    @abstractmethod
    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        """Raises InvalidModel if the input shapes do not go together."""

    @abstractmethod
    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        """Raises InvalidInput where TFLite refuses to compute. The arrays may be on a device."""

    # No backend may use these.

    @abstractmethod
    def version(self, node: Operation) -> int:
        """The operator version that TFLite's converter would write."""

    @abstractmethod
    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]: ...

    @abstractmethod
    def cases(self) -> Iterator[Case]: ...


OPERATORS: dict[str, Operator] = {}

_Record = TypeVar("_Record", bound=Operator)


def register(record: _Record) -> _Record:
    if record.name in OPERATORS:
        raise ValueError(f"operator {record.name} has two records")
    OPERATORS[record.name] = record
    return record
