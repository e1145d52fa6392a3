"""Lists the cases that every operator gets which only moves or picks values."""

import zlib
from collections.abc import Callable, Iterator, Sequence

from harness.cases import Case, Sample, case_of, named, table
from harness.cases.extras import INF, not_finite, with_special
from harness.cases.pairwise import Factors, Row
from harness.cases.shapes import FREQUENT_TYPES
from harness.cases.tables import only, rows_with_every_value
from harness.ops.record import Operator


def special_value_cases(sample: Callable[[str], Sample], *names: str) -> Iterator[Case]:
    """`sample` makes the usual sample of a type, and the named tensors get the special values."""
    yield from named(not_finite(sample("float32"), *names))
    yield case_of("inf", with_special(sample("float16"), INF, *names))


def mixed_cases(
    op: Operator,
    types: Sequence[str],
    make: Callable[..., Sample],
    factors: Factors,
    allowed: Callable[[Row], bool] = lambda _: True,
) -> Iterator[Case]:
    """Gives the frequent types, which have no table of their own, a few rows that have every value."""
    for type_name in (name for name in types if name in FREQUENT_TYPES):
        # Each type starts elsewhere, so that they differ in their pairs.
        for row in rows_with_every_value(factors, allowed, zlib.crc32(type_name.encode())):
            yield from table(op, type_name, make, only(**row), prefix="mixed")
