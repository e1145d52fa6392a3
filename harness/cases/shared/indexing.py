"""Makes cases from rows of factors, for operators that draw all inputs of a run together."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.building import HAZARDS, NamedFeed, build_node, named_case, one_scale
from harness.cases.combined import combined_cases
from harness.cases.pairwise import Factors, Row, pairwise
from harness.cases.shapes import SHAPES, label
from harness.cases.shared.movement.values import FREQUENT, landmarks, moved_values
from harness.model import Array, Shape
from harness.model.graph import dtype_of
from harness.ops.record import OPERATORS

_RUNS = 3
ROW_LENGTHS = (4, 16, 19, 64, 261, 1031)  # whole vectors and chunks, and each with a rest


@dataclass(frozen=True)
class InputSampler:
    """Draws the inputs of one run."""

    rng: Rng
    profile: Profile
    type: str
    run: int
    hazard: str | None

    def values(self, shape: Shape) -> Array:
        x = moved_values(self.rng, self.profile, self.type, shape)
        if self.hazard:  # every other element, so a scalar has it in every other run
            places = x.reshape(-1)[self.run % 2 :: 2]
            places[:] = np.resize(np.roll(HAZARDS[self.hazard], self.run // 2), places.size)
        return x

    def landmark(self, ahead: int = 0) -> Array:
        """Another one in each run."""
        marks = landmarks(dtype_of(self.type))
        return np.asarray(marks[(self.run + ahead) % marks.size])

    def indices(self, shape: Shape, length: int, dtype: str = "int32") -> Array:
        """In any order and with repeats. Three or more reach both ends."""
        found = np.asarray(self.rng.randint(0, max(length, 1), shape, np.int64))
        if found.size > 2:
            found.flat[self.rng.permutation(found.size)[:2]] = 0, length - 1
        return found.astype(dtype)


def frequent(types: Sequence[str]) -> list[str]:
    """Those of an operator's types that get all its topics."""
    return [name for name in types if name in ("float32", "qint8", "int64", *FREQUENT)]


def only(**row: Any) -> Factors:
    return {name: [value] for name, value in row.items()}


@dataclass(frozen=True)
class Tables:
    """In a row, `constant` and `fed` name inputs, and a factor that is named like an option sets it."""

    op: str
    inputs: Callable[[Row, InputSampler], NamedFeed]
    scaled: tuple[str, ...] = ()  # the tensors that share one quantization; the output is y
    allowed: Callable[[Row], bool] = lambda _: True

    def combined(self, type_name: str, *tables: Factors, topic: str = "") -> Iterator[Case]:
        """Each table stands alone."""

        def build(row: Row, rng: Rng, profile: Profile) -> BuiltCase:
            return self._build(type_name, [row] * _RUNS, None, rng, profile)

        for table in tables:
            yield from combined_cases(self.op, type_name, build, table, allowed=self.allowed, topic=topic)

    def each_value(self, types: Sequence[str], table: Factors) -> Iterator[Case]:
        """A few rows that have every value, for the frequent types that have no table of their own."""
        rows = pairwise([table], self.allowed)
        for type_name in (name for name in types if name in FREQUENT):
            first = zlib.crc32(type_name.encode()) % len(rows)  # so that the types differ in their pairs
            for row in _with_every_value(rows[first:] + rows[:first]):
                yield from self.combined(type_name, only(**row), topic="mixed")

    def case(self, type_name: str, topic: str, row: Row, **changing: Sequence[Any]) -> Case:
        """`changing` has factors that take a new value in each run. A topic in HAZARDS is put in the data."""
        rows: list[Row] = [
            {**row, **dict(zip(changing, each, strict=True))} for each in zip(*changing.values(), strict=True)
        ]
        hazard = next((word for word in topic.split("-") if word in HAZARDS), None)
        build = partial(self._build, type_name, rows or [row] * _RUNS, hazard)
        return named_case(self.op, type_name, topic, build)

    def hazards(self, row: Row) -> Iterator[Case]:
        yield from (self.case("float32", topic, row) for topic in HAZARDS)
        yield self.case("float16", "inf", row)

    def _build(
        self, type_name: str, rows: Sequence[Row], hazard: str | None, rng: Rng, profile: Profile
    ) -> BuiltCase:
        operator, first = OPERATORS[self.op], rows[0]
        constant, fed = (_names(first.get(key)) for key in ("constant", "fed"))
        feeds: list[NamedFeed] = []
        for run, row in enumerate(rows):
            for _ in range(1000):
                feed = self.inputs(row, InputSampler(rng, profile, type_name, run, hazard))
                shaping = {name for at, name in enumerate(feed) if at in operator.constant_inputs}
                changing = feed.keys() - constant - (shaping - fed)
                if not feeds or all(_differ(feed[name], feeds[-1][name]) for name in changing):
                    break
            else:
                raise ValueError(f"{self.op}: {dict(row)} leaves an input no choice of values")
            feeds.append(feed)
        options = {name: first[name] for name in operator.complete_options({}) if name in first}
        shared = one_scale(type_name, *self.scaled)
        return build_node(self.op, feeds, profile, options, constant=constant, quantization=shared, fed=fed)


def _with_every_value(rows: Sequence[Row]) -> Iterator[Row]:
    missing = {item for row in rows for item in row.items()}
    while missing:
        yield (best := max(rows, key=lambda row: len(missing.intersection(row.items()))))
        missing.difference_update(best.items())


def _names(given: str | None) -> set[str]:
    return set(given.split("_and_") if given else ())


def _differ(a: Array | None, b: Array | None) -> bool:
    return a is None or b is None or a.size == 0 or a.tobytes() != b.tobytes()


def one_tensor(row: Row, source: InputSampler) -> NamedFeed:
    return {"x": source.values(row["shape"])}


def tensor_layouts(tables: Tables, types: Sequence[str], row: Row, prefix: str = "") -> Iterator[Case]:
    for type_name in types:
        fewer = [(), (2, 3, 5), (2, 0, 3)] if type_name in frequent(types) else [(2, 3, 5)]
        for shape in SHAPES if type_name == "float32" else fewer:
            yield tables.case(type_name, f"{prefix}shape_{label(shape)}", row, shape=[shape] * 2)
