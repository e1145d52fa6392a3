"""Computes StableHLO's float sums and products with the loops of ADD and MUL, and the rest with numpy."""

from harness.backends import stablehlo
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.kernels import arithmetic, loops
from harness.backends.cpu_acc.kernels.unary import activation
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS
from harness.model import Operation

stablehlo.add_to(CpuAcc)


@CpuAcc.prepare(("STABLEHLO_ADD", "STABLEHLO_MULTIPLY"), FLOATS, in_place=True)
def prepare_arithmetic(backend: CpuAcc, node: Operation) -> Kernel:
    function = arithmetic.add if node.op == "STABLEHLO_ADD" else arithmetic.multiply
    return loops.binary(backend, function, node.output.dtype, None, activation(backend, node))
