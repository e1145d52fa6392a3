"""Convolutions and matrix products. Sums are made in chunks, and finished while they are in the cache."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np

from harness.backends.cpu_acc import unary
from harness.backends.cpu_acc import weighted_values as values
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.loops import flat
from harness.backends.cpu_acc.weighted_sums import Panels, panels_of
from harness.backends.weighted import OPS, TYPES, scaling
from harness.backends.weighted.layout import Layout, kernel_of
from harness.delegate import Kernel
from harness.delegate.kernels import FUSABLE
from harness.model import Array, Operation
from harness.ops.weighted.operands import PRODUCTS, is_dynamic, roles

_CHUNK = 1 << 16  # sums
_CHUNK_PIXELS = 48  # a chunk has a multiple of this, so that its tiles are full
_RUN = 256  # sums that one pass over the channels' constants takes at least, so that it vectorizes
_PRODUCTS_PER_ELEMENT = 32  # these take about as long as one element of the kernels that `split` is tuned for
_UNLIMITED = -np.inf, np.inf

_Finish: TypeAlias = Callable[[Array, int, Array], None]  # a chunk's sums, its first pixel, and its results


def _panels(node: Operation, layout: Layout, weights: Array) -> Panels:
    widened = values.widened(weights, scaling.zero_points(node)[1])
    if weights.dtype.kind == "f":
        return panels_of(layout, widened, widened.dtype, node.op in PRODUCTS or values.all_finite(widened))
    narrow = node.type != "qint16" and layout.taps * layout.depth * 255 * 255 < 1 << 31
    return panels_of(layout, widened, np.dtype(np.int32 if narrow else np.int64), True)


def _compute(
    backend: CpuAcc,
    layout: Layout,
    x: Array,
    panels: Panels,
    dtype: np.dtype[Any],
    finish: _Finish | None,
    bias: Array | None = None,
    limits: tuple[float, float] = _UNLIMITED,
) -> Array:
    """Without `finish`, the sums are the results. Only float sums take `bias` and `limits`."""
    y = np.empty(layout.output, dtype)
    out = y.reshape(-1, layout.channels)
    fixed = (
        x,
        panels.values,
        panels.no_bias if bias is None else bias,
        panels.zeros,
        layout.table,
        layout.pairs,
        panels.rows,
    )
    cost = layout.channels * (1 + layout.taps * layout.depth // _PRODUCTS_PER_ELEMENT)

    def work(begin: int, end: int) -> None:
        start, stop = begin // cost, end // cost
        if finish is None:
            panels.loop(*fixed, start, *limits, out[start:stop])
            return
        length = max(_CHUNK // layout.channels // _CHUNK_PIXELS, 1) * _CHUNK_PIXELS
        scratch = np.empty((min(length, stop - start), layout.channels), panels.dtype)
        for first in range(start, stop, length):
            sums = scratch[: stop - first]
            panels.loop(*fixed, first, *limits, sums)
            finish(sums, first, out[first : first + len(sums)])

    backend.split(len(out) * cost, work)
    return y


def _activation(backend: CpuAcc, node: Operation) -> _Finish:
    function, constants = unary.activation(backend, node)
    loop = values.activate_loop(function, node.output.dtype, numba.typeof(constants))
    return lambda sums, _, out: loop(sums.ravel(), constants, flat(out))


def _on_floats(backend: CpuAcc, node: Operation) -> Kernel:
    function, constants = unary.activation(backend, node)
    in_tile = function is unary.clamp and node.type == "float32"
    finish, limits = (None, constants) if in_tile else (_activation(backend, node), _UNLIMITED)

    def run(layout: Layout, x: Array, panels: Panels, bias: Array | None) -> Array:
        offset = None if bias is None else values.widened(bias)
        return _compute(backend, layout, values.widened(x), panels, x.dtype, finish, offset, limits)

    return kernel_of(node, lambda layout, weights: _panels(node, layout, weights), run)


def _on_dynamic_range(backend: CpuAcc, node: Operation) -> Kernel:
    activate = _activation(backend, node)

    def pack(layout: Layout, weights: Array) -> tuple[Panels, Array]:
        return _panels(node, layout, weights), np.resize(
            scaling.weight_scales(node).astype(np.float32), layout.channels
        )

    def run(layout: Layout, x: Array, packed: tuple[Panels, Array], bias: Array | None) -> Array:
        (panels, scales), per_image = packed, layout.pixels if node.op in PRODUCTS else 1
        codes, steps = values.quantized(
            x, len(x) * per_image, scaling.quantizes_asymmetrically(node, layout.groups)
        )
        loop, offset = values.dequantize_loop(panels.dtype), np.zeros_like(scales) if bias is None else bias

        def finish(sums: Array, first: int, out: Array) -> None:
            real = np.empty_like(out)
            loop(
                sums,
                steps.reshape(len(x), per_image),
                scales,
                offset,
                layout.pairs,
                layout.pixels,
                first,
                real,
            )
            activate(real, first, out)

        return _compute(backend, layout, codes, panels, x.dtype, finish)

    return kernel_of(node, pack, run)


def _on_integers(backend: CpuAcc, node: Operation) -> Kernel:
    k, (zero_point, _), dtype = scaling.scaling(node), scaling.zero_points(node), node.output.dtype
    bits = np.dtype(f"u{dtype.itemsize}")  # one loop writes signed and unsigned results
    shifts_right = k.method == scaling.ROUND_TWICE and k.shifts.max() < 0
    rest = values.SHIFT_RIGHT if shifts_right else k.method, k.zero_point, k.low, k.high, k.table.view(bits)
    declared = roles(node.op, node.inputs)[2]
    is_fed = declared is not None and declared.data is None

    def pack(layout: Layout, weights: Array) -> tuple[Panels, list[Array]]:
        """With the bias and the constants of each channel, repeated to fill a run."""
        length = -(-_RUN // layout.channels) * layout.channels
        bias = np.zeros(1) if declared is None or declared.data is None else declared.data
        constants = (np.resize(each, length) for each in (k.factors, k.multipliers, k.shifts))
        return _panels(node, layout, weights), [values.repeated_bias(bias, length), *constants]

    def run(layout: Layout, x: Array, packed: tuple[Panels, list[Array]], bias: Array) -> Array:
        panels, (offset, *constants) = packed
        offset = values.repeated_bias(bias, offset.size) if is_fed else offset
        loop = values.requantize_loop(panels.dtype, bits)

        def finish(sums: Array, _: int, out: Array) -> None:
            loop(sums.ravel(), offset, *constants, *rest, out.ravel().view(bits))

        return _compute(backend, layout, values.widened(x, zero_point), panels, dtype, finish)

    return kernel_of(node, pack, run)


@CpuAcc.prepare(OPS, TYPES, fuses=FUSABLE)
def prepare_weighted(backend: CpuAcc, node: Operation) -> Kernel:
    if is_dynamic(node):
        return _on_dynamic_range(backend, node)
    return (_on_floats if node.output.dtype.kind == "f" else _on_integers)(backend, node)
