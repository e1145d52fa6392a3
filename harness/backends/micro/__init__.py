"""TFLite Micro (LiteRT for Microcontrollers), through its Python package."""

from harness.backends.micro.backend import TfliteMicro

__all__ = ["TfliteMicro"]
