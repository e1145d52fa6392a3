"""Pools, row functions and resizes as a vendor might write them: in the working precision, step by step."""

import numpy as np

from harness.backends import fused
from harness.backends.cpu_ref import CpuRef
from harness.backends.quantized.fixed_point import rescale, split
from mutation.entries import right, variant

QUANTIZED = "qint8", "quint8", "qint16"


def _sum(terms):
    return np.cumsum(terms, -1, terms.dtype)[..., -1:]


def _windows(node, x, combine, neutral):
    """Down the columns and then along the rows, one cell after another."""
    for taps, stride in (("filter_height", "stride_h"), ("filter_width", "stride_w")):
        taps, stride, size = node.options[taps], node.options[stride], x.shape[1]
        outputs = -((size if node.options["padding"] == "SAME" else size - taps + 1) // -stride)
        before = max((outputs - 1) * stride + taps - size, 0) // 2
        at = np.arange(outputs)[:, None] * stride - before + np.arange(taps)
        inside = ((at >= 0) & (at < size))[..., None, None]
        cells = np.where(inside, x.take(at, 1, mode="clip"), x.dtype.type(neutral))
        x = combine.accumulate(cells, 2)[:, :, -1].swapaxes(1, 2)
    return x


def _counts(node, x):
    return _windows(node, np.ones((1, *x.shape[1:3], 1)), np.add, 0)


def pool(node, x):
    if node.op == "MAX_POOL_2D":
        y = _windows(node, x, np.fmax, -np.inf)
    else:
        y = _windows(node, x * x if node.op == "L2_POOL_2D" else x, np.add, 0)
        y = y * (1 / _counts(node, x)).astype(x.dtype)
        y = np.sqrt(y) if node.op == "L2_POOL_2D" else y
    if fused.activation(node) == "TANH":
        return np.tanh(y)
    return y.clip(*(fused.stored_limits(node) if node.type in QUANTIZED else fused.real_limits(node)))


def softmax(node, x):
    z = x * x.dtype.type(node.options.get("beta", 1))
    z = z - z.max(-1, keepdims=True)
    total = _sum(terms := np.exp(z))
    return terms * (1 / total) if node.op == "SOFTMAX" else z - np.log(total)


def l2_normalization(node, x):
    return x / np.maximum(np.sqrt(_sum(x * x)), x.dtype.type(1e-6))


def local_response(node, x):
    radius, depth = min(node.options["radius"], x.shape[3]), x.shape[3]
    bias, alpha, beta = (x.dtype.type(node.options[name]) for name in ("bias", "alpha", "beta"))
    squares = np.pad(x * x, [(0, 0)] * 3 + [(radius, radius)])
    total = sum(squares[..., start : start + depth] for start in range(2 * radius + 1))
    return x * np.exp(-beta * np.log(bias + alpha * total))


def resize(node, x, size):
    aligned, offset = node.options["align_corners"], np.float32(node.options["half_pixel_centers"] / 2)
    for axis, outputs in enumerate(size.tolist(), 1):
        less = aligned and outputs > 1
        inverse = np.float32(outputs - less) / np.float32(x.shape[axis] - less)
        at = (np.arange(outputs, dtype=np.float32) + offset) / inverse
        if node.op == "RESIZE_NEAREST_NEIGHBOR":
            x = x.take((at + aligned / 2).astype(int), axis, mode="clip")
            continue
        at = np.maximum(at - offset, 0)
        a, b = (x.take(at.astype(int) + step, axis, mode="clip") for step in (0, 1))
        x = a + (b - a) * (at - at.astype(int)).astype(x.dtype).reshape(-1, *(1,) * (3 - axis))
    return x


KERNELS = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), pool),
    **dict.fromkeys(("SOFTMAX", "LOG_SOFTMAX"), softmax),
    "L2_NORMALIZATION": l2_normalization,
    "LOCAL_RESPONSE_NORMALIZATION": local_response,
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), resize),
}


@variant()
class StepByStep(CpuRef):
    """Sequential sums, products with reciprocals, and quantized results from floats, rounded to even."""


@variant(profile="fp16")
class StepByStepInHalves(CpuRef):
    """The same in half precision."""


@variant()
class RunningMaximum(CpuRef):
    """The softmaxes in one pass: a block's sum is rescaled to the largest maximum. exp is a power of 2."""


@variant()
class RoundsAveragesTwice(CpuRef):
    """Requantizes a window's sum as a convolution does."""


@StepByStep.kernel(KERNELS)
def in_their_type(node, x, *size):
    return np.ascontiguousarray(KERNELS[node.op](node, x, *size)) if x.size else right(node, x, *size)


@StepByStepInHalves.kernel(KERNELS)
def _in_float16(node, x, *size):
    y = in_their_type(node, x.astype(np.float16), *size).astype(x.dtype)
    # The `large` cases forbid a sum that overflows half precision. Only there is it held in float32.
    overflows = node.op != "MAX_POOL_2D" and abs(x[np.isfinite(x)]).max(initial=0) > 255
    return in_their_type(node, x, *size).astype(np.float16).astype(x.dtype) if overflows else y


@StepByStep.kernel(["AVERAGE_POOL_2D", "SOFTMAX", "RESIZE_BILINEAR"], QUANTIZED)
@StepByStep.kernel(["LOG_SOFTMAX", "L2_NORMALIZATION"], QUANTIZED[:2])
def _through_floats(node, x, *size):
    source, y, kernel, limits = node.inputs[0], node.output, KERNELS[node.op], np.iinfo(node.output.dtype)
    if not x.size:
        return right(node, x, *size)
    if kernel in (pool, resize):
        codes = kernel(node, x.astype(np.float64 if kernel is pool else np.float32), *size)
    else:
        real = (x.astype(np.float32) - source.zero_point) * np.float32(source.scale)
        codes = kernel(node, real) / y.scale + y.zero_point
    return np.rint(codes).clip(limits.min, limits.max).astype(y.dtype, order="C")


@RunningMaximum.kernel(("SOFTMAX", "LOG_SOFTMAX"))
def _in_blocks(node, x):
    if not x.size:
        return x

    def exp(z):
        return np.exp2(z * np.float32(np.log2(np.e)))

    z, starts = x * np.float32(node.options.get("beta", 1)), np.arange(0, x.shape[-1], 16)
    tops = np.maximum.reduceat(z, starts, -1)
    own = np.where(tops == -np.inf, 0, tops).repeat(16, -1)[..., : x.shape[-1]]  # a block may be masked
    top = tops.max(-1, keepdims=True)
    total = _sum(np.add.reduceat(exp(z - own), starts, -1) * exp(tops - top))
    return exp(z - top) / total if node.op == "SOFTMAX" else z - (top + np.log(total))


@RoundsAveragesTwice.kernel("AVERAGE_POOL_2D", QUANTIZED[:2])
def _rescaled(node, x):
    if not x.size:
        return right(node, x)
    zero, counts = node.output.zero_point, _counts(node, x)
    multipliers, shifts = np.vectorize(split)(1 / (distinct := np.unique(counts)))
    which = np.searchsorted(distinct, counts)
    steps = rescale(_windows(node, x.astype(np.int64) - zero, np.add, 0), multipliers[which], shifts[which])
    return (steps + zero).clip(*fused.stored_limits(node)).astype(x.dtype, order="C")
