"""Comparisons and logical operators. Which one is a run-time constant, so that a type needs one loop."""

from typing import Any

from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.primitives import Number, i64, scalar
from harness.backends.cpu_acc.kernels import loops
from harness.backends.cpu_acc.kernels.fixed_point import rescale
from harness.backends.quantized.comparison import FRACTION_BITS, scales
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, QUANTIZED
from harness.model import Operation

# Whether a < b, a == b and a > b count, and whether the answer is then negated. NaN is none of the three.
_OUTCOMES = {
    "LESS": (True, False, False, False),
    "LESS_EQUAL": (True, True, False, False),
    "GREATER": (False, False, True, False),
    "GREATER_EQUAL": (False, True, True, False),
    "EQUAL": (False, True, False, False),
    "NOT_EQUAL": (False, True, False, True),
}


@scalar
def compare(a: Number, b: Number, outcomes: Any) -> Number:
    below, equal, above, negated = outcomes
    return ((a < b) & below | (a == b) & equal | (a > b) & above) ^ negated


@scalar
def compare_quantized(a: Number, b: Number, constants: Any) -> Number:
    outcomes, k = constants
    left, right = i64(a) - k.zero_a, i64(b) - k.zero_b
    gap = left * k.scale_a - right * k.scale_b
    if abs(gap) <= k.near:
        fixed = rescale(left << FRACTION_BITS, k.multiplier_a, k.shift_a)
        gap = fixed - rescale(right << FRACTION_BITS, k.multiplier_b, k.shift_b)
    return compare(gap, 0.0, outcomes)


@CpuAcc.prepare(_OUTCOMES, (*FLOATS, "bool", "uint8", "int16", "int32", "int64", *QUANTIZED))
def prepare_comparison(backend: CpuAcc, node: Operation) -> Kernel:
    outcomes = _OUTCOMES[node.op]
    if node.type in QUANTIZED:
        return loops.widened_binary(backend, compare_quantized, node, (outcomes, scales(node)))
    return loops.widened_binary(backend, compare, node, outcomes)


@scalar
def connect(a: Number, b: Number, one_is_enough: Number) -> Number:
    return a & b | (a | b) & one_is_enough


@CpuAcc.prepare(("LOGICAL_AND", "LOGICAL_OR"), "bool", in_place=True)
def prepare_connective(backend: CpuAcc, node: Operation) -> Kernel:
    return loops.binary(backend, connect, node.output.dtype, node.op == "LOGICAL_OR")


@scalar
def negate(x: Number, _: None) -> Number:
    return not x


@CpuAcc.prepare("LOGICAL_NOT", "bool", in_place=True)
def prepare_not(backend: CpuAcc, node: Operation) -> Kernel:
    return loops.unary(backend, negate, node.output.dtype, None)
