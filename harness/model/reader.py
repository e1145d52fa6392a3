"""`.tflite` bytes to Graph, refusing what is damaged."""

import math
import struct
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as fb

from harness.errors import InvalidModel, TooLarge, Unsupported, one_line
from harness.model import memory, schema, sparse
from harness.model.flat import Reader, layout
from harness.model.graph import (
    CUSTOM,
    Array,
    Foreign,
    Graph,
    Node,
    Quantization,
    Shape,
    Tensor,
    subgraph_indices,
)
from harness.model.wiring import check_wiring

_MAX_RANK = 64  # numpy's limit
_MAX_NESTING = 32
_MAX_CALLS = 4096
_SMALL = 1 << 16


def read_model(content: bytes, memory_limit: int = memory.DEFAULT_LIMIT, keep_foreign: bool = False) -> Graph:
    """The model's main subgraph, with those that it calls.

    Raises InvalidModel for a damaged file, and Unsupported for a tensor that numpy cannot hold or that is
    larger than `memory_limit` bytes. With `keep_foreign`, the first kind is kept for writing it again.
    """
    if not isinstance(content, bytes | bytearray | memoryview):
        raise InvalidModel(f"a model is the bytes of a .tflite file, not a {type(content).__name__}")
    content = bytes(content)
    return (_read_small if len(content) <= _SMALL else _read)(content, memory_limit, keep_foreign)


def _read(content: bytes, memory_limit: int, keep_foreign: bool) -> Graph:
    if content[4:8] != schema.FILE_IDENTIFIER:
        raise InvalidModel(f"not a TFLite model: {_what_else(content)}")
    try:
        return _File(content, memory_limit, keep_foreign).graph(0)
    except InvalidModel:
        raise
    except (struct.error, IndexError, OverflowError, TypeError, ValueError) as error:
        raise InvalidModel(f"the model is truncated or damaged ({one_line(error)})") from error


# The suites give one model to each backend in turn.
_read_small = lru_cache(maxsize=1)(_read)


def _what_else(content: bytes) -> str:
    if not content:
        return "it is empty"
    if b"git-lfs" in content[:64]:
        return "it is a Git LFS pointer; fetch the model with `git lfs pull`"
    if b"PK\x03\x04" in content[:8]:  # MediaPipe pads the front, to align the models inside
        return "it is a zip archive, such as a .task bundle; unzip it and take a .tflite file from inside"
    if content[0] == 8 and content[1:2] < b" " and content[2:3] in (b"\x12", b"\x1a", b"\x22", b"\x28", b":"):
        return "it looks like an ONNX model; convert it to .tflite first"  # ir_version, then a later field
    return f"it starts with {content[:16]!r}, without the identifier TFL3"


class _File:
    def __init__(self, content: bytes, memory_limit: int, keep_foreign: bool) -> None:
        self._keep_foreign = keep_foreign
        self._file = file = Reader(content)
        self._limit = memory_limit
        self._graphs: dict[int, Graph] = {}
        self._buffers: dict[int, bytes] = {}
        self._heights: dict[int, int] = {}  # how deep the calls go below each subgraph
        self._calls: dict[int, int] = {}  # and how many there are; each gets a session of its own
        self._expanded = 0
        model = file.table(layout("Model"), file.root)
        if (version := model["version"]) != schema.VERSION:
            raise InvalidModel(f"the model has schema version {version}; only {schema.VERSION} exists")
        self._subgraph_tables = file.positions(model["subgraphs"])
        self._code_tables = file.positions(model["operatorCodes"])
        self._buffer_tables = file.positions(model["buffers"])
        if not self._subgraph_tables:
            raise InvalidModel("the model has no subgraph")

    def graph(self, index: int, callers: tuple[int, ...] = ()) -> Graph:
        if index in callers:
            raise InvalidModel(f"subgraph {index} calls itself: the subgraphs have a cycle")
        if len(callers) + self._heights.get(index, 0) > _MAX_NESTING:
            raise Unsupported(f"its subgraphs are nested more than {_MAX_NESTING} deep")
        count = len(self._subgraph_tables)
        if not 0 <= index < count:
            raise InvalidModel(f"a node calls subgraph {index}, but the model has {count}")
        if index not in self._graphs:
            file = self._file
            packed = file.table(layout("SubGraph"), self._subgraph_tables[index])
            nodes = tuple(map(self._node, file.positions(packed["operators"])))
            called = [i for node in nodes for i in subgraph_indices(node.options)]
            graph = Graph(
                tuple(map(self._any_tensor, file.positions(packed["tensors"]))),
                nodes,
                file.numbers(packed["inputs"]),
                file.numbers(packed["outputs"]),
                {i: self.graph(i, (*callers, index)) for i in called},
            )
            self._heights[index] = max((self._heights[i] + 1 for i in called), default=0)
            self._calls[index] = sum(self._calls[i] + 1 for i in called)
            if self._calls[index] > _MAX_CALLS:
                raise Unsupported(f"its subgraphs are called from more than {_MAX_CALLS:,} places")
            try:
                check_wiring(graph)
            except InvalidModel as error:
                raise InvalidModel(f"subgraph {index}: " * bool(index) + str(error)) from None
            self._graphs[index] = _with_empty_constants(graph)
        return self._graphs[index]

    def _any_tensor(self, at: int) -> Tensor:
        packed = self._file.table(layout("Tensor"), at)
        name, shape = _text(self._file.raw(packed["name"])), self._file.numbers(packed["shape"])
        try:
            return self._tensor(name, shape, packed)
        except Unsupported as reason:
            if not self._keep_foreign or isinstance(reason, TooLarge) or packed["externalBuffer"]:
                raise
            table = fb.TensorT.InitFromBuf(self._file.content, at)
            details = table.quantization and table.quantization.details
            parameters = (details.scales, details.zeroPoints) if hasattr(details, "scales") else ()
            foreign = Foreign(str(reason), table, self._buffer(name, packed["buffer"]), parameters)
            stand_in = np.zeros((), np.uint8) if foreign.content else None
            return Tensor(name, np.dtype(np.uint8), shape, data=stand_in, foreign=foreign)

    def _tensor(self, name: str, shape: Shape, packed: dict[str, Any]) -> Tensor:
        code = packed["type"]
        int4 = code == fb.TensorType.INT4
        if code not in schema.DTYPES and not int4:
            raise Unsupported(f"tensor {name!r} has type {schema.TYPE_NAMES.get(code, code)}")
        if packed["externalBuffer"]:
            raise Unsupported(f"tensor {name!r} keeps its data in another file")
        if len(shape) > _MAX_RANK or min(shape, default=0) < 0:
            raise InvalidModel(f"tensor {name!r} has the impossible shape {list(shape[:_MAX_RANK])}")
        dtype = np.dtype(np.int8) if int4 else schema.DTYPES[code]
        quantization = self._quantization(name, packed["quantization"]) if packed["quantization"] else None
        signature = self._file.numbers(packed["shapeSignature"]) or None
        raw, sparsity = self._buffer(name, packed["buffer"]), packed["sparsity"]
        data = _constant(name, shape, dtype, int4, raw) if raw and not sparsity else None
        tensor = Tensor(name, dtype, shape, quantization, data, signature, packed["isVariable"], int4)
        if sparsity:
            return self._sparse(tensor, raw, sparsity)
        if int4 and not raw:
            raise Unsupported(f"tensor {name!r} has type INT4, which only a constant may have")
        memory.check_tensor(name, shape, dtype, self._limit)
        return tensor

    def _quantization(self, name: str, at: int) -> Quantization | None:
        packed = self._file.table(layout("QuantizationParameters"), at)
        if packed["detailsType"]:
            raise Unsupported(f"tensor {name!r} is not quantized per tensor or per channel")
        if not (scales := self._file.numbers(packed["scale"], "f")):
            return None
        zero_points = self._file.numbers(packed["zeroPoint"], "q")
        if len(zero_points) == 1:
            zero_points *= len(scales)
        if len(zero_points) != len(scales):
            raise InvalidModel(f"tensor {name!r} has {len(scales)} scales but {len(zero_points)} zero points")
        return Quantization(scales, zero_points, packed["quantizedDimension"])

    def _buffer(self, name: str, index: int) -> bytes:
        """A copy, which is aligned whatever the file's writer did."""
        if not index:
            return b""
        if index >= (count := len(self._buffer_tables)):
            raise InvalidModel(f"tensor {name!r} uses buffer {index}, but the model has {count}")
        if index not in self._buffers:
            buffer = self._file.table(layout("Buffer"), self._buffer_tables[index])
            owner = f"tensor {name!r}"
            self._buffers[index] = self._bytes(owner, buffer["data"], buffer["offset"], buffer["size"])
        return self._buffers[index]

    def _bytes(self, owner: str, at: int, offset: int, size: int) -> bytes:
        """Reads the vector at `at`, or else the range behind the flatbuffer that a large model uses."""
        if (inside := self._file.raw(at)) or offset <= 1:
            return inside
        if offset + size > (length := len(self._file.content)):
            raise InvalidModel(
                f"the model is truncated or damaged: the data of {owner} ends at byte {offset + size}, "
                f"but the file has {length}"
            )
        return self._file.content[offset : offset + size]

    def _sparse(self, tensor: Tensor, raw: bytes, at: int) -> Tensor:
        if tensor.int4:
            raise Unsupported(f"tensor {tensor.name!r} is sparse and has type INT4")
        memory.check_tensor(tensor.name, tensor.shape, tensor.dtype, self._limit)
        self._expanded += memory.size_in_bytes(tensor.shape, tensor.dtype)
        memory.check_size("expanding the sparse tensors", self._expanded, self._limit)
        try:
            packed = fb.SparsityParameters()
            packed.Init(self._file.content, at)
            sparsity, levels = sparse.read_layout(packed, tensor.shape)
            values = np.frombuffer(raw, tensor.dtype, len(raw) // tensor.dtype.itemsize)
            data = sparse.expand(values, tensor.shape, sparsity, levels)
        except InvalidModel as error:
            raise InvalidModel(f"the sparse tensor {tensor.name!r} is damaged: {error}") from None
        return replace(tensor, data=data, sparsity=sparsity)

    def _node(self, at: int) -> Node:
        file = self._file
        packed = file.table(layout("Operator"), at)
        if (index := packed["opcodeIndex"]) >= (count := len(self._code_tables)):
            raise InvalidModel(f"a node uses operator code {index}, but the model has {count}")
        code = file.table(layout("OperatorCode"), self._code_tables[index])
        number = max(code["builtinCode"], code["deprecatedBuiltinCode"])  # old files set only the second
        op = schema.OPERATOR_NAMES.get(number) or f"builtin {number}"
        if op == "CUSTOM":
            op = CUSTOM + _text(file.raw(code["customCode"]))
        options, foreign = self._options(op, packed)
        inputs, outputs = file.numbers(packed["inputs"]), file.numbers(packed["outputs"])
        large = packed["largeCustomOptionsOffset"], packed["largeCustomOptionsSize"]
        custom = self._bytes(f"a {op} node", packed["customOptions"], *large)
        intermediates = file.numbers(packed["intermediates"])
        return Node(op, inputs, outputs, options, code["version"], custom, intermediates, foreign)

    def _options(self, op: str, packed: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns `options` and `foreign_options`. Like LiteRT, it ignores another operator's table."""
        tag, second_tag = packed["builtinOptionsType"], packed["builtinOptions2Type"]
        name, second_name = schema.OPTIONS_TABLES.get(tag), schema.SECOND_OPTIONS_TABLES.get(second_tag)
        table = self._file.unpacked(name, packed["builtinOptions"])
        second = self._file.unpacked(second_name, packed["builtinOptions2"])
        if name and table and schema.reads_table(op, name):
            options = schema.unpack_options(table)
        else:
            options = schema.options_without_table(op)
        foreign: dict[str, Any] = {}
        written = schema.options_tag(op) if schema.writes_table(op, options) else 0
        if second or (tag if table else 0) != written:
            foreign |= {"builtinOptionsType": tag if table else 0, "builtinOptions": table}
        if second_name and second:
            foreign |= {"builtinOptions2Type": second_tag, "builtinOptions2": second}
            if schema.reads_table(op, second_name):
                options |= schema.subgraph_options(second)
        return options, foreign


def _with_empty_constants(graph: Graph) -> Graph:
    """Gives its value to each constant that has no elements, and so no bytes in the file."""
    empty = {i for i, each in enumerate(graph.tensors) if 0 in each.shape and each.data is None}
    if not empty:
        return graph
    empty &= {*graph.outputs, *(index for node in graph.nodes for index in node.inputs)}
    empty -= {*graph.inputs, *(index for node in graph.nodes for index in node.outputs)}
    tensors = (
        replace(each, data=np.zeros(each.shape, each.dtype)) if i in empty and not each.variable else each
        for i, each in enumerate(graph.tensors)
    )
    return replace(graph, tensors=tuple(tensors))


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _constant(name: str, shape: Shape, dtype: np.dtype[Any], int4: bool, raw: bytes) -> Array:
    count = math.prod(shape)
    needed = (count + 1) // 2 if int4 else count * dtype.itemsize
    if len(raw) < needed:
        raise InvalidModel(
            f"tensor {name!r} ({'int4' if int4 else dtype} {list(shape)}) "
            f"needs {needed} bytes, but its buffer has {len(raw)}"
        )
    raw = raw[:needed]  # LiteRT accepts a longer buffer
    if int4:  # the low half of a byte comes first
        pairs = np.frombuffer(raw, np.int8)
        raw = (np.stack([pairs << 4, pairs], 1).ravel()[:count] >> 4).tobytes()
    elif dtype.kind == "b":  # compiled kernels count on 0 and 1
        raw = (np.frombuffer(raw, np.uint8) != 0).tobytes()
    return np.frombuffer(raw, dtype).reshape(shape)


def input_aliases(content: bytes) -> dict[str, int]:
    """The names that the model's signatures give to the inputs of its main subgraph."""
    try:
        file = Reader(content)
        model = file.table(layout("Model"), file.root)
        main = file.table(layout("SubGraph"), file.positions(model["subgraphs"])[0])
        signatures = [file.table(layout("SignatureDef"), at) for at in file.positions(model["signatureDefs"])]
        places = [
            at for each in signatures if not each["subgraphIndex"] for at in file.positions(each["inputs"])
        ]
        entries, inputs = [file.table(layout("TensorMap"), at) for at in places], file.numbers(main["inputs"])
        return {_text(file.raw(e["name"])): e["tensorIndex"] for e in entries if e["tensorIndex"] in inputs}
    except (struct.error, IndexError):
        return {}  # nothing else needs the signatures
