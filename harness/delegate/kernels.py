"""Entries of a backend's kernel table, and the choice among them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from harness.errors import Unsupported, UsageError, resolve_name
from harness.model import Operation
from harness.model.schema import TYPE_CODES
from harness.ops import find_activation, find_operator

Kernel: TypeAlias = Callable[..., Any]  # from the node's input arrays to its output, or a sequence of them
Preparer: TypeAlias = Callable[[Any, Operation], Kernel]  # (backend, node), called when a model is loaded
Names: TypeAlias = str | Iterable[str]

FLOATS = ("float32", "float16")
INTEGERS = ("int8", "int16", "int32")
QUANTIZED = ("qint8", "quint8", "qint16")
# What a kernel takes that only moves stored values.
ANY_TYPE = (*(dtype.name for dtype in TYPE_CODES), *QUANTIZED, "qint32", "qint64")
SUB_BYTE = ("int4", "qint4", "uint4", "quint4", "int2", "qint2")  # only constants have these
FUSABLE = ("LOGISTIC", "TANH", "RELU", "RELU6", "HARD_SWISH")  # what our backends fold into a producer

_TYPE_NAMES = (
    ["resource"]
    + [dtype.name for dtype in TYPE_CODES]
    + [f"q{d.name}" for d in TYPE_CODES if np.issubdtype(d, np.integer)]
    + list(SUB_BYTE)
)


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


@dataclass(frozen=True)
class Entry:
    op: str
    types: tuple[str, ...]
    where: Mapping[str, tuple[Any, ...]]  # the values that it takes, for each option that it limits
    prepare: Preparer
    owner: type  # the backend class that it was added to
    in_place: bool
    fuses: tuple[str, ...]
    weight_formats: bool  # it knows each `Tensor.weight_format`

    def takes_options(self, node: Operation) -> bool:
        return all(node.options[option] in values for option, values in self.where.items())


class Choice(NamedTuple):
    operation: Operation
    entry: Entry


def entries(
    ops: Names,
    types: Names,
    where: Mapping[str, Any],
    prepare: Preparer,
    owner: type,
    in_place: bool,
    fuses: Names,
    weight_formats: bool,
) -> list[Entry]:
    """Checks every name now, so that a typo is an error and not a kernel that never runs."""
    type_names = tuple(resolve_name("type", name, _TYPE_NAMES) for name in _listed(types))
    activations = tuple(map(find_activation, _listed(fuses)))
    found = []
    for operator in map(find_operator, _listed(ops)):
        if in_place and not operator.elementwise:
            raise UsageError(f"{operator.name} is not elementwise, so its kernel cannot work in place")
        limits = {
            option: tuple(operator.complete_options({option: value})[option] for value in _listed(values))
            for option, values in where.items()
        }
        found.append(
            Entry(operator.name, type_names, limits, prepare, owner, in_place, activations, weight_formats)
        )
    return found


def choose(candidates: Sequence[Entry], node: Operation) -> Entry:
    """The first of an operator's entries that takes the node."""
    of_type = [entry for entry in candidates if node.type in entry.types]
    if of_type and (weights := next((each for each in node.inputs if each.weight_format), None)):
        of_type = [entry for entry in of_type if entry.weight_formats]
        if not of_type:
            raise Unsupported(f"no kernel for a tensor that {weights.weight_format}")
    for entry in of_type:
        if entry.takes_options(node):
            return entry
    if not candidates:
        raise Unsupported("no kernel")
    if not of_type:
        types = dict.fromkeys(name for entry in candidates for name in entry.types)
        raise Unsupported(f"no kernel for {node.type}, only for {', '.join(types)}")
    limited = sorted({option for entry in of_type for option in entry.where})
    raise Unsupported(f"no kernel for {', '.join(f'{name}={node.options[name]}' for name in limited)}")
