"""Reads the bytes of a `.tflite` file as a Graph or a Model, and refuses what is damaged.

A constant is a view of those bytes, unless it has to be unpacked.
"""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from ai_edge_litert import schema_py_generated as fb

from harness.errors import InvalidModel, Unsupported, one_line
from harness.model import memory, packing, schema, sparse
from harness.model.blocks import check_blocks
from harness.model.flat import Reader, layout
from harness.model.graph import (
    CUSTOM,
    OMITTED,
    Array,
    BlockQuantization,
    Graph,
    Model,
    Node,
    Opaque,
    Quantization,
    Shape,
    Signature,
    Tensor,
    refuse_foreign,
    subgraph_indices,
)
from harness.model.wiring import check_wiring

_MAX_RANK = 64  # numpy's limit
_MAX_NESTING = 32
_MAX_CALLS = 4096
_SMALL = 1 << 16
_NO_BYTES = memoryview(b"")
_DETAILS = fb.QuantizationDetails
_BLOCK_TABLES = {getattr(_DETAILS, name): name for name in ("BlockwiseQuantization", "MultiAxisQuantization")}
_Part = TypeVar("_Part")


def read_model(content: bytes, memory_limit: int = memory.DEFAULT_LIMIT, keep_foreign: bool = False) -> Graph:
    """Reads the model's first subgraph, with those that it calls, and looks at no other.

    Raises InvalidModel for a damaged file. Raises Unsupported for a tensor that is larger than
    `memory_limit` bytes, and for a `Tensor.foreign` unless `keep_foreign` is set.
    """
    content = _as_bytes(content)
    return (_read_small if len(content) <= _SMALL else _read_first)(content, memory_limit, keep_foreign)


def read_whole_model(content: bytes, memory_limit: int = memory.DEFAULT_LIMIT) -> Model:
    """Reads every subgraph and every signature. It raises as `read_model` does with `keep_foreign`."""
    return _read(_File.model, _as_bytes(content), memory_limit, True)


def read_signatures(content: bytes) -> tuple[Signature, ...]:
    """Reads the signatures alone, and does not check their indices. Raises InvalidModel."""
    return _read(_File.signatures, content, memory.DEFAULT_LIMIT, True)


def read_signature_graph(content: bytes, signature: Signature) -> Graph:
    """Reads the subgraph that a signature runs, as `read_model` does the first with `keep_foreign`."""
    return _read(lambda file: file.graph_of(signature), content, memory.DEFAULT_LIMIT, True)


def _as_bytes(content: object) -> bytes:
    if not isinstance(content, bytes | bytearray | memoryview):
        raise InvalidModel(f"a model is the bytes of a .tflite file, not a {type(content).__name__}")
    return bytes(content)


def _read(part: Callable[["_File"], _Part], content: bytes, memory_limit: int, keep_foreign: bool) -> _Part:
    if content[4:8] != schema.FILE_IDENTIFIER:
        raise InvalidModel(f"not a TFLite model: {_what_else(content)}")
    with refusing_damage():
        return part(_File(content, memory_limit, keep_foreign))


@contextmanager
def refusing_damage(what: str = "the model") -> Iterator[None]:
    """Turns what reading a damaged flatbuffer raises into InvalidModel."""
    try:
        yield
    except InvalidModel:
        raise
    except (struct.error, IndexError, OverflowError, TypeError, ValueError) as error:
        raise InvalidModel(f"{what} is truncated or damaged ({one_line(error)})") from error


def _read_first(content: bytes, memory_limit: int, keep_foreign: bool) -> Graph:
    return _read(_File.graph, content, memory_limit, keep_foreign)


# The suites give a batch of models to each backend in turn.
_read_small = lru_cache(maxsize=64)(_read_first)


def _what_else(content: bytes) -> str:
    if not content:
        return "it is empty"
    if b"git-lfs" in content[:64]:
        return "it is a Git LFS pointer; fetch the model with `git lfs pull`"
    if b"PK\x03\x04" in content[:8]:  # MediaPipe pads the front, to align the models inside
        return "it is a zip archive, such as a .task bundle; unzip it and take a .tflite file from inside"
    if content.startswith(b"LITERTLM"):
        return "it is a .litertlm bundle, which only the commands compare and bench open"
    if content[0] == 8 and content[1:2] < b" " and content[2:3] in (b"\x12", b"\x1a", b"\x22", b"\x28", b":"):
        return "it looks like an ONNX model; convert it to .tflite first"  # ir_version, then a later field
    return f"it starts with {content[:16]!r}, without the identifier TFL3"


class _File:
    def __init__(self, content: bytes, memory_limit: int, keep_foreign: bool) -> None:
        self._keep_foreign = keep_foreign
        self._file = file = Reader(content)
        self._limit = memory_limit
        self._graphs: dict[int, Graph] = {}
        self._constants: dict[tuple[int, int, Shape], Array] = {}  # by buffer, type and shape
        self._heights: dict[int, int] = {}  # how deep the calls go below each subgraph
        self._calls: dict[int, int] = {}  # and how many there are; each gets a session of its own
        self._expanded = 0
        model = file.table(layout("Model"), file.root)
        if (version := model["version"]) != schema.VERSION:
            raise InvalidModel(f"the model has schema version {version}; only {schema.VERSION} exists")
        self._subgraph_tables = file.positions(model["subgraphs"])
        self._code_tables = file.positions(model["operatorCodes"])
        self._buffer_tables = file.positions(model["buffers"])
        self._signature_vector = model["signatureDefs"]
        if not self._subgraph_tables:
            raise InvalidModel("the model has no subgraph")

    def model(self) -> Model:
        model = Model(tuple(map(self.graph, range(len(self._subgraph_tables)))), self.signatures())
        for signature in model.signatures:
            self.graph_of(signature)
        return model

    def graph_of(self, signature: Signature) -> Graph:
        """As in LiteRT, a signature may name any tensor of its subgraph."""
        user = f"signature {signature.name!r}"
        if signature.subgraph >= (count := len(self._subgraph_tables)):
            raise InvalidModel(f"{user} runs subgraph {signature.subgraph}, but the model has {count}")
        graph = self.graph(signature.subgraph)
        for index in (*signature.inputs.values(), *signature.outputs.values()):
            if index >= len(graph.tensors):
                raise InvalidModel(f"{user} uses tensor {index}, but its subgraph has {len(graph.tensors)}")
        return graph

    def signatures(self) -> tuple[Signature, ...]:
        file = self._file

        def named(at: int) -> dict[str, int]:
            entries = (file.table(layout("TensorMap"), place) for place in file.positions(at))
            return {_text(file.raw(entry["name"])): entry["tensorIndex"] for entry in entries}

        tables = (file.table(layout("SignatureDef"), at) for at in file.positions(self._signature_vector))
        return tuple(
            Signature(
                _text(file.raw(t["signatureKey"])),
                t["subgraphIndex"],
                named(t["inputs"]),
                named(t["outputs"]),
            )
            for t in tables
        )

    def graph(self, index: int = 0, callers: tuple[int, ...] = (), caller: str = "a node") -> Graph:
        if index in callers:
            raise InvalidModel(f"subgraph {index} calls itself through {caller}: the subgraphs have a cycle")
        if len(callers) + self._heights.get(index, 0) > _MAX_NESTING:
            raise Unsupported(f"its subgraphs are nested more than {_MAX_NESTING} deep")
        count = len(self._subgraph_tables)
        if not 0 <= index < count:
            raise InvalidModel(f"{caller} calls subgraph {index}, but the model has {count}")
        if index not in self._graphs:
            file = self._file
            packed = file.table(layout("SubGraph"), self._subgraph_tables[index])
            nodes = tuple(map(self._node, file.positions(packed["operators"])))
            called = [(i, at) for at, node in enumerate(nodes) for i in subgraph_indices(node.options)]
            graph = Graph(
                self._tensors(file.positions(packed["tensors"])),
                nodes,
                file.numbers(packed["inputs"]),
                file.numbers(packed["outputs"]),
                {i: self.graph(i, (*callers, index), f"node {at} ({nodes[at].label})") for i, at in called},
            )
            self._heights[index] = max((self._heights[i] + 1 for i, _ in called), default=0)
            self._calls[index] = sum(self._calls[i] + 1 for i, _ in called)
            if self._calls[index] > _MAX_CALLS:
                raise Unsupported(f"its subgraphs are called from more than {_MAX_CALLS:,} places")
            try:
                check_wiring(graph)
            except InvalidModel as error:
                raise InvalidModel(f"subgraph {index}: {error}" if index else str(error)) from None
            self._graphs[index] = _with_empty_constants(graph)
        return self._graphs[index]

    def _tensors(self, places: list[int]) -> tuple[Tensor, ...]:
        read = [self._tensor(at) for at in places]
        tensors = tuple(
            [
                replace(tensor, blocks=self._blocks(tensor, later, read)) if later else tensor
                for tensor, later in read
            ]
        )
        for tensor in tensors:
            check_blocks(tensor)
        if not self._keep_foreign:
            refuse_foreign(tensors)
        return tensors

    def _tensor(self, at: int) -> tuple[Tensor, dict[str, Any] | None]:
        """Also returns its QuantizationParameters if they name other tensors, which may come later."""
        file = self._file
        packed = file.table(layout("Tensor"), at)
        name, shape, code = _text(file.raw(packed["name"])), file.numbers(packed["shape"]), packed["type"]
        if packed["externalBuffer"]:
            raise Unsupported(f"tensor {name!r} keeps its data in another file")
        parameters = packed["quantization"] and file.table(
            layout("QuantizationParameters"), packed["quantization"]
        )
        details = parameters and parameters["detailsType"]
        later = parameters if details in _BLOCK_TABLES and parameters["details"] else None
        raw, sparsity = self._buffer(name, packed["buffer"]), packed["sparsity"]
        if code == fb.TensorType.RESOURCE and not raw:
            return Tensor(name, np.dtype(np.int32), shape, resource=True), None
        if code not in schema.ELEMENT_TYPES:
            return self._opaque(name, shape, at, raw, f"has type {schema.TYPE_NAMES.get(code, code)}"), later
        dtype, bits = schema.ELEMENT_TYPES[code]
        if details and not later:
            return self._opaque(name, shape, at, raw, "is not quantized per tensor or per channel"), None
        if bits and sparsity:
            return self._opaque(
                name, shape, at, raw, f"is sparse and has type {schema.TYPE_NAMES[code]}"
            ), later
        if len(shape) > _MAX_RANK or min(shape, default=0) < 0:
            raise InvalidModel(f"tensor {name!r} has the impossible shape {list(shape[:_MAX_RANK])}")
        quantization = self._quantization(name, parameters) if parameters and not details else None
        signature = file.numbers(packed["shapeSignature"]) or None
        key = packed["buffer"], code, shape
        data = None if sparsity else self._constants.get(key)
        if data is None and raw and not sparsity:
            data = self._constants[key] = _constant(name, shape, code, raw)
        if data is None or not data.size:  # the file's own size limits the others
            memory.check_tensor(name, shape, dtype, self._limit)
        tensor = Tensor(name, dtype, shape, quantization, data, signature, packed["isVariable"], bits)
        return self._sparse(tensor, raw, sparsity) if sparsity else tensor, later

    def _opaque(self, name: str, shape: Shape, at: int, raw: memoryview, reason: str) -> Tensor:
        opaque = Opaque(reason, fb.TensorT.InitFromBuf(self._file.content, at), bytes(raw))
        return Tensor(
            name, np.dtype(np.uint8), shape, data=np.zeros((), np.uint8) if raw else None, opaque=opaque
        )

    def _blocks(
        self, owner: Tensor, parameters: dict[str, Any], read: Sequence[tuple[Tensor, object]]
    ) -> BlockQuantization:
        file, user = self._file, f"the quantization of tensor {owner.name!r}"
        packed = file.table(layout(_BLOCK_TABLES[parameters["detailsType"]]), parameters["details"])

        def constant(index: int) -> Tensor:
            if not 0 <= index < len(read):
                raise InvalidModel(f"{user} uses tensor {index}, but the model has {len(read)}")
            tensor, in_blocks = read[index]
            if in_blocks or tensor.data is None:
                raise Unsupported(f"{user} uses tensor {tensor.name!r}, which is not a plain constant")
            return tensor

        return BlockQuantization(
            constant(packed["scales"]),
            None if packed["zeroPoints"] == OMITTED else constant(packed["zeroPoints"]),
            packed["blockSize"],
            file.numbers(packed.get("blockShape", 0)),
            parameters["quantizedDimension"],
            file.numbers(packed["quantizedDimensions"]) if "quantizedDimensions" in packed else None,
        )

    def _quantization(self, name: str, packed: dict[str, Any]) -> Quantization | None:
        if not (scales := self._file.numbers(packed["scale"], "f")):
            return None
        zero_points = self._file.numbers(packed["zeroPoint"], "q")
        if len(zero_points) == 1:
            zero_points *= len(scales)
        if len(zero_points) != len(scales):
            raise InvalidModel(f"tensor {name!r} has {len(scales)} scales but {len(zero_points)} zero points")
        return Quantization(scales, zero_points, packed["quantizedDimension"])

    def _buffer(self, name: str, index: int) -> memoryview:
        if not index:
            return _NO_BYTES
        if index >= (count := len(self._buffer_tables)):
            raise InvalidModel(f"tensor {name!r} uses buffer {index}, but the model has {count}")
        buffer = self._file.table(layout("Buffer"), self._buffer_tables[index])
        return self._bytes(f"tensor {name!r}", buffer["data"], buffer["offset"], buffer["size"])

    def _bytes(self, owner: str, at: int, offset: int, size: int) -> memoryview:
        """Views the vector at `at`, or else the range behind the flatbuffer that a large model uses."""
        if (inside := self._file.view(at)) or offset <= 1:
            return inside
        if offset + size > (length := len(self._file.content)):
            raise InvalidModel(
                f"the model is truncated or damaged: the data of {owner} ends at byte {offset + size}, "
                f"but the file has {length}"
            )
        return memoryview(self._file.content)[offset : offset + size]

    def _sparse(self, tensor: Tensor, raw: memoryview, at: int) -> Tensor:
        self._expanded += memory.size_in_bytes(tensor.shape, tensor.dtype)
        memory.check_size("expanding the sparse tensors", self._expanded, self._limit)
        try:
            table = fb.SparsityParametersT.InitFromBuf(self._file.content, at)
            sparsity, levels = sparse.read_layout(table, tensor.shape)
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
        custom = bytes(self._bytes(f"a {op} node", packed["customOptions"], *large))
        intermediates = file.numbers(packed["intermediates"])
        return Node(op, inputs, outputs, options, code["version"], custom, intermediates, foreign)

    def _options(self, op: str, packed: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns `options` and `foreign_options`. Like LiteRT, it ignores another operator's table."""
        tables = {
            (union, tag, names[tag]): self._file.unpacked(names[tag], packed[union])
            for union, names in schema.UNIONS.items()
            if packed[union] and (tag := packed[f"{union}Type"]) in names
        }
        own = schema.table_of(op)
        options = schema.unpack_options(tables[own]) if own in tables else schema.options_without_table(op)
        if list(tables) == ([own] if schema.writes_table(op, options) else []):
            return options, {}
        foreign: dict[str, Any] = {"builtinOptionsType": 0}
        for (union, tag, _), table in tables.items():
            foreign |= {f"{union}Type": tag, union: table}
            if op.startswith("builtin "):  # it is newer than the bindings, so any table may be its own
                options |= schema.unpack_options(table)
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


def _constant(name: str, shape: Shape, code: int, raw: memoryview) -> Array:
    count, (dtype, bits) = math.prod(shape), schema.ELEMENT_TYPES[code]
    needed = (count * bits + 7) // 8 if bits else count * dtype.itemsize
    if len(raw) < needed:
        raise InvalidModel(
            f"tensor {name!r} ({schema.TYPE_NAMES[code].lower()} {list(shape)}) "
            f"needs {needed} bytes, but its buffer has {len(raw)}"
        )
    raw = raw[:needed]  # LiteRT accepts a longer buffer
    if bits:
        data = packing.unpack(raw, bits, dtype)[:count]
    elif dtype.kind == "b":  # compiled kernels count on 0 and 1
        data = np.frombuffer(raw, np.uint8) != 0
    else:
        data = np.require(np.frombuffer(raw, dtype, count), requirements="A")  # a copy if it is not aligned
    data.flags.writeable = False
    return data.reshape(shape)
