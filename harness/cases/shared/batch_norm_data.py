"""Inputs for BATCH_NORM: ordinary ones, and each hazard of its statistics."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.cases import Rng, floats
from harness.model import Array, Shape

Values = dict[str, Array]  # by input; the statistics have the rank of x


@dataclass(frozen=True)
class Setting:
    fmt: FloatFormat
    shape: Shape
    over: tuple[int, ...]  # the axes that one statistic covers
    epsilon: float

    @property
    def each(self) -> Shape:
        return tuple(1 if axis in self.over else size for axis, size in enumerate(self.shape))

    @property
    def samples(self) -> int:
        """How many values go into one statistic."""
        return math.prod(self.shape[axis] for axis in self.over)


def _around(rng: Rng, setting: Setting, centre: Array, deviation: Array) -> Values:
    """The given statistics fit x but are not the batch's own, so that the two modes differ."""
    each = setting.each
    return {
        "x": centre + deviation * rng.uniform(-2, 2, setting.shape),
        "scale": rng.uniform(0.4, 3.2, each) * rng.choice([-1, 1], each),
        "bias": rng.uniform(0.3, 2, each) * rng.choice([-1, 1], each),
        "mean": centre + deviation * rng.uniform(0.3, 1, each) * rng.choice([-1, 1], each),
        "variance": deviation**2 * rng.uniform(0.3, 0.8, each),
    }


def ordinary(rng: Rng, setting: Setting) -> Values:
    """Channels that clearly differ in centre and in spread."""
    return _around(rng, setting, rng.uniform(-1, 1, setting.each), 2.0 ** rng.uniform(-1, 1.5, setting.each))


def _zero_variance(rng: Rng, setting: Setting) -> Values:
    """A dead channel: epsilon alone is under the root."""
    values = ordinary(rng, setting)
    level = rng.uniform(-0.1, 0.1, setting.each)
    mean = level + np.sqrt(setting.epsilon) * rng.uniform(0.5, 2, setting.each)
    return {**values, "x": level + 0 * values["x"], "mean": mean, "variance": 0 * level}


def _tiny_variance(rng: Rng, setting: Setting) -> Values:
    """Near epsilon, where it matters whether that is added under the root, outside it, or as a floor."""
    deviation = np.sqrt(setting.epsilon) * 2.0 ** rng.uniform(-1, 1, setting.each)
    return _around(rng, setting, deviation * rng.uniform(-1, 1, setting.each), deviation)


def _pruned(rng: Rng, setting: Setting) -> Values:
    """Scales, biases and means of 0 and 1, which a kernel may take for unset, and some near 0."""
    values = ordinary(rng, setting)
    for name in ("scale", "bias", "mean"):
        lot = rng.randint(5, size=setting.each)
        values[name] = np.select([lot < 2, lot == 2], [lot, values[name] * 2.0**-12], values[name])
    return values


def _large_mean(rng: Rng, setting: Setting) -> Values:
    """So large that x^2 has no bits left for the variance."""
    deviation = rng.uniform(0.25, 0.5, setting.each)
    ratio = rng.uniform(1, 2, setting.each) * rng.choice([-1, 1], setting.each) / np.sqrt(setting.fmt.eps)
    return _around(rng, setting, deviation * ratio, deviation)


def _among_ordinary(*special: float) -> Callable[[Rng, Setting], Values]:
    def make(rng: Rng, setting: Setting) -> Values:
        """In the first and the last channel and in some between. The others must stay as they are."""
        values = ordinary(rng, setting)
        touched = rng.rand(*setting.each) < 0.3
        touched.flat[[0, -1]] = True
        chosen = touched & (rng.rand(*setting.shape) < 0.3)
        chosen.flat[[0, -1]] = True
        return {**values, "x": np.where(chosen, rng.choice(special, setting.shape), values["x"])}

    return make


def _wide(rng: Rng, setting: Setting) -> Values:
    """Every channel at a scale of its own, as far as its variance stays well within the format."""
    reach = np.log2(setting.fmt.max) / 2 - 6
    deviation = 2.0 ** rng.uniform(0, reach, setting.each)
    return _around(rng, setting, deviation * floats.typical(rng, setting.each, setting.fmt) / 8, deviation)


TOPICS: dict[str, Callable[[Rng, Setting], Values]] = {
    "values": ordinary,
    "zero_variance": _zero_variance,
    "tiny_variance": _tiny_variance,
    "large_mean": _large_mean,
    "large": _wide,
    "zeros_and_ones": _pruned,
    "nan": _among_ordinary(np.nan),
    "inf": _among_ordinary(np.inf, -np.inf),
}


def thinned(rng: Rng, setting: Setting, x: Array) -> Array:
    """For more samples than the precision can add up: all become 0 but the first, the last and about 20."""
    kept = rng.rand(*setting.shape) < 20 / setting.samples
    for end in (0, -1):
        kept[tuple(end if axis in setting.over else slice(None) for axis in range(x.ndim))] = True
    return np.where(kept, 4 * x, 0)


def across_the_bends(rng: Rng, setting: Setting, statistics: Values) -> Array:
    """An x whose results reach every bend of an activation, but not its tails, which have their own cases."""
    y = floats.typical(rng, setting.shape, setting.fmt)
    return statistics["mean"] + (y - statistics["bias"]) / statistics["scale"] * np.sqrt(
        statistics["variance"]
    )
