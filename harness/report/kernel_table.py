"""Which backend has a kernel for which operator and type, from the records and the kernel tables."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from harness.cases import Case
from harness.delegate import KernelBackend
from harness.ops import OPERATORS


def _order(type_name: str) -> tuple[int, str, int]:
    kind, bits = re.findall(r"(\D*)(\d*)", type_name)[0]
    return (0 if kind == "float" else 1 if kind[0] == "q" else 2), kind, int(bits or 0)


def support_rows(listed: Iterable[Case], backends: Mapping[str, type[KernelBackend]]) -> Iterator[list[str]]:
    """For each operator: its name, its count of cases, their types, and those that each backend takes."""
    names: dict[str, list[str]] = {}
    for case in listed:
        names.setdefault(case.op, []).append(case.name)
    for op, cases in names.items():
        own = (name for name in cases if not re.search("-(lowered|converted)", name))  # those are other nodes
        types = sorted({name.split("-")[1] for name in own}, key=_order)
        cells = (_taken(backend, op, types) for backend in backends.values())
        label = f"{op} (custom)" if OPERATORS[op].attributes else op
        yield [label, str(len(cases)), " ".join(types), *cells]


def _taken(backend: type[KernelBackend], op: str, types: Sequence[str]) -> str:
    entries = backend.kernel_entries(op)
    # The types of such a node's cases are those of other nodes.
    if entries and (OPERATORS[op].calls_subgraphs or not OPERATORS[op].arity):
        return "all"
    taken = [name for name in types if any(name in entry.types for entry in entries)]
    return "all" if len(taken) == len(types) else " ".join(taken) or "none"
