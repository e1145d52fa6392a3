"""Quicker forms of the slowest expectations, for the screen alone. They take float32 values in float64.

Each is within the screen's margin of the operator's own function, which still gives every verdict of wrong.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numba
import numpy as np

from harness.model import Array, Options
from harness.reference.shared.definition import Definition


class Plain(NamedTuple):
    """Inputs whose result, even in float64, is a constant or else the input itself. Most floats are such."""

    low: float
    high: float
    constant: float | None = None


_TINY, _TINIER = 2.0**-28, 2.0**-55  # beside 1, float64 loses the square of the first, and the second itself
PLAIN = {
    "TANH": (Plain(-math.inf, -20, -1), Plain(-_TINY, _TINY), Plain(20, math.inf, 1)),
    "LOGISTIC": (Plain(-_TINIER, _TINIER, 0.5), Plain(40, math.inf, 1)),
    "EXP": (Plain(-_TINIER, _TINIER, 1),),
    "SIN": (Plain(-_TINY, _TINY),),
    "COS": (Plain(-_TINY, _TINY, 1),),
    "TAN": (Plain(-_TINY, _TINY),),
}


def compiled(signature: str) -> Callable[[Callable[..., Any]], Any]:
    def compile_it(function: Callable[..., Any]) -> Any:
        jitted = numba.njit(error_model="numpy")(function)
        with suppress(RuntimeError):  # no folder is writable
            jitted.enable_caching()
        jitted.compile(signature)
        jitted.disable_compile()
        return jitted

    return compile_it


def quick_function(definition: Definition, options: Options) -> Callable[[Array], Array]:
    own = definition.bind(definition.function, options)
    if definition.op.name in ("SIN", "COS"):
        return lambda x: _sine(x, definition.op.name == "COS")
    if definition.op.name == "GELU" and not options["approximate"]:
        return _gelu
    if definition.op.name in ("EXP", "LOGISTIC"):  # numpy is slow where float64 overflows
        return lambda x: own(x.clip(-200, 200))
    if definition.op.name == "LOG":  # and where it has no result
        return lambda x: np.full(x.size, np.nan) if x[0] < 0 and x.max() < 0 else own(x)
    return own


@compiled("float64[::1](float64[::1])")
def _gelu(x: Array) -> Array:
    result = np.empty(x.size)
    for i in range(x.size):
        result[i] = 0 if x[i] < -20 else x[i] if x[i] > 20 else x[i] * math.erfc(-x[i] / math.sqrt(2)) / 2
    return result


def _turn_fractions() -> Array:
    """For each e from -23 up, the first 96 bits after the point of 2^e / (2 pi): a row of 64, a row of 32."""
    one = 1 << 320

    def arctan_of_inverse(n: int) -> int:
        return sum((-1) ** k * (one // n ** (2 * k + 1) // (2 * k + 1)) for k in range(80))

    turn = 32 * arctan_of_inverse(5) - 8 * arctan_of_inverse(239)  # Machin's formula
    fractions = ((one << e + 96) // turn % (1 << 96) for e in range(-23, 105))
    return np.array([divmod(fraction, 1 << 32) for fraction in fractions], np.uint64).T.copy()


_TURNS_HIGH, _TURNS_LOW = _turn_fractions()
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8, -1, -1))


@compiled("float64[::1](float64[::1], boolean)")
def _sine(x: Array, cosine: bool) -> Array:
    """The angle becomes an integer share of a turn, so that overflow drops the whole turns."""
    rests = np.empty(x.size)
    for i in range(x.size):
        if abs(x[i]) < 1:
            rests[i] = math.pi / 2 - abs(x[i]) if cosine else x[i]
        elif abs(x[i]) < math.inf:
            bits = np.float64(x[i]).view(np.int64)
            whole, row = np.uint64(bits >> 29 & 0x7FFFFF | 0x800000), np.uint64((bits >> 52 & 0x7FF) - 1023)
            fine = whole * _TURNS_LOW[row]
            angle = np.int64(whole * _TURNS_HIGH[row] + (fine >> np.uint64(32))) + (1 << 62 if cosine else 0)
            rest = angle << 1  # from the nearest half turn, and each of those changes the sign
            sign = angle ^ rest ^ (0 if cosine else bits)
            rests[i] = (rest + np.uint32(fine) / 2.0**31) * math.copysign(math.pi / 2.0**64, sign)
        else:
            rests[i] = math.nan
    for i in range(x.size):
        a, b, c, d, e, f, g, h, one = _SINE_SERIES
        s = rests[i] * rests[i]
        rests[i] *= (((((((a * s + b) * s + c) * s + d) * s + e) * s + f) * s + g) * s + h) * s + one
    return rests
