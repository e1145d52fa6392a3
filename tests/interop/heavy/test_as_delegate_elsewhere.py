"""Our delegate in TensorFlow's interpreter and in tflite-runtime's."""

import os
import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from running import ROOT, cases, handle, not_passed, results
from sampling import only_in_full

import harness
from harness.backends.cpu_ref import CpuRef
from harness.backends.interpreter.runtimes import TFLITE_RUNTIME
from harness.backends.litert.environment import python_for
from harness.model import read_model


@pytest.mark.parametrize("module", ["tensorflow.lite.python.interpreter", "tflite_runtime.interpreter"])
@only_in_full
def test_the_tests_with_litert_hold_there_too(module):
    python = python_for(TFLITE_RUNTIME) if module.startswith("tflite_runtime") else sys.executable
    tests = ["tests/interop/test_native.py", "tests/interop/as_delegate"]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    done = subprocess.run(
        [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests],
        cwd=ROOT,
        env=environment | {"HARNESS_TEST_INTERPRETER": module},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("interpreter", "package"), [("TensorFlow", "tensorflow"), ("TfliteRuntime", "tflite-runtime")]
)
def test_the_suites_run_there(interpreter, package):
    backend = handle("AsDelegate", options={"interpreter": interpreter})
    assert package in backend.info.versions, backend.info.unavailable
    chosen = [*cases("LEAKY_RELU-float32-*"), *cases("MUL-qint8-*"), *cases("ADD-int32-*")]
    assert not_passed(results(backend, chosen, "strict")) == []


class WithoutDiagonals(CpuRef):
    def load(self, model):
        if any(node.op == "MATRIX_DIAG" for node in read_model(model).nodes):
            raise harness.Unsupported("no kernel")
        return super().load(model)


@pytest.mark.filterwarnings("ignore")
def test_one_delegate_runs_a_converted_models_signatures_in_two_runtimes(tmp_path):
    import tensorflow as tf

    module, rows = tf.Module(), tf.TensorSpec([None, 3])
    module.sums = tf.function(lambda x: {"y": tf.linalg.diag(tf.abs(x)) * 3}, input_signature=[rows])
    module.clip = tf.function(lambda x: {"y": tf.nn.relu6(x - 1)}, input_signature=[rows])
    tf.saved_model.save(module, str(tmp_path), {"sums": module.sums, "clip": module.clip})
    model = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)).convert()
    delegate = harness.as_delegate(WithoutDiagonals)
    x = np.arange(-6, 9, dtype=np.float32).reshape(5, 3)
    for kind in (tf.lite.Interpreter, Interpreter):
        interpreter = kind(model_content=model, experimental_delegates=[delegate])
        assert delegate.declined == ["node 1 (MATRIX_DIAG): no kernel"]
        for name in ("sums", "clip"):
            got = interpreter.get_signature_runner(name)(x=x)["y"]
            np.testing.assert_array_equal(got, getattr(module, name)(x)["y"])
