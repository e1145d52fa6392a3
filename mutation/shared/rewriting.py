"""Backends with a graph layer of their own: passes that edit the graph, and wrappers of a run."""

from collections import ChainMap
from dataclasses import replace
from functools import lru_cache, partial
from types import SimpleNamespace

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.errors import Unsupported
from harness.model import Node, Tensor, read_model
from harness.ops import OPERATORS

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

    def source(self, index, ops, through=""):
        """The node of these operators that writes the tensor, or does so before a chain of `through`."""
        pending, seen = [index], set()
        while pending:
            if (index := pending.pop()) not in seen and (node := self.producer(index)):
                seen.add(index)
                if node.op in ops.split():
                    return node
                pending += node.inputs[::-1] if node.op in through.split() else ()
        return None

    def each(self, ops):
        """Each node of these operators. A pass may change and insert nodes meanwhile."""
        return map(self.producer, [node.outputs[0] for node in self.nodes if node.op in ops.split()])

    def insert(self, reader, op, inputs, tensor, **options):
        """Puts a node in front of `reader`, and returns the index of its output, a copy of `tensor`."""
        output = self.add(replace(tensor, data=None))
        node = Node(op, tuple(inputs), (output,), OPERATORS[op].complete_options(options))
        self.nodes.insert(self.nodes.index(reader), node)
        return output

    def insert_like(self, reader, op, inputs, like, shape=None, **options):
        """As `insert`, for an output with the type of `like`, and its shape or this one."""
        tensor = replace(like, name="made", shape=tuple(shape or like.shape), signature=None)
        return self.insert(reader, op, inputs, tensor, **options)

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

    def chains(self, *stages):
        """Yields nodes of these operators, of which each feeds only the next. They must have fixed shapes."""
        if any(-1 in (each.signature or ()) or 0 in each.shape for each in self.tensors):
            return
        for first in list(self.nodes):
            chain = [self.producer(first.outputs[0])]  # the pass may have edited it
            while chain[-1] and chain[-1].op in stages[len(chain) - 1].split():
                if len(chain) == len(stages):
                    yield chain
                    break
                chain.append(self.readers(chain[-1])[0] if self.is_private(chain[-1]) else None)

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


def after_each_node(write):
    """A backend that calls `write(editor, position, values)` after each node of a graph of several.

    `values` has an array of its own for each tensor that is computed or fed so far. The function changes
    those whose memory the node's output shares.
    """

    def load(self, model):
        g = Editor(graph := _read(model))
        if len(graph.nodes) < 2:
            raise Unsupported("there is no memory to plan")
        self.set_layer_options(fusion=False, in_place=False)
        session = self.load_graph(graph)

        def run(inputs):
            values = {index: x.copy() for index, x in zip(graph.inputs, inputs, strict=True)}
            arrays = ChainMap(values, session._state, session._constants)
            with np.errstate(all="ignore"):
                for step in session._running:
                    results = step.run([arrays[index] for index in step.inputs], session._device)
                    values.update(zip(step.outputs, (y.copy() for y in results), strict=True))
                    write(g, step.nodes[0], values)
            return [arrays[index].copy() for index in graph.outputs]

        return SimpleNamespace(run=run, reset=session.reset)

    return _backend(write, load=load)
