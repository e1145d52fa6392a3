"""TFLite's fixed-point primitives on int64 scalars. Where its 32-bit arithmetic overflows, these saturate."""

from harness.backends.cpu_acc.jit.primitives import Number, clamp, scalar


@scalar
def high_multiply(a: Number, b: Number) -> Number:
    return (a * b + (1 << 30)) >> 31


@scalar
def shrink(x: Number, multiplier: Number, right: Number) -> Number:
    """Does what `rescale` does for a right shift of 0 to 31, where one sum holds both roundings."""
    half = 1 << right >> 1
    product = x * multiplier
    return (product + ((1 << 30) + (half << 31)) - (product >> 63 & (1 << 31 if half else 0))) >> (
        31 + right & 63
    )


@scalar
def rescale(x: Number, multiplier: Number, shift: Number) -> Number:
    left, right = clamp(shift, 0, 31), clamp(-shift, 0, 31)
    return shrink(clamp(x << left, -(1 << 31), (1 << 31) - 1), multiplier if shift >= -31 else 0, right)
