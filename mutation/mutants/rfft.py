"""Holds the mutants of RFFT2D."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.fourier import by_matrix, fitted


@mutant(Kind.OPTION, "RFFT2D")
def has_the_sign_of_the_inverse_transform(node, x, lengths):
    return right(node, x, lengths).conj()


@mutant(Kind.OPTION, "RFFT2D")
def centres_a_short_frame(node, x, lengths):
    return right(node, np.roll(fitted(x, lengths), max(lengths[1] - x.shape[-1], 0) // 2, -1), lengths)


@mutant(Kind.SHAPE, "RFFT2D")
def cut_rows_have_the_transforms_stride(node, x, lengths):
    if x.shape[-1] > lengths[1]:
        x = x.reshape(*x.shape[:-2], -1)[..., : x.shape[-2] * lengths[1]].reshape(*x.shape[:-1], -1)
    return right(node, x, lengths)


@mutant(Kind.SHAPE, "RFFT2D")
def the_last_column_is_not_unpacked(node, x, lengths):
    """Libraries pack the highest frequency of a real row beside the lowest."""
    y = right(node, x, lengths)
    y[..., -1] = y[..., -1].real
    return y


@mutant(Kind.ROUNDING, "RFFT2D")
def twiddle_factors_are_halves(node, x, lengths):
    return by_matrix(x, lengths, np.float32, lambda factors: factors.astype(np.float16))


@mutant(Kind.ROUNDING, "RFFT2D")
def long_transforms_do_not_reduce_their_angles(node, x, lengths):
    if lengths[0] > 1 or not 1024 <= lengths[1] <= 2048:
        return right(node, x, lengths)
    steps = np.arange(lengths[1], dtype=np.float32)
    angles = np.outer(steps, steps[: lengths[1] // 2 + 1] * np.float32(-2 * np.pi / lengths[1]))
    return (fitted(x, lengths) @ np.cos(angles) + 1j * (fitted(x, lengths) @ np.sin(angles))).astype("c8")


@mutant(Kind.SPECIAL, "RFFT2D")
def nan_spreads_to_other_images(node, x, lengths):
    return right(node, x + 0 * x.sum(), lengths)
