"""Holds the mutants that go wrong after many runs, beside another session, after a close, or on threads."""

from types import SimpleNamespace

import numpy as np

from harness.backends.cpu_ref import CpuRef
from mutation.entries import Kind, mutant, right
from mutation.shared.layers import LSTMS, SVDF, with_operand
from mutation.shared.rewriting import run_wrapper
from mutation.shared.sessions import Sessions, content, freed, threaded, weights_of

_LAYERS = ("CONV_2D", "FULLY_CONNECTED")


def _shapes(arrays):
    return [each.shape for each in arrays]


@mutant(Kind.STATE, ("GATHER", "DYNAMIC_UPDATE_SLICE"))
class RecordsTheIndicesOfTheFourthRunAtOneShape(Sessions):
    def run(self, own, inputs):
        outputs = own.session.run(inputs)
        shapes = _shapes([*inputs, *outputs])
        own.runs = [run for run in own.runs[:4] if run[0] == shapes] + [(shapes, [x.copy() for x in inputs])]
        if len(own.runs) <= 4:
            return outputs
        pairs = zip(inputs, own.runs[3][1], strict=True)
        return own.session.run([old if x.dtype in (np.int32, np.int64) else x for x, old in pairs])


@mutant(Kind.STATE, ("ADD", "CONV_2D"))
class ReadsTheOldInputsWhenARingOfSixBuffersWraps(Sessions):
    def run(self, own, inputs):
        own.runs.append([x.copy() for x in inputs])
        wraps = len(own.runs) % 6 == 1 < len(own.runs) and _shapes(own.runs[-7]) == _shapes(inputs)
        return own.session.run(own.runs[-7] if wraps else inputs)


@mutant(Kind.STATE, _LAYERS, ("float32", "qint8"))
class PacksEveryModelsWeightsIntoOneBuffer(Sessions):
    def open(self, own):
        super().open(own)
        if weights := weights_of(own.graph):
            self.kept["owner"], self.kept["weights"] = own, next(iter(weights.values())).data.ravel()

    def run(self, own, inputs):
        if (weights := weights_of(own.graph)) and self.kept["owner"] is not own:
            (index, first), packed = next(iter(weights.items())), self.kept["weights"]
            if first.dtype == packed.dtype and not first.bits:
                data = first.data.copy()
                data.flat[: packed.size] = packed[: data.size]
                self.overwrite(own, {index: data})
        return own.session.run(inputs)


@mutant(Kind.STATE, _LAYERS, ("float32", "qint8"))
class CloseFreesWeightsThatAnotherSessionShares(Sessions):
    def open(self, own):
        super().open(own)
        self.kept[id(own)] = own

    def close_session(self, own):
        self.kept.pop(id(own), None)
        keys = set(map(content, weights_of(own.graph).values()))
        for other in self.kept.values():
            if zeros := freed(other.graph, keys):
                self.overwrite(other, zeros)


@mutant(Kind.STATE, _LAYERS, ("float32", "qint8"))
class ReloadFindsTheWeightsThatCloseFreed(Sessions):
    def open(self, own):
        self.overwrite(own, freed(own.graph, self.kept.get(own.model, ())))

    def close_session(self, own):
        self.cached(own.model, set(map(content, weights_of(own.graph).values())))


@mutant(Kind.STATE, ("SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM"))
class SessionsOfOneModelShareTheirVariables(Sessions):
    def open(self, own):
        own.session = self.cached(own.model, self.load_graph(own.graph))


@mutant(Kind.STATE, ("ADD", "CONV_2D"))
class KeepsTheInputBindingsOfTheSessionThatRanLast(Sessions):
    """A session binds its inputs at its first run and after a resize, though the slots are the backend's."""

    def run(self, own, inputs):
        layout = [(x.shape, x.dtype) for x in inputs]
        if own.runs != layout or self.kept["owner"] is own:
            own.runs, self.kept = layout, {"owner": own, "inputs": [x.copy() for x in inputs]}
        bound = dict(enumerate(self.kept["inputs"]))
        return own.session.run(
            [
                np.resize(bound[at], x.shape) if at in bound and bound[at].dtype == x.dtype == "f4" else x
                for at, x in enumerate(inputs)
            ]
        )


@threaded(("ADD", "MUL"))
def threads_drop_the_elements_left_after_equal_shares(threads, node, a, b):
    y = right(node, a, b).copy()
    if y.size >= 4096:
        y.flat[y.size // threads * threads :] = 0
    return y


@threaded("FULLY_CONNECTED")
def each_thread_adds_the_bias_to_its_share_of_one_rows_depth(threads, node, x, w, bias=None):
    if threads > 1 and bias is not None and x.size == w.shape[1] >= 64 * threads:
        return with_operand(node, 2, bias * np.float32(threads), x, w, bias)
    return right(node, x, w, bias)


@mutant(Kind.STATE, (SVDF, *LSTMS), ("float32", "qint8"))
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


@mutant(Kind.STATE, (*_LAYERS, "DEPTHWISE_CONV_2D", "BATCH_MATMUL", "ADD", "MUL"), ("float32", "qint8"))
@run_wrapper
def a_large_input_is_not_uploaded_if_its_ends_are_unchanged(own, inputs):
    """Of more than 4 KiB, only the first and last 256 bytes are compared, as between letterboxed frames."""
    inputs = list(inputs)
    for at, x in enumerate(inputs):
        if x.nbytes > 4096:
            raw = x.tobytes()
            key = x.shape, raw[:256], raw[-256:]
            if own.kept.get(at, (None,))[0] != key:
                own.kept[at] = key, x.copy()
            inputs[at] = own.kept[at][1]
    return own.session.run(inputs)
