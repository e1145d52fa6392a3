"""Gives an elementwise operator its cases."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from harness.cases import Case
from harness.cases.registry import register_cases
from harness.cases.shared.elementwise.graph_cases import graph_cases
from harness.cases.shared.elementwise.layout_cases import layout_cases
from harness.cases.shared.elementwise.resize_cases import resize_cases
from harness.cases.shared.elementwise.sampling import SAMPLINGS, Sampling
from harness.cases.shared.elementwise.shortcut_cases import shortcut_cases
from harness.cases.shared.elementwise.subject import subjects
from harness.cases.shared.elementwise.value_cases import value_cases
from harness.ops.shared.elementwise import Elementwise


def sample(op: Elementwise, **details: Any) -> None:
    """Registers the operator's cases. `details` are the fields of `Sampling`."""
    SAMPLINGS[op.name] = Sampling(**details)
    register_cases(op, partial(_cases, op))


def _cases(op: Elementwise) -> Iterator[Case]:
    for subject in subjects(op):
        for listing in (value_cases, resize_cases, shortcut_cases, layout_cases, graph_cases):
            yield from listing(subject)
