"""BATCH_NORM. Its loops see a tensor as (outer, channels, inner), and compute in float64."""

from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.primitives import Scalar, f32, f64, fma, sqrt
from harness.backends.cpu_acc.kernels.loops import flat, loop_name, storage
from harness.backends.cpu_acc.kernels.unary import activation
from harness.backends.reduction import channel_layout
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, FUSABLE
from harness.model import Array, Operation

_WIDE = np.dtype(np.float64)


@cache
def _moment_loop(dtype: np.dtype[Any]) -> Loop:
    stored, load, _ = storage(dtype)

    def loop(x: Array, outer: int, inner: int, centre: Array, squared: bool, out: Array) -> None:
        out[:] = 0
        for row in range(outer):
            block = x[row * out.size * inner :]
            if inner == 1:  # this way round it vectorizes across the channels
                for channel in range(out.size):
                    term = f64(load(block[channel])) - centre[channel]
                    out[channel] += term * term if squared else term
                continue
            for channel in range(out.size):
                run, total = block[channel * inner :], 0.0
                for i in range(inner):
                    term = f64(load(run[i])) - centre[channel]
                    total += term * term if squared else term
                out[channel] += total
        for channel in range(out.size):
            out[channel] /= outer * inner

    sizes = numba.int64, numba.int64
    return compile_loop(
        loop, f"moment_{dtype}", source(stored), *sizes, source(_WIDE), numba.bool_, target(_WIDE)
    )


def _moment(x: Array, layout: tuple[int, int, int], around: Array | None = None) -> Array:
    """Returns each channel's mean, or with `around` its mean squared distance from that."""
    outer, channels, inner = layout
    out, centre = np.empty(channels), np.zeros(channels) if around is None else around
    _moment_loop(x.dtype)(flat(x), outer, inner, centre, around is not None, out)
    return out


@cache
def _gain_loop() -> Loop:
    def loop(scale: Array, variance: Array, epsilon: float, out: Array) -> None:
        for i in range(out.size):
            out[i] = scale[i] / sqrt(variance[i] + epsilon)

    return compile_loop(loop, "gain", source(_WIDE), source(_WIDE), numba.float64, target(_WIDE))


@cache
def _blend_loop() -> Loop:
    def loop(new: Array, momentum: float, running: Array) -> None:
        for i in range(running.size):
            running[i] = running[i] * momentum + new[i] * (1 - momentum)

    return compile_loop(loop, "blend", source(_WIDE), numba.float64, target(_WIDE))


@cache
def _normalize_loop(finish: Scalar, dtype: np.dtype[Any], constants_type: Any) -> Loop:
    stored, load, store = storage(dtype)

    def loop(
        start: int, stop: int, x: Array, out: Array, inner: int, mean: Array, gain: Array, bias: Array,
        last: Any,
    ) -> None:  # fmt: skip
        done, length = start, inner if inner > 1 else gain.size
        while done < stop:  # one run along the innermost dimension at a time
            channel = done // inner % gain.size
            count = min(length - done % length, stop - done)
            values, run = x[done:], out[done:]
            if inner > 1:
                m, g, b = mean[channel], gain[channel], bias[channel]
                for i in range(count):
                    run[i] = store(finish(f32(fma(f64(load(values[i])) - m, g, b)), last))
            else:
                means, gains, biases = mean[channel:], gain[channel:], bias[channel:]
                for i in range(count):
                    run[i] = store(
                        finish(f32(fma(f64(load(values[i])) - means[i], gains[i], biases[i])), last)
                    )
            done += count

    parameters = source(stored), target(stored), numba.int64, *[source(_WIDE)] * 3, constants_type
    return compile_parallel(loop, f"normalize_{loop_name(finish, dtype)}", *parameters)


@CpuAcc.prepare("BATCH_NORM", FLOATS, fuses=FUSABLE)
def prepare_batch_norm(backend: CpuAcc, node: Operation) -> Kernel:
    (finish, last), options = activation(backend, node), node.options
    loop = _normalize_loop(finish, node.inputs[0].dtype, numba.typeof(last))

    def kernel(
        x: Array, scale: Array | None, bias: Array | None, mean: Array, variance: Array
    ) -> list[Array]:
        _, channels, inner = layout = channel_layout(node, x.shape)
        factor, offset, centre, spread = (
            np.full(channels, default) if given is None else given.astype(_WIDE).ravel()
            for given, default in ((scale, 1.0), (bias, 0.0), (mean, 0.0), (variance, 1.0))
        )
        running = [centre, spread] if options["training"] else []
        if running:
            centre = _moment(x, layout)
            spread = _moment(x, layout, centre)
            for old, new in zip(running, (centre, spread), strict=True):
                _blend_loop()(new, options["momentum"], old)
        gain, y = np.empty(channels), np.empty(x.shape, x.dtype)
        _gain_loop()(factor, spread, options["epsilon"], gain)
        backend.parallel_for(loop, y.size, y.size, flat(x), flat(y), inner, centre, gain, offset, last)
        return [y, *(each.astype(x.dtype).reshape(mean.shape) for each in running)]

    return kernel
