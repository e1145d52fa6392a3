"""A streaming model, and backends with one fault in how they handle its variables."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

from harness.accuracy.profiles import FP16
from harness.backends.cpu_ref import CpuRef
from harness.cases import Case
from harness.cases.shared.streaming import Stream
from harness.delegate.variables import variables_being_loaded
from harness.model import read_model, write_model
from harness.ops import OPERATORS


@cache
def streaming_model(type_name="float32"):
    """0 CALL_ONCE, and then from nodes 1 and 7 on two layers, each of these six:

    VAR_HANDLE, READ_VARIABLE, CONCATENATION, STRIDED_SLICE, ASSIGN_VARIABLE, DEPTHWISE_CONV_2D.
    """
    s = Stream(OPERATORS["READ_VARIABLE"], type_name, (1, 1, 2, 8))
    y = s.filtered(s.window(s.filtered(s.window(s.input(), 2)), 2))
    return write_model(Case("streaming", s.sample([y], 2)).build(FP16).graph)


def _is_second(graph, node):
    """Tells whether the node has the handle of the second layer's variable."""
    handles = (n.outputs[0] for n in graph.nodes if "stream_2" in (n.options.get("shared_name") or ""))
    return bool(set(node.inputs).intersection(handles))


class _Standard(CpuRef):
    profile = "standard"


class DropsTheSecondAssignment(_Standard):
    def _prepared(self, entry, node):
        kernel, names = super()._prepared(entry, node), variables_being_loaded().names
        if node.op != "ASSIGN_VARIABLE" or node.inputs[1].data is not None:
            return kernel
        return lambda handle, value: [] if "stream_2" in names[handle][1] else kernel(handle, value)


class IgnoresSharedNames(_Standard):
    def _prepared(self, entry, node):
        return super()._prepared(entry, replace(node, options={}) if node.op == "VAR_HANDLE" else node)


class RunsTwiceUnlessAReadIsAnOutput(_Standard):
    """Like a fault in sharing a variable's memory, this one goes when the second read is exposed."""

    def load(self, model):
        graph, session = read_model(model), super().load(model)
        reads = [n.outputs[0] for n in graph.nodes if n.op == "READ_VARIABLE" and _is_second(graph, n)]
        if set(reads) <= set(graph.outputs):
            return session
        return SimpleNamespace(run=lambda inputs: [session.run(inputs) for _ in range(2)][1])


class Spoils(_Standard):
    """The named tensor is a thousand times too large."""

    def __init__(self, tensor=""):
        self._tensor = tensor

    def _prepared(self, entry, node):
        kernel = super()._prepared(entry, node)
        return (lambda *xs: kernel(*xs) * 1000) if self._tensor in [y.name for y in node.outputs] else kernel


class StartsAtZero(_Standard):
    def load_graph(self, graph):
        if not graph.outputs:
            tensors = (t if t.data is None else replace(t, data=t.data * 0) for t in graph.tensors)
            graph = replace(graph, tensors=tuple(tensors))
        return super().load_graph(graph)
