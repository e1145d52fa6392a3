"""Keeps `.ci/run` short: slow checks take a sample of their cases, or run only in `make test-full`."""

import os

import pytest

from harness.cases.rng import lot
from harness.cases.suite import all_cases

IS_FULL = bool(os.environ.get("HARNESS_TEST_FULL"))
only_in_full = pytest.mark.skipif(not IS_FULL, reason="it is slow, so only make test-full runs it")


def sampled(cases, one_in, always=()):
    """Keeps the first case of each operator and type, those named in `always`, and one in so many others."""
    first = {(case.op, case.type): case.name for case in reversed(cases)}
    kept = {*always, *first.values()}
    return [case for case in cases if IS_FULL or case.name in kept or lot(f"test {case.name}") % one_in == 0]


def a_tenth(*ops):
    """Gives a fixed sample that, unlike the quick depth, has each operator in each of its types."""
    groups = {}
    for case in all_cases(ops):
        groups.setdefault((case.op, case.type), []).append(case)
    drawn = (([c for c in own if lot(c.name) % 14 == 0], own) for own in groups.values())
    return [case for chosen, own in drawn for case in chosen or [min(own, key=lambda c: lot(c.name))]]
