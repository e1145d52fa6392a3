"""Backends with a graph layer of their own: passes that edit the graph, and wrappers of a run."""

from dataclasses import replace
from functools import lru_cache, partial
from types import SimpleNamespace

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.errors import Unsupported
from harness.model import Tensor, read_model

_PARTS = ("tensors", "nodes", "inputs", "outputs")


class Editor:
    def __init__(self, graph):
        self._graph = graph
        self.tensors, self.nodes = list(graph.tensors), list(graph.nodes)
        self.inputs, self.outputs = list(graph.inputs), list(graph.outputs)

    def tensor(self, node, place=None):
        """One of the node's inputs, or its first output."""
        return self.tensors[node.outputs[0] if place is None else node.inputs[place]]

    def value(self, node, place):
        """An input's data, if it is there and constant."""
        return self.tensor(node, place).data if place < len(node.inputs) and node.inputs[place] >= 0 else None

    def readers(self, node):
        return [each for each in self.nodes for index in each.inputs if index == node.outputs[0]]

    def is_output(self, node):
        return node.outputs[0] in self.outputs

    def is_private(self, node):
        return len(self.readers(node)) == 1 and not self.is_output(node)

    def producer(self, index):
        return next((node for node in self.nodes if index in node.outputs), None)

    def add(self, tensor):
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def constant(self, value, dtype=np.float32):
        value = np.array(value, dtype)
        return self.add(Tensor("made", value.dtype, value.shape, data=value))

    def change(self, node, feed=None, options=None, **fields):
        """`feed` has new inputs by their place."""
        inputs = dict(enumerate(fields.pop("inputs", node.inputs))) | (feed or {})
        new = replace(
            node, inputs=tuple(inputs.values()), options={**node.options, **(options or {})}, **fields
        )
        self.nodes = [new if each is node else each for each in self.nodes]
        return new

    def bypass(self, node, source, output=0):
        """Whatever read the node's output reads `source`."""
        swap = {node.outputs[output]: source}
        for each in [each for each in self.nodes if swap.keys() & each.inputs]:
            self.change(each, inputs=[swap.get(index, index) for index in each.inputs])
        self.outputs = [swap.get(index, index) for index in self.outputs]

    def pairs(self, firsts, seconds):
        """Each producer and reader of these operators. A pass may edit the graph meanwhile."""
        for position in range(len(self.nodes)):
            for place in range(len(self.nodes[position].inputs)):
                second = self.nodes[position]
                if second.op in seconds.split() and place < len(second.inputs):
                    first = self.producer(second.inputs[place])
                    if first and first.op in firsts.split():
                        yield first, second

    def graph(self):
        needed, nodes = set(self.outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(node.inputs)
                nodes.insert(0, node)
        self.nodes = nodes
        return replace(self._graph, **{part: tuple(getattr(self, part)) for part in _PARTS})


def _backend(function, **methods):
    return type(function.__name__, (CpuRef,), {"__module__": function.__module__, **methods})


_read = lru_cache(maxsize=1)(read_model)  # one backend after another gets the same model


def graph_pass(edit):
    """A backend that calls `edit(editor)` on the graph. It declines what that leaves alone, to save time."""

    def load(self, model):
        edit(editor := Editor(graph := _read(model)))
        if all(tuple(getattr(editor, part)) == getattr(graph, part) for part in _PARTS):
            raise Unsupported("the pass does not apply")
        session = self.load_graph(editor.graph())
        session.delegated_nodes = tuple(range(len(graph.nodes)))
        return session

    return _backend(edit, load=load)


def pair_pass(firsts, seconds):
    """A backend that calls `edit(editor, producer, reader)` on each such pair of nodes."""

    def make(edit):
        def on_pairs(editor):
            for first, second in editor.pairs(firsts, seconds):
                edit(editor, first, second)

        on_pairs.__name__, on_pairs.__module__ = edit.__name__, edit.__module__
        return graph_pass(on_pairs)

    return make


def run_wrapper(run):
    """A backend whose sessions call `run(own, inputs)`. `own` has a `graph`, a `session` and a `kept`."""

    def load(self, model):
        session = CpuRef.load(self, model)
        return SimpleNamespace(
            run=partial(run, SimpleNamespace(graph=session._graph, session=session, kept={}))
        )

    return _backend(run, load=load)
