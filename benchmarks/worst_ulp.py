"""CpuAcc's worst error over all 2^32 float32 inputs: python benchmarks/worst_ulp.py [OP]...

Each function takes a few minutes; SIN and COS take much longer, because most floats are huge angles.
"""

import math
import sys

import numba
import numpy as np

import harness
from harness.model import Tensor, write_model
from harness.ops.builder import GraphBuilder

BLOCK = 1 << 20
EXACT = {  # in float64, through the C library
    "EXP": lambda x: math.exp(x),
    "LOG": lambda x: math.log(x),
    "LOGISTIC": lambda x: 1 / (1 + math.exp(-x)),
    "TANH": lambda x: math.tanh(x),
    "ELU": lambda x: x if x > 0 else math.expm1(x),
    "HARD_SWISH": lambda x: 0.0 if x <= -3 else x * min(x + 3, 6.0) / 6,
    "GELU": lambda x: 0.0 if x < -40 else x * math.erfc(-x / math.sqrt(2.0)) / 2,
    "GELU-approximate": lambda x: (
        0.0 if x < -40 else x / (1 + math.exp(-2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    ),
    "RSQRT": lambda x: 1 / math.sqrt(x),
    "SIN": lambda x: math.sin(x),
    "COS": lambda x: math.cos(x),
}


@numba.njit(error_model="numpy")
def worst_in(exact, inputs, outputs):
    """(ULP, input), leaving out results that are correctly rounded."""
    worst = (0.0, 0.0)
    for x, got in zip(inputs, outputs):  # noqa: B905 - numba has no strict
        r = exact(np.float64(x))
        if np.float32(r) == got or (r != r and got != got):
            continue
        fraction, exponent = math.frexp(max(abs(r), 2.0**-125))
        error = abs(got - r) / math.ldexp(1.0, exponent - 24 - (fraction == 0.5))
        if not error <= worst[0]:
            worst = (error if error == error else math.inf, np.float64(x))
    return worst


def sweep(name):
    op, _, option = name.partition("-")
    x, y = (Tensor(label, np.dtype(np.float32), (BLOCK,)) for label in "xy")
    builder = GraphBuilder()
    builder.add(op, [x], y, {option: True} if option else {})
    session = harness.get_backend("CpuAcc").load(write_model(builder.graph(y)))
    exact = numba.njit(EXACT[name], error_model="numpy")
    blocks = (
        (np.arange(BLOCK, dtype=np.uint32) + start).view(np.float32) for start in range(0, 1 << 32, BLOCK)
    )
    return max(worst_in(exact, inputs, session.run([inputs])[0]) for inputs in blocks)


if __name__ == "__main__":
    for name in sys.argv[1:] or EXACT:
        ulp, at = sweep(name)
        print(f"{name}: {ulp:.2f} ULP at {at:.9g}", flush=True)
