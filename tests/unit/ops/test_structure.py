"""What an operator is, its right answer and its cases are kept apart, in files of one name."""

import sys
from importlib import import_module

import pytest
from running import ROOT, python

from harness.cases.ops import CASES, SAMPLERS
from harness.ops import OPERATORS, Operator
from harness.reference.registry import REFERENCES

FILES = sorted(path.stem for path in (ROOT / "harness/cases/ops").glob("[!_]*.py"))


def operators_in(module):
    return {value.name for value in vars(import_module(module)).values() if isinstance(value, Operator)}


def test_every_operator_has_a_reference_and_cases():
    assert set(OPERATORS) == set(REFERENCES) == set(CASES) == set(SAMPLERS)
    assert set(OPERATORS) == {op for name in FILES for op in operators_in(f"harness.ops.{name}")}


@pytest.mark.parametrize("name", FILES)
def test_the_three_files_of_one_name_are_about_the_same_operators(name):
    defined = operators_in(f"harness.ops.{name}")
    assert defined == operators_in(f"harness.reference.{name}") == operators_in(f"harness.cases.ops.{name}")


def test_running_a_model_imports_no_case_bound_or_expectation(tmp_path):
    script = (
        "import sys, numpy as np, harness\n"
        "model = open(sys.argv[1], 'rb').read()\n"
        "backend = harness.get_backend('CpuRef')\n"
        "from harness.model import read_model\n"
        "graph = read_model(model)\n"
        "backend.load(model).run([np.ones(graph.tensors[graph.inputs[0]].shape, 'f4')])\n"
        "print(*sys.modules)"
    )
    done = python("-c", script, ROOT / "harness/cases/converted_models/SELU-float32.tflite", cwd=tmp_path)
    print(done.stderr, file=sys.stderr)
    packages = {name.split(".")[1] for name in done.stdout.split() if name.startswith("harness.")}
    assert "backends" in packages
    assert not packages & {"accuracy", "reference", "cases"}
