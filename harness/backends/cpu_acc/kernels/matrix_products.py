"""Picks the kernel for a matrix product of float32. The convolutions' tiles run all that no other takes."""

from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.kernels import dot_products, dynamic_range
from harness.backends.cpu_acc.kernels.convolution import prepare_convolution
from harness.delegate import Kernel
from harness.delegate.kernels import FUSABLE
from harness.model import Operation
from harness.ops.shared.product_operands import PRODUCTS


@CpuAcc.prepare(PRODUCTS, "float32", fuses=FUSABLE, weight_formats=True)
def prepare_product(backend: CpuAcc, node: Operation) -> Kernel:
    if dynamic_range.takes(node):
        return dynamic_range.prepare(backend, node)
    in_tiles = prepare_convolution(backend, node)
    return dot_products.prepare(backend, node, in_tiles) if dot_products.takes(node) else in_tiles
