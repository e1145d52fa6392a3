"""Lists the cases of L2_NORMALIZATION and LOCAL_RESPONSE_NORMALIZATION."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from harness.accuracy.formats import FLOAT16
from harness.cases import Case, Draw, Fill, Sample, Tag, cases_for, floats, named, sampler, table
from harness.cases.case import option_label
from harness.cases.extras import constant, not_finite, resized
from harness.cases.fills import magnitudes, scattered, times
from harness.cases.pairwise import Factors
from harness.cases.shapes import MAIN_TYPES
from harness.cases.shared import rows
from harness.cases.shared.rows import FEW_SHAPES, MANY_SHAPES, USUAL_SHAPE, by_row
from harness.model import Array, Shape
from harness.model.graph import is_quantized
from harness.model.limits import limits_of
from harness.ops.normalization import L2_NORMALIZATION, LOCAL_RESPONSE_NORMALIZATION
from harness.ops.shared.layers import Layer


def _vectors(draw: Draw, peaked: bool = False, gain: float = 1) -> Array:
    """Rows differ in their length. No sum of squares passes 65504."""
    x = floats.typical(draw.rng, draw.shape, draw.format) * by_row((1, 0.25, 1.5), draw.shape)
    if (kept := rows.terms_that_count(draw)) is not None:
        return x * kept
    return np.where(rows.peaks(draw), x, x * by_row((0, 1 / 4, 1 / 16), draw.shape)) if peaked else x * gain


_PEAKED = partial(_vectors, peaked=True)
_MAGNITUDES = times(_vectors, lambda draw: magnitudes((*draw.shape[:-1], 1), draw.format))
_ZEROS = times(_vectors, lambda draw: by_row((0, 1, 1), draw.shape) * (draw.rng.rand(*draw.shape) < 0.7))
# Norms on both sides of the floor, unless the format has no such squares.
_TINY = times(
    _vectors, lambda draw: 1 / 16 if draw.format == FLOAT16 else by_row(0.5 ** np.arange(20, 28), draw.shape)
)


def _codes(draw: Draw, spreads: tuple[float, ...] = (100, 255, 9, 30)) -> Array:
    """Draws uint8 codes around the zero point."""
    return _zero(draw) + draw.rng.uniform(-1, 1, draw.shape) * by_row(spreads, draw.shape)


def _zero(draw: Draw) -> int:
    assert draw.quantization
    return draw.quantization.zero_point - limits_of(draw.dtype).min


def _peaked_codes(draw: Draw) -> Array:
    noise = draw.rng.uniform(-1, 1, draw.shape)
    peaks = np.copysign(70, noise) + 40 * noise
    return _zero(draw) + np.where(rows.peaks(draw), peaks, noise * by_row((0, 20, 3), draw.shape))


def _flat_codes(draw: Draw) -> Array:
    noise = draw.rng.uniform(-1, 1, draw.shape)
    return draw.rng.uniform(40, 215, (len(noise), 1)) + noise * by_row((0, 1, 5), draw.shape)


def _sparse_codes(draw: Draw) -> Array:
    return np.where(draw.rng.rand(*draw.shape) < 0.1, _codes(draw, (100,)), _zero(draw))


def _top_codes(draw: Draw) -> Array:
    """These give the largest sums of squares."""
    return 255 - abs(draw.rng.uniform(-1, 1, draw.shape)) * by_row((0, 9, 60), draw.shape)


@sampler(L2_NORMALIZATION, L2_NORMALIZATION.versions, {"shape": MANY_SHAPES})
def l2(
    op: Layer, type_name: str, shape: Shape = USUAL_SHAPE, fill: Fill | None = None, **more: Any
) -> Sample:
    return rows.row_sample(
        op, type_name, shape, fill or (_codes if is_quantized(type_name) else _vectors), **more
    )


@cases_for(L2_NORMALIZATION)
def l2_cases(op: Layer) -> Iterator[Case]:
    for type_name in op.versions:
        sample = partial(l2, op, type_name)
        yield from table(op, type_name, l2, {"shape": MANY_SHAPES if type_name in MAIN_TYPES else FEW_SHAPES})
        if is_quantized(type_name):
            fills = rows.RowFills(
                _codes, _peaked_codes, _codes, rows.above_a_peaked_row(_codes, _peaked_codes)
            )
            samples = {
                "zero": sample(fill=partial(_codes, spreads=(0, 100, 1))).tagged(Tag.ZERO),
                "sparse": sample(fill=_sparse_codes),
                "flat_5000": sample((4, 5000), rows.above_a_peaked_row(_flat_codes, _peaked_codes)),
                "full_range": sample((3, 1100), _top_codes, zero=0),
                **{label: sample(zero=zero) for label, zero in rows.ZERO_POINTS.items()},
            }
        else:
            fills = rows.RowFills(_vectors, _PEAKED, _vectors, partial(_vectors, gain=1 / 8))
            samples = {
                **not_finite(sample((40, 67)), "x", places=scattered(0.6 / 67)),
                "large": sample((108, 19), times(_vectors, 2048)).tagged(Tag.LARGE),
                "zero": sample(fill=_ZEROS).tagged(Tag.ZERO),
                "tiny": sample(fill=_TINY).tagged(Tag.TINY),
                "magnitudes": sample(fill=_MAGNITUDES).tagged(Tag.LARGE, Tag.TINY),
            }
        yield from named(rows.size_samples(type_name, sample, fills) | samples)


_LOCAL_RESPONSE: Factors = {
    "radius": (2, 0, 1, 5),
    "bias": (1.0, 0.25, 9.0),
    "alpha": (0.3, 1.0, 0.02),
    "beta": (0.75, 0.5, 1.0, 1.7),  # kernels have shortcuts for the first three
    "shape": ((2, 3, 5, 7), (1, 2, 3, 35), (3, 4, 1, 4)),
}
_IMAGE: Shape = (2, 4, 5, 19)


@sampler(LOCAL_RESPONSE_NORMALIZATION, LOCAL_RESPONSE_NORMALIZATION.versions, _LOCAL_RESPONSE)
def local_response(
    op: Layer, type_name: str, shape: Shape = _IMAGE, fill: Fill = _vectors, **options: Any
) -> Sample:
    usual = {"radius": 2, "bias": 1.0, "alpha": 0.3, "beta": 0.75}
    return rows.row_sample(op, type_name, shape, fill, usual | options)


@cases_for(LOCAL_RESPONSE_NORMALIZATION)
def local_response_cases(op: Layer) -> Iterator[Case]:
    for type_name in op.versions:
        sample, main = partial(local_response, op, type_name), type_name in MAIN_TYPES
        factors = {name: values if main else values[:2] for name, values in _LOCAL_RESPONSE.items()}
        yield from table(op, type_name, local_response, factors)
        samples = {
            **not_finite(sample(), "x", places=scattered(0.6 / 19)),
            "large": sample(fill=times(_vectors, 2048)).tagged(Tag.LARGE),
            "zero": sample(fill=_ZEROS).tagged(Tag.ZERO),
            "resize": resized(sample(), x=[_IMAGE, (4, 6, 7, 37), (2, 4, 2, 3), _IMAGE]),
            "lengths": rows.through_lengths(sample((1, 2, 3, 1), _PEAKED, radius=3), main),
            "deep": sample((1, 1, 3, 1031), radius=5),
            "many_pixels": sample((2, 23, 25, 3)),
            "wide_radius": sample((1, 1, 3, 300), radius=131, alpha=0.02),
            "no_bias": sample(bias=0.0, beta=0.5),
            "no_alpha": sample(alpha=0.0, bias=9.0),
            **{
                option_label("beta", beta): sample(beta=beta, alpha=0.02)
                for beta in (0.0, 0.25, 1.0, 2.0, -0.5)
            },
        }
        if main:
            samples["magnitudes"] = sample(fill=_MAGNITUDES).tagged(Tag.LARGE, Tag.TINY)
            samples["constant"] = constant(sample())
            samples["empty"] = sample((0, 2, 3, 5))
            samples["radius_beyond_input"] = sample(radius=40)
            samples["small_alpha"] = sample((1, 9, 8, 96), alpha=1e-4, bias=2.0)  # as in AlexNet
        yield from named(samples)
