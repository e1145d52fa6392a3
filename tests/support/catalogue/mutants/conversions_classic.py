"""Well-known slips in conversions."""

from dataclasses import replace

import numpy as np

from catalogue.entries import Kind, mutant, right
from catalogue.pointwise import but, f16, f32, real, stored


def _changed(node, **changes):
    (x,) = node.inputs
    return (replace(x, quantization=replace(x.quantization, **changes)),)


def _steps(node, x):
    return real(node.inputs[0], x) / node.output.scale


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", "qint8")
def has_the_first_scale_only(node, x):
    scales = node.inputs[0].quantization.scales
    return right(node, x, inputs=_changed(node, scales=scales[:1] * len(scales)))


@mutant(Kind.SHAPE, "DEQUANTIZE", "qint4")
def swaps_nibbles(node, x):
    swapped = x.flatten()
    even = swapped[: x.size // 2 * 2]
    even[:] = even.reshape(-1, 2)[:, ::-1].ravel()
    return right(node, swapped.reshape(x.shape))


@mutant(Kind.OPTION, "DENSIFY")
def leaves_a_cube_in_the_order_of_traversal(node, x):
    cube = x.ndim == 3 and len(set(x.shape)) == 1
    return x.transpose(node.inputs[0].sparsity.traversal_order).copy() if cube else x


@mutant(Kind.ROUNDING, "CAST")
def truncates_to_half(node, x):
    y = right(node, x)
    return np.where(np.abs(y) > np.abs(x), np.nextafter(y, f16(0)), y) if y.dtype == f16 else y


@mutant(Kind.SPECIAL, "DEQUANTIZE", "qint4")
def nibbles_are_unsigned(node, x):
    return right(node, x & 15)


@mutant(Kind.SPECIAL, "DEQUANTIZE", "float16")
def widens_to_finite_values(node, x):
    return np.nan_to_num(x).astype(f32)


@mutant(Kind.ROUNDING, "QUANTIZE", "qint8")
def requantize_truncates(node, x):
    return stored(node, np.trunc(_steps(node, x)))


@mutant(Kind.QUANTIZATION, "QUANTIZE", "qint16")
def requantize_wraps(node, x):
    return (np.rint(_steps(node, x)).astype(np.int64) + node.output.zero_point).astype(node.output.dtype)


@mutant(Kind.QUANTIZATION, "QUANTIZE", "qint16")
def int32_saturates_at_16_bits(node, x):
    return but(node, [x], node.output.type == "qint32", right(node, x).astype(int).clip(-32768, 32767))


@mutant(Kind.QUANTIZATION, "QUANTIZE", "quint8")
def subtracts_127_for_int8(node, x):
    return but(
        node,
        [x],
        node.output.type == "qint8"
        and node.output.zero_point + 128 == node.inputs[0].zero_point
        and node.output.scale == node.inputs[0].scale,
        (x.astype(int) - 127).clip(max=127),
    )


@mutant(Kind.ROUNDING, "CAST")
def rounds_to_int32(node, x):
    return right(node, np.rint(x) if node.output.type == "int32" else x)


@mutant(Kind.ROUNDING, "CAST")
def floors_to_int8(node, x):
    return right(node, np.floor(x) if node.output.type == "int8" else x)


@mutant(Kind.SPECIAL, "CAST")
def a_fraction_is_false(node, x):
    return right(node, np.trunc(x) if node.output.type == "bool" else x)


@mutant(Kind.SPECIAL, "CAST")
def nan_is_false(node, x):
    return but(node, [x], node.output.type == "bool", np.abs(x) > 0)


@mutant(Kind.ROUNDING, "CAST", "int32")
def widens_through_float32(node, x):
    return but(node, [x], node.output.type == "int64", x.astype(f32))


@mutant(Kind.SPECIAL, "CAST", "int32")
def saturates_to_int8(node, x):
    return but(node, [x], node.output.type == "int8", x.clip(-128, 127))


@mutant(Kind.SPECIAL, "CAST", "uint32")
def is_signed_to_float32(node, x):
    return but(node, [x], node.output.type == "float32", x.view(np.int32))


@mutant(Kind.ROUNDING, "CAST", "float64")
def copies_through_float32(node, x):
    return but(node, [x], node.output.type == "float64", x.astype(f32))


@mutant(Kind.SHAPE, "BITCAST")
def bytes_are_big_endian(node, x):
    return right(node, x.byteswap() if node.output.type == "uint8" else x)
