"""Activations and operators by the names of other frameworks."""

import json

import numpy as np
import pytest
from running import command

import harness
from harness.ops import find_operator

NAMES = {
    "LOGISTIC": ["sigmoid", "Sigmoid", "LOGISTIC", 1, np.int64(1), "1"],
    "HARD_SWISH": ["hardSwish", "HardSwish", "hard_swish", "hardswish"],
    "IDENTITY": ["identity", "Identity", "", "NONE", 0],
    "TANH": ["tanh", 2],
    "RELU": ["Relu", 3],
    "RELU6": ["relu6"],
    "RELU_N1_TO_1": ["RELU_N1_TO_1"],
    "LEAKY_RELU": ["leakyRelu", "leaky_relu"],
    "SELU": ["Selu"],
    "SOFTSIGN": ["softsign"],
}


@pytest.mark.parametrize("op", NAMES)
def test_an_activation_by_name_or_code(op):
    assert {harness.find_activation(name) for name in NAMES[op]} == {op}
    assert {find_operator(str(name)).name for name in NAMES[op]} == {op}


@pytest.mark.parametrize("name", ["sigmoidal", "ADD", "_", 4, -1, True, 1.0, None])
def test_an_unknown_one_lists_the_choices(name):
    with pytest.raises(
        harness.UsageError, match=r"unknown activation .*LOGISTIC or sigmoid.*TANH.*3 for RELU"
    ):
        harness.find_activation(name)


def test_all_of_webnns_unary_operators_are_covered():
    names = "abs ceil cos exp floor log neg sin tan sigmoid tanh relu hardSwish softsign"
    assert len({find_operator(name) for name in names.split()}) == 14
    assert find_operator("batchNormalization").name == "BATCH_NORM"


def test_op_takes_these_names_and_selects_both_forms(tmp_path):
    ops = ["--op", "sigmoid", "--op", "Selu", "--op", "", "--op", "3"]
    done = command(
        "run", "--backend", "CpuRef", *ops, "--case", "*32*-edges", "--json", "out.json", cwd=tmp_path
    )
    assert done.returncode == 0, done.stdout
    found = json.loads((tmp_path / "out.json").read_text())["results"]
    assert {result["op"] for result in found} == {"LOGISTIC", "SELU", "IDENTITY", "RELU"}
    assert {"SELU-float32-custom-edges", "SELU-float32-lowered-edges"} <= {result["case"] for result in found}
