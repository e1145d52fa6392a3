"""Hardware that treats every operator alike.

The catalogue runs these on the operators for which it has no other such variant. `test_no_false_alarms.py`
runs them on a sample of every operator's cases.
"""

import numpy as np
from ml_dtypes import bfloat16

from harness.backends.cpu_ref import CpuRef
from harness.ops import OPERATORS
from mutation.entries import variant
from mutation.shared.textbook import flush

_OPS = ("SELECT", "SELECT_V2", "CAST", "QUANTIZE", "DENSIFY")


class _AroundEveryKernel(CpuRef):
    """`store` is what happens to a float32 tensor on its way into a kernel, and out of it."""

    def _prepared(self, entry, node):
        kernel = super()._prepared(entry, node)
        if OPERATORS[node.op].calls_subgraphs or node.op == "BITCAST":  # they only hand bytes on
            return kernel

        def stored(x):
            return self.store(np.asarray(x)) if getattr(x, "dtype", None) == np.float32 else x

        def around(*inputs, **keywords):
            # A kernel updates its state in place.
            tensors = node.spread(node.inputs)
            result = kernel(
                *(x if t is None or t.variable else stored(x) for x, t in zip(inputs, tensors, strict=True)),
                **keywords,
            )
            return list(map(stored, result)) if isinstance(result, list | tuple) else stored(result)

        return around


@variant(_OPS)
class FlushesEverywhere(_AroundEveryKernel):
    """Subnormal inputs and results are zero."""

    store = staticmethod(flush)


@variant(_OPS, profile="fp16")
class StoresHalves(_AroundEveryKernel):
    """float32 tensors are held in half precision, and the arithmetic is wider."""

    store = staticmethod(lambda x: x.astype(np.float16).astype(np.float32))


@variant(_OPS, profile="bf16")
class StoresBfloat16(_AroundEveryKernel):
    """float32 tensors are held in bfloat16 without subnormals, and the arithmetic is float32."""

    store = staticmethod(lambda x: flush(x.astype(bfloat16).astype(np.float32)))
