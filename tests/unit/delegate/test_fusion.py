"""Folding an activation into its producer, and printing the plan."""

from dataclasses import replace

import numpy as np
import pytest
from models import f32, tensor
from running import backend_or_skip, cases, command, handle, not_passed, results

import harness
from harness.accuracy.profiles import STRICT
from harness.backends import registry
from harness.backends.cpu_ref import CpuRef
from harness.delegate.kernels import FUSABLE
from harness.model import write_model
from harness.ops import OPERATORS
from harness.ops.builder import GraphBuilder

ARITHMETIC = ["ADD", "SUB", "MUL", "DIV"]
each_backend = pytest.mark.parametrize("name", ["CpuRef", "CpuAcc", "GpuAcc", "CudaOnHost"])


def built(make):
    builder, x = GraphBuilder(), tensor("x")
    return write_model(builder.graph(*make(builder.call, x)))


def add_then_relu(call, x):
    return [call("RELU", call("ADD", x, x))]


def kernel_calls(backend, model):
    return [line.partition(":")[0] for line in backend.load(model).plan.splitlines()]


@each_backend
@pytest.mark.parametrize("op", [*ARITHMETIC, "BATCH_NORM"])
def test_fused_and_unfused_meet_one_bound(name, op):
    backend, form = backend_or_skip(name), "custom-" * (op == "BATCH_NORM")
    chosen = [case for then in FUSABLE for case in cases(f"{op}-float??-{form}graph_then_{then}")]
    assert len(chosen) == 10
    for case in chosen:
        assert kernel_calls(backend, write_model(case.build(STRICT).graph)) == ["0+1"]
    for fusion in (True, False):
        assert not_passed(results(handle(name, options={"fusion": fusion}), chosen, "strict")) == []


@each_backend
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("op", ARITHMETIC)
def test_quantized_results_are_identical(name, dtype, op):
    fused, unfused = backend_or_skip(name), harness.get_backend(name, fusion=False)
    limits, zero, step = (
        np.iinfo(dtype),
        {"int8": -9, "uint8": 110, "int16": 0}[dtype],
        256.0 ** -np.dtype(dtype).itemsize,
    )
    a, b = np.random.default_rng(0).integers(limits.min, limits.max + 1, (2, 4099)).astype(dtype)
    b[b == zero] += 1
    for then in (each for each in FUSABLE if f"q{dtype}" in OPERATORS[each].types):
        left, right, y, z = (tensor(f"t{n}", a.shape, dtype, (n * step, zero)) for n in (7, 5, 19, 11))
        z = replace(z, quantization=OPERATORS[then].fixed_output.get(z.type, z.quantization))
        builder = GraphBuilder()
        builder.call(then, builder.call(op, left, right, into=y), into=z)
        model = write_model(builder.graph(z))
        assert (kernel_calls(fused, model), kernel_calls(unfused, model)) == (["0+1"], ["0", "1"])
        (got,), (wanted,) = fused.load(model).run([a, b]), unfused.load(model).run([a, b])
        np.testing.assert_array_equal(got, wanted)
        assert np.unique(got).size > 30


def tapped(call, x):
    return [call("RELU", y := call("ADD", x, x)), y]


def read_again(call, x):
    return [call("RELU", y := call("ADD", x, x)), call("NEG", y)]


def has_its_own(call, x):
    return [call("TANH", call("ADD", x, x, fused_activation_function="RELU"))]


def two_activations(call, x):
    return [call("TANH", call("RELU", call("ADD", x, x)))]


def with_a_node_between(call, x):
    y, other = call("ADD", x, x), call("NEG", x)
    return [call("RELU", y), other]


@pytest.mark.parametrize(
    ("make", "calls"),
    [
        (tapped, ["0", "1"]),
        (read_again, ["0", "1", "2"]),
        (has_its_own, ["0", "1"]),
        (lambda call, x: [call("ELU", call("ADD", x, x))], ["0", "1"]),
        (lambda call, x: [call("RELU", call("NEG", x))], ["0", "1"]),
        (two_activations, ["0+1", "2"]),
        (with_a_node_between, ["0+2", "1"]),
    ],
)
def test_what_is_folded(make, calls):
    model, x = built(make), f32(-2, -0.25, 0.5, 3)
    session = CpuRef().load(model)
    assert kernel_calls(CpuRef(), model) == calls
    assert len(session.delegated_nodes) == len("+".join(calls).split("+"))
    np.testing.assert_array_equal(
        session.run([x]), harness.get_backend("CpuRef", fusion=False).load(model).run([x])
    )


def test_a_subclass_keeps_its_own_kernels():
    own_relu, own_add = (type("Own", (CpuRef,), {}) for _ in range(2))
    own_relu.kernel("RELU")(lambda node, x: x * 0 + 7)
    own_add.kernel("ADD")(lambda node, a, b: a - b - 1)
    model = built(add_then_relu)
    assert [each().load(model).run([f32(1)])[0].item() for each in (own_relu, own_add)] == [7, 0]


def test_a_plugin_can_fuse_and_can_decline_to():
    npu, seen = type("Npu", (harness.KernelBackend,), {}), []
    npu.kernel(["RELU", "TANH"])(lambda node, x: x)

    @npu.prepare("ADD", fuses=["relu", "tanh"])
    def prepare(backend, node):
        if node.fused and node.fused.op == "TANH":
            raise harness.Unsupported("not today")
        seen.append(node.fused and node.fused.op)
        return np.add

    assert kernel_calls(npu(), built(add_then_relu)) == ["0+1"]
    assert kernel_calls(npu(), built(lambda call, x: [call("TANH", call("ADD", x, x))])) == ["0", "1"]
    assert seen == ["RELU", None]


@pytest.mark.parametrize("option", ["fusion", "in_place", "fast_math"])
def test_a_switch_is_true_or_false(option):
    with pytest.raises(harness.UsageError, match=f"the option {option} must be true or false, not 'off'"):
        harness.get_backend("CpuAcc", **{option: "off"})


def test_the_command_prints_the_plan(tmp_path):
    (tmp_path / "m.tflite").write_bytes(built(two_activations))
    assert command("plan", "m.tflite", "--backend", "CpuRef", cwd=tmp_path).stdout.splitlines() == [
        "0+1: 'relu_1' = ADD + RELU ('x', 'x')",
        "2: 'tanh_2' = TANH ('relu_1'), in place of 'relu_1'",
    ]
    plain = ["--backend-option", "fusion=false", "--backend-option", "in_place=false"]
    assert command("plan", "m.tflite", "--backend", "CpuRef", *plain, cwd=tmp_path).stdout.splitlines() == [
        "0: 'add_0' = ADD ('x', 'x')",
        "1: 'relu_1' = RELU ('add_0')",
        "2: 'tanh_2' = TANH ('relu_1')",
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["none.tflite"], "cannot read none.tflite: No such file"),
        (["text.tflite", "--backend", "CpuRef"], "text.tflite: not a TFLite model"),
        (["m.tflite", "--backend", "LiteRtRef"], "only a backend made of kernels has a plan"),
        (["m.tflite", "--backend", "CpuRef", "--backend-option", "fuson=false"], "did you mean fusion"),
    ],
)
def test_the_command_refuses_in_one_line(tmp_path, arguments, words):
    (tmp_path / "m.tflite").write_bytes(built(add_then_relu))
    (tmp_path / "text.tflite").write_text("hello, world")
    done = command("plan", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr


class Device:
    def __init__(self, device=0):
        self.device = device


class OnDevice(CpuRef, Device):
    pass


def test_a_backend_with_any_constructor_has_the_switch():
    backend = registry.construct(OnDevice, {"device": 3, "fusion": False})
    assert registry.option_names(OnDevice) == ("device", "fusion", "in_place", "memory_limit")
    assert (backend.device, kernel_calls(backend, built(add_then_relu))) == (3, ["0", "1"])
