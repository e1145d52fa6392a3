"""What holds for each of our backends, beyond passing the suites."""

import re
import sys

import numpy as np
import pytest
from models import f32, one_node, run_one, tensor
from running import cases_of

import harness
from harness.accuracy.profiles import STRICT
from harness.model import write_model
from harness.ops import OPERATORS
from harness.ops.builder import GraphBuilder


@pytest.mark.parametrize(
    ("op", "inputs", "options", "right"),
    [
        ("EXP", [np.nan], {}, np.nan),
        ("EXP", [88.5], {}, 2.723088e38),
        ("COS", [1e10], {}, 0.87311965),
        ("DIV", [1, 0], {}, np.inf),
        ("ADD", [np.inf, 1], {}, np.inf),
        ("ADD", [1, 1], {"fused_activation_function": "TANH"}, 0.9640276),
        ("LOGISTIC", [-9.011045], {}, 1.22039295e-4),
        ("HARD_SWISH", [1e38], {}, 1e38),
        ("TANH", [np.nan], {}, np.nan),
        ("RELU", [np.nan], {}, np.nan),
    ],
)
def test_inputs_that_real_runtimes_get_wrong(backend, op, inputs, options, right):
    np.testing.assert_allclose(run_one(backend, op, *map(f32, inputs), **options), [right], rtol=3e-7)


def test_a_tiny_output_scale_saturates(backend):
    a, b = np.int8([1, -1, 5]), np.int8([0, 0, -5])
    assert run_one(backend, "ADD", a, b, quantization=[(1, 0), (1, 0), (1.9e-6, 0)]).tolist() == [
        127,
        -128,
        0,
    ]


def test_integer_division(backend):
    quotients = run_one(backend, "DIV", np.int32([-7, -(2**31), 2**31 - 1]), np.int32([2, -1, -(2**31)]))
    assert quotients.tolist() == [-3, -(2**31), 0]


@pytest.mark.parametrize(
    ("op", "inputs", "quantization", "words"),
    [
        ("DIV", [np.int32([1]), np.int32([0])], None, "the divisor must not be zero"),
        ("DIV", [np.int8([1]), np.int8([3])], [(1, 3)] * 3, "the divisor must not be zero"),
        ("SQRT", [np.int8([2])], [(1, 3)] * 2, "must not be negative"),
    ],
)
def test_an_undefined_integer_result_is_an_error(backend, op, inputs, quantization, words):
    with pytest.raises(harness.InvalidInput, match=words):
        run_one(backend, op, *inputs, quantization=quantization)


def test_any_memory_layout_is_read_right(backend):
    grid = np.arange(-12, 12, dtype=np.float32).reshape(4, 6)
    unaligned = np.frombuffer(b"\0" + grid.tobytes(), np.float32, offset=1)
    for x in (grid.T, grid[::2, ::-1], np.broadcast_to(grid[0], (3, 6)), unaligned, np.float32(-3)):
        output = run_one(backend, "SUB", x, np.ones_like(x))
        assert isinstance(output, np.ndarray)
        np.testing.assert_array_equal(output, x - 1, strict=True)


def test_a_constant_with_no_elements(backend):
    builder, y = GraphBuilder(), tensor("y", (0,))
    builder.add("ABS", [tensor("x", (0,), data=f32())], y)
    assert backend.load(write_model(builder.graph(y))).run([])[0].shape == (0,)


@pytest.mark.parametrize("op", OPERATORS)
def test_no_backend_calls_an_expectation(backend, op):
    """Watches every Python call while the backend loads and runs one case of each type and option."""
    built_cases = {case.name.split("-")[1]: case for case in cases_of(op)}
    built_cases |= {
        case.name.rpartition("-")[0]: case for case in cases_of(op) if case.name.endswith("-shape_2x3x5x7")
    }
    if not backend.kernel_entries(op):
        pytest.skip(f"{backend.name} has no {op}")
    prepared = [
        (write_model(t.graph), t.runs[0].inputs) for t in (c.build(STRICT) for c in built_cases.values())
    ]
    for model, _ in prepared:
        backend.load(model)  # compiling under the profiler would take long
    called = set()
    sys.setprofile(lambda frame, event, _: called.add(frame.f_code))
    try:
        for model, inputs in prepared:
            backend.load(model).run(list(inputs))
    finally:
        sys.setprofile(None)
    files = {code.co_filename.replace("\\", "/") for code in called}
    assert any("harness/backends/" in name for name in files)
    assert [name for name in files if re.search("harness/(accuracy|reference|cases)/", name)] == []


def test_outputs_stay_valid_and_belong_to_the_caller(backend):
    session = backend.load(one_node("NEG", f32(1)))
    first, second = session.run([f32(1)])[0], session.run([f32(2)])[0]
    second[...] = 9
    assert (first.item(), session.run([f32(2)])[0].item()) == (-1, -2)


@pytest.mark.parametrize("op", ["ADD", "SUB"])
@pytest.mark.parametrize("exponent", [-16, -31, -32, -33, -40, -70])
def test_an_int16_operand_that_is_shifted_out_altogether(backend, op, exponent):
    a, b, scales = np.int16([5, 5, 5]), np.int16([-32767, 32767, 1]), [(1, 0), (2.0**exponent, 0), (1, 0)]
    assert run_one(backend, op, a, b, quantization=scales, pot_scale_int16=True).tolist() == [5, 5, 5]
