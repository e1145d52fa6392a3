"""Test vectors that others made, judged by their own tolerances."""

import json

import numpy as np
import pytest
from models import tensor
from outside import needs_data, ordinal
from running import OUTSIDE_DATA, backend_or_skip

from harness.model import write_model
from harness.ops import find_operator
from harness.ops.builder import GraphBuilder, outputs_for

WEBNN = ["abs", "add", "ceil", "cos", "div", "elu", "exp", "floor", "gelu", "hard_swish", "leaky_relu", "log"]
WEBNN += ["mul", "neg", "relu", "sigmoid", "sin", "tanh", "tan", "softsign", "batch_normalization"]
ONNX = ["Elu", "HardSwish", "Sigmoid", "Tanh", "Selu", "Tan", "Softsign", "BatchNormalization"]
FILES = {f"webnn/{name}": find_operator(name) for name in WEBNN} | {
    f"onnx/{name}": find_operator(name) for name in ONNX
}
BATCH_NORM_INPUTS = (("input", "x"), ("scale", "s"), ("bias",), ("mean",), ("variance", "var"))

pytestmark = needs_data


def array(described):
    return np.array(described["data"], described["dtype"]).reshape(described["shape"])


def model_for(op, case, lowered):
    operands = {
        name: tensor(name, each["shape"], each["dtype"], data=array(each) if each.get("constant") else None)
        for name, each in case["inputs"].items()
    }
    builder = GraphBuilder(list(operands.values()))
    inputs = list(operands.values())
    options = {name.removesuffix("_mode"): value for name, value in case["options"].items()}
    if op == "BATCH_NORM":
        inputs = [next((operands[n] for n in names if n in operands), None) for names in BATCH_NORM_INPUTS]
    elif op == "LEAKY_RELU":
        options.setdefault("alpha", 0.01)
    elif op == "ELU" and options.pop("alpha", 1) != 1:  # TFLite's ELU has no alpha
        op, options = "SELU", {**case["options"], "gamma": 1}
    outputs = outputs_for(op, inputs, options, ["y", "running_mean", "running_variance"])
    builder.add(op, inputs, outputs, options, lowered)
    return write_model(builder.graph(*outputs))


def within(tolerance, got, expected):
    if tolerance["metric"] == "ULP":
        return (np.abs(ordinal(got) - ordinal(expected)) <= tolerance["value"]).all()
    limits = (
        tolerance["value"] if tolerance["metric"] == "ALLCLOSE" else {"rtol": 0, "atol": tolerance["value"]}
    )
    return np.allclose(got.astype(float), expected.astype(float), **limits)


def outputs_and_expectations(backend, file, lowered=False):
    found = json.loads((OUTSIDE_DATA / f"{file}.json").read_text())["cases"]
    assert found
    for case in found:
        fed = [array(each) for each in case["inputs"].values() if not each.get("constant")]
        outputs = backend.load(model_for(FILES[file].name, case, lowered)).run(fed)
        extra = case.get("extra_expected", [])
        wanted = [case["expected"], *(extra.values() if isinstance(extra, dict) else extra)]
        for got, expected in zip(outputs, map(array, wanted), strict=True):
            assert (got.shape, got.dtype) == (expected.shape, expected.dtype), case["name"]
            yield case, got, expected


each_backend = pytest.mark.parametrize("name", ["CpuRef", "CpuAcc", "GpuAcc", "CudaOnHost"])


@each_backend
@pytest.mark.parametrize("file", FILES)
def test_vectors(file, name):
    for case, got, expected in outputs_and_expectations(backend_or_skip(name), file):
        assert within(case["tolerance"], got, expected), case["name"]


@each_backend
@pytest.mark.parametrize("file", [file for file, operator in FILES.items() if operator.attributes])
def test_vectors_in_the_lowered_form(file, name):
    for case, got, expected in outputs_and_expectations(backend_or_skip(name), file, lowered=True):
        assert within(case["tolerance"], got, expected), case["name"]
