"""The suite catches every mutant. Variants get a sample here, and all in `make mutation`."""

import pytest
from misbehaving import ReluForRelu6
from running import cases, cases_of
from sampling import a_tenth

from harness.backends.cpu_ref import CpuRef
from harness.ops import OPERATORS
from mutation import load
from mutation.earliness import first_failures
from mutation.entries import Entry, Kind
from mutation.scoring import problem, score

MUTANTS, VARIANTS = load()


@pytest.mark.parametrize("op", OPERATORS)
def test_mutants_are_caught_and_variants_pass(op):
    """A mutant of several operators must be caught on each."""
    sample = {case.name for case in a_tenth(op)}
    sample |= {case.name for case in cases_of(op) if case.name.endswith(("-values", "-calibrated"))}
    tallies = score(op, [*MUTANTS, *VARIANTS], sample=sample)
    tried = [
        e
        for e in (*MUTANTS, *VARIANTS)
        if e.name in tallies and (e.kind or tallies[e.name].ran or tallies[e.name].broken)
    ]
    assert [words for entry in tried if (words := problem(entry, tallies[entry.name]))] == []


def test_the_scorer_reports_a_survivor_and_a_false_alarm():
    scope = (("RELU6", "float32"),)
    entries = [Entry(CpuRef, "standard", Kind.OPTION, scope), Entry(ReluForRelu6, "standard", None, scope)]
    tallies = score("RELU6", entries)
    assert [problem(entry, tallies[entry.name]).split()[0] for entry in entries] == ["SURVIVOR", "FALSE"]


def test_models_are_counted_up_to_a_mutants_first_failure():
    scope = (("RELU6", "float32"),)
    right, wrong = (Entry(each, "standard", Kind.OPTION, scope) for each in (CpuRef, ReluForRelu6))
    names = ["CONV_2D-float32-session-loaded_again", "RELU6-float32-values", "RELU6-float32-large"]
    assert first_failures([right, wrong], [cases(name)[0] for name in names]) == {wrong: 3 + 1}
