"""Networks, and backends with a fault in chosen nodes, for the tests of `compare` and `repro`."""

import os
import signal
from contextlib import closing
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
from samples import graph_of

from harness.accuracy.profiles import find_profile
from harness.backends import registry
from harness.backends.cpu_ref import CpuRef
from harness.backends.litert import LiteRtCpu
from harness.cases import seeded
from harness.cases.graphs.net import Net
from harness.diagnose.compare.model import compare_model
from harness.diagnose.compare.seeded import with_inputs
from harness.diagnose.oracle import Witnesses
from harness.diagnose.target import Target
from harness.errors import Unsupported
from harness.model import read_model, write_model
from harness.reference.shared import results
from harness.runner.handle import BackendHandle

witnesses = cache(Witnesses)


def target(name, profile=None, in_process=True, **options):
    spec = registry.find(name)
    handle = BackendHandle(spec, options, in_process=in_process and not spec.aborts)
    return Target(handle, find_profile(profile or handle.info.profile), spec, options, 60)


def compared(model, name, given=None, **options):
    fed_model = replace(with_inputs(read_model(model, keep_foreign=True), given or {}), model=model)
    chosen = target(name, **options)
    with closing(chosen.handle):
        return compare_model(fed_model, chosen, witnesses())


def blamed(findings):
    return [fault.nodes for fault in findings.faults]


@cache
def network(quantized=False, stored=""):
    """Without `stored`: 0 CONV_2D, 1 RELU6, 2 PAD, 3 DEPTHWISE_CONV_2D, 4 CONV_2D, 5 LOGISTIC, 6 MUL,
    7 CONV_2D, 8 ADD (of 1 and 7), 9 MAX_POOL_2D, 10 MEAN, 11 FULLY_CONNECTED, 12 SOFTMAX."""
    net = Net("qint8" if quantized else "float32", seeded("network"))
    skip = net.op("RELU6", net.conv(net.input(1, 12, 10, 3), 8, stored=stored))
    x = net.conv(net.depthwise(net.pad(skip, (1, 1), (1, 1), (0, 0)), padding="VALID"), 11, 1, stored)
    x = net.op("ADD", skip, net.conv(net.op("MUL", x, net.op("LOGISTIC", x)), 8, stored=stored))
    x = net.op("MEAN", net.pool("MAX_POOL_2D", x, stride=2), net.integers(1, 2))
    return write_model(graph_of(net, net.op("SOFTMAX", net.dense(x, 5), beta=1.0)))


class _Standard(CpuRef):
    profile = "standard"


class OffAt(_Standard):
    """One element of each of these tensors is off by 3 LSB, or by `share` of the largest."""

    def __init__(self, tensors="", share=1e-3):
        self._tensors, self._share = tensors.split("|"), share
        self.set_layer_options(fusion=False, in_place=False)

    def _prepared(self, entry, node):
        kernel = super()._prepared(entry, node)

        def faulty(*inputs, **keywords):
            result = kernel(*inputs, **keywords)
            y = np.array(result[0] if node.subgraphs else result)
            last = y.ravel()[-1:]
            if y.dtype.kind == "f":
                last += self._share * np.abs(y).max()
            else:
                last[:] = last + 3 if last < 100 else last - 3
            return y

        return faulty if node.outputs[0].name in self._tensors else kernel


class LosesChannelTen(_Standard):
    """A fault that does not depend on names or weights."""


@LosesChannelTen.kernel("CONV_2D", ["float32", "qint8"])
def _(node, *inputs):
    y = np.array(CpuRef()._kernel_for(node)(*inputs))
    y[..., 10:11] = y[..., 9:10][..., : y[..., 10:11].shape[-1]]
    return y


class _Rewriting(_Standard):
    """A slip in what a delegate makes of neighbouring nodes."""

    def load_graph(self, graph):
        writers = {index: node for node in graph.nodes for index in node.outputs}
        return super().load_graph(self.rewritten(graph, writers))

    def rewritten(self, graph, writers):
        nodes = [self.changed(node, [writers.get(i) for i in node.inputs], graph) for node in graph.nodes]
        return replace(graph, nodes=tuple(nodes))


class FoldsPadAtTheEnd(_Rewriting):
    """A PAD before a depthwise convolution goes all to the bottom and the right."""

    def rewritten(self, graph, writers):
        tensors = list(graph.tensors)
        for node in graph.nodes:
            if node.op == "DEPTHWISE_CONV_2D" and (pad := writers.get(node.inputs[0])) and pad.op == "PAD":
                paddings = tensors[pad.inputs[1]]
                moved = np.stack([0 * paddings.data[:, 0], paddings.data.sum(1)], 1).astype(np.int32)
                tensors[pad.inputs[1]] = replace(paddings, data=moved)
        return replace(graph, tensors=tuple(tensors))


class TakesSwishForItsGate(_Rewriting):
    def changed(self, node, sources, graph):
        if node.op == "MUL" and sources[1] and sources[1].op == "LOGISTIC":
            return replace(node, inputs=(node.inputs[1],) * 2)
        return node


class TakesMulOnlyInCompany(TakesSwishForItsGate):
    def load_graph(self, graph):
        if [node.op for node in graph.nodes] == ["MUL"]:
            raise Unsupported("not worth a partition")
        return super().load_graph(graph)


class ReusesTheSkipBuffer(_Rewriting):
    """The skip connection is overwritten, but only if both of its ends are inside the model."""

    def changed(self, node, sources, graph):
        inside = node.op == "ADD" and all(sources)
        return replace(node, inputs=(node.inputs[1],) * 2) if inside else node


class DiesOnAPair(_Rewriting):
    def changed(self, node, sources, graph):
        if node.op == "MEAN" and sources[0] and sources[0].op == "MAX_POOL_2D":
            os.kill(os.getpid(), signal.SIGKILL)
        return node


class RaisesOnMul(_Standard):
    pass


@RaisesOnMul.kernel("MUL", ["float32", "qint8"])
def _(node, a, b):
    raise RuntimeError("out of registers")


class SkipsRoundings(_Standard):
    """Honest: between two quantized nodes it saturates but does not round, as a fused kernel may."""

    def _prepared(self, entry, node):
        kernel, stored = super()._prepared(entry, node), self._stored[node.outputs[0].name]
        if not stored.quantization:
            return kernel
        limits = results.real(np.array([-128, 127]), stored).astype(np.float32)
        return lambda *inputs, **keywords: kernel(*inputs, **keywords).clip(*limits)

    def load_graph(self, graph):
        self._stored = {tensor.name: tensor for tensor in graph.tensors}
        self.set_layer_options(fusion=False)

        def real(tensor):
            data = None if tensor.data is None else results.real(tensor.data, tensor).astype(np.float32)
            return replace(tensor, dtype=np.dtype(np.float32), quantization=None, data=data)

        tensors = [real(each) if each.quantization else each for each in graph.tensors]
        session = super().load_graph(replace(graph, tensors=tuple(tensors)))
        inputs, outputs = ([graph.tensors[i] for i in side] for side in (graph.inputs, graph.outputs))

        def run(arrays):
            ys = session.run(
                [results.real(x, t).astype(np.float32) for x, t in zip(arrays, inputs, strict=True)]
            )
            return [
                (np.rint(y / t.scale) + t.zero_point).clip(-128, 127).astype(np.int8) if t.quantization else y
                for y, t in zip(ys, outputs, strict=True)
            ]

        return SimpleNamespace(run=run)


class StoresHalves(CpuRef):
    """Honest under fp16, and a run of nodes differs from them one by one."""

    profile = "fp16"

    def load(self, model):
        session = super().load(model)
        return SimpleNamespace(run=lambda xs: [y.astype(np.float16).astype(y.dtype) for y in session.run(xs)])


class ForgetsItsState(_Standard):
    def load(self, model):
        return SimpleNamespace(run=lambda xs: CpuRef().load(model).run(xs))


class DoublesLookups(LiteRtCpu):
    def load(self, model):
        session, factor = (
            super().load(model),
            2 if read_model(model).nodes[-1].op == "HASHTABLE_LOOKUP" else 1,
        )
        return SimpleNamespace(run=lambda xs: [y * factor for y in session.run(xs)])


class _Spoiling(_Standard):
    """Gives zeros in the last output where `spoils` says so."""

    def load_graph(self, graph):
        session = super().load_graph(graph)

        def run(xs):
            *ys, y = session.run(xs)
            return [*ys, np.zeros_like(y) if self.spoils(graph, xs) else y]

        return SimpleNamespace(run=run)


class TripsOnUnreadOutputs(_Spoiling):
    def spoils(self, graph, xs):
        used = {*graph.outputs, *(index for node in graph.nodes for index in node.inputs)}
        return len(graph.nodes) > 1 and any(set(node.outputs) - used for node in graph.nodes)


class TripsOnRepeatedOutputs(_Spoiling):
    def spoils(self, graph, xs):
        return len(set(graph.outputs)) < len(graph.outputs)


class TripsOnLargeModels(_Spoiling):
    def spoils(self, graph, xs):
        return len(graph.nodes) > 12


class TripsOnAResizedTanh(_Spoiling):
    def spoils(self, graph, xs):
        return xs[0].shape != graph.tensors[graph.inputs[0]].shape and any(
            n.op == "TANH" for n in graph.nodes
        )


class RemembersItsFirstResult(_Standard):
    def load(self, model):
        session, results = super().load(model), []
        return SimpleNamespace(run=lambda xs: (results.append(session.run(xs)), results[0])[1])


class RaisesOnce(_Standard):
    def load(self, model):
        if not vars(self).setdefault("loaded", []):
            self.loaded.append(model)
            raise RuntimeError("the device was busy")
        return super().load(model)


GROSS_ERRORS = {
    "zeroed": lambda y: 0 * y,
    "negated": lambda y: -y,
    "halved": lambda y: y / 2,
    "shifted": lambda y: np.roll(y, 1),
    "nan": lambda y: y * np.nan,
}


def with_error(y, error, zero_point=0):
    changed = GROSS_ERRORS[error](y.astype(np.result_type(y, np.float64)) - zero_point) + zero_point
    if y.dtype.kind not in "fc":
        changed = np.rint(changed).clip(np.iinfo(y.dtype).min, np.iinfo(y.dtype).max)
    return np.asarray(changed).astype(y.dtype)


class SpoilsTheWhole(_Standard):
    """Right on every part of a model. With all its `nodes`, the first output has a gross error.

    With `outputs`, it is wrong only if the model has so many, so that exposing a tensor hides the fault.
    """

    def __init__(self, error="zeroed", nodes=13, outputs=0, codes=False):
        self._error, self._nodes, self._outputs, self._codes = error, nodes, outputs, codes

    def load_graph(self, graph):
        session = super().load_graph(graph)
        if len(graph.nodes) != self._nodes or self._outputs not in (0, len(graph.outputs)):
            return session
        zero_point = 0 if self._codes else graph.tensors[graph.outputs[0]].zero_point

        def run(xs):
            y, *ys = session.run(xs)
            return [with_error(y, self._error, zero_point), *ys]

        return SimpleNamespace(run=run, reset=session.reset)


class Spoils(_Standard):
    """Every result of the operator `op` has a gross error."""

    def __init__(self, op="FULLY_CONNECTED", error="zeroed"):
        self._op, self._error = op, error
        self.set_layer_options(fusion=False, in_place=False)

    def _prepared(self, entry, node):
        kernel = super()._prepared(entry, node)
        if node.op != self._op:
            return kernel
        return lambda *xs, **more: with_error(kernel(*xs, **more), self._error, node.output.zero_point)


class GivesNan(_Standard):
    def load_graph(self, graph):
        session = super().load_graph(graph)
        return SimpleNamespace(
            run=lambda xs: [with_error(y, "nan") if y.dtype.kind == "f" else y for y in session.run(xs)]
        )


class DeclinesALoneMul(_Standard):
    """Honest, like a delegate that finds one node not worth a partition."""

    def load_graph(self, graph):
        if [node.op for node in graph.nodes] == ["MUL"]:
            raise Unsupported("not worth a partition")
        return super().load_graph(graph)


class RunsItsOwnOperator(_Standard):
    """Nobody else knows the custom operator Mine, which it takes for NEG."""

    def load_graph(self, graph):
        nodes = (replace(node, op="NEG") if node.op == "CUSTOM:Mine" else node for node in graph.nodes)
        return super().load_graph(replace(graph, nodes=tuple(nodes)))
