"""Bounds for functions of two inputs, each with its derivation; e is the format's epsilon."""

import math

import numpy as np

from harness.accuracy.expected import Width
from harness.model import Array
from harness.reference.shared import bounds
from harness.reference.shared.bounds import FOUR_ULPS, Bound, Site

# The difference is off by e/2, which squaring doubles, and the square by e/2. The rest is second order.
SQUARED_DIFFERENCE = Bound(lambda site: 2 * site.relative, lambda site: 2 * site.relative)

ATAN2 = Bound(FOUR_ULPS, lambda site: 6 * site.ulp)  # OpenCL's figure


def _where_negative(rule: bounds.Rule) -> bounds.Rule:
    def limited(site: Site) -> Width:
        width = rule(site)
        below, above = width if isinstance(width, tuple) else (width, width)
        return np.where(site.x < 0, below, 0), np.where(site.x < 0, above, 0)

    return limited


PRELU = Bound(_where_negative(bounds.ROUNDED.strict), _where_negative(bounds.ROUNDED.standard))  # one product


def _whole_quotients(site: Site) -> tuple[Array, Array, Array]:
    """floor(a / b), and its lowest and highest value after a division that keeps DIV's bound."""
    (a, b), fmt = site.operands, site.format
    exact = a / b
    error = np.asarray(bounds.DIVIDE.standard(Site(site.operands, exact, fmt, site.options)))
    error = np.where(np.abs(np.frexp(b)[0]) == 0.5, 0, error)  # even a * (1 / b) is exact for a power of two
    flushes = fmt.is_subnormal(exact) | bounds.reciprocal_is_subnormal(site)
    far, near = np.abs(exact) + error, np.where(flushes, 0, np.fmax(np.abs(exact) - error, 0))
    negative = a * b < 0  # no rounding changes the sign
    low, high = np.where(negative, -far, near), np.where(negative, -near, far)
    return np.floor(exact), np.floor(low), np.floor(high)


def _floor_div(site: Site) -> Width:
    whole, low, high = _whole_quotients(site)
    return whole - low, high - whole


FLOOR_DIV = Bound(bounds.ROUNDED.strict, _floor_div)


def _floor_mod(site: Site) -> Width:
    # In a - floor(a / b) * b the product is at most |a| + |b|, and it and the difference are rounded.
    # Each unit that the quotient is off moves the result by b.
    (a, b), (whole, low, high) = site.operands, _whole_quotients(site)
    rounding = site.e * (np.abs(a) + np.abs(b))
    ends = (whole - low) * b, (whole - high) * b
    below, above = rounding - np.minimum(*ends), rounding + np.maximum(*ends)
    return np.where(np.isfinite(b), below, 0), np.where(np.isfinite(b), above, 0)


FLOOR_MOD = Bound(bounds.ROUNDED.strict, _floor_mod)


def floor_mod_overflows(site: Site) -> Array:
    """Where the quotient or the product in a - floor(a / b) * b may be infinite."""
    _, low, high = _whole_quotients(site)
    largest = np.maximum(np.abs(low), np.abs(high)) * np.maximum(np.abs(site.operands[1]), 1)
    return np.asarray(largest >= site.format.overflow)


def _pow(site: Site) -> Width:
    # exp(b * log|a|), with the bounds of LOG, MUL and EXP. The argument's error is a relative one afterwards.
    (a, b), fmt = site.operands, site.format
    logarithm = np.log(np.abs(a))
    argument = b * logarithm
    of_log = np.asarray(bounds.LOG.standard(Site((a,), logarithm, fmt, site.options)))
    slip = np.abs(b) * np.where(logarithm == 0, 0, of_log) + site.e / 2 * np.abs(argument)
    slip = np.minimum(slip, math.log(fmt.max))
    of_exp = np.asarray(bounds.EXP.standard(Site((argument,), np.abs(site.r), fmt, site.options)))
    inwards, outwards = (
        np.where(np.isfinite(argument), np.abs(site.r * np.expm1(side * slip)) + of_exp, 0)
        for side in (-1, 1)
    )
    return np.where(site.r < 0, outwards, inwards), np.where(site.r < 0, inwards, outwards)


POW = Bound(FOUR_ULPS, _pow)
