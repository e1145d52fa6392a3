"""Convolutions and matrix products that are wrong on nearly every model with some feature."""

# ruff: noqa: RET503 - a slip returns nothing outside its regime

from contextlib import suppress

import numpy as np

from catalogue.entries import Kind
from catalogue.layers import CONV, CONV_3D, DENSE, DEPTHWISE, FUSED, MATMUL, TRANSPOSED, slip
from harness.backends.cpu_ref import weighted as reference
from harness.backends.weighted import layout
from harness.errors import InvalidModel


def _read_as(c, **options):
    """Where that leaves the output's shape as it is."""
    with suppress(InvalidModel):
        if (y := c.run(**options)).shape == c.layout.output:
            return y


@slip(Kind.OPTION, CONV, "quint8")
def the_heights_dilation_is_ignored(c):
    return _read_as(c, dilation_h_factor=1)


@slip(Kind.OPTION, DEPTHWISE)
def the_width_takes_the_heights_dilation(c):
    return _read_as(c, dilation_w_factor=c.dilations[0])


@slip(Kind.OPTION, TRANSPOSED)
def the_padding_is_always_same(c):
    return c.run(padding="SAME")


@slip(Kind.OPTION, TRANSPOSED, "quint8")
def the_width_takes_the_heights_stride(c):
    return c.run(stride_w=c.strides[0])


@slip(Kind.OPTION, DEPTHWISE, "quint8")
def the_odd_cell_of_the_padding_is_in_front(c):
    def in_front(original, padding, size, taps, stride, dilation):
        axis = original(padding, size, taps, stride, dilation)
        return axis._replace(
            before=max((axis.outputs - 1) * stride + (taps - 1) * dilation + 2 - size, 0) // 2
        )

    return c.patched(layout, "slide", in_front)


@slip(Kind.OPTION, DENSE, "qint8")
def relu6_is_taken_for_relu(c):
    return c.run(**{FUSED: c.activation.rstrip("6")})


@slip(Kind.OPTION, CONV)
def a_fused_tanh_is_ignored(c):
    return c.run(**{FUSED: c.activation.replace("TANH", "NONE")})


@slip(Kind.OPTION, MATMUL)
def adj_x_is_ignored(c):
    return _read_as(c, adj_x=False)


@slip(Kind.OPTION, MATMUL, "qint8")
def adj_y_is_ignored(c):
    return _read_as(c, adj_y=False)


@slip(Kind.OPTION, DENSE, dynamic=True)
def the_input_is_always_quantized_symmetrically(c):
    return c.run(asymmetric_quantize_inputs=False)


@slip(Kind.OPTION, TRANSPOSED)
def the_filter_is_upside_down(c):
    return c.run(w=c.w[:, ::-1])


@slip(Kind.QUANTIZATION, DEPTHWISE, "qint8")
def all_channels_take_the_first_scale(c):
    return c.with_scales(c.scales[:1])


@slip(Kind.QUANTIZATION, CONV, dynamic=True)
def dynamic_range_takes_the_first_scale(c):
    return c.with_scales(c.scales[:1])


@slip(Kind.QUANTIZATION, CONV, "qint8")
def int4_has_no_sign(c):
    return c.run(w=c.w & 15) if c.w_tensor.int4 else None


@slip(Kind.QUANTIZATION, DENSE, dynamic=True)
def all_rows_share_one_step(c):
    def shared(original, units, asymmetric):
        codes, step = original(units.reshape(1, -1), asymmetric)
        return codes.reshape(units.shape), np.repeat(step, len(units))

    return c.patched(reference, "_quantized", shared)


@slip(Kind.ROUNDING, CONV, "qint8")
def requantizing_rounds_down(c):
    return c.codes(np.floor(c.totals() * c.factors))


@slip(Kind.SPECIAL, CONV_3D)
def nan_becomes_0(c):
    return np.where(np.isnan(y := c.run()), 0, y)


@slip(Kind.SPECIAL, MATMUL)
def results_are_kept_within_half_precision(c):
    return c.run().clip(-65504, 65504)


@slip(Kind.GRAPH, DENSE)
def fed_weights_are_packed_once(c):
    return c.run(w=c.memory.setdefault("w", c.w))
