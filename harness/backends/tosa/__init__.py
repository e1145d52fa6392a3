"""Arm's path from TFLite to TOSA: its converter, its validator and serializer, and its reference model."""

from harness.backends.tosa.backend import Tosa

__all__ = ["Tosa"]
