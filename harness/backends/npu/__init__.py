"""An NPU vendor's compiler plugin and dispatch library, through LiteRT's `CompiledModel`."""

from harness.backends.npu.backend import LiteRtNpu

__all__ = ["LiteRtNpu"]
