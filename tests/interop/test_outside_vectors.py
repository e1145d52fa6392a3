"""Test vectors that others made, judged by their own tolerances, and real models through the reader."""

import json

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from models import tensor
from running import OUTSIDE_DATA, backend_or_skip

import harness
from harness.model import read_model, write_model
from harness.ops.builder import GraphBuilder

WEBNN = ["abs", "add", "ceil", "cos", "div", "elu", "exp", "floor", "gelu", "hard_swish", "leaky_relu", "log"]
WEBNN += ["mul", "neg", "relu", "sigmoid", "sin", "tanh"]
FILES = {f"webnn/{name}": name.upper().replace("SIGMOID", "LOGISTIC") for name in WEBNN}
FILES |= {"onnx/Elu": "ELU", "onnx/HardSwish": "HARD_SWISH", "onnx/Sigmoid": "LOGISTIC", "onnx/Tanh": "TANH"}

pytestmark = pytest.mark.skipif(not OUTSIDE_DATA.is_dir(), reason="no outside data; see HARNESS_OUTSIDE_DATA")


def array(described):
    return np.array(described["data"], described["dtype"]).reshape(described["shape"])


def model_for(op, case):
    """TFLite's ELU has no alpha, so another alpha becomes relu(x) + alpha * elu(-relu(-x))."""
    builder, expected = GraphBuilder(), case["expected"]
    operands = [
        tensor(name, each["shape"], each["dtype"], data=array(each) if each.get("constant") else None)
        for name, each in case["inputs"].items()
    ]

    def call(op, *inputs, **options):
        return builder.add(op, list(inputs), tensor(op, expected["shape"], expected["dtype"]), options).output

    alpha = case["options"].get("alpha", {"ELU": 1, "LEAKY_RELU": 0.01}.get(op))
    if op == "ELU" and alpha != 1:
        negative = call("ELU", call("NEG", call("RELU", call("NEG", *operands))))
        scaled = call("MUL", negative, tensor("alpha", (), expected["dtype"], data=np.array(alpha)))
        output = call("ADD", call("RELU", *operands), scaled)
    else:
        output = call(op, *operands, **({"alpha": alpha} if op == "LEAKY_RELU" else {}))
    return write_model(builder.graph(output))


def ordinal(values):
    """Floats as integers that count ULPs, with both zeros at 0."""
    magnitude = np.abs(values).view(f"i{values.itemsize}").astype(np.int64)
    return np.where(values < 0, -magnitude, magnitude)


def within(tolerance, got, expected):
    if tolerance["metric"] == "ULP":
        return (np.abs(ordinal(got) - ordinal(expected)) <= tolerance["value"]).all()
    limits = (
        tolerance["value"] if tolerance["metric"] == "ALLCLOSE" else {"rtol": 0, "atol": tolerance["value"]}
    )
    return np.allclose(got.astype(float), expected.astype(float), **limits)


@pytest.mark.parametrize("name", ["CpuRef", "CpuAcc", "GpuAcc", "CudaOnHost"])
@pytest.mark.parametrize("file", FILES)
def test_vectors(file, name):
    backend, found = backend_or_skip(name), json.loads((OUTSIDE_DATA / f"{file}.json").read_text())["cases"]
    assert found
    for case in found:
        fed = [array(each) for each in case["inputs"].values() if not each.get("constant")]
        (got,), expected = backend.load(model_for(FILES[file], case)).run(fed), array(case["expected"])
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype), case["name"]
        assert within(case["tolerance"], got, expected), case["name"]


def test_real_models_are_read_or_declined_but_never_called_damaged():
    read = 0
    for path in sorted(OUTSIDE_DATA.glob("models/*.tflite")):
        content = path.read_bytes()
        with pytest.raises(harness.Unsupported, match=r"no kernel|is sparse|has type"):
            harness.get_backend("CpuRef").load(content)
        if "sparse" not in path.name:
            assert (
                len(read_model(content).nodes) == fb.Model.GetRootAs(content).Subgraphs(0).OperatorsLength()
            )
            read += 1
    assert read
