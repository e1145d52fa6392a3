"""CpuAcc's float32 functions, where a vector takes another path than a scalar or than its neighbour."""

import numba
import numpy as np
import pytest
from models import run_one

import harness
from harness.accuracy.formats import FLOAT32
from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.kernels import loops, unary
from harness.reference.shared.definition import DEFINITIONS

SPECIAL = np.float32([0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1e-45, -1e-45, 3.4028235e38])


def assert_within_four_ulps(op, x, got):
    with np.errstate(all="ignore"):
        exact = DEFINITIONS[op].function(x.astype(np.float64), *[False] * (op == "GELU"))
        bound = np.maximum(4 * FLOAT32.ulp(exact), 2.0**-24 * np.clip(-x, 0, 16) * (op == "GELU"))
        same = (got == exact.astype(np.float32)) | (np.isnan(got) & np.isnan(exact))
        assert x[~(same | (np.abs(got - exact) <= bound))].tolist() == []


def test_every_square_root_is_correctly_rounded_in_either_half_of_a_turn():
    """All mantissas with both parities of the exponent, then a sample of everything."""
    bits = np.arange(1 << 24, dtype=np.uint32) + 0x3F000000
    others = np.sort(np.random.default_rng(0).integers(0, 1 << 32, 1 << 18, np.uint32))
    x = np.concatenate([SPECIAL.repeat(128), bits.view(np.float32), others.view(np.float32)])
    loop = loops._unary_loop(unary.sqrt, x.dtype, numba.none)
    with np.errstate(invalid="ignore"):
        wanted = np.sqrt(x)
    y = np.empty_like(x)
    for start in (0, 2 * lanes.LANES):
        assert loop.enter(loop.pack((x, y, None))[0], start, x.size)
        assert ((y.view(np.uint32) == wanted.view(np.uint32)) | (np.isnan(y) & np.isnan(wanted))).all()


@pytest.mark.parametrize(
    ("op", "limits"),
    [
        ("EXP", [87, 88.5, 100]),
        ("LOG", [2.0**-126, 2.0**-140]),
        ("SQRT", [2.0**-64, 2.0**-120]),
        ("SIN", [2.0**18, 2.0**24, 2.0**100]),
        ("COS", [2.0**18, 2.0**19, 2.0**100]),
        ("TAN", [2.0**20, 2.0**40]),
    ],
)
def test_a_rare_input_is_right_in_every_lane_and_changes_no_neighbour(op, limits):
    near = (np.float32(limits).view(np.int32)[:, None] + np.int32([-1, 0, 1])).view(np.float32).ravel()
    rare, backend = np.concatenate([SPECIAL, near, -near]), harness.get_backend("CpuAcc")
    alone = np.arange(rare.size * 64) * 129  # each visits all 64 lanes, with no other in its vectors
    x = np.random.default_rng(0).uniform(0.01, 80, alone[-1] + 1).astype(np.float32)
    wanted = run_one(backend, op, x)
    x[alone] = rare.repeat(64)
    got = run_one(backend, op, x)
    assert_within_four_ulps(op, x, got)
    np.testing.assert_array_equal(np.delete(got, alone), np.delete(wanted, alone))


@pytest.mark.parametrize(
    ("op", "function"),
    [("EXP", unary.exp), ("LOG", unary.log), ("LOGISTIC", unary.logistic), ("GELU", unary.gelu_erf)],
)
def test_a_vector_with_tables_and_a_scalar_without_are_both_accurate(op, function):
    bits = np.random.default_rng(0).integers(0, 1 << 32, 20_000, np.uint32)
    spread = [np.linspace(-reach, reach, 20_000, dtype=np.float32) for reach in (6, 106)]
    x = np.concatenate([bits.view(np.float32), *spread, SPECIAL])
    one_by_one = numba.njit(lambda values: [function(each, None) for each in values])(x)
    assert_within_four_ulps(op, x, np.float32(one_by_one))
    assert_within_four_ulps(op, x, run_one(harness.get_backend("CpuAcc"), op, x))
