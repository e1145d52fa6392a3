"""Elementwise operators, BATCH_NORM and plain conversions in other honest arithmetic."""

from functools import partial

import numpy as np

import harness
from harness.backends.cpu_ref import CpuRef
from harness.delegate.kernels import FLOATS, QUANTIZED
from mutation.entries import variant
from mutation.shared.textbook import (
    TEXTBOOK,
    flush,
    folded_batch_norm,
    running_mean,
    textbook,
    two_passes,
    welford,
)


@variant()
class Textbook(CpuRef):
    """Floats in their own precision. Quantized values through float32, rounded half to even."""


Textbook.kernel(TEXTBOOK, FLOATS)(textbook)


@Textbook.kernel("DIV", FLOATS)
def _times_reciprocal(node, a, b):
    return textbook(harness.Operation("MUL", (), (), node.options), a, 1 / b)


def _through_floats(rounding):
    def kernel(node, *inputs):
        reals = [
            (x.astype(np.float32) - t.zero_point) * np.float32(t.scale)
            for x, t in zip(inputs, node.inputs, strict=True)
        ]
        steps = rounding(textbook(node, *reals).astype(np.float64) / node.output.scale)
        limits = np.iinfo(node.output.dtype)
        return np.clip(steps + node.output.zero_point, limits.min, limits.max).astype(node.output.dtype)

    return kernel


Textbook.kernel(TEXTBOOK, QUANTIZED)(_through_floats(np.rint))


def _half_up_twice(steps):
    return np.floor(np.floor(steps * 2 + 0.5) / 2 + 0.5)


@variant()
class Flushing(CpuRef):
    """Subnormals are zero, divisions are products, and quantized results are rounded twice, half up."""


@Flushing.kernel(TEXTBOOK, FLOATS)
def _flushing(node, *inputs):
    inputs = [flush(x) for x in inputs]
    if node.op == "SELU_GRAD":  # TensorFlow's way: the side goes by the sign of the forward result
        (gradient, x), alpha, gamma = inputs, node.options["alpha"], node.options["gamma"]
        forward = np.where(x < 0, np.exp(x) - 1, x)
        return flush(gradient * np.where(forward < 0, (forward + 1) * (alpha * gamma), x.dtype.type(gamma)))
    if node.op == "DIV":
        node, inputs = harness.Operation("MUL", (), (), node.options), [inputs[0], flush(1 / inputs[1])]
    if node.op == "FLOOR_DIV":
        return np.floor(flush(inputs[0] * flush(1 / inputs[1])))
    if node.op == "SOFTSIGN":
        return flush(inputs[0] * flush(1 / (1 + np.abs(inputs[0]))))
    return flush(textbook(node, *inputs))


Flushing.kernel(TEXTBOOK, QUANTIZED)(_through_floats(_half_up_twice))


@variant(profile="fp16")
class HalfPrecision(CpuRef):
    """float32 tensors, computed in half precision."""


@HalfPrecision.kernel(TEXTBOOK, "float32")
def _in_half(node, *inputs):
    return textbook(node, *(x.astype(np.float16) for x in inputs)).astype(np.float32)


def _quantize(node, x):
    steps = np.rint(x * x.dtype.type(1 / node.output.scale) + node.output.zero_point).astype(np.float64)
    limits = np.iinfo(node.output.dtype)
    return np.clip(steps, limits.min, limits.max).astype(node.output.dtype)


def _dequantize(node, x, dtype=np.float32):
    scale = dtype(node.inputs[0].scale)
    return (x.astype(dtype) * scale - node.inputs[0].zero_point * scale).astype(np.float32)


def narrowed(dtype, kernel):
    def in_that_type(node, *inputs):
        narrow = (x.astype(dtype) if x is not None and x.dtype.kind == "f" else x for x in inputs)
        results = kernel(node, *narrow)
        results = results if isinstance(results, list) else [results]
        return [np.asarray(y, tensor.dtype) for y, tensor in zip(results, node.outputs, strict=True)]

    return in_that_type


def _by_welford(node, *inputs):
    inputs = (x if x is None else flush(x) for x in inputs)
    # An infinite term makes Welford's mean NaN, so such a batch is summed.
    return folded_batch_norm(
        node, *inputs, lambda terms: (welford if np.isfinite(terms).all() else two_passes)(terms)
    )


def _only(backend, op, types, kernel, fits):
    """For the forms that `kernel` is written for. The others are left to CpuRef."""

    @backend.prepare(op, types)
    def prepare(_, node):
        return partial(kernel, node) if fits(node) else CpuRef()._kernel_for(node)


def _plain_conversion(node):
    """Per tensor, between float32 and 8 or 16 bits."""
    real, codes = sorted((node.inputs[0], node.output), key=lambda tensor: tensor.type in QUANTIZED)
    return real.type == "float32" and codes.type in QUANTIZED and len(codes.quantization.scales) == 1


def convert_in(backend, dtype):
    _only(backend, "QUANTIZE", "float32", narrowed(dtype, _quantize), _plain_conversion)
    _only(backend, "DEQUANTIZE", QUANTIZED, partial(_dequantize, dtype=dtype), _plain_conversion)


def _plain_mean(node):
    """Of floats, and of at least one term."""
    return node.output.type in FLOATS and 0 not in node.inputs[0].shape


Textbook.kernel("BATCH_NORM", FLOATS)(folded_batch_norm)
HalfPrecision.kernel("BATCH_NORM")(narrowed(np.float16, folded_batch_norm))
_only(Textbook, "MEAN", FLOATS, running_mean, _plain_mean)
_only(HalfPrecision, "MEAN", "float32", narrowed(np.float16, running_mean), _plain_mean)
_only(Textbook, "QUANTIZE", FLOATS, _quantize, _plain_conversion)
_only(Textbook, "DEQUANTIZE", QUANTIZED, _dequantize, _plain_conversion)
convert_in(HalfPrecision, np.float16)
Flushing.kernel("BATCH_NORM", FLOATS)(_by_welford)

COMPARISONS = {
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
}
Flushing.kernel(COMPARISONS, FLOATS)(lambda node, a, b: COMPARISONS[node.op](flush(a), flush(b)))


@Textbook.kernel(COMPARISONS, QUANTIZED)
def _at_the_coarser_scale(node, *inputs):
    scale = max(tensor.scale for tensor in node.inputs)
    steps = (
        np.rint((x.astype(float) - t.zero_point) * (t.scale / scale))
        for x, t in zip(inputs, node.inputs, strict=True)
    )
    return COMPARISONS[node.op](*steps)
