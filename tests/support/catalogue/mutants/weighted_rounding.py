"""Convolutions and matrix products that are off by little more than rounding."""

# ruff: noqa: RET503 - a slip returns nothing outside its regime

import numpy as np

from catalogue.entries import Kind
from catalogue.layers import BIASED, CONV, CONV_3D, DENSE, MATMUL, QUANTIZABLE, cut, slip
from harness.backends.cpu_ref import weighted as reference


@slip(Kind.ROUNDING, (*QUANTIZABLE, CONV_3D))
def multiplies_in_two_bfloat16_parts(c):
    return c.run(x=cut(c.x, 16), w=cut(c.w, 16))


@slip(Kind.ROUNDING, (CONV, DENSE, MATMUL))
def large_products_take_tensor_float_32(c):
    if min(c.rows, c.channels, c.layout.depth) >= 16:
        return c.run(x=cut(c.x, 11), w=cut(c.w, 11))


@slip(Kind.ROUNDING, (CONV, DENSE, MATMUL))
def long_rows_of_weights_are_stored_in_half_precision(c):
    if c.terms >= 1024:
        return c.run(w=cut(c.w, 11))


@slip(Kind.ROUNDING, (*BIASED, CONV_3D))
def the_bias_is_stored_in_half_precision(c):
    if c.b is not None:
        return c.run(b=cut(c.b, 11))


@slip(Kind.ROUNDING, (*QUANTIZABLE, CONV_3D), "float16")
def half_precision_goes_through_bfloat16(c):
    return c.run(w=cut(c.w, 8), x=cut(c.x, 8))


@slip(Kind.ROUNDING, QUANTIZABLE, dynamic=True)
def the_weights_scale_is_kept_in_half_precision(c):
    return c.with_scales(cut(c.scales, 11))


@slip(Kind.ROUNDING, QUANTIZABLE, dynamic=True)
def the_result_of_dynamic_range_has_11_bits(c):
    return cut(c.run(), 11).astype(np.float32)


@slip(Kind.ROUNDING, QUANTIZABLE, dynamic=True)
def the_input_is_quantized_to_7_bits(c):
    def halved(original, units, asymmetric):
        codes, steps = original(units, asymmetric)
        return np.rint(codes / 2) * 2, steps

    return c.patched(reference, "_quantized", halved)


@slip(Kind.ROUNDING, QUANTIZABLE, dynamic=True)
def the_input_is_quantized_by_truncation(c):
    def truncated(original, units, asymmetric):
        _, steps = original(units, asymmetric)
        return np.nan_to_num(np.trunc(units / steps * (1 + 1e-6))), steps

    return c.patched(reference, "_quantized", truncated)


@slip(Kind.ROUNDING, QUANTIZABLE, "qint8")
def rounds_a_third_of_a_step_too_high(c):
    if c.out.dtype != np.int32:
        return c.codes(np.rint(c.totals() * c.factors + 1 / 3))


@slip(Kind.ROUNDING, QUANTIZABLE, "qint16")
def negative_results_are_truncated(c):
    return c.codes(np.trunc(c.totals() * c.factors + 0.5))


@slip(Kind.ROUNDING, QUANTIZABLE, "qint16")
def the_multiplier_has_12_bits(c):
    return c.codes(np.rint(c.totals() * cut(c.factors, 12)))


@slip(Kind.ROUNDING, BIASED, "quint8")
def the_multiplier_has_7_bits(c):
    return c.codes(np.rint(c.totals() * cut(c.factors, 7)))


@slip(Kind.ROUNDING, BIASED, "qint8")
def the_bias_is_rescaled_and_rounded_apart(c):
    return c.codes(np.rint(c.sums() * c.factors) + np.trunc(c.bias * c.factors))


@slip(Kind.ROUNDING, BIASED, "qint8")
def the_channel_tail_after_8_truncates(c):
    tail = np.arange(c.channels) >= max(c.channels // 8 * 8, 8)
    return np.where(tail, c.codes(np.floor(c.totals() * c.factors)), c.run())


@slip(Kind.ROUNDING, MATMUL, ("qint8", "int8"))
def int32_sums_pass_through_float32(c):
    if c.out.dtype == np.int32:
        return c.run().astype(np.float32).astype(np.int32)


@slip(Kind.ROUNDING, BIASED, "qint8")
def the_limit_of_relu6_is_truncated(c):
    if c.activation == "RELU6":
        return np.minimum(c.run(), min(int(6 / c.out.scale) + c.out.zero_point, 127)).astype(np.int8)
