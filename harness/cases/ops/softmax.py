"""Lists the cases of SOFTMAX and LOG_SOFTMAX."""

from collections.abc import Iterator

from harness.cases import Case
from harness.cases.registry import cases_for
from harness.cases.shared.rows import row_cases
from harness.ops.shared.layers import Layer
from harness.ops.softmax import LOG_SOFTMAX, SOFTMAX


@cases_for(SOFTMAX, LOG_SOFTMAX)
def softmax_cases(op: Layer) -> Iterator[Case]:
    for type_name in op.versions:
        yield from row_cases(op.name, type_name)
