"""A small language model in the form that converters give one, bundles of models, and faulty backends."""

import io
import struct
import zipfile
from functools import cache
from types import SimpleNamespace

import flatbuffers
import numpy as np
from diagnosing import OffAt, _Standard
from models import tensor

from harness.cases import seeded
from harness.errors import Unsupported
from harness.model import Model, Signature, write_model
from harness.ops.builder import GraphBuilder

ROWS, WIDTH, CACHE, PREFILL = 3001, 8, 12, 4
NAMES = ("tokens", "input_pos", "mask", "k", "v")


def constant(name, shape):
    return tensor(name, shape, data=seeded(name).uniform(-1, 1, shape).astype(np.float32))


def _layer(name, count):
    """The tensors' names give nothing away. Only decode has logits, whose node is its last."""
    inputs = [tensor(f"{name}_0", (1, count), "int32"), tensor(f"{name}_1", (count,), "int32")]
    inputs += [tensor(f"{name}_2", (1, count, CACHE))]
    inputs += [tensor(f"{name}_{place}", (1, CACHE, WIDTH)) for place in (3, 4)]
    (ids, positions, mask, *caches), net = inputs, GraphBuilder(inputs)

    def call(op, shape, *operands, dtype="float32", **options):
        output = tensor(f"{name}/{op}_{net.node_count}", shape, dtype)
        return net.call(op, *operands, into=output, **options)

    def integers(values):
        return net.constant(values, np.int32)

    ids = call("RESHAPE", (count,), ids, integers([count]), dtype="int32")
    x = call("EMBEDDING_LOOKUP", (count, WIDTH), ids, constant("table", (ROWS, WIDTH)))
    x = call("RESHAPE", (1, count, WIDTH), x, integers([1, count, WIDTH]))
    first = call("SLICE", (1,), positions, integers([0]), integers([1]), dtype="int32")
    start = call("CONCATENATION", (3,), integers([0]), first, integers([0]), dtype="int32", axis=0)
    k, v = (call("DYNAMIC_UPDATE_SLICE", (1, CACHE, WIDTH), each, x, start) for each in caches)
    scores = call("ADD", mask.shape, call("BATCH_MATMUL", mask.shape, x, k, adj_y=True), mask)
    y = call("BATCH_MATMUL", x.shape, call("SOFTMAX", mask.shape, scores, beta=1.0), v)
    if name == "decode":
        y = call("FULLY_CONNECTED", (1, 5), y, constant("head", (5, WIDTH)), None)
    return net.graph(k, v, y)


@cache
def language_model():
    graphs = {"prefill_4": _layer("prefill", PREFILL), "decode": _layer("decode", 1)}
    signatures = [
        Signature(name, at, dict(zip(NAMES, g.inputs, strict=True)), dict(zip("kvy", g.outputs, strict=True)))
        for at, (name, g) in enumerate(graphs.items())
    ]
    return write_model(Model(tuple(graphs.values()), tuple(signatures)))


def task(**files):
    """MediaPipe puts two bytes in front of the archive."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return b"\0\0" + content.getvalue()


def litertlm(*sections):
    """Each section is its type, its model_type or None, and its bytes."""
    out, block, tables, body = flatbuffers.Builder(), 16384, [], b""

    def table(*fields):
        out.StartObject(len(fields))
        for slot, (kind, value) in enumerate(fields):
            getattr(out, f"Prepend{kind or 'UOffsetTRelative'}Slot")(slot, value, 0)
        return out.EndObject()

    def vector(items):
        out.StartVector(4, len(items), 4)
        for item in reversed(items):
            out.PrependUOffsetTRelative(item)
        return out.EndVector()

    for kind, name, data in sections:
        pairs = []
        if name:
            value = table((None, out.CreateString(name)))
            pairs = [table((None, out.CreateString("model_type")), ("Uint8", 9), (None, value))]
        begin = block + len(body)
        tables.append(
            table((None, vector(pairs)), ("Uint64", begin), ("Uint64", begin + len(data)), ("Uint8", kind))
        )
        body += data + bytes(-len(data) % block)
    out.Finish(table((None, 0), (None, table((None, vector(tables))))))
    header = struct.pack("<8sIII4xQ", b"LITERTLM", 1, 5, 0, 32 + len(out.Output())) + out.Output()
    return header.ljust(block, b"\0") + body


class _Wrapping(_Standard):
    def load_graph(self, graph):
        session, runs = super().load_graph(graph), []
        return SimpleNamespace(run=lambda xs: (runs.append(xs), self.run(graph, session, runs))[1])


class RecordsItsRuns(_Wrapping):
    """Keeps the inputs and outputs of each session of a whole signature, by the name of its first input."""

    sessions = []  # noqa: RUF012

    def run(self, graph, session, runs):
        ys = session.run(runs[-1])
        if len(runs[-1]) == len(NAMES) and len(ys) == 3:
            if len(runs) == 1:
                self.sessions.append((graph.tensors[graph.inputs[0]].name, []))
            self.sessions[-1][1].append((runs[-1], ys))
        return ys


class HalvesItsIds(_Wrapping):
    """It keeps integer inputs in half precision."""

    def run(self, graph, session, runs):
        if all(node.op != "EMBEDDING_LOOKUP" for node in graph.nodes):
            return session.run(runs[-1])
        return session.run(
            [x.astype(np.float16).astype(x.dtype) if x.dtype.kind == "i" else x for x in runs[-1]]
        )


class KeepsTheFirstPosition(_Standard):
    """It writes a single token where it wrote the first one, so it goes wrong from the second decode step."""

    def _prepared(self, entry, node):
        kernel, starts = super()._prepared(entry, node), []
        if node.op != "DYNAMIC_UPDATE_SLICE" or node.inputs[1].shape[1] > 1:
            return kernel
        return lambda x, update, start, **more: (
            starts.append(start.copy()),
            kernel(x, update, starts[0], **more),
        )[1]


class WrongInDecode(OffAt):
    def __init__(self):
        super().__init__("decode/BATCH_MATMUL_7|decode/FULLY_CONNECTED_11", share=0.01)


class DeclinesPrefill(_Standard):
    def load_graph(self, graph):
        if any(each.name.startswith("prefill") for each in graph.tensors):
            raise Unsupported("one token at a time")
        return super().load_graph(graph)
