"""Every case of every operator on every chosen backend. The plugin supplies the parameters."""

from collections.abc import Callable

from harness.backends.registry import BackendSpec
from harness.cases import Case


def test_operator(
    harness_backend: BackendSpec, harness_case: Case, harness_check: Callable[[Case, BackendSpec], None]
) -> None:
    __tracebackhide__ = True
    harness_check(harness_case, harness_backend)
