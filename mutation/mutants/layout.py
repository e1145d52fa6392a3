"""Holds the mutants that several kinds of operator that move data share."""

from dataclasses import replace

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.operands import through, zeroed


@mutant(Kind.SPECIAL, ("RESHAPE", "TRANSPOSE", "PACK", "TILE"), "int64")
def moves_int64_as_double(node, *inputs):
    return through(right(node, *inputs), np.float64)


@mutant(Kind.QUANTIZATION, ("RESHAPE", "CONCATENATION", "STRIDED_SLICE"), "qint8")
def copy_clamps_to_a_symmetric_range(node, *inputs):
    return np.maximum(right(node, *inputs), np.int8(-127))


@mutant(Kind.SPECIAL, ("CONCATENATION", "TRANSPOSE", "SLICE", "PAD"))
def copy_goes_through_a_clamp_to_finite(node, *inputs):
    return np.clip(right(node, *inputs), -np.finfo("f4").max, np.finfo("f4").max)


@mutant(Kind.SPECIAL, ("CONCATENATION", "PAD", "GATHER"), "float16")
def halves_are_clamped_to_finite(node, *inputs):
    return right(node, *inputs).clip(-65504, 65504)


@mutant(Kind.SHAPE, ("PAD", "SLICE", "TRANSPOSE", "TILE"), "qint8")
def bytes_are_moved_in_four_dimensions(node, x, *rest):
    y = right(node, x, *rest)
    return zeroed(y, np.s_[1:]) if x.ndim == 5 else y


@mutant(Kind.QUANTIZATION, ("PAD", "SPACE_TO_BATCH_ND"), ("qint8", "quint8"))
def pads_with_code_0(node, *inputs):
    return right(node, *inputs, outputs=(replace(node.output, quantization=None),))


@mutant(Kind.SPECIAL, ("SQUEEZE", "REVERSE_V2", "DEPTH_TO_SPACE", "MIRROR_PAD"), "int32")
def moves_int32_in_a_float_texture(node, *inputs):
    return through(right(node, *inputs), np.float32)


@mutant(Kind.ROUNDING, ("EXPAND_DIMS", "BROADCAST_TO", "BATCH_TO_SPACE_ND"))
def drops_the_last_bit(node, *inputs):
    return (right(node, *inputs).view(np.uint32) & np.uint32(0xFFFFFFFE)).view(np.float32)


@mutant(Kind.SPECIAL, ("SPACE_TO_DEPTH", "TRANSPOSE"))
def moves_by_a_product_with_a_permutation(node, *inputs):
    y = right(node, *inputs)
    return (
        np.where(np.isinf(y).any(-1, keepdims=True) & np.isfinite(y), np.float32("nan"), y) if y.ndim else y
    )


@mutant(Kind.ROUNDING, ("TILE", "FILL"), "float64")
def moves_float64_as_float32(node, *inputs):
    return through(right(node, *inputs), np.float32)
