"""Says how each operator is tested. `sample.py` describes a case as data, and `build.py` builds it."""

from harness.cases.built import BuiltCase, Run
from harness.cases.case import Case, case_of, named
from harness.cases.fills import Draw, Fill
from harness.cases.registry import cases_for, sampler
from harness.cases.rng import Rng, seeded
from harness.cases.sample import Sample, TensorSpec, fed, fixed, one_node, tensor
from harness.cases.tables import table
from harness.cases.tags import Tag

__all__ = [
    "BuiltCase",
    "Case",
    "Draw",
    "Fill",
    "Rng",
    "Run",
    "Sample",
    "Tag",
    "TensorSpec",
    "case_of",
    "cases_for",
    "fed",
    "fixed",
    "named",
    "one_node",
    "sampler",
    "seeded",
    "table",
    "tensor",
]
