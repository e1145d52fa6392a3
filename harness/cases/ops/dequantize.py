"""Lists the cases of DEQUANTIZE."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from harness.accuracy.formats import FLOAT16
from harness.cases import Case, Draw, Fill, Sample, Tag, cases_for, integers, named, one_node, sampler, tensor
from harness.cases.extras import constant
from harness.cases.fills import ordinary
from harness.cases.sample import ANY_LENGTH, Parameters
from harness.cases.shapes import CONSTANT, EVERY_RANK
from harness.cases.shared.conversions import (
    among_ordinary,
    calibrated,
    channel_layouts,
    every_layout,
    other_parameters,
    per_channel,
    symmetric_rows,
    then_added,
)
from harness.cases.shared.weights import BLOCK, in_blocks, in_shaped_blocks
from harness.cases.size_sequences import EVERY_SIZE, LONG, every_size, through_sizes
from harness.model import Array, Quantization, Shape
from harness.ops.dequantize import DEQUANTIZE
from harness.ops.record import Operator
from harness.ops.shared.quantization import CODES, SUB_BYTE_CODES

_WEIGHTS: Shape = (5, 3, 2, 7)
_SPECIAL_HALVES: dict[Tag, Callable[[Array], Array]] = {
    Tag.ZERO: lambda x: x == 0,
    Tag.SUBNORMAL: FLOAT16.is_subnormal,
    Tag.INF: np.isinf,
    Tag.NAN: np.isnan,
}


@sampler(DEQUANTIZE, (*CODES, "float16"), {"shape": EVERY_RANK})
def dequantize(
    op: Operator, source: str, shape: Shape = ANY_LENGTH, given: Parameters = None, fill: Fill = ordinary
) -> Sample:
    given = None if source == "float16" else given or calibrated(source)
    return one_node(
        op, {"x": tensor(source, shape, fill=fill, quantization=given, constant=source in SUB_BYTE_CODES)}
    )


@cases_for(DEQUANTIZE)
def dequantize_cases(op: Operator) -> Iterator[Case]:
    for source in (*CODES, *SUB_BYTE_CODES, "float16"):
        sample = partial(dequantize, op, source)
        samples = every_layout(sample()) if source in ("qint8", "float16") else {}
        samples["constant"] = constant(sample(CONSTANT))
        samples["constant-graph_then_ADD"] = then_added(constant(sample(_WEIGHTS)))
        if source in CODES:
            for label, given in {"calibrated": calibrated(source), **other_parameters(source)}.items():
                samples[label] = sample(given=given, fill=_every_code)
            samples["shape_2x3x5x7"] = sample((2, 3, 5, 7))
        if source not in SUB_BYTE_CODES:
            further = [LONG] if source in ("quint8", "qint16") else []
            samples[EVERY_SIZE] = through_sizes(sample(), every_size(source == "qint8", 1, (), *further), 256)
        if source in ("qint8", "quint8", *SUB_BYTE_CODES):
            for label, (shape, axis) in channel_layouts(source).items():
                samples[f"{label}-constant" if source in SUB_BYTE_CODES else label] = sample(
                    shape, _along(axis)
                )
        if source in ("qint8", *SUB_BYTE_CODES):
            samples["per_channel-constant-graph_then_ADD"] = then_added(constant(sample(_WEIGHTS, _along(0))))
        yield from named(samples)
    yield from named({"per_channel-trained_scales": dequantize(op, "qint8", (18, 19), _trained_scales)})
    blockwise = in_blocks(dequantize(op, "qint4", (7, 96), symmetric_rows), "x", BLOCK)
    yield from named(in_shaped_blocks(blockwise, "x"), "block_shape")
    # Between them, these cases have every half-precision value.
    halves = partial(dequantize, op, "float16")
    yield from named({"values": halves(fill=lambda draw: draw.rng.permutation(_halves(_is_normal)))})
    for tag, applies in _SPECIAL_HALVES.items():
        yield from named({tag: halves(fill=_special_halves(applies)).tagged(tag)})


def _every_code(draw: Draw) -> Array:
    return draw.rng.permutation(integers.every(draw.dtype))


def _along(axis: int) -> Parameters:
    return lambda draw: per_channel(draw.rng, draw.type, draw.shape, axis)


def _trained_scales(draw: Draw) -> Quantization:
    """As in real weights, neighbours are equal, the ends too, and dead channels have tiny scales."""
    exponents = (
        2 * np.arange(draw.shape[0] - 2, dtype=np.intc) % (12 if draw.profile.narrow == FLOAT16 else 32)
    )
    scales = np.ldexp(draw.rng.uniform(1, 2, exponents.size), -exponents)
    scales = np.concatenate([scales[:1], scales, scales[:1]]).astype(np.float32)
    return Quantization(tuple(scales.tolist()), (0,) * scales.size)


def _is_normal(x: Array) -> Array:
    return np.asarray(np.isfinite(x) & (np.abs(x) >= FLOAT16.tiny))


def _halves(applies: Callable[[Array], Array]) -> Array:
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    return every[applies(every)]


def _special_halves(applies: Callable[[Array], Array]) -> Fill:
    return among_ordinary(lambda _: _halves(applies))
