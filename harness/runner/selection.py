"""Selects the cases that --op, --dtype, --case, --depth, --seed and --shard ask for."""

import shlex
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from harness.cases import Case
from harness.cases.depth import DEFAULT, DEPTHS, QUICK, THOROUGH, most_informative_first, seed_in
from harness.cases.generated.names import case_named
from harness.cases.ops import composite
from harness.cases.suite import all_cases, named_cases
from harness.errors import UsageError, resolve_name, unknown
from harness.ops import OPERATORS, find_operator
from harness.runner import values
from harness.runner.features import TYPES
from harness.runner.matching import PatternIndex
from harness.runner.result import is_users
from harness.runner.scope import Scope
from harness.runner.sharding import Shard


def _operator_or_composite(name: str) -> str:
    return resolve_name("composite", name, composite.NAMES) if "." in name else find_operator(name).name


class Selection:
    """Raises UsageError for an operator, a depth or a case that does not exist."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.ops = [_operator_or_composite(name) for name in given.get("op", ())]
        self.types = [resolve_name("dtype", name, TYPES) for name in given.get("dtype", ())]
        self.depth = resolve_name("depth", given.get("depth", DEFAULT), DEPTHS)
        if "seed" in given and self.depth != THOROUGH:
            raise UsageError("--seed needs --depth thorough; the other cases are seeded from their names")
        self.seed = values.seed(given.get("seed", "0")) if self.depth == THOROUGH else None
        self.shard = Shard.parse(given["shard"]) if "shard" in given else None
        self._patterns = given.get("case", ())
        if ours := [pattern for pattern in self._patterns if not is_users(pattern)]:
            matched = {pattern for case in self._whole for pattern in self._index.matching(case.name)}
            if missing := [pattern for pattern in ours if pattern not in matched]:
                raise self._no_such_case(missing[0])
        if self.types and not self._patterns and not self._whole:
            of = f" of {' or '.join(self.ops)}" if self.ops else ""
            raise UsageError(f"no {self.depth} case{of} has the dtype {' or '.join(self.types)}")

    @cached_property
    def cases(self) -> list[Case]:
        if not self.shard:
            return self._whole
        ours = self.shard.part(case.name for case in self._whole)
        return [case for case in self._whole if case.name in ours]

    @property
    def scope(self) -> Scope:
        options = {"op": self.ops, "dtype": self.types, "case": self._patterns}
        chosen = [shlex.join([f"--{name}", value]) for name, own in options.items() for value in own]
        if not self.shard:
            return Scope(self.depth, self.seed, selection=chosen)
        names = [case.name for case in self._whole]
        return Scope(self.depth, self.seed, self.shard.record(names), names, chosen)

    @cached_property
    def _whole(self) -> list[Case]:
        """The selected cases of all shards together."""
        # Listing the cases of every operator takes a while, and most patterns name theirs.
        named = {pattern.partition("-")[0] for pattern in self._patterns}
        ops = named if named <= OPERATORS.keys() else ()
        found = {case.name: case for case in all_cases(ops, self.depth, self.seed or 0)}
        for pattern in self._patterns:  # a random case's name says how to make it
            if pattern not in found and (generated := case_named(pattern)):
                found[pattern] = generated
            if (seed := seed_in(pattern)) is not None:
                found |= {c.name: c for c in all_cases(ops, THOROUGH, seed) if fnmatchcase(c.name, pattern)}
        # A pattern that matches nothing else asks for the thorough depth's cases that it matches.
        matched = {pattern for name in found for pattern in self._index.matching(name)}
        if self.depth == DEFAULT and (left := set(self._patterns) - matched):
            found |= {c.name: c for c in named_cases(ops) if left & self._index.matching(c.name)}
        return most_informative_first(filter(self.selects, found.values()))

    def cases_among(self, ops: Collection[str]) -> list[Case]:
        """The selected cases of these operators, or of all. Listing only a few operators saves a second."""
        if ops and not (self.ops or self.types or self._patterns or self.shard):
            return most_informative_first(all_cases(ops, self.depth, self.seed or 0))
        return [case for case in self.cases if not ops or case.op in ops]

    @cached_property
    def _index(self) -> PatternIndex:
        return PatternIndex(self._patterns)

    def selects(self, case: Case) -> bool:
        by_name = not self._patterns or bool(self._index.matching(case.name))
        by_type = not self.types or case.type in self.types or case.dtype in self.types
        return (
            by_name and by_type and (not self.ops or case.op in self.ops or not case.ops.isdisjoint(self.ops))
        )

    def _no_such_case(self, pattern: str) -> UsageError:
        op = pattern.partition("-")[0]
        if matching := [
            case for case in named_cases({op} & OPERATORS.keys()) if fnmatchcase(case.name, pattern)
        ]:
            if self.depth == QUICK and any(map(self.selects, matching)):
                return UsageError(f"no quick case matches {pattern!r}; leave out --depth")
            if self.types and not any({case.type, case.dtype} & {*self.types} for case in matching):
                return UsageError(
                    f"no case in {' or '.join(self.types)} matches {pattern!r}; leave out --dtype"
                )
            return UsageError(f"no case of {' or '.join(self.ops)} matches {pattern!r}; leave out --op")
        nearby = named_cases([op] if op in OPERATORS else OPERATORS.keys() & self.ops)
        error = unknown("case", pattern, [case.name for case in nearby])
        if "did you mean" in str(error):
            return error
        return UsageError(
            f"no case matches {pattern!r}; names look like RELU6-float32-values, and * is a wildcard"
        )
