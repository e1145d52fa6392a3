"""Reduces a failing model while it fails in the same way."""

from harness.diagnose.shrink.search import Shrunk, shrink

__all__ = ["Shrunk", "shrink"]
