"""Lists the cases of RFFT2D.

In half precision an image keeps 32 samples that are not 0, and in bfloat16 four, since the bound of a longer
sum would hide errors.

- `height`, `width`: the transform's lengths. `rows` and `columns` say whether the input's axes are `equal` to
  them, `padded` or `cut`.
- `frames_400_to_512`: rows of audio are padded to a power of two, from 32 to 4,096.
- `tones`: a few frequencies dwarf the rest.
- `positive`: the samples have a large sum.
- `impulses`: each image has one sample, which shows every twiddle factor.
- `sparse`: a row of 2,048 has eight samples, whose narrow bound shows inexact twiddle factors.
- `fed_lengths`: `fft_length` is an input, and changes.
- `graph_stft`: the front end of an audio model, from GATHER and a window to COMPLEX_ABS. In
  `graph_stft_filtered` its spectra go through CAST and a complex MUL to REAL and IMAG.
"""

from collections.abc import Iterator

import numpy as np

from harness.cases import (
    Case,
    Draw,
    Fill,
    Sample,
    cases_for,
    fed,
    fixed,
    named,
    one_node,
    sampler,
    table,
    tensor,
)
from harness.cases.extras import constant, not_finite, resized
from harness.cases.fills import ends_and, ordinary
from harness.cases.pairwise import Factors
from harness.cases.shared.index_width import BEYOND_16_BITS
from harness.model import Array, Shape
from harness.ops.rfft import RFFT2D, Rfft2d

_LENGTHS = {"height": (1, 2, 4, 16), "width": (2, 4, 8, 32, 128)}
# `rows` and `columns` say how the input's last two axes compare with the transform's.
_FITS = {"equal": lambda n: n, "padded": lambda n: max(3 * n // 4 - 1, 1), "cut": lambda n: n + 3}
_FACTORS: Factors = {
    **_LENGTHS,
    "rows": tuple(_FITS),
    "columns": tuple(_FITS),
    "batch": ((), (3,), (2, 1, 2)),
}


def _thinned(fill: Fill, most: float = np.inf) -> Fill:
    """In a narrow format the bound of a long sum would hide errors, so each image keeps few samples."""

    def few(draw: Draw) -> Array:
        x, kept = np.reshape(fill(draw), draw.shape), min(most, 1 / (32 * draw.format.eps))
        length = draw.shape[-2] * draw.shape[-1]
        if length <= kept:
            return x
        order = draw.rng.rand(draw.size // length, length)
        order[:, 0] = -1  # no transform cuts the first sample off
        return np.where(order.argsort().argsort().reshape(x.shape) < kept, x, 0)

    return few


def _tones(draw: Draw) -> Array:
    """Each row is a loud tone over faint noise, so that a few frequencies dwarf the others."""
    cycles = draw.rng.uniform(1, draw.shape[-1] / 2, (*draw.shape[:-1], 1))
    return np.cos(2 * np.pi * cycles * np.arange(draw.shape[-1]) / draw.shape[-1]) + ordinary(draw) / 256


def _impulses(draw: Draw) -> Array:
    """Each image has one sample, at another place, so its spectrum shows every twiddle factor of that."""
    return np.eye(draw.shape[0]).reshape(draw.shape) * ordinary(draw)


@sampler(RFFT2D, RFFT2D.types, {"shape": [(4, 8), (3, 1, 25), (2, 5, 13), (2, 3, 2, 16)], **_LENGTHS})
def sample(
    op: Rfft2d, type_name: str, shape: Shape, height: int, width: int, fill: Fill = ordinary
) -> Sample:
    return one_node(
        op, {"x": tensor(type_name, shape, fill=_thinned(fill)), "lengths": fixed([height, width])}
    )


def _row(
    op: Rfft2d, type_name: str, height: int, width: int, rows: str, columns: str, batch: Shape
) -> Sample:
    return sample(op, type_name, (*batch, _FITS[rows](height), _FITS[columns](width)), height, width)


@cases_for(RFFT2D)
def cases(op: Rfft2d) -> Iterator[Case]:
    yield from table(op, "float32", _row, _FACTORS)
    usual = sample(op, "float32", (5, 4, 8), 4, 8)
    yield from named(not_finite(usual, "x", places=ends_and(0)))
    # The frames of audio front ends, and both parities of the number of stages.
    frames = {25: 32, 64: 64, 200: 256, 400: 512, 1024: 1024, 1200: 2048, 4096: 4096}
    yield from named(
        {f"frames_{n}_to_{to}": sample(op, "float32", (3, 1, n), 1, to) for n, to in frames.items()}
    )
    yield from named(
        {
            "tones": sample(op, "float32", (5, 1, 256), 1, 256, _tones),
            "positive": sample(op, "float32", (2, 8, 32), 8, 32, lambda draw: np.abs(ordinary(draw))),
            "impulses": sample(op, "float32", (64, 4, 16), 4, 16).change("x", fill=_impulses),
            "sparse": sample(op, "float32", (2, 1, 2048), 1, 2048).change("x", fill=_thinned(ordinary, 8)),
            "image_64x64": sample(op, "float32", (64, 64), 64, 64),
            "width_1": sample(op, "float32", (3, 8, 1), 8, 1),
            "empty": sample(op, "float32", (0, 4, 8), 4, 8),
            "constant": constant(usual),
            "resize": resized(usual, x=[(5, 4, 8), (2, 3, 11), (7, 6, 5), (5, 4, 8)]),
            "fed_lengths": usual.with_tensors(lengths=fed([[4, 8], [8, 32], [2, 4], [4, 8]])),
            BEYOND_16_BITS: sample(op, "float32", (4201, 1, 16), 1, 32),
        }
    )
