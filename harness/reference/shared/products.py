"""Turns the sums of a convolution or a matrix product into its expectation, in each kind of arithmetic.

n counts a result's terms, with the bias and without weights of 0.

- Floats have the bound of a sum in every profile. Outside `strict`, products with a subnormal operand may
  also be lost.
- A CONV_2D with stride 1, no dilation and a filter side of 3 or more may use Winograd's method, which mixes a
  whole tile of inputs into each result. So outside `strict`, the image's largest |x| stands for every input
  in S. This is TOSA's bound without `local_bound`. F(4x4, 3x3) meets it on 4 channels, but not on 1.
- In a long sum of such a CONV_2D, each result gets 100u more and the root mean square 7u, with u =
  √(channels + 16)·(e/2·N + the smallest normal number). N is the largest norm of one result's products in the
  image, with the taps' mean square for each weight. F(4x4, 3x3) has a standard deviation of 9.4u at a tile's
  last corner, and of 3.3u over the tile.
- In dynamic range, quantizing moves an input by up to d = step·(1/2 + 383e). The step is max|x|/127 of each
  image or row, or its range/255 with `asymmetric_quantize_inputs`. So each result gets d·Σ|w| more. The root
  mean square gets d times the larger of the weights' norm and |Σw|, since in a flat region the errors are
  equal and not independent. An input with only one value besides 0 lies on the grid, so there the 1/2 is left
  out.
- With an 8-bit input the bound is 1 LSB, and an int32 result is exact. With an int16 input it grows by 2^-15
  of the result, to at most 2 LSB, because TFLite keeps 15 bits of the multiplier for 64-bit sums.

Two results are open. A NaN or infinite weight over the padding is skipped, or gives NaN, as it does with a
padding of zeros. In dynamic range, an image or row that is not finite has no step, so its results may be
anything.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from harness.accuracy import FLOAT32, Expected, FloatFormat, Interval, Profile
from harness.model import Array, Operation, Tensor
from harness.model.blocks import block_length
from harness.ops.record import FUSED, OPERATORS, Operator
from harness.ops.shared.product_operands import (
    CONVOLUTIONS,
    TRANSPOSED,
    channel_axis,
    dilations,
    is_dynamic,
    roles,
    strides,
)
from harness.reference.registry import expect_node, register_reference
from harness.reference.shared import results
from harness.reference.shared.block_scales import scale_errors
from harness.reference.shared.channel_parts import in_parts
from harness.reference.shared.intervals import radius_of, widened_centre
from harness.reference.shared.long_products import Summing, product_terms, winograd_errors
from harness.reference.shared.long_sums import is_long, with_limits
from harness.reference.shared.results import real
from harness.reference.shared.sum_bounds import quantizing_error, swallowed

Sums: TypeAlias = Callable[[Operation, Array, Array], Array]


def products_between(node: Operation, operands: Sequence[Interval], profile: Profile) -> tuple[Expected, ...]:
    """x w + b moves by at most dx |w| + (|x| + dx) dw + db, which the operator itself adds up."""
    as_floats = replace(
        node,
        inputs=tuple(Tensor(each.name, np.dtype(np.float32), each.shape) for each in node.inputs),
        outputs=(Tensor("", np.dtype(np.float32), node.output.shape),),
        options={**node.options, FUSED: "NONE"},
    )
    (x, dx), (w, dw), bias = roles(
        node.op,
        [
            (abs(real(each.value, t)), radius_of(each, t))
            for each, t in zip(operands, node.inputs, strict=True)
        ],
    )
    db = [bias[1]] if bias else []

    def moved_by(a: Array, b: Array) -> Array | float:
        if not (any(map(np.any, db)) or (a.any() and b.any())):
            return 0
        inputs = [operands[0].value, b, a] if node.op in TRANSPOSED else [a, b]
        return expect_node(as_floats, [*inputs, *db], profile)[0].interval.high

    moved = moved_by(dx, w) + moved_by(x + dx, dw)
    if is_dynamic(node) and dx.any():  # another input may get a larger step, and lie off the grid
        source, fmt = roles(node.op, operands)[0], profile.precision(node.output.dtype)
        most = _input_error(node, [source.value, source.low, source.high], w, fmt)
        moved += (most - _input_error(node, [source.value], w, fmt)) * moved_by(np.ones(x.shape), w)
    if node.inputs[1].blocks:  # a scale in bfloat16 may magnify that
        moved *= 1 + 2**-7
    if node.output.dtype == np.int32:  # it holds the sums of the stored values
        moved = np.ceil(moved / (node.inputs[0].scale * _scales(node.inputs[1]))) * node.output.scale
    return widened_centre(node, operands, profile, np.asarray(moved))


def expect(sums: Sums, node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    if OPERATORS[node.op].constant_inputs:  # the output's shape is this run's
        node = replace(node, inputs=(replace(node.inputs[0], data=inputs[0]), *node.inputs[1:]))
    x, weights, bias = roles(node.op, inputs)
    if (stored := roles(node.op, node.inputs)[1]).blocks:
        weights = real(weights, stored)
    elif is_dynamic(node) and weights.dtype == np.uint8:  # the first converter put int8 values in these
        weights = weights.view(np.int8)
    x, weights = np.asarray(x, np.float64), np.asarray(weights, np.float64)
    offset = np.zeros(1) if bias is None else np.asarray(bias, np.float64).ravel()
    kind = _dynamic if is_dynamic(node) else _floats if node.output.dtype.kind == "f" else _integers
    expected = kind(partial(sums, node), node, x, weights, offset, profile)
    return results.activated(expected, node, profile) if FUSED in node.options else expected


def _scales(weights: Tensor) -> Array:
    return np.array(weights.quantization.scales if weights.quantization else [1.0])


def _integers(sums: Summing, node: Operation, x: Array, w: Array, bias: Array, profile: Profile) -> Expected:
    source, weights, _ = roles(node.op, node.inputs)
    zero = weights.quantization.zero_points[0] if weights.quantization else 0
    total = sums(x - source.zero_point, w - zero) + bias  # exact: float64 holds integers up to 2^53
    if node.output.dtype == np.int32:
        return results.exact(total, node.output, profile)
    value = total * (source.scale * _scales(weights))
    if source.dtype != np.int16:
        return results.quantized(value, node.output)
    # For a 64-bit sum TFLite rounds the multiplier to an integer of at least 2^14.
    return results.quantized(value, node.output, 1 + np.minimum(abs(value) / node.output.scale * 2.0**-15, 1))


def _per_channel(node: Operation, w: Array) -> Array:
    """The sum over each output channel's weights, for all but BATCH_MATMUL."""
    return w.sum(tuple(axis for axis in range(w.ndim) if axis != channel_axis(node.op, w.ndim)))


def _products(node: Operation, w: Array) -> int:
    """The most that one result has, without those of a weight of 0: adding them rounds nothing."""
    if node.op == "BATCH_MATMUL":
        return int(np.count_nonzero(w, -1 if node.options["adj_y"] else -2).max(initial=0))
    return int(_per_channel(node, w != 0).max(initial=0))


def _may_use_winograd(node: Operation, w: Array) -> bool:
    return node.op == "CONV_2D" and max(w.shape[1:3]) > 2 and {*strides(node), *dilations(node)} == {1}


def _floats(sums: Summing, node: Operation, x: Array, w: Array, bias: Array, profile: Profile) -> Expected:
    fmt = profile.precision(node.output.dtype)
    special = node.op in CONVOLUTIONS and not np.isfinite(w).all()
    value = (_without_padding(sums, x, w) if special else sums(x, w)) + bias
    x_size, w_size = (np.where(np.isfinite(each), abs(each), 0) for each in (x, w))
    if winograd := _may_use_winograd(node, w) and not profile.strict:
        # It mixes a whole tile of inputs into each result, so the largest stands for each, as in TOSA.
        largest = x_size.max((1, 2, 3), initial=0, keepdims=True)
        size = np.broadcast_to(largest * _per_channel(node, w_size), value.shape)
        products = math.prod(w.shape[1:])
    else:
        size, products = sums(x_size, w_size), _products(node, w)
    expected = results.summed(value, size + abs(bias), products + 1, node.output, profile)
    if node.op not in CONVOLUTIONS and x_size.size:  # as when attention weighs one token far above the others
        axis = -2 if node.options.get("adj_x") else -1
        if (small := swallowed(x_size, x_size.sum(axis, keepdims=True), fmt)).any():
            expected = _with_error(expected, np.zeros(()), sums(small, w_size))
    if is_long(products, fmt):
        finite = [np.where(np.isfinite(each), each, 0) for each in (x, w, bias)]
        worst, typical = product_terms(sums, node, *finite).errors(fmt, flushing=not profile.strict)
        more = winograd_errors(sums, x_size, w_size, fmt) if winograd else (0, 0)
        expected = with_limits(expected, worst + more[0], typical + more[1])
    if profile.strict:
        return expected
    x_lost, w_lost = (np.where(fmt.is_subnormal(each), each, 0) for each in (x_size, w_size))
    if x_lost.any() or w_lost.any():
        lost = sums(x_lost, w_size) + sums(x_size, w_lost)
        expected = _with_error(expected, lost, lost)
    if special:  # a kernel that reads padding as zeros gets 0 * inf
        padded = sums(np.ones(x.shape), 1.0 * ~np.isfinite(w)) < _per_channel(node, ~np.isfinite(w))
        expected = replace(expected, others=(_nan_where(padded, expected.interval),))
    return expected


def _without_padding(sums: Summing, x: Array, w: Array) -> Array:
    """For weights that are not all finite. Counting their products keeps them from the padding's zeros."""

    def meet(inputs: Array, weights: Array) -> Array:
        return sums(1.0 * inputs, 1.0 * weights) > 0

    up = meet(x > 0, w == np.inf) | meet(x < 0, w == -np.inf)
    down = meet(x < 0, w == np.inf) | meet(x > 0, w == -np.inf)
    lost = meet(np.ones(x.shape), np.isnan(w)) | meet(x == 0, np.isinf(w))
    rest = sums(x, np.nan_to_num(w, nan=1, posinf=1, neginf=-1))
    return rest + np.where(up, np.inf, 0) + np.where(down, -np.inf, 0) + np.where(lost, np.nan, 0)


def _nan_where(mask: Array, interval: Interval) -> Interval:
    return Interval(*(np.where(mask, np.nan, each) for each in (interval.value, interval.low, interval.high)))


def _with_error(expected: Expected, worst: Array, typical: Array) -> Expected:
    noise = None if expected.noise is None else expected.noise + typical
    return replace(expected, interval=expected.interval.widened(worst), noise=noise)


def _input_error(node: Operation, xs: Sequence[Array], w: Array, fmt: FloatFormat) -> Array:
    """How far quantizing may move any of these inputs, for each image or row. It broadcasts to the output."""
    images = node.op in CONVOLUTIONS
    values = np.concatenate([x if images else rows_of(node, x, w) for x in xs], -1, dtype=np.float64)
    axes = (1, 2, 3) if images else (-1,)
    low, high = (each(values, axes, initial=0, keepdims=True) for each in (np.min, np.max))
    # Kernels for blockwise weights do not read the option, so they get the coarser step.
    weights = roles(node.op, node.inputs)[1]
    asymmetric = node.options.get("asymmetric_quantize_inputs") and not weights.blocks
    step = (high - low) / 255 if asymmetric else np.maximum(high, -low) / 127
    # They sum the blocks in float32, for the codes and apart for their zero point, each up to 128 steps.
    cancelling = 128 * (w.shape[-1] // block_length(weights) + 1) * FLOAT32.eps if weights.blocks else 0
    return np.maximum(step, fmt.tiny) * (quantizing_error(values, axes, step, fmt) + cancelling)


def _dynamic(sums: Summing, node: Operation, x: Array, w: Array, bias: Array, profile: Profile) -> Expected:
    """Around the result of the unquantized input, which a kernel that dequantizes the weights gives."""
    weights = roles(node.op, node.inputs)[1]
    scales, ones = _scales(weights), np.ones(x.shape)
    fmt = profile.precision(node.output.dtype)
    error = _input_error(node, [x], w, fmt)
    worst = error * sums(ones, abs(w)) * scales
    # Independent errors add up as a root, and those of a flat region as the weights' sum.
    typical = error * np.maximum(np.sqrt(sums(ones, w * w)), abs(sums(ones, w))) * scales
    value, size = sums(x, w) * scales + bias, sums(abs(x), abs(w)) * scales + worst + abs(bias)
    terms = _products(node, w) + 4  # with the bias, two scales and their product
    expected = results.summed(value, size, terms, node.output, profile)
    if is_long(terms, fmt):
        summed = product_terms(sums, node, x, w, bias, scales)
        summed = replace(summed, size=size, peak=summed.peak + worst)  # quantizing moves a partial sum too
        expected = with_limits(expected, *summed.errors(fmt, flushing=not profile.strict))
    expected = _with_error(expected, worst, typical)
    if weights.blocks and not profile.strict:
        expected = _with_error(expected, *scale_errors(rows_of(node, x, w), error, w, weights))
    if np.isfinite(error).all():
        return expected
    # An image or row that is not finite has no step, so NaN is an answer for all of it.
    unknown = np.broadcast_to(~np.isfinite(error), value.shape)
    interval = expected.interval
    interval = Interval(
        value, np.where(unknown, -np.inf, interval.low), np.where(unknown, np.inf, interval.high)
    )
    return replace(expected, interval=interval, others=(_nan_where(unknown, interval),))


def sum_of_products(op: Operator) -> Callable[[Sums], Sums]:
    """Registers `function(node, x, weights)`, which gives the operator's sums in float64, before the bias."""

    def add(sums: Sums) -> Sums:
        register_reference(op, in_parts(partial(expect, sums)), between=in_parts(products_between))
        return sums

    return add


def rows_of(node: Operation, x: Array, weights: Array) -> Array:
    """The input of a matrix product, with the axis that is summed last."""
    if node.op == "BATCH_MATMUL":
        return np.swapaxes(x, -1, -2) if node.options["adj_x"] else x
    if node.options["keep_num_dims"]:
        return x
    return x.reshape(-1 if weights.shape[1] else int(np.prod(x.shape[:-1])), weights.shape[1])
