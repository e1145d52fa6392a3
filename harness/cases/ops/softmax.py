"""Lists the cases of SOFTMAX and LOG_SOFTMAX."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.accuracy.formats import BFLOAT16, FLOAT16
from harness.cases import Case, Draw, Fill, Sample, Tag, cases_for, named, sampler, table
from harness.cases.extras import INF, NAN, with_special
from harness.cases.fills import planted, scattered
from harness.cases.pairwise import Factors
from harness.cases.shapes import MAIN_TYPES
from harness.cases.shared import rows
from harness.cases.shared.rows import FEW_SHAPES, MANY_SHAPES, USUAL_SHAPE, by_row
from harness.cases.tags import UNUSUAL_ENCODING
from harness.model import Array, Shape
from harness.model.graph import is_quantized
from harness.ops.shared.layers import Layer
from harness.ops.softmax import LOG_SOFTMAX, SOFTMAX

_BETAS = (1.0, 0.3, 2.5)
_WITH_A_TAIL: Shape = (40, 67)
_ABOUT_ONE_A_ROW = scattered(0.6 / 67)
# The scale of an 8-bit input.
_SCALES = {
    "narrow_input": 0.0047,
    "wide_input": 0.83,
    "power_of_two": 2.0**-3,
    "unit_input": 1.13,
    "coarse_input": 5.9,
}
_EXTREME_SCALES = {"finest_input": 2.0**-30, "coarsest_input": 1000.0}


def _logits(draw: Draw, spreads: tuple[float, ...] = (), offsets: tuple[float, ...] = (0,)) -> Array:
    """Rows differ in their centre and their spread."""
    noise, centres = draw.rng.uniform(-1, 1, draw.shape), draw.rng.uniform(-4, 4, (*draw.shape[:-1], 1))
    if (kept := rows.terms_that_count(draw)) is not None:  # the rest must add up to little
        return centres + noise / 2 - 13 * ~kept
    spreads = spreads or ((3, 0.5, 4.5) if draw.format == FLOAT16 else (3, 0.5, 8, 20))
    return centres + by_row(offsets, draw.shape) + noise * by_row(spreads, draw.shape)


def _peaked_logits(draw: Draw, steep: bool = False) -> Array:
    """The rest of a row counts much, little or not at all. Above the rest of a steep one, exp overflows."""
    noise, centres = draw.rng.uniform(-1, 1, draw.shape), draw.rng.uniform(-4, 4, (*draw.shape[:-1], 1))
    kept = None if steep and draw.format == BFLOAT16 else rows.terms_that_count(draw)
    if kept is not None:
        return centres + noise / 2 - 13 * ~kept
    gaps = (-math.frexp(draw.format.tiny)[1],) if steep else (5 if draw.format == FLOAT16 else 19, 8, 2)
    return centres + noise / 2 - by_row(gaps, draw.shape) * ~rows.peaks(draw, steep)


def _huge_logits(draw: Draw) -> Array:
    """Even a difference overflows. Some rows are low throughout, as when all of one is masked."""
    spread = draw.rng.uniform(-1, 1, draw.shape) * by_row((1, 0.2, 1, 0), draw.shape)
    return (spread - by_row((0, 0.7, 0, 1), draw.shape)) * draw.format.max


def _underflowing_logits(draw: Draw) -> Array:
    return draw.rng.uniform(-1, 1, draw.shape) * -math.frexp(draw.format.tiny)[1]


def _infinite_logits(draw: Draw) -> Array:
    """About half of the rows have a +inf, and one has nothing but -inf."""
    x = planted(_logits, lambda _: [np.inf], _ABOUT_ONE_A_ROW)(draw).reshape(draw.shape)
    x[1] = x[1] if draw.run else -np.inf
    return x


def _masked_logits(draw: Draw) -> Array:
    """Masks are scattered, or reach the start or the end, as in attention. Something is left in every row."""
    x, places = _logits(draw), np.arange(draw.shape[1])
    kept = draw.rng.randint(places.size, size=(len(x), 1))
    masked = [draw.rng.rand(*x.shape) < 0.4, places < kept, places > kept]
    x[np.choose(np.arange(len(x))[:, None] % 3, masked)] = -np.inf
    return np.where(places == kept, 1, x)


def _codes(draw: Draw, spreads: tuple[float, ...] = (30, 127, 6, 70)) -> Array:
    noise = draw.rng.uniform(-1, 1, draw.shape)
    return draw.rng.uniform(40, 215, (*draw.shape[:-1], 1)) + noise * by_row(spreads, draw.shape)


def _peaked_codes(draw: Draw) -> Array:
    """With the usual scale the gaps are about 21, 8 and 4."""
    return (
        245 + 5 * draw.rng.uniform(-1, 1, draw.shape) - by_row((230, 85, 45), draw.shape) * ~rows.peaks(draw)
    )


_FLOATS = rows.RowFills(_logits, _peaked_logits, _logits, _logits)
_CODES = rows.RowFills(
    _codes, _peaked_codes, partial(_codes, spreads=(30, 70)), rows.above_a_peaked_row(_codes, _peaked_codes)
)
_FLAT_CODES = rows.above_a_peaked_row(partial(_codes, spreads=(0, 1, 5)), _peaked_codes)


@sampler(SOFTMAX, SOFTMAX.versions, {"shape": MANY_SHAPES, "beta": _BETAS})
@sampler(LOG_SOFTMAX, LOG_SOFTMAX.versions, {"shape": MANY_SHAPES})
def softmax(
    op: Layer,
    type_name: str,
    shape: Shape = USUAL_SHAPE,
    fill: Fill | None = None,
    beta: float = 1.0,
    **more: Any,
) -> Sample:
    """`more` has the input's `scale` and `zero`, or the type of the `result`."""
    fill = fill or (_codes if is_quantized(type_name) else _logits)
    return rows.row_sample(op, type_name, shape, fill, {"beta": beta} if op is SOFTMAX else {}, **more)


@cases_for(SOFTMAX, LOG_SOFTMAX)
def softmax_cases(op: Layer) -> Iterator[Case]:
    for type_name in op.versions:
        factors: Factors = {"shape": MANY_SHAPES if type_name in MAIN_TYPES else FEW_SHAPES}
        if op is SOFTMAX:
            factors = {**factors, "beta": _BETAS if type_name == "float32" else _BETAS[:2]}
        yield from table(op, type_name, softmax, factors)
        fills, samples = (_CODES, _quantized) if is_quantized(type_name) else (_FLOATS, _floats)
        yield from named(rows.size_samples(type_name, partial(softmax, op, type_name), fills))
        yield from named(samples(op, type_name))
        if op is SOFTMAX and type_name in ("qint8", "quint8"):
            yield from _to_16_bits(op, type_name)


def _floats(op: Layer, type_name: str) -> dict[str, Sample]:
    sample = partial(softmax, op, type_name)
    # Without the maximum taken off, exp overflows in some rows and is 0 throughout others.
    # Near 88 and -88 only some terms do, or only their sum.
    far = partial(_logits, offsets=(200, -200, 95, -110, 1000, 87, -90, 85, 88))
    samples = {
        "nan": with_special(sample(_WITH_A_TAIL), NAN, "x", places=_ABOUT_ONE_A_ROW),
        "inf": sample(_WITH_A_TAIL, _infinite_logits).tagged(INF.tag),
        "large": sample((108, 19), far).tagged(Tag.LARGE),
        "minus_inf": sample(_WITH_A_TAIL, _masked_logits).tagged(INF.tag),
        "huge": sample(fill=_huge_logits).tagged(Tag.HUGE),
        "underflow": sample(fill=_underflowing_logits).tagged(Tag.UNDERFLOW),
        "flat_600": sample((3, 600), partial(_logits, spreads=(0, 0.1, 0.5))),
        "steep": sample((21, 1031), partial(_peaked_logits, steep=True)).tagged(Tag.UNDERFLOW),
    }
    if op is not SOFTMAX:
        return samples
    if type_name == "float32":
        samples["negative_beta"] = sample(beta=-0.7)
    # Whichever element beta makes the largest must be taken off.
    return samples | {
        "lengths-beta_0.3": rows.through_lengths(sample((6, 1), _peaked_logits, 0.3), many=False),
        "values-beta_0.0": sample(beta=0.0),
        "underflow-beta_minus0.7": samples["underflow"].with_options(beta=-0.7),
        "large-beta_2.5": samples["large"].with_options(beta=2.5),
        "minus_inf-beta_0.3": samples["minus_inf"].with_options(beta=0.3),
    }


def _quantized(op: Layer, type_name: str) -> dict[str, Sample]:
    sample = partial(softmax, op, type_name)
    lengths, scales = (
        ((600, 5000), _SCALES) if type_name == "quint8" else ((600, 5000, 500), _SCALES | _EXTREME_SCALES)
    )
    samples = {f"flat_{length}": sample((4, length), _FLAT_CODES) for length in lengths}
    samples |= {label: sample(scale=scale) for label, scale in scales.items()}
    if type_name != "qint16":
        samples |= {label: sample(zero=zero) for label, zero in rows.ZERO_POINTS.items()}
    if op is not SOFTMAX:
        return samples
    # Here beta scales a table.
    return samples | {
        "lengths-beta_0.3": rows.through_lengths(sample((6, 1), _peaked_codes, 0.3), many=False),
        "values-beta_2.5": sample(beta=2.5),
        "values-beta_0.02": sample(beta=0.02),
        "narrow_input-beta_11.0": samples["narrow_input"].with_options(beta=11.0),
    }


def _to_16_bits(op: Layer, type_name: str) -> Iterator[Case]:
    def sample(*given: Any, **more: Any) -> Sample:
        widened = softmax(*given, **more, result="qint16")
        return replace(widened, unusual=UNUSUAL_ENCODING + "a SOFTMAX from 8 to 16 bits")

    yield from table(
        op, type_name, sample, {"shape": ((33, 2), (2, 3, 19)), "beta": _BETAS[:2]}, prefix="to_qint16"
    )
    samples = {"lengths": rows.through_lengths(sample(op, type_name, (6, 1), _peaked_codes), many=False)}
    if type_name in MAIN_TYPES:
        samples["long"] = sample(op, type_name, (4, 1001), _CODES.long)
        samples["flat_600"] = sample(op, type_name, (4, 600), _FLAT_CODES)
        samples["wide_input"] = sample(op, type_name, scale=_SCALES["wide_input"])
    yield from named(samples, "to_qint16")
