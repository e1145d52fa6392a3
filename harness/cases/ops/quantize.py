"""Lists the cases of QUANTIZE, from floats and from one quantized type to another."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import Case, Draw, Fill, Sample, Tag, cases_for, integers, named, one_node, sampler, tensor
from harness.cases.extras import INF, with_special
from harness.cases.fills import ordinary
from harness.cases.pairwise import Factors
from harness.cases.quantization import SHIFTS, covering, near_misses, nearest_scales, rescaled
from harness.cases.rng import seeded
from harness.cases.sample import ANY_LENGTH
from harness.cases.shapes import EVERY_RANK
from harness.cases.shared.conversions import (
    among_ordinary,
    calibrated,
    channel_layouts,
    every_layout,
    other_parameters,
    per_channel,
)
from harness.cases.size_sequences import EVERY_SIZE, LONG, every_size, through_sizes
from harness.model import Array, Quantization, Shape, Tensor
from harness.model.graph import dtype_of
from harness.model.limits import limits_of
from harness.ops.quantize import QUANTIZE, TARGETS
from harness.ops.record import Operator
from harness.ops.shared.quantization import CODES
from harness.reference.shared.conversions import parameters

_SOURCES = {"float32": CODES, "float16": CODES, **TARGETS}
_FACTORS: Factors = {"target": (*CODES, "qint32"), "shape": EVERY_RANK}
_at = Quantization.per_tensor


def _wider(target: str) -> Quantization:
    """Gives the usual output parameters for requantizing, whose range is a little wider than the input's."""
    return _at(8.9 / 2**20) if target == "qint32" else covering((-8.9, 8.5), dtype_of(target))


def _in_range(draw: Draw) -> Array:
    return ordinary(draw) >> 11 if draw.type == "qint32" else ordinary(draw)


@sampler(QUANTIZE, _SOURCES, _FACTORS, lambda row: row["target"] in _SOURCES[row["type"]])
def quantize(
    op: Operator,
    source: str,
    target: str,
    shape: Shape = ANY_LENGTH,
    fill: Fill = _in_range,
    output: Quantization | None = None,
) -> Sample:
    given, usual = (calibrated(source), _wider(target)) if source in TARGETS else (None, calibrated(target))
    x, y = tensor(source, shape, fill=fill, quantization=given), tensor(target, quantization=output or usual)
    return one_node(op, {"x": x}, outputs={"y": y})


@cases_for(QUANTIZE)
def quantize_cases(op: Operator) -> Iterator[Case]:
    for source, targets in _SOURCES.items():
        for target in targets:
            samples = (_from_codes if source in TARGETS else _from_floats)(op, source, target)
            if source != "float16":
                plain = quantize(op, source, target)
                main = source in ("float32", "qint8") and target == "qint8"
                steps = every_size(True, 1) if main else every_size(False, 1, (), LONG)
                samples[EVERY_SIZE] = through_sizes(plain, steps, 1024)
                samples |= every_layout(plain) if main else {}
            yield from named(samples, f"to_{target}")


def _past_both_ends(target: str, output: Quantization, draw: Draw) -> Array:
    limits = limits_of(dtype_of(target))
    scale, zero_point = parameters(Tensor("y", dtype_of(target), draw.shape, output), len(draw.shape))
    return (draw.rng.uniform(limits.min - 9, limits.max + 9, draw.shape) - zero_point) * scale


def _far_past_the_ends(output: Quantization, draw: Draw) -> Array:
    """Half of the values go up to 2^20 times as far as the range of qint8."""
    x = _past_both_ends("qint8", output, draw)
    x = np.ldexp(x, draw.rng.randint(-20, 21, draw.shape).clip(0).astype(np.intc))
    return x.clip(-draw.format.max, draw.format.max)


def _large(scale: float, draw: Draw) -> Array:
    """Draws values in every binade from the type's range to that of int32."""
    steps = np.ldexp(draw.rng.uniform(1, 2, (23, 4)), np.arange(7, 30, dtype=np.intc)[:, None])
    return np.outer([1, -1], np.minimum(steps * scale, draw.format.max)).ravel()


def _huge(draw: Draw) -> Array:
    """Lists values that go beyond what a 32-bit integer holds."""
    return np.outer([1, -1], np.geomspace(1000, draw.format.max / 2, 40)).ravel()


def _from_floats(op: Operator, source: str, target: str) -> dict[str, Sample]:
    sample, usual = partial(quantize, op, source, target), calibrated(target)
    ties = among_ordinary(lambda _: (np.arange(-8, 8) + 0.5) / 16)
    samples = {
        "values": sample((4099,), lambda draw: draw.rng.uniform(-10, 10, draw.shape)),  # past both ends
        "ties": sample(fill=ties, output=_at(1 / 16, usual.zero_point)),
    }
    if source == "float16":
        return samples
    samples |= {
        "large": sample(fill=among_ordinary(partial(_large, usual.scale))).tagged(Tag.LARGE),
        "huge": sample(fill=among_ordinary(_huge)).tagged(Tag.HUGE),
        "inf": with_special(sample((191,)), INF, "x"),
        "shape_2x3x5x7": sample((2, 3, 5, 7)),
    }
    for label, output in other_parameters(target).items():
        samples[label] = sample((4099,), partial(_past_both_ends, target, output), output)
    rng = seeded(target)
    for label, (shape, axis) in channel_layouts(target).items():
        output = per_channel(rng, target, shape, axis)
        samples[label] = sample(shape, partial(_past_both_ends, target, output), output)
    if target == "qint8":
        output = per_channel(rng, target, (4, 5, 19), 1)
        far = sample((4, 5, 19), partial(_far_past_the_ends, output), output)
        samples["per_channel-large"] = far.tagged(Tag.LARGE)
    return samples


def _codes(draw: Draw) -> Array:
    """Draws every 8-bit value. A wider type adds its ends, and values of every size and the usual range."""
    rng, limits = draw.rng, limits_of(draw.dtype)
    pool = integers.every(np.dtype(np.int8) if limits.bits > 8 else draw.dtype)
    if limits.bits > 8:
        anywhere = rng.randint(limits.min, limits.max, 2000, np.int64) >> rng.randint(limits.bits, size=2000)
        reach = min(limits.max, 2**20)
        pool = np.concatenate([pool, [limits.min, limits.max], anywhere, rng.randint(-reach, reach, 2000)])
    return np.resize(rng.permutation(pool), pool.size + 31)  # some come twice, so a vector kernel has a tail


def _from_codes(op: Operator, source: str, target: str) -> dict[str, Sample]:
    given, wanted = calibrated(source), _wider(target)
    old, new = limits_of(dtype_of(source)), limits_of(dtype_of(target))
    # Between int8 and uint8 only the top bit changes.
    centred = given.zero_point - (128 if source == "quint8" else 0)
    same = _at(given.scale, {"qint8": centred, "quint8": centred + 128}.get(target, 0))
    factors = {"calibrated": 1, "saturating": 0.29, "coarse_output": 9.3}
    outputs = {"same_scale": same}
    if source == target:
        factors |= {"fine_output": 0.0037, **SHIFTS}
        outputs["coarsest_output"] = _at(given.scale * 2.0**20, wanted.zero_point)
    if target in (source, "qint32"):
        outputs["finest_output"] = _at(given.scale * 2.0**-20, wanted.zero_point)
    if old.bits == new.bits:
        outputs["near_scales"] = near_misses(same, dtype_of(target))["near_scales"]
    outputs |= {label: rescaled(wanted, factor) for label, factor in factors.items()}
    schemes = {label: (given, output) for label, output in outputs.items()}
    schemes["ties"] = _at(2**-6, given.zero_point), _at(2**-4, wanted.zero_point)
    if old.bits == new.bits == 8:
        schemes |= {
            # The difference from it needs nine bits.
            "highest_zero_point": (_at(given.scale, old.max), _at(wanted.scale, new.max)),
            "same_scale_shifted": (given, near_misses(same, dtype_of(target))["same_scale"]),
            "nearest_scales": nearest_scales(dtype_of(source), dtype_of(target)),
            # These are equal within any absolute tolerance.
            "tiny_scales": (rescaled(given, 2.0**-20), rescaled(same, 1.3 * 2.0**-20)),
        }
    return {
        label: quantize(op, source, target, fill=_codes, output=y).change("x", quantization=x)
        for label, (x, y) in schemes.items()
    }
