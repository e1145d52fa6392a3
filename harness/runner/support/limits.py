"""What a support file says, and what that does to a case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from harness.runner.features import SHAPE_TAGS, TAGS, Features, Value, features_of
from harness.runner.known.entry import patterns_for
from harness.runner.matching import PatternIndex
from harness.runner.result import NOT_ASKED, Result, Verdict

EVERY_OPERATOR = "*"


def shown(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass(frozen=True)
class Limit:
    """Allows a feature the listed values, or else those from `low` to `high`."""

    feature: str
    values: tuple[Value, ...] = ()
    low: float | None = None
    high: float | None = None

    def admits(self, value: Value | None) -> bool:
        """A node without the feature is within the limit. A plain type stands for its quantized one too."""
        if value is None:
            return True
        if self.values:
            is_type = self.feature.endswith("type") and isinstance(value, str)
            return value in self.values or (is_type and str(value).removeprefix("q") in self.values)
        if isinstance(value, str):
            return False
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)

    def __str__(self) -> str:
        if self.values:
            return f"{self.feature} {' or '.join(map(shown, self.values))}"
        if self.low is not None and self.high is not None:
            return f"{self.feature} {self.low} to {self.high}"
        return f"{self.feature} up to {self.high}" if self.low is None else f"{self.feature} from {self.low}"


@dataclass(frozen=True)
class Entry:
    """Covers the nodes of these operators that are within every limit, in cases without these tags."""

    ops: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()
    without: frozenset[str] = frozenset()

    def objections(self, node: Features | None, tags: Sequence[str]) -> Iterator[str]:
        if node:
            broken = (each.feature for each in self.limits if not each.admits(node.values.get(each.feature)))
            yield from (f"{node.op} with {name} {shown(node.values[name])}" for name in broken)
        barred = (TAGS[tag] for tag in tags if tag in self.without)
        yield from (f"{node.op} with {words}" if node else words for words in barred)

    def conditions(self) -> Iterator[str]:
        """Puts its limits into words, but for the types."""
        yield from (str(limit) for limit in self.limits if limit.feature != "type")
        yield from ["static shapes"] if self.is_static else []
        yield from (f"no {TAGS[tag]}" for tag in self.other_tags)

    @property
    def is_static(self) -> bool:
        return self.without >= SHAPE_TAGS

    @property
    def other_tags(self) -> list[str]:
        """Those of `without` that static shapes do not imply."""
        implied = SHAPE_TAGS if self.is_static else ()
        return [str(tag) for tag in TAGS if tag in self.without and tag not in implied]

    @property
    def types(self) -> tuple[Value, ...]:
        return next((limit.values for limit in self.limits if limit.feature == "type"), ())


@dataclass(frozen=True)
class Support:
    """A file without entries takes cases out of the scope, but promises nothing about the others."""

    entries: tuple[Entry, ...] = ()
    common: Entry = field(default_factory=Entry)  # holds for every node
    excepted: tuple[str, ...] = ()  # patterns over the names of cases
    backends: tuple[str, ...] = ()
    backend_versions: tuple[tuple[str, str], ...] = ()  # patterns for some of their `versions()`

    @cached_property
    def _excepted(self) -> PatternIndex:
        return PatternIndex(self.excepted)

    @cached_property
    def _by_op(self) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {}
        for entry in self.entries:
            for op in entry.ops:
                found.setdefault(op, []).append(entry)
        return found

    def entries_for(self, op: str) -> list[Entry]:
        """An entry for STABLEHLO_COMPOSITE covers the composites that have names too."""
        names = (op, EVERY_OPERATOR, *(["STABLEHLO_COMPOSITE"] if "." in op else []))
        return [entry for name in names for entry in self._by_op.get(name, ())]

    def excepts(self, case: str) -> bool:
        return bool(patterns_for(case, self._excepted))

    def objection(self, case: str, tags: Sequence[str], nodes: Sequence[str]) -> str | None:
        """Names what the case holds that is not covered. It may get only a part of the tags and nodes."""
        if self.excepts(case):
            return "this case, which it lists under except"
        if found := next(self.common.objections(None, tags), None):
            return found
        for node in map(features_of, nodes):
            if found := next(self.common.objections(node, ()), None):
                return found
            if self.entries:
                each = [list(entry.objections(node, tags)) for entry in self.entries_for(node.op)]
                if all(each):
                    return min(each, key=len, default=[node.op])[0]
        return None

    def within(self, outer: "Support | None") -> "Support":
        """Adds the limits of a file without entries, which kept cases from the run that this describes."""
        if outer is None:
            return self
        common = Entry(
            (), (*outer.common.limits, *self.common.limits), outer.common.without | self.common.without
        )
        return replace(self, common=common, excepted=(*outer.excepted, *self.excepted))

    def covers(self, result: Result) -> bool:
        return result.nodes is not None and not self.objection(result.case, result.tags or (), result.nodes)

    def applied(self, result: Result) -> Result:
        """Makes a result `out_of_scope`, or `declined` if it is `unsupported` within the scope."""
        if result.nodes is None or result.verdict in NOT_ASKED:
            return result
        if objection := self.objection(result.case, result.tags or (), result.nodes):
            return out_of_scope(result, objection)
        if result.verdict == Verdict.UNSUPPORTED and self.entries:
            message = f"{result.message}\nthe support file covers this case"
            return replace(result, verdict=Verdict.DECLINED.value, message=message)
        return result


def out_of_scope(result: Result, objection: str) -> Result:
    """Keeps the result's names, and nothing of what a backend did."""
    message = f"the support file does not cover {objection}"
    return Result(
        result.case,
        result.backend,
        result.op,
        result.dtype,
        result.profile,
        Verdict.OUT_OF_SCOPE.value,
        message=message,
    )
