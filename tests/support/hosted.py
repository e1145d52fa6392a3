"""Backends and models for the tests of `as_delegate`."""

import numpy as np
import pytest
from models import tensor

import harness
from harness.backends.cpu_ref import CpuRef
from harness.model import Graph, Node, read_model, write_model

QUIET = pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter is deprecated")


class NoZeros(CpuRef):
    """It leaves ZEROS_LIKE to the runtime."""


@NoZeros.prepare("ZEROS_LIKE", ["float32", "int32"])
def decline(backend, node):
    raise harness.Unsupported("no kernel")


class Npu(harness.KernelBackend):
    """Its ABS is 100 too high, so an output shows who ran it."""

    name = "Npu"

    def __init__(self, before=lambda x: None):
        self.before, self.open = before, 0

    def load(self, model):
        session = super().load(model)
        self.open += 1
        session.close = lambda: setattr(self, "open", self.open - 1)
        return session


@Npu.prepare("ABS")
def marked_abs(backend, node):
    if len(node.output.shape) > 3:
        raise harness.Unsupported("too many dimensions")
    return lambda x: (backend.before(x), np.abs(x) + np.float32(100))[1]


@Npu.kernel("ADD", where={"fused_activation_function": "NONE"})
def add(node, a, b):
    return a + b


class Echo(harness.Backend):
    """Takes any model, keeps its graph, and answers with what `answer` makes of the inputs."""

    name = "Echo"

    def __init__(self, answer=list):
        self.graphs, self.run = [], answer

    def load(self, model):
        self.graphs.append(read_model(model))
        return self


def graph(*nodes, shape=(2, 3), special=None, inputs=(0,), outputs=None):
    """Every tensor is float32 of one shape, but for those in `special`."""
    count = 1 + max(index for node in nodes for index in (*node.inputs, *node.outputs))
    tensors = tuple((special or {}).get(i) or tensor(f"t{i}", shape) for i in range(count))
    return Graph(tensors, nodes, inputs, outputs or nodes[-1].outputs)


def model(*nodes, **keywords):
    return write_model(graph(*nodes, **keywords))


def values(*shape, seed=0):
    return np.random.default_rng(seed).integers(-9, 9, shape).astype(np.float32)


ABS = model(Node("ABS", (0,), (1,)))
# Npu takes nodes 0, 2 and 3, and XNNPACK takes node 1.
SPLIT = model(
    Node("ABS", (0,), (1,)), Node("NEG", (1,), (2,)), Node("ADD", (2, 0), (3,)), Node("ABS", (3,), (4,))
)


def split(x):
    return abs(x - (abs(x) + 100)) + 100
