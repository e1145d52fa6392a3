"""Holds the mutants of CAST and BITCAST."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import between, but, f16, f32, f64, in_tail, tail_of, wrong_where


@mutant(Kind.SPECIAL, "CAST")
def cast_to_half_overflows_above_65504(node, x):
    return but(node, [x], (node.output.dtype == f16) & (abs(x) > 65504), x * np.inf)


@mutant(Kind.SPECIAL, "CAST")
def cast_to_uint32_goes_through_int32(node, x):
    return right(node, np.minimum(x, f32(2**31)) if node.output.dtype == np.uint32 else x)


@mutant(Kind.SPECIAL, "CAST", ("float32", "int32", "int64"))
def cast_to_bool_tests_the_low_byte(node, x):
    return but(node, [x], (node.output.dtype == bool) & (abs(x) >= 1) & (x % 256 == 0), 0)


@mutant(Kind.SPECIAL, "CAST", "uint16")
def cast_sign_extends_in_the_tail(node, x):
    return but(node, [x], in_tail(x.shape, 8) & (x.size > 8), x.view(np.int16))


@mutant(Kind.SPECIAL, "CAST", "int64")
def cast_tail_reads_the_low_word(node, x):
    return but(node, [x], in_tail(x.shape, 4) & (x.ndim > 1), x.astype(np.int32))


@mutant(Kind.SPECIAL, "CAST")
def a_fraction_is_false(node, x):
    return right(node, np.trunc(x) if node.output.type == "bool" else x)


@mutant(Kind.SPECIAL, "CAST")
def nan_is_false(node, x):
    return but(node, [x], node.output.type == "bool", np.abs(x) > 0)


@mutant(Kind.SPECIAL, "CAST", "int32")
def saturates_to_int8(node, x):
    return but(node, [x], node.output.type == "int8", x.clip(-128, 127))


@mutant(Kind.SPECIAL, "CAST", "uint32")
def is_signed_to_float32(node, x):
    return but(node, [x], node.output.type == "float32", x.view(np.int32))


@mutant(Kind.SPECIAL, "CAST", "uint8")
def cast_tail_extends_the_sign_of_a_pixel(node, x):
    y = right(node, x)
    return wrong_where(tail_of(x, 16) & (y.dtype == np.float32), x.astype(np.int8), y)


@mutant(Kind.ROUNDING, "CAST", "int32")
def cast_to_float_truncates(node, x):
    y = right(node, x)
    return np.where(abs(y) > abs(x.astype(f64)), np.nextafter(y, f32(0)), y) if y.dtype == f32 else y


@mutant(Kind.ROUNDING, "CAST")
def cast_to_int_nudges_up(node, x):
    return right(node, np.where(between(x, 1, 1000) & (node.output.dtype.kind == "i"), x + f32(1e-5), x))


@mutant(Kind.ROUNDING, "CAST")
def truncates_to_half(node, x):
    y = right(node, x)
    return np.where(np.abs(y) > np.abs(x), np.nextafter(y, f16(0)), y) if y.dtype == f16 else y


@mutant(Kind.ROUNDING, "CAST")
def rounds_to_int32(node, x):
    return right(node, np.rint(x) if node.output.type == "int32" else x)


@mutant(Kind.ROUNDING, "CAST")
def floors_to_int8(node, x):
    return right(node, np.floor(x) if node.output.type == "int8" else x)


@mutant(Kind.ROUNDING, "CAST", "int32")
def widens_through_float32(node, x):
    return but(node, [x], node.output.type == "int64", x.astype(f32))


@mutant(Kind.ROUNDING, "CAST", "float64")
def copies_through_float32(node, x):
    return but(node, [x], node.output.type == "float64", x.astype(f32))


@mutant(Kind.ROUNDING, "CAST")
def cast_to_uint8_rounds_in_blocks_of_32(node, x):
    blocks = np.arange(x.size).reshape(x.shape) < x.size - x.size % 32
    return right(node, wrong_where(blocks & (node.output.type == "uint8"), np.rint(x), x))


@mutant(Kind.SHAPE, "BITCAST", "int32")
def bitcast_to_halves_swaps_them(node, x):
    y = right(node, x)
    return y[..., ::-1].copy() if y.itemsize == 2 else y


@mutant(Kind.SHAPE, "BITCAST")
def bytes_are_big_endian(node, x):
    return right(node, x.byteswap() if node.output.type == "uint8" else x)
