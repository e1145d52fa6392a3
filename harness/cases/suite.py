"""Lists the cases of every operator."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from harness.cases import Case
from harness.cases.complex_operands import complex_cases
from harness.cases.converted import converted_cases
from harness.cases.depth import DEFAULT, THOROUGH, at_depth, seed_in
from harness.cases.drawn import drawn_cases
from harness.cases.generated.fixed_sample import generated_cases
from harness.cases.graphs.cases import graph_cases
from harness.cases.ops import CASES
from harness.ops.names import find_operator
from harness.ops.record import OPERATORS


def all_cases(ops: Iterable[str] = (), depth: str = DEFAULT, seed: int = 0) -> list[Case]:
    """The cases of the named operators, or of all."""
    return at_depth(named_cases(ops), depth, seed)


def named_cases(ops: Iterable[str] = ()) -> list[Case]:
    """Lists every case that needs no seed: those of the default depth, and then the others."""
    chosen = sorted({find_operator(name).name for name in ops} or OPERATORS)
    with _no_garbage_collection():
        listed = [*converted_cases(chosen), *generated_cases()]
        cases = (
            case
            for op in chosen
            for case in (*CASES[op](), *complex_cases(op), *graph_cases(op), *drawn_cases(op), *listed)
            if case.op == op
        )
        return sorted(cases, key=lambda case: case.is_thorough_only)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Nearly every object that listing makes is kept, so a collection would only walk them again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def find_case(name: str) -> Case | None:
    """Returns None for a name that is not the suite's, such as that of a user's own check."""
    op = name.partition("-")[0]
    return _by_name(op, seed_in(name)).get(name) if op in OPERATORS else None


@cache
def _by_name(op: str, seed: int | None) -> dict[str, Case]:
    return {
        case.name: case for case in (named_cases([op]) if seed is None else all_cases([op], THOROUGH, seed))
    }
