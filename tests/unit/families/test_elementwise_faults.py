"""The general cases of the elementwise operators find the slips that kernel authors make."""

from functools import reduce

import numpy as np
import pytest
from faulty import real, right, stored
from running import cases

from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD
from harness.backends.cpu_ref import CpuRef
from harness.model import write_model


def through(dtype):
    """The right kernel on inputs that have passed through a narrower type."""
    return lambda node, *xs: right(
        node, *(x if x.dtype == bool else x.astype(dtype).astype(x.dtype) for x in xs)
    )


def swapped_if_broadcast(node, a, b):
    return right(node, b, a) if a.size < b.size else right(node, a, b)


def truncated_square(node, a, b):
    return stored(
        node, np.floor((real(node.inputs[0], a) - real(node.inputs[1], b)) ** 2 / node.output.scale)
    )


def alpha_along_the_wrong_axis(node, x, alpha):
    return right(node, x, alpha.T if alpha.ndim == 3 and x.shape[1:] == (x.shape[-1],) * 3 else alpha)


# By a pattern for its cases, and the slip.
FAULTS = {
    ("LESS-float32-*", "includes ties"): lambda _, a, b: a <= b,
    ("LESS-float32-*", "negates for a broadcast"): lambda _, a, b: ~(a >= b) if a.size < b.size else a < b,
    ("LESS_EQUAL-float32-*", "loses ties in a broadcast"): lambda _, a, b: (
        a < b if a.size > b.size else a <= b
    ),
    ("GREATER_EQUAL-float32-*", "subtracts, so inf is below inf"): lambda _, a, b: a - b >= 0,
    ("GREATER_EQUAL-int32-*", "subtracts and wraps"): lambda _, a, b: a - b >= 0,
    ("LESS-int64-*", "has 32 bits"): through(np.int32),
    ("LESS-qint8-*", "ignores zero points"): lambda n, a, b: a * n.inputs[0].scale < b * n.inputs[1].scale,
    ("EQUAL-float32-*", "compares bits"): lambda _, a, b: a.view(np.int32) == b.view(np.int32),
    ("EQUAL-float32-*", "has a tolerance"): lambda _, a, b: (a == b) | (np.abs(a - b) < 1e-7),
    ("EQUAL-int64-*", "goes through float64"): through(np.float64),
    ("EQUAL-qint8-*", "compares stored values"): lambda _, a, b: a == b,
    ("NOT_EQUAL-float32-*", "is false for NaN"): lambda _, a, b: (a < b) | (a > b),
    ("LOGICAL_OR-bool-*", "is exclusive"): lambda _, a, b: a ^ b,
    ("LOGICAL_AND-bool-*", "reads one of a broadcast"): lambda _, a, b: (
        a & (b.flat[0] if 0 < b.size < a.size else b)
    ),
    ("SQUARED_DIFFERENCE-float32-*", "expands the square"): lambda _, a, b: a * a - 2 * a * b + b * b,
    ("SQUARED_DIFFERENCE-qint8-*", "truncates"): truncated_square,
    ("FLOOR_DIV-float32-v*", "truncates"): lambda _, a, b: np.trunc(a / b),
    ("FLOOR_DIV-float32-v*", "lowers whole quotients"): lambda _, a, b: np.trunc(a / b) - (a / b < 0),
    ("FLOOR_DIV-float32-*", "casts to int32"): lambda _, a, b: np.floor(a / b).astype("i4").astype("f4"),
    ("FLOOR_DIV-int32-*", "goes through float32"): through(np.float32),
    ("FLOOR_DIV-int32-*", "swaps"): swapped_if_broadcast,
    ("FLOOR_MOD-float32-v*", "is fmod"): lambda _, a, b: np.fmod(a, b),
    ("FLOOR_MOD-float32-v*", "adds b to 0"): lambda _, a, b: np.fmod(a, b) + b * (a * b < 0),
    ("FLOOR_MOD-int32-*", "is never negative"): lambda _, a, b: a % np.abs(b),
    ("FLOOR_MOD-int32-*", "overflows in (r + b) % b"): lambda _, a, b: np.fmod(np.fmod(a, b) + b, b),
    ("MAXIMUM-float32-*", "is a mean and a distance"): lambda _, a, b: (a + b + np.abs(a - b)) / 2,
    ("MAXIMUM-quint8-*", "is signed"): lambda _, a, b: np.maximum(a.view("i1"), b.view("i1")).view("u1"),
    ("MINIMUM-qint8-*", "is off by one"): lambda _, a, b: np.minimum(a, b) | np.int8(1),
    ("MINIMUM-float32-*", "clamps infinities"): lambda _, a, b: np.nan_to_num(np.minimum(a, b), nan=np.nan),
    ("PRELU-float32-v*", "is a maximum"): lambda _, x, alpha: np.maximum(x, alpha * x),
    ("PRELU-float32-*", "transposes alpha"): alpha_along_the_wrong_axis,
    ("PRELU-qint8-*", "does not rescale from 0 up"): lambda n, x, a: np.where(x > 0, x, right(n, x, a)),
    ("POW-float32-neg*", "drops the sign"): lambda n, a, b: right(n, np.abs(a), b),
    ("POW-float32-*", "rounds a scalar exponent"): lambda n, a, b: right(
        n, a, b if b.ndim else np.round(b, 2)
    ),
    ("POW-float32-*", "has no 0 ** 0"): lambda n, a, b: np.where((a == 0) & (b == 0), a, right(n, a, b)),
    ("POW-int32-v*", "goes through float32"): lambda n, a, b: right(n, a, b).astype("f4").astype("i4"),
    ("ATAN2-float32-v*", "has two quadrants"): lambda _, y, x: np.arctan(y / x),
    ("ATAN2-float64-*", "has single precision"): through(np.float32),
    ("ADD_N-float32-*", "takes eight inputs"): lambda _, *xs: reduce(np.add, xs[:8]),
    ("ADD_N-int32-*", "goes through float32"): through(np.float32),
    ("BITWISE_XOR-uint32-*", "goes through float32"): through(np.float32),
    ("RIGHT_SHIFT-int32-v*", "is logical"): lambda _, a, b: (a.view("u4") >> b.view("u4")).view("i4"),
    ("RIGHT_SHIFT-uint16-v*", "is arithmetic"): lambda _, a, b: (a.view("i2") >> b.view("i2")).view("u2"),
    ("RIGHT_SHIFT-int32-*", "wraps the count"): lambda _, a, b: a >> b % 32,
    ("SELECT_V2-float64-*", "has single precision"): through(np.float32),
    ("SELECT_V2-uint64-*", "has 32 bits"): through(np.uint32),
    ("ADD-int64-*", "goes through float64"): through(np.float64),
    ("SIGN-float64-*", "has single precision"): through(np.float32),
}


def fails(backend, case):
    trial = case.build(STANDARD)
    session = backend.load(write_model(trial.graph))
    return not all(compare(session.run(list(run.inputs))[0], run.expected[0]).ok for run in trial.runs)


@pytest.mark.parametrize(("pattern", "slip"), FAULTS)
def test_fault_is_caught(pattern, slip):
    op, type_name, _ = pattern.split("-")
    planted = type("Planted", (CpuRef,), {})
    planted.kernel(op, type_name)(FAULTS[pattern, slip])
    with np.errstate(all="ignore"):
        assert any(fails(planted(), case) for case in cases(pattern))


@pytest.mark.parametrize(
    ("pattern", "topic", "is_hazard"),
    [
        ("FLOOR_MOD-int32-*", "overflow", lambda a, b: (a == -(2**31)) & (b == -1)),
        ("RIGHT_SHIFT-int16-*", "count_outside", lambda a, b: (b < 0) | (b > 15)),
    ],
)
def test_an_integer_hazard_is_in_its_own_case_alone(pattern, topic, is_hazard):
    holders = [c.name for c in cases(pattern) if is_hazard(*c.build(STANDARD).runs[0].operands).any()]
    assert holders == [pattern.replace("*", topic)]
