"""The suites that the wheel ships, as this repository runs them."""

from harness.suites.test_operators import test_operator

__all__ = ["test_operator"]
