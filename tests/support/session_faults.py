"""Backends whose kernels are right, and which go wrong between runs, sessions or threads."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.errors import Unavailable, Unsupported
from harness.model import read_model, write_model


class Bare:
    """It is right, and has only `load` and `run`."""

    def load(self, model):
        return SimpleNamespace(run=CpuRef().load(model).run)


def _outline(tensor, key):
    return tensor.dtype, tensor.shape, key(tensor)


def _everything(tensor):
    return tensor.quantization, None if tensor.data is None else tensor.data.tobytes()


class Cached(Bare):
    """It compiles a model once for each key. Subclasses leave something out of that."""

    outline = staticmethod(partial(_outline, key=_everything))
    options = staticmethod(repr)

    def __init__(self):
        self._compiled = {}

    def load(self, model):
        graph = read_model(model)
        key = *map(self.outline, graph.tensors), *((n.op, self.options(n.options)) for n in graph.nodes)
        return super().load(self._compiled.setdefault(key, model))


class CachedWithoutOptions(Cached):
    options = staticmethod(len)


class CachedWithoutScales(Cached):
    outline = staticmethod(partial(_outline, key=lambda tensor: _everything(tensor)[1]))


class CachedByFirstBytes(Cached):
    outline = staticmethod(
        partial(_outline, key=lambda t: (t.quantization, (_everything(t)[1] or b"")[:8192]))
    )


class CachedWithoutShapes(Cached):
    outline = staticmethod(_everything)


class MergesNodes(Bare):
    """Nodes with the same inputs get the options of the first."""

    def load(self, model):
        graph, first = read_model(model), {}
        nodes = (replace(n, options=first.setdefault((n.op, n.inputs), n.options)) for n in graph.nodes)
        return super().load(write_model(replace(graph, nodes=tuple(nodes))))


class SharesScratch(Bare):
    """Each load lays one scratch buffer out for its own model, which spoils the older sessions."""

    def load(self, model):
        session = self._owner = super().load(model)
        return SimpleNamespace(run=lambda x: [y * (self._owner is session) for y in session.run(x)])


class FreesScratch(Bare):
    """Closing any session frees what the others still use."""

    def load(self, model):
        session, self._alive = super().load(model), True
        return SimpleNamespace(
            run=lambda x: [y * self._alive for y in session.run(x)],
            close=partial(setattr, self, "_alive", False),
        )


class SharesOutputs(Bare):
    """A run reuses the output buffers of another session's last run."""

    _last = None, ()

    def load(self, model):
        return SimpleNamespace(run=partial(self._run, super().load(model)))

    def _run(self, session, inputs):
        for y in () if self._last[0] is session else self._last[1]:
            y[...] = 0
        self._last = session, [np.array(y) for y in session.run(inputs)]
        return self._last[1]


class KeepsState(Bare):
    """A closed session goes to a pool, and comes out of it as it was."""

    def __init__(self):
        self._pool = {}

    def load(self, model):
        session = self._pool.pop(model, None) or super().load(model)
        return SimpleNamespace(run=session.run, close=partial(self._pool.__setitem__, model, session))


class StaleIndices(Bare):
    """From the ninth run on, it keeps the int32 and int64 inputs of the eighth."""

    def load(self, model):
        session, feeds = super().load(model), []

        def run(inputs):
            feeds.append(inputs)
            pairs = zip(feeds[min(len(feeds), 8) - 1], inputs, strict=True)
            return session.run([old if old.dtype in (np.int32, np.int64) else new for old, new in pairs])

        return SimpleNamespace(run=run)


class RemembersByFirstInput(Bare):
    def load(self, model):
        session, seen = super().load(model), {}
        return SimpleNamespace(run=lambda x: seen.setdefault(x[0].tobytes(), session.run(x)))


class DropsTheRemainder(Bare):
    """Each thread gets an equal share of an output of 1,000 elements or more."""

    def __init__(self, threads=1):
        self._threads = threads

    def load(self, model):
        session = super().load(model)
        return SimpleNamespace(run=lambda x: list(map(self._shared_out, session.run(x))))

    def _shared_out(self, y):
        y = np.array(y)
        y.flat[y.size - y.size % self._threads * (y.size >= 1000) :] = 99
        return y


class OneThread(Bare):
    def __init__(self, threads=1):
        if threads > 1:
            raise Unavailable("the device has one core")


class OneAtATime(Bare):
    refusal, _busy = Unsupported, False

    def load(self, model):
        if self._busy:
            raise self.refusal("the device is full")
        session, self._busy = super().load(model), True
        return SimpleNamespace(run=session.run, close=partial(setattr, self, "_busy", False))


class BusyDevice(OneAtATime):
    refusal = Unavailable


class Leaks(OneAtATime):
    def load(self, model):
        return SimpleNamespace(run=super().load(model).run, close=lambda: None)
