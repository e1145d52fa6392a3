"""Pools of float inputs that reach every part of a format. All are float64 arrays of the format's values.

For a function of one input, the float16 sample is every value. The float32 sample cuts each binade (the
floats between two powers of two) into equal parts, and takes one value from each: 2,048 parts from 1/16 to
32, 256 from 2^-12 to 256, and 16 elsewhere. It adds round numbers, and closes in on each boundary between
them. A fault in a narrower interval needs a sweep.
"""

from collections.abc import Callable, Iterable

import numpy as np

from harness.accuracy.formats import BFLOAT16, FLOAT32, FloatFormat
from harness.cases.rng import Rng
from harness.model import Array, Shape

Operands = tuple[Array, ...]


def typical(rng: Rng, shape: Shape, fmt: FloatFormat, positive: bool = False) -> Array:
    """Magnitudes from 1/16 to 8, half of them below 2: across the activations' bends, far from hazards."""
    coin, low, high = rng.random_sample((3, *shape))
    # Multiplying by a random mask is several times faster than choosing by it.
    magnitude = (coin < 0.5) * (1 / 16 + (2 - 1 / 16) * low) + (coin >= 0.5) * (2 + 6 * high)
    return fmt.round(magnitude if positive else magnitude * _signs(rng, shape))


def _signs(rng: Rng, shape: Shape) -> Array:
    return np.asarray(1.0 - 2.0 * (rng.random_sample(shape) < 0.5))


def _both_signs(values: Iterable[float] | Array) -> Array:
    array = np.fromiter(values, np.float64)
    return np.concatenate([array, -array])


def landmarks(fmt: FloatFormat) -> Array:
    """A few values of every kind."""
    smallest = fmt.tiny * fmt.eps
    finite = [
        0,
        smallest,
        fmt.tiny - smallest,
        fmt.tiny,
        1.5 * fmt.tiny,
        2.0**-13,
        0.5,
        1,
        3,
        10,
        87,
        100,
        1000,
    ]
    return np.append(
        fmt.round(_both_signs([*finite, fmt.max**0.5 / 2, fmt.max / 3, fmt.max, np.inf])), np.nan
    )


def neighbours(values: Array, fmt: FloatFormat, reach: int = 2) -> Array:
    """The values, and those up to `reach` steps of the format away."""
    up = down = fmt.cast(values)
    found = [up]
    for _ in range(reach):
        up, down = _next_above(up, fmt), -_next_above(-down, fmt)
        found += [up, down]
    return np.concatenate(found).astype(np.float64)


def _next_above(values: Array, fmt: FloatFormat) -> Array:
    above = np.nextafter(values, fmt.dtype.type(np.inf))
    if fmt != BFLOAT16:
        return above
    step = fmt.ulp(above.astype(np.float64))
    return fmt.cast(np.ceil(above / step) * step)


def edges(own: Iterable[float], fmt: FloatFormat) -> Array:
    """Around an operator's own edges, and where kernels switch method: integers, ties, powers of two."""
    near = np.concatenate([np.fromiter(own, np.float64), _both_signs(np.arange(1, 65) / 2)])
    near = np.concatenate([near, _both_signs(2.0 ** np.arange(-11, 7))])
    approach = np.add.outer(np.fromiter(own, np.float64), _both_signs(0.5 ** np.arange(1, 21))).ravel()
    return np.unique(np.concatenate([neighbours(near, fmt), fmt.round(approach)]))


def _anywhere(rng: Rng, count: int, fmt: FloatFormat) -> Array:
    """Evenly over the exponents, subnormal ones included."""
    lowest, highest = np.frexp([fmt.tiny * fmt.eps, fmt.max])[1]
    exponents = rng.permutation(np.resize(np.arange(lowest, highest + 1), count))
    return fmt.round(np.ldexp(rng.uniform(0.5, 1 - fmt.eps, count), exponents) * _signs(rng, (count,)))


def unary_pool(rng: Rng, fmt: FloatFormat, kind_of: Callable[[Array], Array]) -> Array:
    """Every value of a narrow format, or a sample of float32 that is dense where `kind_of` changes."""
    if fmt.is_narrow:
        return fmt.from_bits(np.arange(1 << 16)).astype(np.float64)
    powers = 2.0 ** np.arange(-149, 128)
    conversions = _both_signs(2.0 ** np.arange(7, 65))  # where a cast to an integer overflows
    pool = np.concatenate(
        [
            landmarks(fmt),
            _anywhere(rng, 6000, fmt),
            *(rng.uniform(-reach, reach, count) for reach, count in ((1, 2000), (16, 8000), (128, 4000))),
            _both_signs(powers),
            neighbours(conversions, fmt, reach=3),
            conversions + 0.5,
            conversions + 1.5,
        ]
    )
    for _ in range(5):  # close in on each boundary, such as the last x whose exp is finite
        finite = np.unique(fmt.round(pool[np.isfinite(pool)]))
        changes = np.flatnonzero(np.diff(kind_of(finite)))
        pool = np.append(pool, np.linspace(finite[changes], finite[changes + 1], 18)[1:-1])
    return fmt.round(pool)


def strata(rng: Rng) -> Array:
    """float32 values with no wide gap between them, so that a fault in one narrow interval cannot hide.

    Each binade is cut into equal parts, and each part has one value: 2048 parts from 2^-4 to 32, 256 from
    2^-12 to 256, and 16 elsewhere. With them come the round numbers that people write into conditions.
    """
    decades = np.array([float(f"1e{exponent}") for exponent in range(-37, 39)])
    parts: list[Array] = [np.arange(1, 1025.0), np.arange(1, 201) / 20, decades, np.array([np.pi, np.e])]
    for exponents, count in ((range(-126, 128), 16), (range(-12, 8), 256), (range(-4, 5), 2048)):
        fractions = 1 + (np.arange(count) + rng.rand(len(exponents), count)) / count
        parts.append(np.ldexp(fractions, np.array(exponents, np.intc)[:, None]).ravel())
    values = FLOAT32.round(np.concatenate(parts))
    return np.concatenate([values, -values])


def other_nans(rng: Rng, values: Array) -> Array:
    """With half of the NaNs negative, as x86 makes them, and any payload. They stay quiet."""
    bits = rng.randint(1 << 64, size=values.shape, dtype=np.uint64) | np.float64(np.nan).view(np.uint64)
    return np.where(np.isnan(values), bits.view(np.float64), values)


def binary_pool(rng: Rng, fmt: FloatFormat) -> Operands:
    """Pairs: all landmarks with each other, any exponents, near exponents, cancellation and ties."""
    marks = landmarks(fmt)
    count = 3000
    anywhere, ordinary = _anywhere(rng, count, fmt), typical(rng, (count,), fmt)
    few_bits = np.ldexp(rng.randint(1, 1 << 13, (2, count)), -10) * _signs(rng, (2, count))
    steps = rng.randint(-8, 9, count)
    pairs = [
        (np.repeat(marks, marks.size), np.tile(marks, marks.size)),
        (anywhere, _anywhere(rng, count, fmt)),
        (anywhere, anywhere * rng.uniform(-2, 2, count)),
        (ordinary, typical(rng, (count,), fmt)),
        (ordinary, (ordinary + steps * fmt.ulp(ordinary)) * _signs(rng, (count,))),
        (ordinary, np.ldexp(typical(rng, (count,), fmt), rng.randint(-12, 1, count))),
        (few_bits[0], few_bits[1]),
    ]
    a, b = (fmt.round(np.concatenate(side)) for side in zip(*pairs, strict=True))
    swap = rng.rand(a.size) < 0.5
    swap[: marks.size**2] = False
    return np.where(swap, b, a), np.where(swap, a, b)


def scatter(rng: Rng, special: Operands, filler: Operands, run: int) -> Operands:
    """Special elements among ordinary ones: at both ends, in the vector body and in the tail."""
    count = special[0].size
    size = (max(count, 64) * 5 // 4 + 64) | 63
    chosen = np.resize(rng.permutation(count), max(count, size // 2))
    chosen = rng.permutation(
        np.concatenate([chosen, count + rng.randint(filler[0].size, size=size)])[: size - 5]
    )
    low, high = np.argmin(special[0]), np.argmax(special[0])
    ends = [high, low] if run % 2 else [low, high]
    # Scalar code may get only the last three, and at the very ends an overflow is often a right answer.
    inner = np.argsort(special[0], kind="stable")[count * (1 if run % 2 else 7) // 8]
    chosen = np.concatenate([ends, chosen, [inner], ends])
    return tuple(np.concatenate(parts)[chosen] for parts in zip(special, filler, strict=True))


def with_doubles(rng: Rng, values: Array) -> Array:
    """The values, and again with bits that only float64 has, a quarter of them far beyond float32's range."""
    longer = values * (1 - np.ldexp(rng.rand(values.size), -25))
    stretch = np.where(rng.rand(values.size) < 0.25, rng.randint(-930, 890, values.size), 0)
    return np.concatenate([values, np.ldexp(longer, stretch.astype(np.intc))])
