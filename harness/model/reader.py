"""`.tflite` bytes to Graph, refusing what is damaged."""

import math
import struct
from functools import lru_cache
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as fb

from harness.errors import InvalidModel, Unsupported, one_line
from harness.model import schema
from harness.model.graph import OMITTED, Array, Graph, Node, Quantization, Shape, Tensor

_MAX_RANK = 64  # numpy's limit
_SMALL = 1 << 16


def read_model(content: bytes) -> Graph:
    """The model's main subgraph.

    Raises InvalidModel for a damaged file, and Unsupported for a tensor that numpy cannot hold.
    """
    if not isinstance(content, bytes | bytearray | memoryview):
        raise InvalidModel(f"a model is the bytes of a .tflite file, not a {type(content).__name__}")
    content = bytes(content)
    return _read_small(content) if len(content) <= _SMALL else _read(content)


def _read(content: bytes) -> Graph:
    if content[4:8] != schema.FILE_IDENTIFIER:
        cause = f"it starts with {content[:16]!r}, without the identifier TFL3" if content else "it is empty"
        raise InvalidModel(f"not a TFLite model: {cause}")
    try:
        model = fb.ModelT.InitFromPackedBuf(content)
    except (struct.error, IndexError, OverflowError, TypeError, ValueError) as error:
        raise InvalidModel(f"the model is truncated or damaged ({one_line(error)})") from error
    if model.version != schema.VERSION:
        raise InvalidModel(f"the model has schema version {model.version}; only {schema.VERSION} exists")
    if not model.subgraphs:
        raise InvalidModel("the model has no subgraph")
    main = model.subgraphs[0]
    graph = Graph(
        tuple(_tensor(tensor, model.buffers or [], content) for tensor in main.tensors or []),
        tuple(_node(operator, model.operatorCodes or []) for operator in main.operators or []),
        _integers(main.inputs),
        _integers(main.outputs),
    )
    _check_wiring(graph)
    return graph


# The suites give one model to each backend in turn, and reading it takes longer than running it.
_read_small = lru_cache(maxsize=1)(_read)


def _integers(vector: Array | None) -> tuple[int, ...]:
    return () if vector is None else tuple(vector.tolist())


def _text(raw: bytes | str | None) -> str:
    return raw.decode(errors="replace") if isinstance(raw, bytes) else raw or ""


def _tensor(packed: Any, buffers: list[Any], content: bytes) -> Tensor:
    name, shape = _text(packed.name), _integers(packed.shape)
    if packed.type not in schema.DTYPES:
        raise Unsupported(f"tensor {name!r} has type {schema.TYPE_NAMES.get(packed.type, packed.type)}")
    if packed.sparsity is not None:
        raise Unsupported(f"tensor {name!r} is sparse")
    if packed.externalBuffer:
        raise Unsupported(f"tensor {name!r} keeps its data in another file")
    if len(shape) > _MAX_RANK or any(size < 0 for size in shape):
        raise InvalidModel(f"tensor {name!r} has the impossible shape {list(shape[:_MAX_RANK])}")
    if packed.buffer >= max(len(buffers), 1):
        raise InvalidModel(f"tensor {name!r} uses buffer {packed.buffer}, but the model has {len(buffers)}")
    dtype = schema.DTYPES[packed.type]
    raw = _buffer_bytes(buffers[packed.buffer], content) if packed.buffer else b""
    return Tensor(
        name,
        dtype,
        shape,
        _quantization(name, packed.quantization),
        _constant(name, raw, dtype, shape) if raw else None,
        _integers(packed.shapeSignature) or None,
        bool(packed.isVariable),
    )


def _buffer_bytes(buffer: Any, content: bytes) -> bytes:
    if buffer.offset > 1:  # large models keep their weights behind the flatbuffer
        return content[buffer.offset : buffer.offset + buffer.size]
    return b"" if buffer.data is None else bytes(buffer.data)


def _constant(name: str, raw: bytes, dtype: np.dtype[Any], shape: Shape) -> Array:
    needed = math.prod(shape) * dtype.itemsize
    if len(raw) != needed:
        raise InvalidModel(
            f"tensor {name!r} ({dtype} {list(shape)}) needs {needed} bytes, but its buffer has {len(raw)}"
        )
    return np.frombuffer(raw, dtype).reshape(shape)


def _quantization(name: str, packed: Any) -> Quantization | None:
    if packed is None or packed.scale is None or len(packed.scale) == 0:
        return None
    scales, zero_points = tuple(packed.scale.tolist()), _integers(packed.zeroPoint)
    if len(zero_points) == 1:
        zero_points *= len(scales)
    if len(zero_points) != len(scales):
        raise InvalidModel(f"tensor {name!r} has {len(scales)} scales but {len(zero_points)} zero points")
    return Quantization(scales, zero_points, packed.quantizedDimension)


def _node(packed: Any, codes: list[Any]) -> Node:
    if packed.opcodeIndex >= len(codes):
        raise InvalidModel(f"a node uses operator code {packed.opcodeIndex}, but the model has {len(codes)}")
    code = codes[packed.opcodeIndex]
    number = max(code.builtinCode, code.deprecatedBuiltinCode)  # old files set only the second
    op = schema.OPERATOR_NAMES.get(number, f"builtin {number}")
    if op == "CUSTOM":
        op = f"CUSTOM:{_text(code.customCode)}"
    options = schema.unpack_options(packed.builtinOptions) if packed.builtinOptions else {}
    return Node(op, _integers(packed.inputs), _integers(packed.outputs), options, code.version)


def _check_wiring(graph: Graph) -> None:
    """Every index is in range, and every tensor is written once, before it is read."""

    def tensor(index: int, user: str) -> Tensor:
        if not 0 <= index < len(graph.tensors):
            raise InvalidModel(f"{user} uses tensor {index}, but the model has {len(graph.tensors)}")
        return graph.tensors[index]

    def read(index: int, user: str) -> None:
        source = tensor(index, user)
        # A constant with no elements has no bytes, so it looks like a tensor that nothing wrote.
        if index not in written and not source.variable and 0 not in source.shape:
            raise InvalidModel(f"{user} reads tensor {source.name!r} before anything has written it")

    for index in graph.inputs:
        tensor(index, "the list of inputs")
    written = {*graph.inputs, *(i for i, each in enumerate(graph.tensors) if each.data is not None)}
    for position, node in enumerate(graph.nodes):
        user = f"node {position} ({node.op})"
        for index in node.inputs:
            if index != OMITTED:
                read(index, user)
        for index in node.outputs:
            target = tensor(index, user)
            if index in written:
                raise InvalidModel(f"{user} writes tensor {target.name!r}, which already has a value")
            written.add(index)
    for index in graph.outputs:
        read(index, "the list of outputs")
