"""Backends that are right but for one gross error in every output."""

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.model import read_model


class _Scaled:
    def __init__(self):
        self._right = CpuRef()

    def load(self, model):
        graph, session = read_model(model), self._right.load(model)
        run, zeros = session.run, [graph.tensors[index].zero_point for index in graph.outputs]
        session.run = lambda inputs: list(map(self.changed, run(inputs), zeros))
        return session

    def changed(self, y, zero):
        scaled = (y.astype(np.float64) - zero) * self.factor + zero if self.factor else np.full(y.shape, zero)
        if y.dtype.kind in "iu":
            scaled = np.rint(scaled).clip(np.iinfo(y.dtype).min, np.iinfo(y.dtype).max)
        return np.asarray(scaled).astype(y.dtype)


class Zeroed(_Scaled):
    factor = 0


class Negated(_Scaled):
    factor = -1


class Halved(_Scaled):
    factor = 0.5


class NoLongMeans(CpuRef):
    """Its MEAN of more than 2,048 terms is 0."""

    def _prepared(self, entry, node):
        kernel = super()._prepared(entry, node)

        def mean(x, axes):
            y = np.asarray(kernel(x, axes))
            return np.zeros_like(y) if x.size > 2048 * y.size else y

        return mean if node.op == "MEAN" else kernel
