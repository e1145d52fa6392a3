"""Samples and models for tests, from given arrays or from a `Net`."""

from harness.accuracy.profiles import STANDARD
from harness.cases import Case, fed, one_node, seeded
from harness.cases.build import build
from harness.ops import OPERATORS


def given(op, inputs, options=None, constant=()):
    """Describes one run of one node on these arrays, which are by name."""
    specs = {name: fed([x], x.dtype.name, constant=name in constant) for name, x in inputs.items()}
    return one_node(OPERATORS[op], specs, options, runs=1)


def built_from(op, inputs, profile, options=None, constant=()):
    return Case(op, given(op, inputs, options, constant)).build(profile)


def graph_of(net, *outputs, profile=STANDARD):
    """Draws the network's weights."""
    return build(net.sample(*outputs), seeded("weights"), profile).graph
