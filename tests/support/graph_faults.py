"""Backends for the tests of `fuzz`."""

import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from harness import Unsupported
from harness.backends.cpu_ref import CpuRef
from harness.model import read_model


class WrongTanh(CpuRef):
    pass


@WrongTanh.kernel("TANH", "float32")
def _tanh(node, x):
    return np.clip(x, -1, 1)


class TwoFaults(WrongTanh):
    """It has a second fault: a SUB drops its order if a MUL computes its first operand."""

    def load(self, model):
        graph = read_model(model)
        products = {node.outputs[0] for node in graph.nodes if node.op == "MUL"}
        nodes = (
            replace(node, inputs=node.inputs[::-1])
            if node.op == "SUB" and node.inputs[0] in products
            else node
            for node in graph.nodes
        )
        return self.load_graph(replace(graph, nodes=tuple(nodes)))


class DiesOnSoftmax(CpuRef):
    pass


@DiesOnSoftmax.kernel("SOFTMAX", "float32")
def _softmax(node, x):
    os.abort()


class TakesFewOperators(CpuRef):
    def load(self, model):
        graph = read_model(model)
        if any(node.op not in ("ADD", "MUL", "RESHAPE", "RELU") for node in graph.nodes):
            raise Unsupported("not this operator")
        if any(tensor.quantization or len(tensor.shape) > 3 for tensor in graph.tensors):
            raise Unsupported("not this tensor")
        return super().load(model)


class CountsProbes(CpuRef):
    """Generated graphs have at least two nodes, so a model of one node is a probe."""

    probes = 0

    def load(self, model):
        CountsProbes.probes += len(read_model(model).nodes) == 1
        return super().load(model)


class NoTensorTwice(CpuRef):
    def load(self, model):
        if any(len(set(node.inputs)) < len(node.inputs) for node in read_model(model).nodes):
            raise Unsupported("not the same tensor twice")
        return super().load(model)


class AddWithAnotherAxis(CpuRef):
    """A model that ends in an ADD gives its outputs one more axis."""

    def load(self, model):
        session = super().load(model)
        if read_model(model).nodes[-1].op != "ADD":
            return session
        return SimpleNamespace(run=lambda xs: [y[None] for y in session.run(xs)])


class UnclampedAdd(CpuRef):
    """An ADD ignores its fused activation. At the limit it is exact, unless its inputs are uncertain."""

    def load(self, model):
        graph = read_model(model)
        nodes = (
            replace(node, options={**node.options, "fused_activation_function": "NONE"})
            if node.op == "ADD"
            else node
            for node in graph.nodes
        )
        return self.load_graph(replace(graph, nodes=tuple(nodes)))
