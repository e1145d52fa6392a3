"""The error and the gain of CpuAcc's fast_math: python benchmarks/fast_math.py

Errors are over every 61st float32 that is normal, has a normal result, and is within the clamps. Times are
of `session.run` on 256 Ki values, with the two kinds of kernel taking turns.
"""

import time

import numpy as np

import harness
from harness.accuracy.formats import FLOAT32
from harness.model import Tensor, write_model
from harness.ops.builder import GraphBuilder
from harness.reference.shared.definition import DEFINITIONS

SIZE, STEP, ROUNDS = 1 << 18, 61, 400


def session(op, fast_math):
    builder = GraphBuilder()
    model = write_model(builder.graph(builder.call(op, Tensor("x", np.dtype(np.float32), (SIZE,)))))
    return harness.get_backend("CpuAcc", fast_math=fast_math).load(model)


def errors(op):
    """The largest relative and the largest absolute error."""
    fast, worst = session(op, True), np.zeros(2)
    for start in range(0, 1 << 32, SIZE * STEP):
        x = np.arange(start, min(start + SIZE * STEP, 1 << 32), STEP).astype(np.uint32).view(np.float32)
        exact = DEFINITIONS[op].function(x.astype(np.float64))
        counted = (np.abs(x) >= FLOAT32.tiny) & (np.abs(exact) > np.exp(-86)) & (np.abs(exact) < np.exp(88.3))
        error = np.abs(fast.run([x])[0] - exact)[counted]
        worst = np.maximum(worst, [(error / np.abs(exact[counted])).max(initial=0), error.max(initial=0)])
    return worst


def gain(op):
    """The quartiles of the exact kernel's time over the fast one's."""
    x = np.random.default_rng(0).uniform(0.01 if op == "LOG" else -8, 8, SIZE).astype(np.float32)
    sessions, times = [session(op, False), session(op, True)], np.empty((ROUNDS, 2))
    for index in np.ndindex(times.shape):
        start = time.perf_counter()
        sessions[index[1]].run([x])
        times[index] = time.perf_counter() - start
    return np.quantile(times[:, 0] / times[:, 1], [0.25, 0.5, 0.75])


if __name__ == "__main__":
    for op in ("LOGISTIC", "TANH", "EXP", "LOG"):
        with np.errstate(all="ignore"):
            relative, absolute = errors(op)
        low, median, high = gain(op)
        print(
            f"{op}: relative {relative:.1e}, absolute {absolute:.1e}, {median:.2f}x ({low:.2f} to {high:.2f})"
        )
