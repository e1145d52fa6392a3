"""Scatters and windows in other orders that StableHLO allows."""

from functools import reduce

import numpy as np

from harness.backends import stablehlo
from harness.backends.cpu_ref import CpuRef
from harness.delegate.kernels import FLOATS
from harness.ops.reduce_window import windows
from harness.ops.shared.stablehlo import UPDATE, function_of
from harness.ops.stablehlo_gather import slices
from mutation.entries import variant


@variant()
class Backwards(CpuRef):
    """It starts from the last term, and rounds after each."""


@Backwards.kernel("STABLEHLO_SCATTER", FLOATS)
def _scatter(node, x, indices, updates):
    y, layout = x.flatten(), slices(node, x.shape, indices.shape, updates.shape)
    places = stablehlo.slice_places(node, layout, x.shape, indices).ravel()
    places, values = places[places >= 0][::-1], updates.ravel()[places >= 0][::-1]
    if function_of(node) == UPDATE:
        y[places] = values
    else:
        stablehlo.UFUNCS[function_of(node)].at(y, places, values)
    return y.reshape(x.shape)


@Backwards.kernel(("STABLEHLO_REDUCE_WINDOW", "REDUCE_WINDOW"), FLOATS)
def _window(node, x, init, *_):
    axes = windows(node, x.ndim)
    whole = stablehlo.padded(CpuRef(), x, [each.padding for each in axes], init)
    starts = [np.arange(each.count(length)) * each.stride for each, length in zip(axes, x.shape, strict=True)]
    terms = [
        whole[
            np.ix_(*(start + at * each.dilation for start, at, each in zip(starts, place, axes, strict=True)))
        ]
        for place in np.ndindex(*(each.size for each in axes))
    ]
    return reduce(stablehlo.UFUNCS[function_of(node)], [*terms[::-1], init])


@variant(profile="fp16")
class BackwardsInHalves(CpuRef):
    """It does the same in half precision."""


@BackwardsInHalves.kernel(("STABLEHLO_SCATTER", "STABLEHLO_REDUCE_WINDOW", "REDUCE_WINDOW"))
def _in_halves(node, *inputs):
    halves = (x.astype(np.float16) if x.dtype.kind == "f" else x for x in inputs)
    return (_scatter if node.op == "STABLEHLO_SCATTER" else _window)(node, *halves).astype(np.float32)
