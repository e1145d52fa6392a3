"""A backend with three faults that show in many cases, for the tests and the picture of the report."""

import numpy as np

import harness
from harness.backends.cpu_ref import CpuRef
from harness.model import read_model

WRONG_AT_RANK_3 = ("ADD", "MUL", "SUB", "MAXIMUM", "MINIMUM")
LOSE_NAN = ("TANH", "LOGISTIC", "EXP", "ELU")


class MyNpu(harness.Backend):
    """It forgets the last row at rank 3, turns NaN into 0, and takes RELU6 for RELU."""

    name = "MyNpu"

    def load(self, model):
        graph = read_model(model)
        if any(tensor.dtype.itemsize == 8 or tensor.type == "qint16" for tensor in graph.tensors):
            raise harness.Unsupported("no 64-bit tensors, and no int16 activations")
        return _Session(CpuRef().load(model), graph)


class _Session:
    def __init__(self, inner, graph):
        self.inner, self.ops = inner, [node.op for node in graph.nodes]

    def run(self, inputs):
        y, *others = (np.array(output) for output in self.inner.run(inputs))
        if self.ops[0] in WRONG_AT_RANK_3 and max(x.ndim for x in inputs or [y]) == 3 and y.ndim and y.size:
            y[-1] = y[-1] < 1
        if self.ops[0] in LOSE_NAN and y.dtype.kind == "f":
            y[np.isnan(y)] = 0
        if self.ops == ["RELU6"] and y.dtype.kind == "f" and inputs:
            y = np.array(np.maximum(inputs[0], 0))
        return [y, *others]
