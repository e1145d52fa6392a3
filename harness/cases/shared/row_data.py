"""The inputs of the operators that work on rows."""

import math

import numpy as np

from harness.accuracy.formats import FLOAT16, FloatFormat
from harness.cases import Rng, floats
from harness.cases.block_boundaries import block_boundaries, kept_terms, swallows_terms
from harness.cases.shared.layer_data import magnitudes
from harness.model import Array, Shape

_PEAKED = ("lengths", "seams", "far_seam", "steep")
_LONGEST_DENSE = 4096  # in half precision. Up to there, a row with a few peaks has a bound that tells


def _peaks(rng: Rng, topic: str, shape: Shape) -> Array:
    """A few places in each row, so that each counts in a long sum. In `steep` a row has only one."""
    places, chosen = np.array(block_boundaries(shape[-1])), np.zeros((math.prod(shape[:-1]), shape[-1]), bool)
    dealt = np.arange(len(chosen) if topic == "steep" else np.clip(places.size, len(chosen), 4 * len(chosen)))
    chosen[(dealt + rng.randint(len(chosen))) % len(chosen), places[dealt % places.size]] = True
    return chosen.reshape(shape)


def _by_row(values: tuple[float, ...] | Array, shape: Shape) -> Array:
    return np.resize(values, (*shape[:-1], 1))


def logits(rng: Rng, topic: str, shape: Shape, fmt: FloatFormat) -> Array:
    """Rows differ in their centre and their spread."""
    noise, centres = rng.uniform(-1, 1, shape), rng.uniform(-4, 4, (*shape[:-1], 1))
    if topic == "huge":  # even a difference overflows
        # Some rows lie at the low end throughout, as when all of a row is masked with the lowest number.
        return (noise * _by_row((1, 0.2, 1, 0), shape) - _by_row((0, 0.7, 0, 1), shape)) * fmt.max
    if topic == "underflow":
        return noise * -math.frexp(fmt.tiny)[1]
    if shape[-1] > _LONGEST_DENSE and swallows_terms(shape[-1], fmt):  # the rest must add up to little
        return centres + noise / 2 - 13 * ~kept_terms(rng, math.prod(shape[:-1]), shape[-1]).reshape(shape)
    if topic in _PEAKED:
        # The rest of a row counts much, little or not at all. Above a steep one, exp overflows.
        gaps = (-math.frexp(fmt.tiny)[1],) if topic == "steep" else (5 if fmt == FLOAT16 else 19, 8, 2)
        return centres + noise / 2 - _by_row(gaps, shape) * ~_peaks(rng, topic, shape)
    if topic.startswith("flat"):
        return centres + noise * _by_row((0, 0.1, 0.5), shape)
    # Without the maximum taken off, exp overflows in some rows and is 0 throughout others.
    # Near 88 and -88 only some terms do, or only their sum.
    centres += _by_row((200, -200, 95, -110, 1000, 87, -90, 85, 88), shape) if topic == "large" else 0
    return centres + noise * _by_row((3, 0.5, 4.5) if fmt == FLOAT16 else (3, 0.5, 8, 20), shape)


def vectors(rng: Rng, topic: str, shape: Shape, fmt: FloatFormat) -> Array:
    """Rows differ in their length. Only in `large` does a sum of squares pass 65504."""
    x = floats.typical(rng, shape, fmt) * _by_row((1, 0.25, 1.5), shape)
    if shape[-1] > _LONGEST_DENSE and swallows_terms(shape[-1], fmt):
        return x * kept_terms(rng, math.prod(shape[:-1]), shape[-1]).reshape(shape)
    if topic in _PEAKED:
        return np.where(_peaks(rng, topic, shape), x, x * _by_row((0, 1 / 4, 1 / 16), shape))
    if topic == "magnitudes":
        return x * magnitudes((*shape[:-1], 1), fmt)
    if topic == "tiny":  # norms on both sides of the floor, unless the format has no such squares
        return x * _by_row(2.0 ** -np.arange(20, 28) if fmt != FLOAT16 else (1 / 16,), shape)
    if topic == "zero":
        return x * _by_row((0, 1, 1), shape) * (rng.rand(*shape) < 0.7)
    return x * {"large": 2048, "very_long": 1 / 8}.get(topic, 1)


def codes(op: str, rng: Rng, topic: str, shape: Shape, zero: int) -> Array:
    """As uint8 values, but not rounded."""
    if topic.startswith("flat") or topic == "very_long":
        # Every result of such a row is within a step or two of 0, so a row with peaks follows.
        return np.vstack([_codes(op, rng, topic, shape, zero), _codes(op, rng, "seams", (1, shape[1]), zero)])
    return _codes(op, rng, topic, shape, zero)


def _codes(op: str, rng: Rng, topic: str, shape: Shape, zero: int) -> Array:
    noise = rng.uniform(-1, 1, shape)
    if topic == "zero":
        return zero + 100 * noise * _by_row((0, 1, 0.01), shape)
    if topic == "sparse":
        return zero + 100 * noise * (rng.rand(*shape) < 0.1)
    if topic == "full_range":  # the largest sums of squares
        return 255 - abs(noise) * _by_row((0, 9, 60), shape)
    if topic in _PEAKED and op == "L2_NORMALIZATION":
        peaks = np.copysign(70, noise) + 40 * noise
        return zero + np.where(_peaks(rng, topic, shape), peaks, noise * _by_row((0, 20, 3), shape))
    if topic in _PEAKED:  # with the usual scale the gaps are about 21, 8 and 4
        return 245 + 5 * noise - _by_row((230, 85, 45), shape) * ~_peaks(rng, topic, shape)
    centres = rng.uniform(40, 215, (*shape[:-1], 1))
    if topic.startswith("flat"):
        return centres + noise * _by_row((0, 1, 5), shape)
    if op == "L2_NORMALIZATION":
        return zero + noise * _by_row((100, 255, 9, 30), shape)
    return centres + noise * _by_row((30, 70) if topic == "long" else (30, 127, 6, 70), shape)


def mask(rng: Rng, x: Array) -> None:
    """Scattered, from the start or to the end, as attention does. Something is left in every row."""
    places, kept = np.arange(x.shape[-1]), rng.randint(x.shape[-1], size=(len(x), 1))
    x[1::3][places < kept[1::3]] = x[2::3][places > kept[2::3]] = -np.inf
    x[places == kept] = 1
