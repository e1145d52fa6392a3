"""The default suite catches every mutant of the catalogue, and blames no variant."""

import pytest
from catalogue import load
from catalogue.scoring import problem, score

from harness.ops import OPERATORS

ENTRIES = [entry for group in load() for entry in group]


@pytest.mark.parametrize("op", OPERATORS)
def test_mutants_are_caught_and_variants_pass(op):
    """A mutant of several operators must be caught on each."""
    tallies = score(op, ENTRIES)
    assert [words for e in ENTRIES if e.name in tallies and (words := problem(e, tallies[e.name]))] == []
