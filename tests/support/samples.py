"""Samples and models for tests, from given arrays or from a `Net`."""

from harness.accuracy.profiles import STANDARD
from harness.cases import Case, TensorSpec, fed, one_node, seeded
from harness.cases.build import build
from harness.ops import OPERATORS


def given(op, inputs, options=None, constant=(), outputs=("y",)):
    """Describes one run of one node on these arrays, which are by name."""
    specs = {name: fed([x], x.dtype.name, constant=name in constant) for name, x in inputs.items()}
    return one_node(OPERATORS[op], specs, options, dict.fromkeys(outputs, TensorSpec()), runs=1)


def built_from(op, inputs, profile, options=None, constant=(), outputs=("y",)):
    return Case(op, given(op, inputs, options, constant, outputs)).build(profile)


def graph_of(net, *outputs, profile=STANDARD):
    """Draws the network's weights."""
    return build(net.sample(*outputs), seeded("weights"), profile).graph
