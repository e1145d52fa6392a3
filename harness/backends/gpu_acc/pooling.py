"""The launches of pools, resizes and LOCAL_RESPONSE_NORMALIZATION. pooling.cuh has their kernels."""

from typing import Any

import numpy as np

from harness.backends import fused, sampling
from harness.backends.gpu_acc.backend import CudaBackend, instantiate
from harness.backends.gpu_acc.kernels import activation_constants
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, QUANTIZED
from harness.model import Operation

_TYPES = (*FLOATS, *QUANTIZED)

sampling.add_to(CudaBackend)
for _macro, _types in (("POOL", _TYPES), ("BILINEAR", _TYPES), ("LOCAL_RESPONSE", FLOATS)):
    instantiate(_macro, _macro, _types, "pooling")


def _limits(backend: CudaBackend, node: Operation) -> Any:
    floating = node.type in FLOATS
    return backend.to_device(
        activation_constants(node) if floating else np.array(fused.stored_limits(node), np.float32)
    )


def _sizes(x: Any, out: Any) -> Any:
    return np.array([*x.shape[1:3], *out.shape[1:]], np.int64)


@CudaBackend.prepare(sampling.POOLS, _TYPES)
def _pool(backend: CudaBackend, node: Operation) -> Kernel:
    kind, k = sampling.POOLS.index(node.op), _limits(backend, node)

    def fill(x: Any, out: Any) -> None:
        geometry = map(backend.to_device, (_sizes(x, out), *sampling.pool_spans(node, x.shape)))
        backend.run_over(f"POOL_{node.type}", (x,), out, *geometry, kind, k)

    return sampling.filling(node, backend.empty, fill)


@CudaBackend.prepare("RESIZE_BILINEAR", _TYPES)
def _bilinear(backend: CudaBackend, node: Operation) -> Kernel:
    k = _limits(backend, node)

    def fill(x: Any, out: Any) -> None:
        geometry = map(backend.to_device, (_sizes(x, out), *sampling.bilinear_taps(node, x.shape, out.shape)))
        backend.run_over(f"BILINEAR_{node.type}", (x,), out, *geometry, k)

    return sampling.filling(node, backend.empty, fill)


@CudaBackend.prepare("LOCAL_RESPONSE_NORMALIZATION", FLOATS)
def _local_response(backend: CudaBackend, node: Operation) -> Kernel:
    k = backend.to_device(np.array([node.options[name] for name in ("bias", "alpha", "beta")], np.float64))

    def fill(x: Any, out: Any) -> None:
        spans = backend.to_device(sampling.channel_spans(node, x.shape[3]))
        backend.run_over(f"LOCAL_RESPONSE_{node.type}", (x,), out, x.shape[3], spans, k)

    return sampling.filling(node, backend.empty, fill)
