"""Makes a model and its inputs from a fault's `smallest`, and tells whether a backend gets it wrong."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import fault_models
import numpy as np
from running import handle
from single_nodes import described

import harness
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.model import Graph, Node, read_model, write_model
from harness.model.graph import OMITTED
from harness.ops import OPERATORS
from harness.ops.builder import operation


@dataclass(frozen=True)
class SmallestInput:
    """harness/backends/findings/README.md explains the fields."""

    model: bytes
    runs: Sequence[list]  # the inputs of each; the last run shows the fault
    right: object = None
    right_shape: list | None = None
    slack: float = 0
    error: str = "the delegate failed"
    may_hang: bool = False

    @property
    def expected(self):
        return self.right if self.right_shape is None else self.right_shape

    def with_inputs(self):
        return ModelWithInputs(read_model(self.model), tuple(map(tuple, self.runs)))

    def run(self, backend):
        """Returns what `expected` is about: the first output, or its shape."""
        session = backend.load(self.model)
        got = [session.run(inputs) for inputs in self.runs][-1][0]
        return got if self.right_shape is None else np.array(got.shape)

    def shows_on(self, backend):
        if self.may_hang:
            return self.shows_in(handle(backend.name, timeout=10))
        try:
            got = self.run(backend)
        except RuntimeError as error:
            return self.error in str(error)
        return self._is_wrong(got)

    def shows_in(self, worker):
        """Runs it in a process of its own, whose death or silence shows the fault too."""
        assert not worker.info.unavailable
        with closing(worker):
            try:
                return self._is_wrong(worker.apply(self.run))
            except harness.BackendCrashed:
                return True

    def _is_wrong(self, got):
        if np.ndim(self.expected) and got.size != np.size(self.expected):
            return True
        return not np.allclose(got, self.expected, rtol=1e-5, atol=self.slack, equal_nan=True)


def smallest_inputs(fault):
    return [smallest_input(**table) for table in fault.smallest]


def smallest_input(builder=None, op=None, inputs=(), outputs=(), options=None, version=None, **outcome):
    if builder:
        return SmallestInput(**getattr(fault_models, builder)(), **outcome)
    return SmallestInput(*_one_node(op, inputs, outputs, options or {}, version), **outcome)


def _one_node(op, inputs, outputs, options, version):
    tensors, operands, fed = [], [], {}
    for table in (*inputs, *outputs):
        operands.append(len(tensors) if table else OMITTED)
        if table:
            array, tensor = _tensor(**table)
            if "values" in table and tensor.data is None:
                fed[len(tensors)] = array
            tensors.append(replace(tensor, name=f"t{len(tensors)}"))
    read, written = tuple(operands[: len(inputs)]), tuple(operands[len(inputs) :])
    if version is None:
        sides = ([None if at == OMITTED else tensors[at] for at in side] for side in (read, written))
        version = OPERATORS[op].version(operation(op, *sides, options))
    graph = Graph(tuple(tensors), (Node(op, read, written, options, version),), tuple(fed), written)
    return write_model(graph), [list(fed.values())]


def _tensor(type, values=0, shape=None, **fields):
    array = np.array(values, type) if shape is None else np.full(shape, values, type)
    return array, described(array, **fields)
