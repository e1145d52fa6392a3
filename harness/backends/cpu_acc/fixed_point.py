"""TFLite's fixed-point primitives on int64 scalars. Where its 32-bit arithmetic overflows, these saturate."""

from harness.backends.cpu_acc.primitives import Number, clamp, scalar


@scalar
def high_multiply(a: Number, b: Number) -> Number:
    return (a * b + (1 << 30)) >> 31


@scalar
def rescale(x: Number, multiplier: Number, shift: Number) -> Number:
    left, right = clamp(shift, 0, 31), clamp(-shift, 0, 62)
    product = high_multiply(clamp(x << left, -(1 << 31), (1 << 31) - 1), multiplier)
    magnitude = (abs(product) + ((1 << right) >> 1)) >> right
    return -magnitude if product < 0 else magnitude
