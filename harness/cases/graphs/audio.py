"""The short-time Fourier transform that begins an audio model, and a filter on its spectra."""

import numpy as np

from harness.cases.graphs.net import Net
from harness.cases.graphs.patterns import FLOAT, Pattern
from harness.model import Tensor

_FRAME, _HOP, _LENGTH = 6, 4, 8  # short, because the bounds of a graph add up
_FRAMES = 7
_SIGNAL = (2, _FRAME + _HOP * (_FRAMES - 1))


def _stft(g: Net, x: Tensor) -> Tensor:
    """Overlapping frames go through a window, are padded to a power of two, and are transformed."""
    starts = _HOP * np.arange(_FRAMES)[:, None]
    frames = g.op("GATHER", x, g.constant(starts + np.arange(_FRAME), "int32"), axis=1)
    windowed = g.op("MUL", frames, g.constant(np.rint(16 * np.hanning(_FRAME + 2)[1:-1]) / 16))
    padded = g.pad(windowed, (0, 0), (0, _LENGTH - _FRAME))
    spectra = g.op("RFFT2D", g.op("EXPAND_DIMS", padded, g.constant(-2, "int32")), g.integers(1, _LENGTH))
    return g.op("SQUEEZE", spectra, squeeze_dims=(-2,))


def _spectrogram(g: Net, x: Tensor) -> Tensor:
    return g.op("COMPLEX_ABS", _stft(g, x))


def _filtered(g: Net, x: Tensor) -> list[Tensor]:
    gains = g.op("CAST", g.input(_LENGTH // 2 + 1), out_data_type="COMPLEX64")
    delay = g.constant(np.resize([1, 0.75 - 0.75j, -1j, -0.75 - 0.75j], gains.shape), "complex64")
    spectra = g.op("MUL", _stft(g, x), g.op("MUL", gains, delay))
    return [g.op("REAL", spectra), g.op("IMAG", spectra)]


PATTERNS = (
    Pattern("RFFT2D", "stft", _spectrogram, _SIGNAL, FLOAT, ("", "tapped")),
    Pattern("RFFT2D", "stft_filtered", _filtered, _SIGNAL, FLOAT, ("",)),
)
