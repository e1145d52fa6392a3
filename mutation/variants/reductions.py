"""Reductions, searches and running sums in other orders and other precisions."""

import ml_dtypes
import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.reference.shared.axes import grouped
from mutation.entries import right, variant

FOLDS = {"MEAN": np.add, "SUM": np.add, "REDUCE_PROD": np.multiply}


def terms(node, x, axes):
    return grouped(x, axes.ravel().tolist(), node.options.get("keep_dims", False))


def flushed(x):
    return np.where(np.abs(x) < ml_dtypes.finfo(x.dtype).tiny, x.dtype.type(0), x)


def backwards(operation, t):
    """One term after another, in their own precision."""
    start = np.full((*t.shape[:-1], 1), operation.identity, t.dtype)
    return flushed(operation.accumulate(np.concatenate([start, t[..., ::-1]], -1), -1)[..., -1])


def mean(node, x, axes):
    """The sum is float32 in any case, because the `large` cases forbid it to overflow."""
    t = terms(node, x, axes)
    return backwards(np.add, t.astype(np.float32)) * (1 / np.float32(t.shape[-1]))


def scan(node, x, axis, running=np.add.accumulate):
    step = -1 if node.options["reverse"] else 1
    sums = running(x.swapaxes(0, axis.item())[::step])
    sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]]) if node.options["exclusive"] else sums
    return sums[::step].swapaxes(0, axis.item())


def top(node, x, k):
    """NaN comes first."""
    indices = np.lexsort((-x, ~np.isnan(x)))[..., : k.item()]
    return [np.take_along_axis(x, indices, -1), indices]


KERNELS = {
    "SUM": lambda *operands: backwards(np.add, terms(*operands)),
    "MEAN": mean,
    "REDUCE_PROD": lambda *operands: backwards(np.multiply, terms(*operands)),
    "REDUCE_MAX": lambda *operands: np.fmax.reduce(terms(*operands), -1, initial=-np.inf),
    "ARG_MIN": lambda *operands: terms(*operands).argmin(-1),
    "CUMSUM": scan,
    "TOPK_V2": top,
}


@variant()
class Backwards(CpuRef):
    """Sums from the last term, flushes subnormals, and takes the other answer for NaN."""


@variant(profile="fp16")
class BackwardsInHalves(CpuRef):
    """The same in half precision."""


@variant()
class InTrees(CpuRef):
    """Folds one half onto the other, and scans by doubling the distance, as GPUs do."""


@variant()
class RescalesInFloat32(CpuRef):
    """Quantized results come from real values, with one rounding, to even."""


def _typed(node, found):
    found = found if isinstance(found, list) else [found]
    return [np.array(y, tensor.dtype, order="C") for y, tensor in zip(found, node.outputs, strict=True)]


@Backwards.kernel(KERNELS)
def in_their_type(node, x, second):
    return _typed(node, KERNELS[node.op](node, flushed(x), second))


@BackwardsInHalves.kernel(KERNELS)
def _in_float16(node, x, second):
    return in_their_type(node, x.astype(np.float16), second)


@InTrees.kernel(FOLDS)
def _by_halves(node, x, axes):
    operation, t = FOLDS[node.op], terms(node, x, axes)
    count = np.float32(t.shape[-1] if node.op == "MEAN" else 1)
    while (length := t.shape[-1]) > 1:
        half = length // 2
        t = np.concatenate([operation(t[..., :half], t[..., -half:]), t[..., half:-half]], -1)
    return _typed(node, operation.reduce(t, -1) / count)


@InTrees.kernel("CUMSUM")
def _by_doubling(node, x, axis):
    def running(sums):
        for distance in (1 << bit for bit in range(len(sums).bit_length())):
            sums = np.concatenate([sums[:distance], sums[distance:] + sums[:-distance]])
        return sums

    return _typed(node, scan(node, x, axis, running))


@RescalesInFloat32.kernel(FOLDS, ("qint8", "qint16"))
def _through_reals(node, x, axes):
    source, y, limits = node.inputs[0], node.output, np.iinfo(node.output.dtype)
    if not x.size:
        return right(node, x, axes)
    reals = (terms(node, x, axes).astype(np.float32) - source.zero_point) * np.float32(source.scale)
    result = reals.mean(-1) if node.op == "MEAN" else FOLDS[node.op].reduce(reals, -1)
    return _typed(node, np.clip(np.rint(result / np.float32(y.scale)) + y.zero_point, limits.min, limits.max))
