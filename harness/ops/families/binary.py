"""Functions of two inputs that have no options."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from harness.accuracy import binary_bounds, bounds
from harness.accuracy.bounds import Site
from harness.cases import Rng
from harness.cases.shapes import Layout
from harness.model import Array, Operation
from harness.ops.elementwise import binary, types
from harness.ops.elementwise.sampling import Sampling
from harness.ops.families.arithmetic import NONZERO_DIVISOR, broadcasts_above_rank_4

_OPTIMIZED = ("float32", "qint8")


def _squared_steps(node: Operation, operands: Sequence[Array]) -> Array:
    """TFLite rounds the finer input, twice, to 1/64 of the coarser step, and then squares the difference."""
    slip = 0.75 * max(tensor.scale for tensor in node.inputs) / 64
    error = slip * (2 * np.abs(operands[0] - operands[1]) + slip)
    return np.asarray(np.maximum(1, 0.75 + error / node.output.scale))


SQUARED_DIFFERENCE = binary(
    "SQUARED_DIFFERENCE",
    lambda a, b: (a - b) ** 2,
    binary_bounds.SQUARED_DIFFERENCE,
    types=types(int32=1, qint8=2),
    integer_function=lambda a, b: (a.astype(object) - b) ** 2,  # it needs up to 64 bits and a sign
    quantized_bound=_squared_steps,
    sampling=Sampling(common=_OPTIMIZED),
)


def _near_multiples(rng: Rng) -> tuple[Array, Array]:
    """Whole quotients of each sign, and those that are a little off."""
    b = rng.choice([-7, -3, -2, -1, -0.75, -0.5, 0.25, 1, 1.5, 2, 4, 5], 2000)
    return b * rng.randint(-16, 17, b.size) + rng.choice([-1 / 8, 0, 0, 1 / 8], b.size), b


def _mod_by_its_formula(site: Site) -> tuple[Array, Array]:
    """a - floor(a / b) * b has 0 * inf for an infinite b, and its middle steps can overflow."""
    a, b = site.operands
    overflows = np.isfinite(site.r) & binary_bounds.floor_mod_overflows(site)
    return np.isinf(b) | overflows, np.where(np.isinf(b), np.nan, -a * np.inf)


FLOOR_DIV = binary(
    "FLOOR_DIV",
    lambda a, b: np.floor(a / b),
    binary_bounds.FLOOR_DIV,
    types=types(float32=2, int8=3, int16=3, int32=1),
    requires=NONZERO_DIVISOR,
    requires_of_floats=True,
    also=lambda site: (bounds.reciprocal_is_subnormal(site), site.x * 0),  # as in DIV
    integer_function=lambda a, b: a // b,
    signed_zero=False,
    sampling=Sampling(common=("float32", "int32"), float_pairs=_near_multiples),
)
FLOOR_MOD = binary(
    "FLOOR_MOD",
    np.mod,  # the result has the sign of b
    binary_bounds.FLOOR_MOD,
    types=types(int8=2, int16=2, int32=1, int64=1),
    requires=NONZERO_DIVISOR,
    also=_mod_by_its_formula,
    signed_zero=False,
    sampling=Sampling(
        common=("float32", "int32"),
        float_pairs=_near_multiples,
        # The remainder is 0, but the quotient does not fit.
        integer_hazards={"overflow": lambda a, b, bits: (a == -(1 << bits - 1)) & (b == -1)},
    ),
)

# No standard fixes the sign of max(-0, 0). With one NaN, TensorFlow gives NaN, C and GPUs the other input,
# and TFLite's kernel its second input.
_extreme = partial(
    binary,
    bound=bounds.EXACT,
    types=types(int8=2, uint8=1, int16=4, int32=1, int64=1, qint8=2, quint8=1, qint16=4),
    version_rule=lambda node: 3 if "int16" not in node.type and broadcasts_above_rank_4(node) else None,
    chooses=True,
    also=lambda site: (np.isnan(site.r), np.fmax(*site.operands)),
    signed_zero=False,
    sampling=Sampling(common=_OPTIMIZED),
)
MAXIMUM = _extreme("MAXIMUM", np.maximum)
MINIMUM = _extreme("MINIMUM", np.minimum)


def _prelu_in_two_parts(site: Site) -> tuple[Array, Array]:
    """Keras computes max(x, 0) + alpha * min(x, 0). And for 0 * -inf, the limit is 0."""
    x, alpha = site.operands
    spoiled = (x >= 0) & ~np.isfinite(alpha)
    return spoiled | np.isneginf(x) & (alpha == 0), np.where(spoiled, np.nan, 0)


PRELU = binary(
    "PRELU",
    lambda x, alpha: np.where(x >= 0, x, alpha * x),
    binary_bounds.PRELU,
    types=types(qint8=1, quint8=1, qint16=1),
    broadcasts_a=False,
    weights_b=True,
    turns=(0,),
    also=_prelu_in_two_parts,
    signed_zero=False,
    sampling=Sampling(
        common=_OPTIMIZED,
        # The shared axes of Keras's layer. The sizes are equal, so that the wrong axis fits too.
        layouts=tuple(
            Layout(((2, 5, 5, 5), alpha), (1,)) for alpha in ((1, 1, 5), (5, 1, 1), (1, 5, 5), (5, 5, 5))
        ),
    ),
)


def _integer_power(a: int, b: int) -> int:
    """Far beyond int32, a smaller number that wraps and saturates to the same results stands in."""
    if abs(a) < 2 or abs(a).bit_length() * b < 63:
        return int(a**b)
    sign = -1 if a < 0 and b % 2 else 1
    return int(a**b) if b < 32 else pow(a, b, 1 << 32) + sign * (1 << 40)


def _powers(rng: Rng) -> tuple[Array, Array]:
    """Whole exponents of bases of either sign, and large exponents of bases near 1."""
    near_one = 1 + np.ldexp(rng.uniform(-1, 1, 500), rng.randint(-12, -4, 500))
    a = np.concatenate([rng.uniform(-4, 4, 2000), near_one * rng.choice([-1, 1], 500)])
    return a, np.concatenate([rng.randint(-6, 7, 2000), rng.randint(-2000, 2000, 500)])


def _tame_power(values: Array, place: int) -> Array:
    if values.dtype.kind == "f":
        return values / 4 if place else np.abs(values)
    return values % 5 if place else values


POW = binary(
    "POW",
    np.power,
    binary_bounds.POW,
    types=types(int32=1),
    requires=(lambda a, b: b >= 0, "the exponent must not be negative"),
    integer_function=np.vectorize(lambda a, b: _integer_power(int(a), int(b)), otypes=[object]),
    overflows_in_a_cast=True,
    # C makes 1 of pow(1, NaN), pow(NaN, 0), pow(1, inf) and pow(inf, 0), and exp(b * log(a)) NaN.
    also=lambda site: ((site.r == 1) & ~np.isfinite(site.operands[0] * site.operands[1]), np.nan),
    sampling=Sampling(
        common=("float32",),
        tame=_tame_power,
        float_pairs=_powers,
        integer_pairs=lambda rng, bits: (
            rng.randint(-2000, 2000, 4000) >> rng.randint(11, size=4000),
            rng.randint(bits + 2, size=4000) >> rng.randint(3, size=4000),
        ),
        float_hazards={"negative_base": lambda a, b: a < 0},  # for which a GPU's own pow is undefined
        scalars=(-2, -1, -0.5, 0.5, 1, 1.5, 2, 2 + 2**-9, 3),
    ),
)
ATAN2 = binary(
    "ATAN2",
    np.arctan2,
    binary_bounds.ATAN2,
    types=types(float64=1),
    broadcasts=False,
    # A backend that ignores the sign of zero reads -0 as 0.
    also=lambda site: (site.x == 0, np.where(site.operands[1] < 0, np.pi, 0)),
    sampling=Sampling(common=("float32",)),
)
