"""Quantization parameters for cases: realistic ones, awkward ones and extreme ones.

Plain integers have `values` and, where it can happen, `overflow`. Wide types include every power of two and
its neighbours.

Quantized cases are named for their parameters. In each of these, a function of one input gets every 8- or
16-bit value, and an 8-bit function of two inputs every pair. Inputs with no real result are left out: a zero
divisor, and negative int16 inputs of SQRT, RSQRT and LOG.

- `calibrated`: parameters as a converter would choose them, with zero points away from 0.
- `same_parameters`: one scale and zero point throughout.
- `saturating`, `fine_output`, `coarse_output`: the output's range is 0.29, 0.0037 or 9.3 times the calibrated
  one.
- `finest_output`, `coarsest_output`: the output's scale is 2^-20 or 2^20 times the input's.
- `ties`: scales are powers of two, so that many results are exact ties.
- `narrow_input`, `wide_input`, `a_finer`, `b_finer`: the inputs have other ranges.
- `lowest_zero_point`, `highest_zero_point`, `opposite_zero_points`: zero points are at the ends of the type.
- `limits_inside`, `limit_outside`: an activation's limits are inside the output's range, or one is beyond it.
- `zoomed`: the range is GELU's tail, where its two forms differ.
- `shift_only`, `shift_only_a_finer`: int16 scales are powers of two, with `pot_scale_int16`.

These get 4,159 random elements instead:

- `near_scales`, `same_scale`: the scales are 2^-6 apart (2^-12 in qint16), or only the zero points differ. A
  kernel must not take them for equal parameters.
- `nearest_scales`: 8-bit scales are 0.5% apart, which is 1.25 steps at the top of the range.
- `symmetric`, `lowest_output_zero_point`, `highest_output_zero_point`: every zero point is 0, or the output's
  is at an end.
- `tiny_scales`, `huge_scales`: input scales are below 1e-4, or above 1.
- `output_scale_times_4`: factors from 1/8 to 64 give a fixed-point multiplier each shift in turn.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from harness.model import Array, Quantization
from harness.model.graph import dtype_of
from harness.model.limits import limits_of

Range: TypeAlias = tuple[float, float]
_A, _B = (-5.3, 7.9), (-4.7, 2.9)  # the usual ranges of two operands

# Factors of an output's scale. With the usual ones they give a fixed-point multiplier every shift in turn.
SHIFTS = {f"output_scale_times_{2.0**k:g}": 2.0**k for k in (-3, -1, 1, 2, 4, 5, 6)}


@dataclass(frozen=True)
class Scheme:
    inputs: tuple[Quantization, ...]
    output: Quantization


def covering(span: Range, dtype: np.dtype[Any]) -> Quantization:
    """What a converter would choose: the range includes 0, and int16 is symmetric."""
    low, high = min(span[0], 0), max(span[1], 0)
    limits = limits_of(dtype)
    if limits.bits == 16:
        return Quantization.per_tensor(max(-low, high) / limits.max)
    scale = (high - low) / 255
    return Quantization.per_tensor(scale, round(limits.min - low / scale))


@cache
def usual_parameters(type_name: str) -> Quantization:
    """Gives the parameters of a tensor in a case that is about something else."""
    return covering(_A, dtype_of(type_name))


def is_extreme(parameters: Quantization, type_name: str) -> bool:
    """Says whether an activation's range is narrower or wider than any that a real model has."""
    if len(parameters.scales) > 1 or type_name == "qint32":
        return False
    steps = 2**16 if type_name == "qint16" else 2**8
    return not 2**-8 <= parameters.scale * steps <= 2**14


def calibrate(function: Callable[..., Array], *spans: Range, trim: float = 0) -> Range:
    """The range of a function's results, less a share `trim` at each end, to three digits."""
    with np.errstate(all="ignore"):
        results = function(*np.meshgrid(*(np.linspace(*span, 256 // len(spans) ** 3) for span in spans)))
    ordered = np.sort(results[np.isfinite(results)])
    cut = int(trim * ordered.size)
    return float(f"{ordered[cut]:.3g}"), float(f"{ordered[-1 - cut]:.3g}")


def _times(span: Range, factor: float) -> Range:
    return span[0] * factor, span[1] * factor


def _power_of_two(exponent: int, dtype: np.dtype[Any], offset: int = 0) -> Quantization:
    """The scale 2^exponent for 8 bits, and the same range for 16."""
    if dtype == np.int16:
        return Quantization.per_tensor(2.0 ** (exponent - 8))
    return Quantization.per_tensor(2.0**exponent, offset + (128 if dtype == np.uint8 else 0))


def rescaled(quantization: Quantization, factor: float) -> Quantization:
    return Quantization.per_tensor(quantization.scale * factor, quantization.zero_point)


def _output_variations(inputs: tuple[Quantization, ...], output: Quantization) -> dict[str, Scheme]:
    return {
        "calibrated": Scheme(inputs, output),
        "saturating": Scheme(inputs, rescaled(output, 0.29)),
        "coarse_output": Scheme(inputs, rescaled(output, 9.3)),
        "same_parameters": Scheme(inputs[:1] * len(inputs), inputs[0]),
    }


def _extreme_ratios(inputs: tuple[Quantization, ...], output: Quantization) -> dict[str, Scheme]:
    """`inputs` must have equal power-of-two scales, so that fixed-point arithmetic can be exact."""
    return {
        "ties": Scheme(inputs, rescaled(output, 2)),
        "finest_output": Scheme(inputs, rescaled(output, 2.0**-20)),
        "coarsest_output": Scheme(inputs, rescaled(output, 2.0**20)),
    }


@cache
def past_the_limits(dtype: np.dtype[Any]) -> Quantization:
    """About -7 to 10, with 1 and 6 just below whole steps, so that a truncated limit is one step off."""
    if dtype == np.int16:
        return Quantization.per_tensor(1 / 3412.98)
    return Quantization.per_tensor(1 / 14.98, limits_of(dtype).min + 110)


def unary_schemes(
    function: Callable[[Array], Array], dtype: np.dtype[Any], positive: bool, zoom: Range | None
) -> dict[str, Scheme]:
    span = (0.0, 11.3) if positive else (-7.1, 8.3)
    source, output = covering(span, dtype), covering(calibrate(function, span), dtype)
    narrow = _times(span, 0.11)
    binary_source = _power_of_two(-4, dtype, -128 if positive else 3)
    schemes = {
        **_output_variations((source,), output),
        "narrow_input": Scheme((covering(narrow, dtype),), covering(calibrate(function, narrow), dtype)),
        "wide_input": Scheme((rescaled(source, 12.7),), output),
        "limits_inside": Scheme((source,), past_the_limits(dtype)),
        **_extreme_ratios((binary_source,), _power_of_two(-4, dtype, -5)),
    }
    if dtype != np.int16 and not positive:
        schemes["lowest_zero_point"] = Scheme((covering((0, span[1]), dtype),), output)
        schemes["highest_zero_point"] = Scheme((covering((span[0], 0), dtype),), output)
    if zoom:
        schemes["zoomed"] = Scheme((source,), covering(calibrate(function, zoom), dtype))
    return schemes


def binary_schemes(function: Callable[[Array, Array], Array], dtype: np.dtype[Any]) -> dict[str, Scheme]:
    def calibrated(a: Range, b: Range) -> Scheme:
        output = covering(calibrate(function, a, b, trim=0.04), dtype)  # trimmed: a quotient has no limit
        return Scheme((covering(a, dtype), covering(b, dtype)), output)

    usual = calibrated(_A, _B)
    equal = _power_of_two(-4, dtype, 3), _power_of_two(-4, dtype, -8)
    schemes = {
        **_output_variations(usual.inputs, usual.output),
        "fine_output": Scheme(usual.inputs, rescaled(usual.output, 0.0037)),  # a multiplier above 1
        "a_finer": calibrated(_times(_A, 0.013), _B),
        "b_finer": calibrated(_A, _times(_B, 0.013)),
        **_extreme_ratios(equal, _power_of_two(-4, dtype, -5)),
    }
    if dtype != np.int16:
        schemes["opposite_zero_points"] = calibrated((0, _A[1]), (_B[0], 0))
    return schemes


def near_misses(first: Quantization, dtype: np.dtype[Any]) -> dict[str, Quantization]:
    """Parameters that a shortcut for equal ones must not take: each is off by a few steps somewhere."""
    if dtype == np.int16:
        return {"near_scales": rescaled(first, 1 + 2.0**-12)}
    return {
        "near_scales": rescaled(first, 1 + 2.0**-6),
        "same_scale": Quantization.per_tensor(first.scale, first.zero_point + 23),
    }


def nearest_scales(first: np.dtype[Any], second: np.dtype[Any]) -> tuple[Quantization, Quantization]:
    """Gives two 8-bit tensors a range from 0 to just below 1, with 1.25 steps between their tops."""
    at = Quantization.per_tensor
    return at(0.97 / 255, limits_of(first).min), at(0.97 / 253.75, limits_of(second).min)


def further_schemes(usual: Scheme, dtype: np.dtype[Any], positive: bool) -> dict[str, Scheme]:
    """Beside the calibrated scheme: near misses between tensors, and zero points that it lacks."""
    first, limits = usual.inputs[0], limits_of(dtype)
    schemes = {
        name: Scheme((first, other)[: len(usual.inputs)], other)
        for name, other in near_misses(first, dtype).items()
    }
    if dtype != np.int8:
        return schemes
    # A kernel for symmetric tensors leaves the zero points out.
    for name, points in {
        "symmetric": (limits.min if positive else 0, 0, 0),
        "lowest_output_zero_point": (limits.min if positive else limits.max, limits.min, limits.min),
        "highest_output_zero_point": (first.zero_point, limits.min, limits.max),
    }.items():
        inputs = (Quantization.per_tensor(q.scale, at) for q, at in zip(usual.inputs, points, strict=False))
        schemes[name] = Scheme(tuple(inputs), Quantization.per_tensor(usual.output.scale, points[-1]))
    return schemes


def shifted_schemes(usual: Scheme) -> dict[str, Scheme]:
    return {name: Scheme(usual.inputs, rescaled(usual.output, factor)) for name, factor in SHIFTS.items()}


def far_schemes(function: Callable[..., Array], usual: Scheme, dtype: np.dtype[Any]) -> dict[str, Scheme]:
    """All scales below 1e-4, or above 1."""
    schemes, limits = {}, limits_of(dtype)
    for name, factor in (("tiny_scales", 0.0013), ("huge_scales", 47)):
        inputs = tuple(rescaled(each, factor) for each in usual.inputs)
        spans = [_times((limits.min - q.zero_point, limits.max - q.zero_point), q.scale) for q in inputs]
        results = calibrate(lambda *xs: function(*xs).clip(-1e6, 1e6), *spans, trim=0.04)
        schemes[name] = Scheme(inputs, covering(results, dtype))
    return schemes


def fused_schemes(dtype: np.dtype[Any]) -> dict[str, Scheme]:
    """Output ranges that reach past the activation's limits, which a calibrated one would not."""
    inputs = covering(_A, dtype), covering(_B, dtype)
    return {
        "limits_inside": Scheme(inputs, past_the_limits(dtype)),
        "same_parameters": Scheme((past_the_limits(dtype),) * 2, past_the_limits(dtype)),
        "limit_outside": Scheme(inputs, covering((-0.7, 4.1), dtype)),
    }


def shift_only_schemes() -> dict[str, Scheme]:
    """What `pot_scale_int16` asks for: powers of two, with one input at the output's scale."""
    coarse = Quantization.per_tensor(2.0**-12)
    return {
        "shift_only": Scheme((coarse, rescaled(coarse, 1 / 8)), coarse),
        "shift_only_a_finer": Scheme((rescaled(coarse, 1 / 32), coarse), coarse),
    }
