"""Graph to `.tflite` bytes. A case's hash covers them, so the order in which parts are written is fixed."""

import re
from copy import copy

import numpy as np
from ai_edge_litert import schema_py_generated as fb

from harness.errors import unknown
from harness.model import schema, sparse
from harness.model.flat import Writer, layout, little_endian
from harness.model.graph import CUSTOM, Graph, Node, Quantization, Tensor

_BUFFER_ALIGNMENT = 16  # the schema's force_align
_UNUSED = Graph((), (), (), ())


def write_model(graph: Graph) -> bytes:
    """Serializes the graph as it is. Whether its nodes make sense is for `harness.ops` to say."""
    out = Writer()
    buffers: list[bytes | None] = [None]  # by convention buffer 0 is empty and stands for "no data"
    numbered = {**graph.subgraphs(), 0: graph}
    graphs = [numbered.get(index, _UNUSED) for index in range(max(numbered) + 1)]
    kinds = list(dict.fromkeys([(node.op, node.version) for each in graphs for node in each.nodes]))
    codes = out.positions([_operator_code(out, *kind) for kind in kinds])
    subgraphs = [
        out.table(
            layout("SubGraph"),
            tensors=out.positions([_tensor(out, tensor, buffers) for tensor in each.tensors]),
            inputs=out.numbers(each.inputs),
            outputs=out.numbers(each.outputs),
            operators=out.positions([_operator(out, n, kinds.index((n.op, n.version))) for n in each.nodes]),
            name=out.string(f"subgraph_{index}" if index else "main"),
        )
        for index, each in enumerate(graphs)
    ]
    model = out.table(
        layout("Model"),
        version=schema.VERSION,
        operatorCodes=codes,
        subgraphs=out.positions(subgraphs),
        description=out.string("tflite-delegate-harness"),
        buffers=out.positions([_buffer(out, content) for content in buffers]),
    )
    return out.finish(model, schema.FILE_IDENTIFIER)


def _buffer(out: Writer, content: bytes | None) -> int:
    data = 0 if content is None else out.vector(content, len(content), _BUFFER_ALIGNMENT)
    return out.table(layout("Buffer"), data=data)


def _tensor(out: Writer, tensor: Tensor, buffers: list[bytes | None]) -> int:
    if foreign := tensor.foreign:
        packed = copy(foreign.table)
        packed.name, packed.buffer = tensor.name, len(buffers)
        buffers.append(foreign.content or None)
        if foreign.parameters:
            packed.quantization = copy(packed.quantization)
            details = packed.quantization.details = copy(packed.quantization.details)
            details.scales, details.zeroPoints = foreign.parameters
        return out.packed(packed)
    buffer, sparsity = 0, None
    if tensor.data is not None:
        data = np.asarray(tensor.data, tensor.dtype)
        if tensor.sparsity:
            data, sparsity = sparse.compress(data, tensor.sparsity)
        if tensor.int4:
            halves = np.append(data, np.zeros(data.size % 2, np.int8)).view(np.uint8) & 15
            data = halves[::2] | halves[1::2] << 4
        buffer = len(buffers)
        buffers.append(little_endian(data))
    return out.table(
        layout("Tensor"),
        shape=out.numbers(tensor.shape),
        type=fb.TensorType.INT4 if tensor.int4 else schema.TYPE_CODES[tensor.dtype],
        buffer=buffer,
        name=out.string(tensor.name),
        quantization=_quantization(out, tensor.quantization) if tensor.quantization else 0,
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


def _operator(out: Writer, node: Node, code_index: int) -> int:
    tag, table = (0, None) if node.foreign_options else schema.pack_options(node.op, node.options)
    if table and not schema.writes_table(node.op, node.options):
        tag, table = 0, None
    return out.table(
        layout("Operator"),
        opcodeIndex=code_index,
        inputs=out.numbers(node.inputs),
        outputs=out.numbers(node.outputs),
        builtinOptionsType=node.foreign_options.get("builtinOptionsType", tag),
        builtinOptions=out.packed(node.foreign_options.get("builtinOptions", table)),
        customOptions=out.vector(node.custom_options, len(node.custom_options)) if node.custom_options else 0,
        intermediates=out.numbers(node.intermediates) if node.intermediates else 0,
        builtinOptions2Type=node.foreign_options.get("builtinOptions2Type", 0),
        builtinOptions2=out.packed(node.foreign_options.get("builtinOptions2")),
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
