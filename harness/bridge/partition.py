"""One kernel of the delegate: a run of nodes that the backend loads as one model."""

import re
from itertools import chain, repeat
from typing import Any, TypeAlias

import numpy as np

from harness.bridge import sessions, tensors
from harness.bridge.extract import extract, operator_name
from harness.delegate import Backend
from harness.delegate.checks import check_outputs
from harness.model import Shape
from harness.native import structs
from harness.native.subgraph import Subgraph

Indices: TypeAlias = tuple[int, ...]


class Partition:
    _close = staticmethod(sessions.close)  # at exit, the module's names may be gone before the interpreter is

    def __init__(
        self, backend: Backend, runtime: type, subgraph: Subgraph, nodes: Indices, outputs: Indices
    ) -> None:
        self._backend, self._runtime, self._subgraph = backend, runtime, subgraph
        self._nodes, self._outputs = nodes, outputs
        self._session: Any = None
        self._input_shapes: dict[int, Shape] = {}  # by tensor, as the session was loaded
        self._output_shapes: list[Shape] | None = None

    def prepare(self) -> None:
        """The runtime calls it before the first run, and whenever a shape may have changed."""
        self._load()
        for position, index in enumerate(self._outputs):
            if self._output_shapes is None:
                tensors.make_dynamic(self._subgraph.tensor(index))
            else:
                tensors.resize(self._subgraph, index, self._output_shapes[position])

    def invoke(self) -> None:
        self._load()
        tensor = self._subgraph.tensor
        arrays = self._session.run([tensors.read(tensor(index)) for index in self._input_shapes])
        targets = [tensor(index) for index in self._outputs]
        shapes = chain(self._output_shapes or map(np.shape, arrays), repeat(()))  # too few arrays fail below
        check_outputs(arrays, [(next(shapes), tensors.DTYPES[target.type]) for target in targets])
        for index, target, array in zip(self._outputs, targets, arrays, strict=True):
            if target.allocation_type == structs.DYNAMIC:
                tensors.resize(self._subgraph, index, array.shape)
            tensors.write(target, array)

    def close(self) -> None:
        session, self._session = self._session, None
        self._close(session)

    def locate(self, message: str) -> str:
        """Says where an error arose. The backend numbers the nodes from 0, and the user by the model."""

        def renumber(match: re.Match[str]) -> str:
            position = int(match[1])
            return f"node {self._nodes[position]} (" if position < len(self._nodes) else match[0]

        message, found = re.subn(r"(?<=: )node (\d+) \(", renumber, message, count=1)
        if found:
            return message
        names = [f"{index} ({operator_name(self._subgraph.node(index)[1])})" for index in self._nodes[:8]]
        more = f" and {len(self._nodes) - len(names)} more" if len(self._nodes) > len(names) else ""
        return f"{'nodes' if len(names) > 1 else 'node'} {', '.join(names)}{more}: {message}"

    def _load(self) -> None:
        """Each set of shapes gets a model of its own, so a kernel can trust those that it sees at load."""
        tensor = self._subgraph.tensor
        if self._session is not None and all(
            structs.ints(tensor(index).dims) == shape for index, shape in self._input_shapes.items()
        ):
            return
        self.close()
        part = extract(self._runtime, self._subgraph, self._nodes, self._outputs)
        graph = part.graph
        self._input_shapes = {index: structs.ints(tensor(index).dims) for index in part.inputs}
        self._output_shapes = [graph.tensors[i].shape for i in graph.outputs] if part.shapes_known else None
        self._session = sessions.load(self._backend, graph)
