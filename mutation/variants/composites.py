"""Delegates that recognize the `odml` composites, and run each as one kernel."""

import numpy as np

from harness.backends.cpu_ref import CpuRef
from mutation.entries import variant
from mutation.shared.odml import COMPOSITE, KERNELS, fused


@variant(COMPOSITE)
class FusesComposites(CpuRef):
    """All arithmetic is in float32."""


@variant(COMPOSITE, profile="fp16")
class FusesCompositesInHalf(CpuRef):
    """All arithmetic is in half precision."""


FusesComposites.kernel(COMPOSITE, ("float32", "int32"), where={"name": list(KERNELS)})(fused)


@FusesCompositesInHalf.kernel(COMPOSITE, ("float32", "int32"), where={"name": list(KERNELS)})
def _in_half(node, *inputs):
    found = fused(node, *(x.astype(np.float16) if x.dtype.kind == "f" else x for x in inputs))
    return [y.astype(np.float32) for y in (found if isinstance(found, list) else [found])]
