"""Writes the bytes of a `.tflite` file. A case's hash covers them, so the order of their parts is fixed."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as fb

from harness.errors import unknown
from harness.model import packing, schema, sparse
from harness.model.editing import ALIGNMENT, moved
from harness.model.flat import Writer, layout, little_endian
from harness.model.graph import (
    CUSTOM,
    OMITTED,
    Array,
    BlockQuantization,
    Graph,
    Model,
    Node,
    Quantization,
    Signature,
    Tensor,
)
from harness.model.numbering import without_gaps

_BUFFER_ALIGNMENT = 16  # the schema's force_align
_LARGEST_INSIDE = 15 << 27  # bytes of constants: a flatbuffer ends at 2 GiB, and the graphs need room too
_LARGE = 1 << 24
_UNUSED = Graph((), (), (), ())


class _Buffers:
    """Numbers the contents of the constants. By convention buffer 0 is empty and stands for "no data"."""

    def __init__(self, shared: bool) -> None:
        self.contents: list[bytes | memoryview] = [b""]
        self._shared = shared
        self._indices: dict[bytes, int] = {}
        self._large: dict[tuple[int, int | None], int] = {}  # by the array's id, and the bits of an element

    def add(self, content: bytes | memoryview) -> int:
        index = len(self.contents)
        if self._shared:
            index = self._indices.setdefault(hashlib.sha256(content).digest(), index)
        if index == len(self.contents):
            self.contents.append(content)
        return index

    def add_constant(self, tensor: Tensor, data: Array) -> int:
        """A large array that several tensors hold, such as a tied embedding table, is written once."""
        if (key := (id(data), tensor.bits)) in self._large:
            return self._large[key]
        index = self.add(little_endian(packing.pack(data, tensor.bits) if tensor.bits else data))
        if data is tensor.data and data.nbytes >= _LARGE:
            self._large[key] = index
        return index


def write_model(model: Graph | Model) -> bytes:
    """Writes a Model, or a Graph as the first subgraph. It does not check that the nodes make sense.

    Equal constants of a Model share a buffer, because its signatures have the same weights as a rule.
    Constants that are too large for a flatbuffer follow it.
    """
    out, buffers = Writer(), _Buffers(shared=isinstance(model, Model))
    listed, signatures = (
        (model.subgraphs, model.signatures) if isinstance(model, Model) else ((without_gaps(model),), ())
    )
    numbered = {index: graph for each in listed for index, graph in each.subgraphs().items()}
    numbered.update(enumerate(listed))
    graphs = [numbered.get(index, _UNUSED) for index in range(max(numbered) + 1)]
    kinds = list(dict.fromkeys([(node.op, node.version) for each in graphs for node in each.nodes]))
    codes = out.positions([_operator_code(out, *kind) for kind in kinds])
    subgraphs = [
        out.table(
            layout("SubGraph"),
            tensors=_tensors(out, each.tensors, buffers),
            inputs=out.numbers(each.inputs),
            outputs=out.numbers(each.outputs),
            operators=out.positions([_operator(out, n, kinds.index((n.op, n.version))) for n in each.nodes]),
            name=out.string(f"subgraph_{index}" if index else "main"),
        )
        for index, each in enumerate(graphs)
    ]
    behind: list[bytes | memoryview] | None = (
        [] if sum(map(len, buffers.contents)) > _LARGEST_INSIDE else None
    )
    root = out.table(
        layout("Model"),
        version=schema.VERSION,
        operatorCodes=codes,
        subgraphs=out.positions(subgraphs),
        description=out.string("tflite-delegate-harness"),
        buffers=out.positions([out.table(layout("Buffer")), *_buffers(out, buffers.contents[1:], behind)]),
        signatureDefs=out.positions([_signature(out, each) for each in signatures]) if signatures else 0,
    )
    flatbuffer = out.finish(root, schema.FILE_IDENTIFIER)
    if behind is None:
        return flatbuffer
    flatbuffer += bytes(-len(flatbuffer) % ALIGNMENT)
    return b"".join([*moved(flatbuffer, len(flatbuffer)), *behind])


def _signature(out: Writer, signature: Signature) -> int:
    inputs, outputs = (
        [fb.TensorMapT(name, index) for name, index in side.items()]
        for side in (signature.inputs, signature.outputs)
    )
    return out.packed(fb.SignatureDefT(inputs, outputs, signature.name, signature.subgraph))


def _buffers(
    out: Writer, contents: Sequence[bytes | memoryview], behind: list[bytes | memoryview] | None
) -> Iterator[int]:
    """Given `behind`, it adds the larger contents to that, and their offsets count from its start."""
    offset = 0
    for content in contents:
        if behind is None or len(content) <= ALIGNMENT:
            yield out.table(layout("Buffer"), data=out.vector(content, len(content), _BUFFER_ALIGNMENT))
        else:
            padding = ALIGNMENT - offset % ALIGNMENT  # never none, since the offset 0 means "inside"
            behind += bytes(padding), content
            yield out.table(layout("Buffer"), offset=offset + padding, size=len(content))
            offset += padding + len(content)


def _tensors(out: Writer, tensors: Sequence[Tensor], buffers: _Buffers) -> int:
    """Writes the tensors, followed by those scales and zero points of blocks that are not among them."""
    needed = [each for t in tensors if t.blocks for each in (t.blocks.scales, t.blocks.zero_points) if each]
    indices: dict[Tensor, int] = {}
    if needed:
        listed = set(tensors)
        tensors = [*tensors, *(each for each in dict.fromkeys(needed) if each not in listed)]
        indices = {tensor: index for index, tensor in enumerate(tensors)}
    return out.positions([_tensor(out, tensor, buffers, indices) for tensor in tensors])


def _tensor(out: Writer, tensor: Tensor, buffers: _Buffers, indices: Mapping[Tensor, int]) -> int:
    blocks = tensor.blocks and _block_quantization(tensor.blocks, indices)
    if opaque := tensor.opaque:
        packed = copy(opaque.table)
        packed.name, packed.buffer = tensor.name, buffers.add(opaque.content) if opaque.content else 0
        packed.quantization = blocks or packed.quantization
        return out.packed(packed)
    buffer, sparsity = 0, None
    if tensor.data is not None:
        data = np.asarray(tensor.data, tensor.dtype)
        if tensor.sparsity:
            data, sparsity = sparse.compress(data, tensor.sparsity)
        buffer = buffers.add_constant(tensor, data)
    return out.table(
        layout("Tensor"),
        shape=out.numbers(tensor.shape),
        type=fb.TensorType.RESOURCE if tensor.resource else schema.ELEMENT_CODES[tensor.dtype, tensor.bits],
        buffer=buffer,
        name=out.string(tensor.name),
        quantization=_quantization(out, tensor.quantization) if tensor.quantization else out.packed(blocks),
        isVariable=tensor.variable,
        sparsity=out.packed(sparsity),
        shapeSignature=0 if tensor.signature is None else out.numbers(tensor.signature),
        hasRank=True,  # without it an empty shape means "rank unknown", not "scalar"
    )


def _quantization(out: Writer, quantization: Quantization) -> int:
    return out.table(
        layout("QuantizationParameters"),
        scale=out.numbers(quantization.scales, "f"),
        zeroPoint=out.numbers(quantization.zero_points, "q"),
        quantizedDimension=quantization.axis,
    )


def _block_quantization(blocks: BlockQuantization, indices: Mapping[Tensor, int]) -> Any:
    """Returns the bindings' QuantizationParametersT."""
    zero_points = indices[blocks.zero_points] if blocks.zero_points else OMITTED
    common = indices[blocks.scales], zero_points, blocks.block_size
    if blocks.axes is None:
        kind, details = fb.QuantizationDetails.BlockwiseQuantization, fb.BlockwiseQuantizationT(*common)
        details.blockShape = blocks.block_shape or None
    else:
        kind = fb.QuantizationDetails.MultiAxisQuantization
        details = fb.MultiAxisQuantizationT(*common, blocks.axes)
    return fb.QuantizationParametersT(detailsType=kind, details=details, quantizedDimension=blocks.axis)


def _operator(out: Writer, node: Node, code_index: int) -> int:
    if not (tables := node.foreign_options):
        union, (tag, table) = schema.table_of(node.op)[0], schema.pack_options(node.op, node.options)
        tables = {f"{union}Type": tag, union: table} if schema.writes_table(node.op, node.options) else {}
    return out.table(
        layout("Operator"),
        opcodeIndex=code_index,
        inputs=out.numbers(node.inputs),
        outputs=out.numbers(node.outputs),
        builtinOptionsType=tables.get("builtinOptionsType", 0),
        builtinOptions=out.packed(tables.get("builtinOptions")),
        customOptions=out.vector(node.custom_options, len(node.custom_options)) if node.custom_options else 0,
        intermediates=out.numbers(node.intermediates) if node.intermediates else 0,
        builtinOptions2Type=tables.get("builtinOptions2Type", 0),
        builtinOptions2=out.packed(tables.get("builtinOptions2")),
    )


def _operator_code(out: Writer, op: str, version: int) -> int:
    custom = op.startswith(CUSTOM)
    code = _builtin_code("CUSTOM" if custom else op)
    return out.table(
        layout("OperatorCode"),
        # Old readers know only this one-byte field, where 127 stands for every later code.
        deprecatedBuiltinCode=min(code, fb.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES),
        customCode=out.string(op.removeprefix(CUSTOM)) if custom else 0,
        version=version,
        builtinCode=code,
    )


def _builtin_code(op: str) -> int:
    if op in schema.OPERATOR_CODES:
        return schema.OPERATOR_CODES[op]
    if newer := re.fullmatch(r"builtin (\d+)", op):  # as the reader names a code that the bindings lack
        return int(newer[1])
    raise unknown("builtin operator", op, schema.OPERATOR_CODES)
