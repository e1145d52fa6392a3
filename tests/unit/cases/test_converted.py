"""The committed models of TensorFlow's converter. This needs no TensorFlow."""

import re
import shutil

import numpy as np
import pytest
from running import cases, command

from harness.accuracy.profiles import STANDARD
from harness.cases.converted import SHIPPED
from harness.cases.suite import all_cases
from harness.frameworks.tensorflow import BATCH_NORM_WEIGHTS, SOURCES, TYPES
from harness.ops import OPERATORS
from harness.reference.shared.definition import DEFINITIONS
from harness.reference.shared.elementwise import dequantize


def test_each_source_has_its_models_and_each_model_a_case():
    names = sorted(source.file_name(type_name) for source in SOURCES for type_name in TYPES)
    assert sorted(path.name for path in SHIPPED.iterdir()) == names
    found = {case.name: case for case in all_cases() if case.name.endswith("-converted")}
    for name in names:
        built = found[name.replace(".tflite", "-converted")].build(STANDARD)
        assert built.model == (SHIPPED / name).read_bytes()  # backends get the converter's own bytes


def keras_layer(source, x):
    if source.op == "BATCH_NORM":
        gamma, beta, mean, variance = BATCH_NORM_WEIGHTS
        y = (x - mean) / np.sqrt(variance + 1e-3) * gamma + beta
        return np.clip(y, 0, 6) if source.detail else y
    options = {"alpha": 0.3} if source.op == "LEAKY_RELU" else {source.detail: True} if source.detail else {}
    op = DEFINITIONS[source.op]
    return op.bind(op.function, OPERATORS[source.op].complete_options(options))(x)


@pytest.mark.parametrize("type_name", TYPES)
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.op + source.detail)
def test_the_expectation_of_a_model_is_the_layer_that_it_came_from(source, type_name):
    built = cases(source.file_name(type_name).replace(".tflite", "-converted"))[0].build(STANDARD)
    x, y = (built.graph.tensors[index] for index in (*built.graph.inputs, *built.graph.outputs))
    window, wanted = (
        built.runs[0].expected[0].interval,
        keras_layer(source, dequantize(built.runs[0].inputs[0], x)),
    )
    # In int8, every step and constant is rounded to 1/255 of its range.
    tolerance = np.ptp(wanted) * (0.025 if x.quantization else 1e-6)
    np.testing.assert_allclose(dequantize(window.value, y), wanted, rtol=0, atol=tolerance)
    assert np.median((window.high - window.low) * y.scale) < np.ptp(wanted) * (
        0.1 if x.quantization else 1e-5
    )


def test_another_folder_of_models(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "mine")

    def run():
        arguments = ["--backend", "CpuRef", "--case", "RELU-float32-converted", "--json", "out.json"]
        return command("run", *arguments, cwd=tmp_path, HARNESS_CONVERTED_MODELS=str(folder))

    hashes = []
    for name in ("RELU", "TANH"):
        shutil.copy(SHIPPED / f"{name}-float32.tflite", folder / "RELU-float32.tflite")
        assert run().returncode == 0
        hashes += re.findall(r'"hash": "\w+"', (tmp_path / "out.json").read_text())
    assert len(set(hashes)) == 2
    (folder / "RELU-float32.tflite").unlink()
    done = run()
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "RELU-float32.tflite: No such file" in done.stderr
