"""Graph to `.tflite` bytes."""

import re
from copy import copy
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as fb

from harness.errors import unknown
from harness.model import schema, sparse
from harness.model.graph import CUSTOM, Array, Graph, Node, Tensor

_BUFFER_ALIGNMENT = 16  # the schema's force_align, which the generated bindings ignore


class _AlignedBuffer:
    """Stands in for `BufferT`."""

    def __init__(self, data: Array) -> None:
        self._bytes = data.astype(data.dtype.newbyteorder("<"), copy=False).tobytes()

    def Pack(self, builder: Any) -> Any:  # noqa: N802 - the bindings call it by this name
        builder.Prep(_BUFFER_ALIGNMENT, len(self._bytes))
        vector = builder.CreateByteVector(self._bytes)
        fb.BufferStart(builder)
        fb.BufferAddData(builder, vector)
        return fb.BufferEnd(builder)


def write_model(graph: Graph) -> bytes:
    """Serializes the graph as it is. Whether its nodes make sense is for `harness.ops` to say."""
    buffers: list[Any] = [fb.BufferT()]  # by convention buffer 0 is empty and stands for "no data"
    numbered = {**graph.subgraphs(), 0: graph}
    graphs = [numbered.get(index, Graph((), (), (), ())) for index in range(max(numbered) + 1)]
    kinds = list(dict.fromkeys((node.op, node.version) for each in graphs for node in each.nodes))
    subgraphs = [
        fb.SubGraphT(
            name=f"subgraph_{index}" if index else "main",
            tensors=[_tensor(tensor, buffers) for tensor in each.tensors],
            inputs=list(each.inputs),
            outputs=list(each.outputs),
            operators=[_operator(node, kinds.index((node.op, node.version))) for node in each.nodes],
        )
        for index, each in enumerate(graphs)
    ]
    model = fb.ModelT(
        version=schema.VERSION,
        description="tflite-delegate-harness",
        operatorCodes=[_operator_code(*kind) for kind in kinds],
        subgraphs=subgraphs,
        buffers=buffers,
    )
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), file_identifier=schema.FILE_IDENTIFIER)
    return bytes(builder.Output())


def _tensor(tensor: Tensor, buffers: list[Any]) -> Any:
    if foreign := tensor.foreign:
        packed = copy(foreign.table)
        packed.name, packed.buffer = tensor.name, len(buffers)
        buffers.append(
            _AlignedBuffer(np.frombuffer(foreign.content, np.uint8)) if foreign.content else fb.BufferT()
        )
        return packed
    packed = fb.TensorT(
        name=tensor.name,
        type=fb.TensorType.INT4 if tensor.int4 else schema.TYPE_CODES[tensor.dtype],
        shape=list(tensor.shape),
        shapeSignature=None if tensor.signature is None else list(tensor.signature),
        hasRank=True,  # without it an empty shape means "rank unknown", not "scalar"
        isVariable=tensor.variable,
    )
    if tensor.data is not None:
        data = np.asarray(tensor.data, tensor.dtype)
        if tensor.sparsity:
            data, packed.sparsity = sparse.compress(data, tensor.sparsity)
        if tensor.int4:
            halves = np.append(data, np.zeros(data.size % 2, np.int8)).view(np.uint8) & 15
            data = halves[::2] | halves[1::2] << 4
        packed.buffer = len(buffers)
        buffers.append(_AlignedBuffer(data))
    if quantization := tensor.quantization:
        packed.quantization = fb.QuantizationParametersT(
            scale=list(quantization.scales),
            zeroPoint=list(quantization.zero_points),
            quantizedDimension=quantization.axis,
        )
    return packed


def _operator(node: Node, code_index: int) -> Any:
    tag, table = (0, None) if node.foreign_options else schema.pack_options(node.op, node.options)
    return fb.OperatorT(
        opcodeIndex=code_index,
        inputs=list(node.inputs),
        outputs=list(node.outputs),
        intermediates=list(node.intermediates) or None,
        customOptions=np.frombuffer(node.custom_options, np.uint8) if node.custom_options else None,
        **(node.foreign_options or {"builtinOptionsType": tag, "builtinOptions": table}),
    )


def _operator_code(op: str, version: int) -> Any:
    if op.startswith(CUSTOM):
        packed = _operator_code("CUSTOM", version)
        packed.customCode = op.removeprefix(CUSTOM)
        return packed
    newer = re.fullmatch(r"builtin (\d+)", op)  # as the reader names a code that the bindings lack
    if not newer and op not in schema.OPERATOR_CODES:
        raise unknown("builtin operator", op, schema.OPERATOR_CODES)
    code = int(newer[1]) if newer else schema.OPERATOR_CODES[op]
    # Old readers know only the one-byte field, where 127 stands for every later code.
    one_byte = min(code, fb.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
    return fb.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=one_byte, version=version)
