"""Two ways to compute RFFT2D with every step rounded to a given dtype."""

import numpy as np

from harness.model.parts import joined


def fitted(x, lengths):
    x = x[..., : lengths[0], : lengths[1]]
    return np.pad(
        x, [(0, 0)] * (x.ndim - 2) + [(0, n - m) for n, m in zip(lengths, x.shape[-2:], strict=True)]
    )


def _separably(transform, x, lengths, dtype):
    x = fitted(x, lengths).astype(dtype)
    rows = (each[..., : lengths[1] // 2 + 1].swapaxes(-1, -2) for each in transform(x, np.zeros_like(x)))
    return joined(np.stack(transform(*rows), -1).swapaxes(-2, -3).astype(np.float32))


def by_matrix(x, lengths, dtype, stored=lambda factors: factors):
    """The definition: it adds the products one by one."""

    def transform(re, im):
        n = re.shape[-1]
        angles = -2 * np.pi * np.arange(n) / n
        cos, sin = (stored(each(angles)).astype(dtype) for each in (np.cos, np.sin))
        a, b = np.zeros_like(re), np.zeros_like(im)
        for k in np.flatnonzero(((re != 0) | (im != 0)).reshape(-1, n).any(0)):
            c, s, p, q = (
                cos[np.arange(n) * k % n],
                sin[np.arange(n) * k % n],
                re[..., k, None],
                im[..., k, None],
            )
            a, b = a + p * c - q * s, b + p * s + q * c
        return a, b

    return _separably(transform, x, lengths, dtype)


def by_butterflies(x, lengths, dtype):
    """A radix-2 FFT that splits by frequency, and computes its twiddle factors from rounded angles."""

    def transform(re, im):
        if (half := re.shape[-1] // 2) == 0:
            return re, im
        angles = (-np.pi * np.arange(half) / half).astype(dtype)
        (p, r), (q, t), c, s = np.split(re, 2, -1), np.split(im, 2, -1), np.cos(angles), np.sin(angles)
        halves = np.stack([p + r, (p - r) * c - (q - t) * s]), np.stack([q + t, (p - r) * s + (q - t) * c])
        return tuple(np.moveaxis(each, 0, -1).reshape(re.shape) for each in transform(*halves))

    return _separably(transform, x, lengths, dtype)
