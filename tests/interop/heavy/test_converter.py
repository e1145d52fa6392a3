"""Against the real TensorFlow: its gradient of SELU, and what its converter emits today."""

import json
import re

import numpy as np
import pytest
import tensorflow as tf
from models import run_all, tensor
from running import cases, command, handle, not_passed, python, results
from sampling import only_in_full

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD
from harness.backends.cpu_ref import CpuRef
from harness.delegate.kernels import FLOATS
from harness.frameworks.tensorflow import SOURCES, TYPES
from harness.ops import OPERATORS
from harness.ops.builder import operation
from harness.reference.registry import expect_node
from harness.reference.shared.definition import DEFINITIONS


def tensorflows_gradient(gradient, x):
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.selu(x)
    return tape.gradient(y, x, output_gradients=tf.constant(gradient)).numpy()


@pytest.fixture
def operands():
    gradient, x = np.random.default_rng(0).uniform(-12, 12, (2, 2000))
    x[:2] = 0, -0.0
    return gradient, x


def test_the_expectation_of_selu_grad_is_tensorflows_gradient(operands):
    ours = DEFINITIONS["SELU_GRAD"].function(*operands, **OPERATORS["SELU_GRAD"].complete_options({}))
    # ONNX's constants are the float32 values of TensorFlow's.
    np.testing.assert_allclose(ours, tensorflows_gradient(*operands), rtol=1e-7)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_tensorflows_own_kernel_meets_the_standard_bound_and_ours_agree_with_it(operands, dtype):
    gradient, x = (each.astype(dtype) for each in operands)
    theirs, like = tensorflows_gradient(gradient, x), tensor("t", x.shape, dtype)
    (expected,) = expect_node(operation("SELU_GRAD", [like] * 2, [like], {}), [gradient, x], STANDARD)
    assert compare(theirs, expected).ok
    for name in ("CpuRef", "CpuAcc"):
        (ours,) = run_all(harness.get_backend(name), "SELU_GRAD", gradient, x)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=12 * 4 * np.finfo(dtype).eps)


@only_in_full
def test_freshly_converted_models_pass(tmp_path):
    done = python("-m", "harness.frameworks.tensorflow", "fresh", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    backends = [word for name in ("CpuRef", "CpuAcc", "LiteRtRef") for word in ("--backend", name)]
    arguments = ["--case", "*-converted", "--json", "out.json"]
    done = command(
        "run", *backends, *arguments, cwd=tmp_path, HARNESS_CONVERTED_MODELS=str(tmp_path / "fresh")
    )
    verdicts = [result["verdict"] for result in json.loads((tmp_path / "out.json").read_text())["results"]]
    assert verdicts == ["pass"] * 3 * len(SOURCES) * len(TYPES), done.stdout


class TensorFlowKernels(CpuRef):
    pass


TensorFlowKernels.kernel("SELU", FLOATS)(lambda node, x: tf.nn.selu(x).numpy())
TensorFlowKernels.kernel("SELU_GRAD", FLOATS)(lambda node, gradient, x: tensorflows_gradient(gradient, x))
TensorFlowKernels.kernel("SOFTSIGN", FLOATS)(lambda node, x: tf.nn.softsign(x).numpy())
TensorFlowKernels.kernel("TAN", FLOATS)(lambda node, x: tf.tan(x).numpy())


@pytest.mark.parametrize("op", ["SELU", "SELU_GRAD", "SOFTSIGN", "TAN"])
def test_tensorflows_kernels_raise_no_alarm(op):
    backend = handle(f"{__name__}:TensorFlowKernels", in_process=True)
    # TensorFlow has only the usual alpha and gamma, and twins and sessions draw others.
    others = "alpha|gamma|shape" + ("|twin|session" if "SELU" in op else "")
    chosen = [case for case in cases(f"{op}-*-custom-*") if not re.search(others, case.name)]
    assert not_passed(results(backend, chosen)) == []
