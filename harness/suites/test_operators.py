"""Every case of every operator on every chosen backend. The plugin supplies the parameter."""

from collections.abc import Callable


def test_operator(harness_case: Callable[[], None]) -> None:
    harness_case()
