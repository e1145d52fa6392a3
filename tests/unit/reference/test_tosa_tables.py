"""Holds int16 LOGISTIC and TANH, computed with TOSA's TABLE in three ways, to what `table_bounds` says."""

import numpy as np
import pytest
from running import cases, handle, results

import harness

FUNCTIONS = {"LOGISTIC": lambda x: 1 / (1 + np.exp(-x)), "TANH": np.tanh}
STRETCH = {"LOGISTIC": 1, "TANH": 2}
NODES = np.arange(-256, 257)


def int16(values):
    return np.rint(values).clip(-32768, 32767).astype(np.int64)


def table(entries, codes):
    """TOSA's TABLE for int16: 513 entries, and a result with 7 more bits."""
    index, fraction = (codes + 32768) >> 7, codes & 127
    return (entries[index] << 7) + (entries[index + 1] - entries[index]) * fraction


def shifted(values, bits):
    return (values + (1 << bits - 1)) >> bits


def over_the_inputs_range(op, scale, codes):
    entries = int16(32768 * FUNCTIONS[op](NODES * 128 * scale))
    return shifted(table(entries, codes), 7)


def the_specifications(op, scale, codes):
    step = 1 / 2048 / STRETCH[op]
    return over_the_inputs_range(op, step, int16(codes * scale / step))


def with_tflites_nodes(op, scale, codes):
    """Reads two neighbouring entries with TABLE, and interpolates with MUL and ADD in int32."""
    entries = int16(65536 * FUNCTIONS["LOGISTIC"]((NODES + 256) / 24) - 32768)
    z = np.rint(np.abs(codes) * scale * STRETCH[op] * 24 * 512).astype(np.int64).clip(max=510 * 512)
    low, high = (table(entries, (((z >> 9) + i) << 7) - 32768) >> 7 for i in (0, 1))
    above_half = shifted((low << 9) + (high - low) * (z & 511), 11 - STRETCH[op])
    return np.sign(codes) * above_half + (16384 if op == "LOGISTIC" else 0)


class Tables(harness.KernelBackend):
    name = "Tables"

    method = None


@Tables.prepare(list(FUNCTIONS), "qint16")
def prepare(backend, node):
    return lambda x: int16(backend.method(node.op, node.inputs[0].scale, x.astype(np.int64))).astype(np.int16)


@pytest.fixture(params=FUNCTIONS)
def judged(request, monkeypatch):
    """Gives a function from a method to its results on the cases that hold every int16 code."""
    names = ("narrow_input", "calibrated", "ties", "wide_input")
    chosen = [cases(f"{request.param}-qint16-{name}")[0] for name in names]

    def by_name(method):
        monkeypatch.setattr(Tables, "method", staticmethod(method))
        return dict(zip(names, results(handle(f"{__name__}:Tables", in_process=True), chosen), strict=True))

    return by_name


def test_an_ideal_table_over_the_inputs_range_fails_only_a_wide_input(judged):
    found = judged(over_the_inputs_range)
    wide = found.pop("wide_input")
    assert (wide.verdict, wide.bound_used > 25) == ("fail", True)
    assert {result.verdict for result in found.values()} == {"pass"}


def test_the_specifications_example_needs_twice_the_bound_at_any_scale(judged):
    assert 1 < max(result.bound_used for result in judged(the_specifications).values()) < 2


def test_tosas_operators_can_meet_the_bound_at_any_scale(judged):
    assert {result.verdict for result in judged(with_tflites_nodes).values()} == {"pass"}
