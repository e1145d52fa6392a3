"""Bounds for float results. Each has its derivation beside it; e is the format's epsilon."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from harness.accuracy import FLOAT32, FloatFormat, Width
from harness.model import Array, Options


@dataclass(frozen=True)
class Site:
    """What a bound may depend on."""

    operands: tuple[Array, ...]
    r: Array  # the exact result
    format: FloatFormat
    options: Options

    @property
    def x(self) -> Array:
        return self.operands[0]

    @property
    def e(self) -> float:
        return self.format.eps

    @property
    def ulp(self) -> Array:
        return self.format.ulp(self.r)

    @property
    def relative(self) -> Array:
        """e * |r|"""
        return self.e * self.format.magnitude(self.r)


Rule: TypeAlias = Callable[[Site], Width]


@dataclass(frozen=True)
class Bound:
    strict: Rule
    standard: Rule  # at half precision, also the rule for fp16
    explanation: str = ""  # both rules in words, with their reason, for docs/reference/operators.md


def _ulps(count: float) -> Callable[[Site], Array]:
    return lambda site: count * site.ulp


def _nearest_even(site: Site) -> Width:
    """Half an ULP, and at a tie only on the side of the even neighbour."""
    half = site.ulp / 2
    rounding = site.format.round(site.r) - site.r
    return half * (rounding != half), half * (rounding != -half)


FOUR_ULPS = _ulps(4)

EXACT = Bound(
    lambda _: 0.0,
    lambda _: 0.0,
    "Exact, since nothing is rounded.",
)
ROUNDED = Bound(
    _nearest_even,
    _ulps(0.5),
    "Rounded to nearest, ties to even, in `strict`, and otherwise 0.5 ULP. It is one IEEE operation, as "
    "OpenCL demands.",
)
SQRT = Bound(
    _nearest_even,
    _ulps(3),
    "Rounded to nearest in `strict`, and otherwise 3 ULP. That is OpenCL's figure, which covers x·rsqrt(x).",
)
RSQRT = Bound(
    FOUR_ULPS,
    _ulps(2),
    "4 ULP in `strict`, and otherwise 2 ULP, which is TOSA's figure.",
)


def reciprocal_is_subnormal(site: Site) -> Array:
    return np.abs(site.operands[1]) > 1 / site.format.tiny


def _divide(site: Site) -> Array:
    # OpenCL's 2.5 ULP covers a * (1 / b). A subnormal 1 / b is off by up to half the smallest step more.
    coarser = np.where(reciprocal_is_subnormal(site), np.abs(site.x) * site.format.tiny * site.e / 2, 0)
    return 2.5 * site.ulp + coarser


DIVIDE = Bound(
    _nearest_even,
    _divide,
    "Rounded to nearest in `strict`, and otherwise 2.5 ULP. That is OpenCL's figure, which covers a·(1/b). "
    "Where 1/b is subnormal, its coarser rounding is added.",
)


# TOSA's bounds grow with |x|, because an error in the argument of exp is a relative error in its result.
# That stops mattering once the function has reached its limit, so |x| is capped there. Uncapped,
# the formulas would accept any answer at all for tanh(1e7).
def _until_underflow(x: Array, fmt: FloatFormat) -> Array:
    return np.minimum(np.abs(x), -math.log(fmt.tiny * fmt.eps))


def _until_one(x: Array, fmt: FloatFormat) -> Array:
    """|x| up to the point where 1 + exp(-|x|) rounds to 1."""
    return np.minimum(np.abs(x), math.log(2 / fmt.eps))


def _exp_error(x: Array, r: Array, fmt: FloatFormat) -> Array:
    return fmt.eps * fmt.magnitude(r) * (3 + 2 * _until_underflow(x, fmt))


def _tanh_error(x: Array, r: Array, fmt: FloatFormat) -> Array:
    return fmt.eps * np.maximum(4 * (3 + _until_one(2 * x, fmt)) * np.abs(r), 0.5)


def _flushed_correction(site: Site) -> Array:
    # exp(x) is usually s + (s * t) * p(t), with s a power of two and |t| < ln 2. Where s * t is subnormal
    # and flushes, s alone is left. That loses at most half of the result, and p(t) is below 1.5.
    return np.minimum(1.5 * site.format.tiny, np.abs(site.r) / 2)


def _exp(site: Site) -> Array:
    return np.maximum(_exp_error(site.x, site.r, site.format), _flushed_correction(site))


def _logistic(site: Site) -> Array:
    x = np.where(site.x < 0, _until_underflow(site.x, site.format), _until_one(site.x, site.format))
    # Near 0 TOSA's figure is 2 ULP, less than its own exp costs in 1 / (1 + exp(-x)), and less than `strict`.
    return np.maximum(np.maximum(site.relative * 2 * (1 + x), FOUR_ULPS(site)), _flushed_correction(site))


EXP = Bound(
    FOUR_ULPS,
    _exp,
    "4 ULP in `strict`, and otherwise TOSA's e·|r|·(3 + 2|x|), since an error in the argument is a relative "
    "error of the result. |x| is capped where the result underflows. Just above the subnormals, the smaller "
    "of |r|/2 and 1.5 times the smallest normal number passes too, because the usual polynomial correction "
    "may flush there.",
)
LOG = Bound(
    FOUR_ULPS,
    lambda site: site.e * np.maximum(5 * np.abs(site.r), 0.5),
    "4 ULP in `strict`, and otherwise TOSA's e·max(5|r|, 0.5).",
)
LOGISTIC = Bound(
    FOUR_ULPS,
    _logistic,
    "4 ULP in `strict`, and otherwise TOSA's e·|r|·2(1 + |x|), with |x| capped where the function has "
    "reached its limit. It is at least 4 ULP, because near 0 TOSA's 2 ULP are less than its own exp costs, "
    "and LiteRT reaches 2.1 there. It also has EXP's allowance just above the subnormals, which XNNPACK "
    "needs on AVX2, and in half precision on Arm.",
)
TANH = Bound(
    FOUR_ULPS,
    lambda site: _tanh_error(site.x, site.r, site.format),
    "4 ULP in `strict`, and otherwise TOSA's e·max(4(3 + 2|x|)·|r|, 0.5). |x| is capped where the function "
    "has reached its limit, or any answer would pass for tanh(1e7).",
)


def _sinusoid(site: Site) -> Width:
    # 4e absolute for the approximation (GPUs' own instructions reach about 3e), and 2e|x| for a range
    # reduction in the working precision. However large x is, the result stays within [-1, 1].
    slack = 4 * site.e
    reduction = 2 * site.e * np.abs(site.x)
    return slack + np.minimum(reduction, 1 + site.r), slack + np.minimum(reduction, 1 - site.r)


SINUSOID = Bound(
    FOUR_ULPS,
    _sinusoid,
    "4 ULP in `strict`, and otherwise e·(4 + 2|x|), but no more than 4e outside [-1, 1]. The instructions of "
    "GPUs have an absolute error near 3e, and reducing x in the working precision costs the rest.",
)


def _for_negative_x(rule: Callable[[Site], Array]) -> Rule:
    """For functions that pass a positive x through untouched."""
    return lambda site: np.where(site.x > 0, 0, rule(site))


LEAKY_RELU = Bound(
    _for_negative_x(_ulps(1)),
    _for_negative_x(lambda site: 2 * site.relative),
    "Exact for a positive x. Below 0 it is 1 ULP in `strict`, and otherwise 2e·|r|, since alpha may be "
    "rounded to the working precision and the product regrouped.",
)

ELU = Bound(
    _for_negative_x(FOUR_ULPS),
    _for_negative_x(lambda site: _exp_error(site.x, site.r + 1, site.format) + site.ulp),
    "Exact for a positive x. Below 0 it is 4 ULP in `strict`, and otherwise EXP's bound plus 1 ULP, since "
    "TFLite defines it as exp(x) - 1.",
)


def _gated(x: Array, closed_at: float) -> Array:
    """x * gate(x) multiplies the gate's absolute error by |x|, until the gate is exactly 0."""
    return np.abs(np.maximum(x, closed_at))


def _cancelling_gate(closed_at: float) -> Rule:
    # For x < 0 the gate is 1/2 minus something near 1/2, so in float32 it is known to e/2 at best.
    # Half-precision tensors get the same floor, as strict kernels compute them in float32.
    def rule(site: Site) -> Array:
        floor = np.where(site.x < 0, FLOAT32.eps / 2 * _gated(site.x, closed_at), 0)
        return np.maximum(4 * site.ulp, floor)

    return rule


def _hard_swish(site: Site) -> Array:
    # The gate x/6 + 1/2 has three roundings, at most e together; the products add 2e relative.
    return site.e * _gated(site.x, -3) + 2 * site.relative


HARD_SWISH = Bound(
    _cancelling_gate(-3),
    _hard_swish,
    "4 ULP in `strict`, or for a negative x 2^-24·|x|, since the gate x/6 + 1/2 cancels in float32. "
    "Otherwise it is e·|x| + 2e·|r|, since the gate has three roundings and x multiplies them. A negative x "
    "is capped at -3, where the gate is closed.",
)

_GELU_CLOSED_AT = -16  # both forms have underflowed in float32 by here


def _gelu(site: Site) -> Array:
    # The gate is (1 + g) / 2, where g is erf, or tanh of a cubic.
    if site.options["approximate"]:
        u = math.sqrt(2 / math.pi) * (site.x + 0.044715 * site.x**3)
        g_error: Array | float = _tanh_error(u, np.tanh(u), site.format) + 2 * site.e  # 2e: rounding in u
    else:
        g_error = 8 * site.e  # OpenCL allows erf 16 ULP, and an ULP below 1 is e/2
    return g_error / 2 * _gated(site.x, _GELU_CLOSED_AT) + 2 * site.relative


GELU = Bound(
    _cancelling_gate(_GELU_CLOSED_AT),
    _gelu,
    "4 ULP in `strict`, or for a negative x 2^-24·|x|, since the gate cancels in float32. Otherwise it is "
    "g·|x|/2 + 2e·|r|, where g is the error of erf (8e, which is OpenCL's 16 ULP), or with `approximate` "
    "TANH's bound plus 2e. A negative x is capped at -16, where the gate is closed.",
)
