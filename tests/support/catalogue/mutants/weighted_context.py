"""Convolutions and matrix products that misread an option, an operand or the run before."""

# ruff: noqa: RET503 - a slip returns nothing outside its regime

import numpy as np

from catalogue.entries import Kind
from catalogue.layers import (
    BIASED,
    CONV,
    CONV_3D,
    DENSE,
    DEPTHWISE,
    FUSED,
    MATMUL,
    QUANTIZABLE,
    TRANSPOSED,
    slip,
)
from harness.backends.cpu_ref import weighted as reference


@slip(Kind.OPTION, (CONV, DEPTHWISE), "qint16")
def a_stride_along_the_width_cancels_its_dilation(c):
    if c.strides[1] > 1 and c.options["padding"] == "SAME":
        return c.run(dilation_w_factor=1)


@slip(Kind.OPTION, (CONV, DEPTHWISE, CONV_3D))
def the_dilation_is_capped_at_4(c):
    if c.options["padding"] == "SAME":
        return c.run(**{name: min(value, 4) for name, value in c.options.items() if "dilation" in name})


@slip(Kind.OPTION, (CONV, DEPTHWISE), "qint8")
def a_stride_of_4_is_a_shift_by_3(c):
    if c.strides[1] == 4:
        every = c.run(stride_w=1)
        return every[:, :, np.arange(c.layout.output[2]) * 8 % every.shape[2]]


@slip(Kind.OPTION, CONV)
def groups_ignore_the_dilation(c):
    if c.layout.groups > 1 and c.options["padding"] == "SAME":
        return c.run(dilation_h_factor=1, dilation_w_factor=1)


@slip(Kind.OPTION, CONV_3D)
def the_depth_takes_the_heights_dilation(c):
    if c.options["padding"] == "SAME":
        return c.run(dilation_d_factor=c.dilations[1])


@slip(Kind.OPTION, BIASED, dynamic=True)
def relu_n1_to_1_without_a_bias_is_dropped(c):
    if c.activation == "RELU_N1_TO_1" and c.b is None:
        return c.run(**{FUSED: "NONE"})


@slip(Kind.OPTION, BIASED, "qint16")
def relu_n1_to_1_has_no_lower_limit(c):
    if c.activation == "RELU_N1_TO_1":
        return np.minimum(c.run(), c.run(**{FUSED: "NONE"}))


@slip(Kind.OPTION, TRANSPOSED, "quint8")
def outputs_that_no_tap_reaches_get_no_bias(c):
    reached = c.sums(np.ones(c.x.shape), np.ones(c.w.shape)) > 0
    return c.finish(c.sums() + c.bias * reached)


@slip(Kind.OPTION, MATMUL, "qint16")
def a_square_left_is_not_transposed_when_both_are(c):
    if c.options["adj_x"] and c.options["adj_y"] and c.x.shape[-1] == c.x.shape[-2]:
        return c.run(adj_x=False)


@slip(Kind.OPTION, MATMUL)
def a_square_constant_is_packed_without_adj_y(c):
    if c.w_tensor.data is not None and c.w.shape[-1] == c.w.shape[-2]:
        return c.run(adj_y=False)


@slip(Kind.OPTION, DENSE, "qint8")
def keep_num_dims_at_rank_4_computes_only_the_first_image(c):
    if c.options["keep_num_dims"] and c.x.ndim == 4:
        return c.run(x=np.broadcast_to(c.x[:1], c.x.shape))


@slip(Kind.OPTION, DENSE)
def sparse_weights_skip_the_bias_of_an_empty_row(c):
    if c.w_tensor.sparsity:
        return c.finish(c.sums() + c.bias * c.w.any(1))


@slip(Kind.GRAPH, QUANTIZABLE, "qint8")
def the_sums_of_fed_weights_are_kept_from_the_first_run(c):
    if (first := c.memory.setdefault("w", c.centred[1])).shape == c.w.shape:
        offset = np.full(c.x.shape, float(c.x_tensor.zero_point))
        return c.finish(c.totals() + c.sums(offset, c.centred[1] - first))


@slip(Kind.GRAPH, (*BIASED, CONV_3D))
def a_fed_bias_is_packed_with_constant_weights(c):
    if c.b is not None and c.w_tensor.data is not None:
        return c.run(b=c.memory.setdefault("b", c.b))


@slip(Kind.GRAPH, BIASED, "qint16")
def a_fed_bias_is_kept_from_the_first_run(c):
    if c.b is not None:
        return c.run(b=c.memory.setdefault("b", c.b))


@slip(Kind.GRAPH, QUANTIZABLE, dynamic=True)
def the_inputs_range_never_shrinks(c):
    def widest(original, units, asymmetric):
        c.memory["top"] = top = max(c.memory.get("top", 0), np.abs(np.nan_to_num(units, posinf=0)).max())
        codes, steps = original(np.pad(units, [(0, 0), (0, 1)], constant_values=top), asymmetric)
        return codes[:, :-1], steps

    return c.patched(reference, "_quantized", widest)


@slip(Kind.GRAPH, (*QUANTIZABLE, CONV_3D))
def the_old_output_is_multiplied_by_a_beta_of_0(c):
    y = c.run()
    if (old := c.memory.get("y")) is not None and old.shape == y.shape:
        y = y + 0 * old
    c.memory["y"] = y
    return y


@slip(Kind.GRAPH, (CONV, DEPTHWISE), "qint8")
def the_padding_is_kept_after_a_resize(c):
    first = c.memory.setdefault("axes", c.layout.axes)
    if c.layout.taps > 1 and first[2].before != c.layout.axes[2].before:
        return c.run(x=np.roll(c.x, first[2].before - c.layout.axes[2].before, 2))


@slip(Kind.GRAPH, (CONV, DEPTHWISE, DENSE, MATMUL), "qint8")
def rows_that_a_resize_adds_are_not_computed(c):
    y = c.run().reshape(c.rows, -1).copy()
    y[c.memory.setdefault("rows", c.rows) :] = 0
    return y.reshape(c.layout.output)


@slip(Kind.GRAPH, MATMUL)
def one_tensor_on_both_sides_is_taken_for_a_symmetric_product(c):
    if c.x_tensor is c.w_tensor:
        y = c.run()
        return np.triu(y) + np.triu(y, 1).swapaxes(-1, -2)
