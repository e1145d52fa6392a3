"""Models with composites, and backends with a fault in one."""

from dataclasses import replace

import numpy as np
from models import tensor

from harness.backends import control_flow
from harness.backends.cpu_ref import CpuRef
from harness.cases.shared.odml import normalized
from harness.cases.shared.subgraphs import Builder
from harness.delegate import KernelBackend
from harness.model import write_model
from mutation.entries import right
from mutation.shared.odml import COMPOSITE, fused


def rms_norm(g, x, epsilon):
    def steps(h, x, scale):
        return [h.call("MUL", normalized(h, x, "MEAN", epsilon, -1), scale)]

    scale = g.constant(np.linspace(0.5, 2, x.shape[-1]), x.dtype)
    return g.composite("odml.rms_norm", {"epsilon": epsilon}, steps, x, scale)[0]


def two_norms():
    """0 odml.rms_norm with a usual epsilon, 1 TANH, 2 odml.rms_norm with a large one, 3 ADD."""
    x = tensor("x", (3, 32))
    g = Builder([x], iter([1, 2]))
    y = rms_norm(g, g.call("TANH", rms_norm(g, x, 1e-6)), 0.25)
    return g.graph(g.call("ADD", y, x))


def around(steps, name="test.function", shape=(3, 32)):
    """0 NEG, 1 a composite of these steps."""
    x = tensor("x", shape)
    g = Builder([x], iter([1, 2, 3]))
    return g.graph(*g.composite(name, {}, steps, g.call("NEG", x)))


def partly_delegated():
    """XNNPACK and `OnlyMultiplies` take the MUL of the decomposition, and leave its SIGN."""
    return write_model(around(lambda g, x: [g.call("MUL", g.call("SIGN", x), x)]))


def with_options(graph, position, **options):
    nodes = list(graph.nodes)
    nodes[position] = replace(nodes[position], options={**nodes[position].options, **options})
    return replace(graph, nodes=tuple(nodes))


class FixedEpsilon(CpuRef):
    profile = "standard"


@FixedEpsilon.kernel(COMPOSITE, where={"name": "odml.rms_norm"})
def _(node, *inputs):
    return fused(node, *inputs, epsilon=1e-6)


class OnlyMultiplies(KernelBackend):
    """It has NEG too, and the product is 1% too large."""


OnlyMultiplies.kernel("NEG")(right)
OnlyMultiplies.kernel("MUL")(lambda node, a, b: a * b * np.float32(1.01))
control_flow.add_to(OnlyMultiplies)
