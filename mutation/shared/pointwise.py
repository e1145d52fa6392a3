"""What the elementwise mutants are written with."""

from dataclasses import replace

import numpy as np

from harness.backends import fused
from harness.model import Quantization
from mutation.entries import misread, right

f16, f32, f64 = np.float16, np.float32, np.float64
FUSED = "fused_activation_function"
BYTES = ("qint8", "quint8")


def but(node, inputs, where, value):
    """The right result, but `value` in the regime `where`."""
    y = right(node, *inputs)
    return np.where(where, np.asarray(value).astype(y.dtype), y)


def off(node, inputs, where, relative):
    """The right result, but with this relative error in the regime `where`."""
    y = right(node, *inputs)
    return np.where(where, y * f64(1 + relative), y).astype(y.dtype)


def through(dtype, node, *inputs):
    """The right result for inputs that have passed through a narrower type."""
    return right(node, *(x if x.dtype == bool else x.astype(dtype).astype(x.dtype) for x in inputs))


def between(x, low, high):
    return (x >= low) & (x < high)


def flat(node, *inputs):
    """The right result as a new vector, and its shape."""
    y = right(node, *inputs)
    return y.flatten(), y.shape


def in_tail(shape, block):
    """The elements that a loop over whole blocks leaves to the scalar code."""
    size = int(np.prod(shape))
    return (np.arange(size) >= size - size % block).reshape(shape)


def real(tensor, codes):
    return (codes.astype(f64) - tensor.zero_point) * tensor.scale


def stored(node, steps):
    """Whole steps of the output as its codes, clamped."""
    codes = np.nan_to_num(steps) + node.output.zero_point
    return np.clip(codes, *fused.stored_limits(node)).astype(node.output.dtype)


def quantized(node, values, rounding=np.rint):
    return stored(node, rounding(values / node.output.scale))


def with_parameters(tensor, scale=None, zero_point=None):
    zero_point = tensor.zero_point if zero_point is None else zero_point
    return replace(tensor, quantization=Quantization.per_tensor(scale or tensor.scale, zero_point))


def is_per_channel(tensor):
    return tensor.quantization is not None and len(tensor.quantization.scales) > 1


def to_bits(values, bits):
    """Rounded to so many significant bits."""
    fraction, exponent = np.frexp(np.asarray(values, f64))
    return np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits)


def with_quantization(tensor, **changes):
    return (replace(tensor, quantization=replace(tensor.quantization, **changes)),)


def with_scales(tensor, change):
    return with_quantization(tensor, scales=tuple(change(np.array(tensor.quantization.scales)).tolist()))


def unclamped_if(condition, node, a, b):
    return misread(node, a, b, **{FUSED: "NONE"}) if condition else right(node, a, b)


def inputs_with(node, position, scale=None, zero_point=None):
    """The node's inputs, one of them with other parameters."""
    old = node.inputs[position]
    given = Quantization.per_tensor(scale or old.scale, old.zero_point if zero_point is None else zero_point)
    return (*node.inputs[:position], replace(old, quantization=given), *node.inputs[position + 1 :])


def exact_steps(node, *inputs):
    return [x.astype(np.float64) - t.zero_point for x, t in zip(inputs, node.inputs, strict=True)]


def as_codes(node, steps):
    limits = np.iinfo(node.output.dtype)
    return np.clip(np.rint(steps) + node.output.zero_point, limits.min, limits.max).astype(node.output.dtype)


def tail_of(x, block):
    """What is left after one whole block or more."""
    return (np.arange(x.size).reshape(x.shape) >= x.size - x.size % block) & (x.size > block)


def wrong_where(wrong, slip, y):
    return np.where(wrong, slip, y).astype(y.dtype)
