"""Backends that have threads, or keep something on their instance from one session to the next."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.delegate.backend import thread_count
from harness.model import read_model
from mutation.entries import Kind, mutant
from mutation.shared.rewriting import Editor

_CACHE_ENTRIES = 64


class Sessions(CpuRef):
    """A subclass overrides the steps of a session's life. `own` has its `model`, `graph` and `session`."""

    def __init__(self):
        self.kept = {}

    def cached(self, key, value):
        """The value that was first stored under the key. The oldest entries make room for new ones."""
        if key not in self.kept and len(self.kept) == _CACHE_ENTRIES:
            del self.kept[next(iter(self.kept))]
        return self.kept.setdefault(key, value)

    def load(self, model):
        own = SimpleNamespace(model=model, graph=read_model(model), runs=[])
        self.open(own)
        run, close = partial(self.run, own), partial(self.close_session, own)
        return SimpleNamespace(run=run, close=close, reset=lambda: own.session.reset())

    def open(self, own):
        own.session = self.load_graph(own.graph)

    def run(self, own, inputs):
        return own.session.run(inputs)

    def close_session(self, own):
        pass

    def overwrite(self, own, constants):
        """From now on the session computes with this data for its constants, by their index."""
        tensors = [replace(t, data=constants.get(i, t.data)) for i, t in enumerate(own.graph.tensors)]
        own.session = self.load_graph(replace(own.graph, tensors=tuple(tensors)))


def _subclass(function, base, **methods):
    return type(function.__name__, (base,), {"__module__": function.__module__, **methods})


def caching_pass(edit):
    """A backend that calls `edit(editor, cached)` on each graph, with `Sessions.cached`."""

    def open(self, own):
        edit(editor := Editor(own.graph), self.cached)
        own.session = self.load_graph(editor.graph())

    return _subclass(edit, Sessions, open=open)


def model_cache(blur):
    """A backend that reuses a compiled model. `blur(editor)` erases what the cache's key leaves out."""

    def open(self, own):
        blur(g := Editor(own.graph))
        tensors = [(t.type, t.shape, t.signature, t.quantization, content(t)) for t in g.tensors]
        key = own.model if own.graph.called else (repr((g.nodes, g.inputs, g.outputs)), *tensors)
        own.session = self.load_graph(self.cached(key, own.graph))

    return _subclass(blur, Sessions, open=open)


def content(tensor):
    return None if tensor.data is None else tensor.data.tobytes()


def weights_of(graph):
    """The constant weights of its convolutions and dense layers, by their index."""
    layers = [node for node in graph.nodes if node.op in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")]
    return {i: graph.tensors[i] for node in layers if graph.tensors[i := node.inputs[1]].data is not None}


def freed(graph, keys):
    """Zeros for those of its weights whose content is among the keys."""
    return {i: np.zeros_like(t.data) for i, t in weights_of(graph).items() if content(t) in keys}


class _Threads(CpuRef):
    def __init__(self, threads=1):
        self.threads = thread_count(threads)


def threaded(ops, types="float32"):
    """Declares a mutant with a `threads` option from its kernel, `function(threads, node, *inputs)`."""

    def add(function):
        backend = _subclass(function, _Threads)
        backend.prepare(ops, types)(lambda self, node: partial(function, self.threads, node))
        return mutant(Kind.STATE, ops, types)(backend)

    return add
