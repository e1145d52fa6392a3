"""Says what RFFT2D must give. The expectation is a float64 FFT of its own.

Let S be the sum of the absolute values of an image's samples. RFFT2D gets 4 ULP or the cancellation in
`strict`, and otherwise k·e/2·S. Each result is a sum of the samples times factors of modulus 1, so that holds
if no sample passes through more than k roundings. k adds up those of two methods, which also covers mixtures
of them:

- A DFT by matrix product has one rounding for each of the n samples that are not 0, and up to 2n with a
  second pass over complex columns.
- An FFT has log2(height·width) + 1 stages of 12 roundings: 4 for the twiddle factor, 3 for the complex
  product and 1 for the sum, times √2 for unpacking a real transform from a complex one of half its length.

While n·e is at most 1/4, the root mean square error must be within √(1.6k)·e/2·S. That catches twiddle
factors in half precision. Each image has its own S, so a kernel that transforms two images as one complex
image can fail on the quieter.

In an image with NaN or an infinity, the real part at frequency 0 must be the image's sum, or NaN. The rest of
that image may be anything, and other images must be right.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.model import Array, Operation
from harness.model.parts import joined, parts
from harness.ops.rfft import RFFT2D
from harness.reference.registry import expect_node, reference
from harness.reference.shared.intervals import radius_of
from harness.reference.shared.results import open_where, within
from harness.reference.shared.sum_bounds import strict_error, underflow

_ROUNDINGS_OF_A_STAGE = (
    12  # of e/2 each: 4 for the twiddle factor, 3 for its product, 1 for the sum; times √2
)


def _transform(x: Array, length: int) -> Array:
    """Transforms the last axis by merging the spectra of interleaved samples, two at a time."""
    spectra = np.zeros((*x.shape[:-1], 1, length), np.complex128)  # the last axes: frequency, first sample
    spectra[..., 0, : x.shape[-1]] = x
    while spectra.shape[-1] > 1:
        (even, odd), size = np.split(spectra, 2, -1), spectra.shape[-2]
        turned = odd * np.exp(-1j * np.pi * np.arange(size) / size)[:, None]
        spectra = np.concatenate([even + turned, even - turned], -2)
    return spectra[..., 0]


def _of_each_image(values: Array) -> Array:
    return np.asarray(values.sum((-2, -1), keepdims=True))


def _between(node: Operation, operands: Sequence[Interval], profile: Profile) -> tuple[Expected]:
    (centre,), (height, width) = expect_node(node, [x.value for x in operands], profile), operands[1].value
    moved = _of_each_image(radius_of(operands[0], node.inputs[0])[..., :height, :width])
    return (replace(centre, interval=centre.interval.parts().widened(moved[..., None]).joined()),)


@reference(RFFT2D, between=_between)
def rfft2d(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    (height, width), fmt = inputs[1].tolist(), profile.precision(node.output.dtype)
    x = inputs[0][..., :height, :width].astype(np.float64)
    finite = np.where(np.isfinite(x), x, 0)
    rows = _transform(finite, width)[..., : width // 2 + 1]
    value = parts(_transform(rows.swapaxes(-1, -2), height).swapaxes(-1, -2))
    value[..., :1, :1, 0] = _of_each_image(x)
    size, samples = (_of_each_image(each)[..., None] for each in (np.abs(finite), x != 0))
    if profile.strict:
        expected = within(value, strict_error(value, size, fmt), node.output, profile)
    else:
        stages = math.log2(height * width) + 1
        roundings = samples * min(height, 2) + _ROUNDINGS_OF_A_STAGE * stages
        flushed = underflow(2 * np.minimum(samples * stages, height * width), fmt, flushing=True)
        expected = within(value, roundings * fmt.eps / 2 * size + flushed, node.output, profile)
        if samples.max(initial=0) * fmt.eps <= 1 / 4:  # beyond that a sum's roundings are not independent
            noise = np.sqrt(1.6 * roundings) * fmt.eps / 2 * size + flushed
            expected = replace(expected, noise=noise[..., 0])
    # The order of operations decides where a NaN or an infinity spreads to in its image. It reaches the sum.
    spoiled = np.broadcast_to(_of_each_image(~np.isfinite(x))[..., None] > 0, value.shape)
    expected = open_where(spoiled & np.isfinite(value), expected)
    if not np.isinf(value).any():
        return expected
    lost = Interval.exactly(joined(np.where(np.isinf(value), np.nan, value)))  # by a product with sin(0)
    return replace(expected, others=(*expected.others, lost))
