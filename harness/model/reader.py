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
from harness.model.graph import CUSTOM, Array, Foreign, Graph, Node, Quantization, Tensor, subgraph_indices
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


# The suites give one model to each backend in turn, and reading it takes longer than running it.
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
        self._content, self._limit, self._model = content, memory_limit, fb.Model.GetRootAs(content)
        self._graphs: dict[int, Graph] = {}
        self._buffers: dict[int, bytes] = {}
        self._heights: dict[int, int] = {}  # how deep the calls go below each subgraph
        self._calls: dict[int, int] = {}  # and how many there are; each gets a session of its own
        self._expanded = 0
        if (version := self._model.Version()) != schema.VERSION:
            raise InvalidModel(f"the model has schema version {version}; only {schema.VERSION} exists")
        if not self._model.SubgraphsLength():
            raise InvalidModel("the model has no subgraph")

    def graph(self, index: int, callers: tuple[int, ...] = ()) -> Graph:
        if index in callers:
            raise InvalidModel(f"subgraph {index} calls itself: the subgraphs have a cycle")
        if len(callers) + self._heights.get(index, 0) > _MAX_NESTING:
            raise Unsupported(f"its subgraphs are nested more than {_MAX_NESTING} deep")
        count = self._model.SubgraphsLength()
        if not 0 <= index < count:
            raise InvalidModel(f"a node calls subgraph {index}, but the model has {count}")
        if index not in self._graphs:
            packed = self._model.Subgraphs(index)
            nodes = tuple(_node(packed.Operators(i), self._model) for i in range(packed.OperatorsLength()))
            graph = self._graphs[index] = Graph(
                tuple(self._any_tensor(packed.Tensors(i)) for i in range(packed.TensorsLength())),
                nodes,
                _numbers(packed.InputsAsNumpy()),
                _numbers(packed.OutputsAsNumpy()),
                {
                    i: self.graph(i, (*callers, index))
                    for node in nodes
                    for i in subgraph_indices(node.options)
                },
            )
            called = [i for node in nodes for i in subgraph_indices(node.options)]
            self._heights[index] = max((self._heights[i] + 1 for i in called), default=0)
            self._calls[index] = sum(self._calls[i] + 1 for i in called)
            if self._calls[index] > _MAX_CALLS:
                raise Unsupported(f"its subgraphs are called from more than {_MAX_CALLS:,} places")
            try:
                check_wiring(graph)
            except InvalidModel as error:
                raise InvalidModel(f"subgraph {index}: " * bool(index) + str(error)) from None
        return self._graphs[index]

    def _any_tensor(self, packed: Any) -> Tensor:
        try:
            return self._tensor(packed)
        except Unsupported as reason:
            if not self._keep_foreign or isinstance(reason, TooLarge) or packed.ExternalBuffer():
                raise
            name, shape = _text(packed.Name()), _numbers(packed.ShapeAsNumpy())
            foreign = Foreign(
                str(reason), fb.TensorT.InitFromObj(packed), self._buffer(name, packed.Buffer())
            )
            stand_in = np.zeros((), np.uint8) if foreign.content else None
            return Tensor(name, np.dtype(np.uint8), shape, data=stand_in, foreign=foreign)

    def _tensor(self, packed: Any) -> Tensor:
        name, shape, code = _text(packed.Name()), _numbers(packed.ShapeAsNumpy()), packed.Type()
        int4 = code == fb.TensorType.INT4
        if code not in schema.DTYPES and not int4:
            raise Unsupported(f"tensor {name!r} has type {schema.TYPE_NAMES.get(code, code)}")
        if packed.ExternalBuffer():
            raise Unsupported(f"tensor {name!r} keeps its data in another file")
        if len(shape) > _MAX_RANK or any(size < 0 for size in shape):
            raise InvalidModel(f"tensor {name!r} has the impossible shape {list(shape[:_MAX_RANK])}")
        tensor = Tensor(
            name,
            np.dtype(np.int8) if int4 else schema.DTYPES[code],
            shape,
            _quantization(name, packed.Quantization()),
            None,
            _numbers(packed.ShapeSignatureAsNumpy()) or None,
            bool(packed.IsVariable()),
            int4,
        )
        raw = self._buffer(name, packed.Buffer())
        if (sparsity := packed.Sparsity()) is not None:
            return self._sparse(tensor, raw, sparsity)
        if raw:
            tensor = replace(tensor, data=_constant(tensor, raw))
        elif int4:
            raise Unsupported(f"tensor {name!r} has type INT4, which only a constant may have")
        memory.check_tensor(name, shape, tensor.dtype, self._limit)
        return tensor

    def _buffer(self, name: str, index: int) -> bytes:
        """A copy, which is aligned whatever the file's writer did."""
        if not index:
            return b""
        if index >= (count := self._model.BuffersLength()):
            raise InvalidModel(f"tensor {name!r} uses buffer {index}, but the model has {count}")
        if index not in self._buffers:
            buffer = self._model.Buffers(index)
            if buffer.Offset() > 1:  # large models keep their weights behind the flatbuffer
                raw = self._content[buffer.Offset() : buffer.Offset() + buffer.Size()]
            else:
                raw = b"" if buffer.DataIsNone() else buffer.DataAsNumpy().tobytes()
            self._buffers[index] = raw
        return self._buffers[index]

    def _sparse(self, tensor: Tensor, raw: bytes, packed: Any) -> Tensor:
        if tensor.int4:
            raise Unsupported(f"tensor {tensor.name!r} is sparse and has type INT4")
        memory.check_tensor(tensor.name, tensor.shape, tensor.dtype, self._limit)
        self._expanded += memory.size_in_bytes(tensor.shape, tensor.dtype)
        memory.check_size("expanding the sparse tensors", self._expanded, self._limit)
        try:
            layout, levels = sparse.read_layout(packed, tensor.shape)
            data = sparse.expand(np.frombuffer(raw, tensor.dtype), tensor.shape, layout, levels)
        except InvalidModel as error:
            raise InvalidModel(f"the sparse tensor {tensor.name!r} is damaged: {error}") from None
        return replace(tensor, data=data, sparsity=layout)


def _numbers(vector: Array | int) -> tuple[Any, ...]:
    """The bindings give 0 for a vector that is absent."""
    return () if isinstance(vector, int) else tuple(vector.tolist())


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def _constant(tensor: Tensor, raw: bytes) -> Array:
    count = math.prod(tensor.shape)
    needed = (count + 1) // 2 if tensor.int4 else count * tensor.dtype.itemsize
    if len(raw) != needed:
        raise InvalidModel(
            f"tensor {tensor.name!r} ({tensor.type.removeprefix('q')} {list(tensor.shape)}) "
            f"needs {needed} bytes, but its buffer has {len(raw)}"
        )
    if tensor.int4:  # the low half of a byte comes first
        pairs = np.frombuffer(raw, np.int8)
        raw = (np.stack([pairs << 4, pairs], 1).ravel()[:count] >> 4).tobytes()
    elif tensor.dtype == np.bool_:  # compiled kernels count on 0 and 1
        raw = (np.frombuffer(raw, np.uint8) != 0).tobytes()
    return np.frombuffer(raw, tensor.dtype).reshape(tensor.shape)


def _quantization(name: str, packed: Any) -> Quantization | None:
    if packed is not None and packed.DetailsType():
        raise Unsupported(f"tensor {name!r} is not quantized per tensor or per channel")
    if packed is None or not (scales := _numbers(packed.ScaleAsNumpy())):
        return None
    zero_points = _numbers(packed.ZeroPointAsNumpy())
    if len(zero_points) == 1:
        zero_points *= len(scales)
    if len(zero_points) != len(scales):
        raise InvalidModel(f"tensor {name!r} has {len(scales)} scales but {len(zero_points)} zero points")
    return Quantization(scales, zero_points, packed.QuantizedDimension())


def _node(packed: Any, model: Any) -> Node:
    index, count = packed.OpcodeIndex(), model.OperatorCodesLength()
    if index >= count:
        raise InvalidModel(f"a node uses operator code {index}, but the model has {count}")
    code = model.OperatorCodes(index)
    number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())  # old files set only the second
    op = schema.OPERATOR_NAMES.get(number, f"builtin {number}")
    if op == "CUSTOM":
        op = CUSTOM + _text(code.CustomCode())
    table = fb.BuiltinOptionsCreator(packed.BuiltinOptionsType(), packed.BuiltinOptions())
    options = schema.unpack_options(table) if table else {}
    inputs, outputs = _numbers(packed.InputsAsNumpy()), _numbers(packed.OutputsAsNumpy())
    custom = b"" if packed.CustomOptionsIsNone() else packed.CustomOptionsAsNumpy().tobytes()
    foreign: dict[str, Any] = {}
    if table and packed.BuiltinOptionsType() != schema.options_tag(op):
        foreign |= {"builtinOptionsType": packed.BuiltinOptionsType(), "builtinOptions": table}
    if second := fb.BuiltinOptions2Creator(packed.BuiltinOptions2Type(), packed.BuiltinOptions2()):
        foreign |= {"builtinOptions2Type": packed.BuiltinOptions2Type(), "builtinOptions2": second}
        options |= schema.subgraph_options(second)
    intermediates = _numbers(packed.IntermediatesAsNumpy())
    return Node(op, inputs, outputs, options, code.Version(), custom, intermediates, foreign)


def input_aliases(content: bytes) -> dict[str, int]:
    """The names that the model's signatures give to the inputs of its main subgraph."""
    try:
        model = fb.Model.GetRootAs(content)
        signatures = (model.SignatureDefs(i) for i in range(model.SignatureDefsLength()))
        entries = [s.Inputs(i) for s in signatures if not s.SubgraphIndex() for i in range(s.InputsLength())]
        inputs = _numbers(model.Subgraphs(0).InputsAsNumpy())
        return {_text(each.Name()): each.TensorIndex() for each in entries if each.TensorIndex() in inputs}
    except (struct.error, IndexError, TypeError, ValueError):
        return {}  # nothing else needs the signatures
