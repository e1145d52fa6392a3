"""Mutants of the operators that have a state."""

from types import SimpleNamespace

import numpy as np

from harness.backends.cpu_ref import CpuRef
from mutation.entries import Kind, mutant, right
from mutation.shared.layers import LSTMS, SEQUENCE, SVDF


@mutant(Kind.SHAPE, SEQUENCE, ("float32", "qint8"))
def batch_major_cell_states_are_as_far_apart_as_the_outputs(node, x, *others):
    """With a projection to fewer units, the cell states of neighbouring sequences overlap."""
    h, c = others[17:19]
    if node.options["time_major"] or len(x) < 2 or not x.size or h.size >= c.size:
        return right(node, x, *others)
    units, cells, rows = h.size // len(x), c.size // len(x), []
    for at in range(len(x)):
        states = h.reshape(-1)[None, at * units :][:, :units], c.reshape(-1)[None, at * units :][:, :cells]
        rows.append(right(node, x[at : at + 1], *others[:17], *states, *others[19:]))
    return np.concatenate(rows)


@mutant(Kind.GRAPH, (SVDF, *LSTMS), ("float32", "qint8"))
class ResetStopsAtTheFirstNodeWithAState(CpuRef):
    def load(self, model):
        session = super().load(model)
        states = ([at for at in node.inputs if at in session._state] for node in session._graph.nodes)
        session._variables = next(filter(None, states), [])
        return session


@mutant(Kind.GRAPH, (SVDF, *LSTMS), ("float32", "qint8"))
class OpenSessionsOfOneModelShareTheirState(CpuRef):
    """The state lies beside the packed weights, which are shared until their last user is closed."""

    def __init__(self):
        super().__init__()
        self._open = {}

    def load(self, model):
        session = super().load(model)
        users = self._open.setdefault(bytes(model), [])
        if users:
            session._state = users[0]._state
            session.reset()
        users.append(session)

        def close():
            if session in users:
                users.remove(session)
            if not users:
                self._open.pop(bytes(model), None)

        return SimpleNamespace(run=session.run, reset=session.reset, close=close)
