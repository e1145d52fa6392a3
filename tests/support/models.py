"""Small models for tests."""

from collections.abc import Mapping
from dataclasses import is_dataclass

import numpy as np
from flatbuffers import flexbuffers

from harness.model import BlockQuantization, Graph, Model, Node, Quantization, Signature, Tensor, write_model
from harness.ops.builder import GraphBuilder, outputs_for


def tensor(name, shape=(4,), dtype="float32", quantization=None, **fields):
    parameters = Quantization.per_tensor(*quantization) if quantization else None
    return Tensor(name, np.dtype(dtype), tuple(shape), parameters, **fields)


def plain(value):
    """A graph or a model as values that `==` compares whole."""
    if is_dataclass(value):
        return plain(vars(value))
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return [plain(each) for each in value]
    return (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value


def one_node(op, *inputs, quantization=None, **options):
    """A model for these arrays. `quantization` has (scale, zero point) for each input, then the output."""
    parameters = quantization or [None] * (len(inputs) + 1)
    operands = [tensor(f"in{i}", x.shape, x.dtype, parameters[i]) for i, x in enumerate(inputs)]
    output = tensor("out", np.broadcast_shapes(*(x.shape for x in inputs)), inputs[0].dtype, parameters[-1])
    builder = GraphBuilder()
    builder.add(op, operands, output, options)
    return write_model(builder.graph(output))


def run_one(backend, op, *inputs, **keywords):
    (output,) = backend.load(one_node(op, *inputs, **keywords)).run(list(inputs))
    return output


def f32(*values):
    return np.array(values, np.float32)


def model_of(op, *inputs, lowered=False, **options):
    """For any operator. None leaves an optional input out."""
    operands = [x if x is None else tensor(f"in{i}", x.shape, x.dtype) for i, x in enumerate(inputs)]
    builder, outputs = GraphBuilder(), outputs_for(op, operands, options, ["out0", "out1", "out2"])
    builder.add(op, operands, outputs, options, lowered)
    return write_model(builder.graph(*outputs))


def run_all(backend, op, *inputs, **keywords):
    return backend.load(model_of(op, *inputs, **keywords)).run([x for x in inputs if x is not None])


def dense_layer(weights):
    """A FULLY_CONNECTED from float32 to float32."""
    rows, depth = weights.shape
    tensors = tensor("x", (1, depth)), weights, tensor("y", (1, rows))
    return Graph(tensors, (Node("FULLY_CONNECTED", (0, 1, -1), (2,)),), (0,), (2,))


def blockwise_weights(codes, scales, bits=4):
    scales = tensor("scales", scales.shape, scales.dtype, data=scales)
    blocks = BlockQuantization(scales, block_size=codes.shape[1] // scales.shape[1])
    return tensor("w", codes.shape, codes.dtype, data=codes, bits=bits, blocks=blocks)


def two_signatures():
    """`project` has blockwise weights of 1, with the scales 1, 2, 4 and 8. `subtract` is a composite."""
    project = dense_layer(blockwise_weights(np.ones((2, 64), np.int8), np.float16([[1, 2], [4, 8]])))
    tensors, wiring = tuple(map(tensor, "abc")), ((0, 1), (2,))
    decomposition = Graph(tensors, (Node("SUB", *wiring),), *wiring)
    options = {"name": "test.subtract", "decomposition_subgraph_index": 2, "version": 3}
    options["composite_attributes"] = bytes(flexbuffers.Dumps({"epsilon": 0.5}))
    subtract = Graph(tensors, (Node("STABLEHLO_COMPOSITE", *wiring, options),), *wiring, {2: decomposition})
    signatures = (
        Signature("project", 0, {"row": 0}, {"projected": 2}),
        Signature("subtract", 1, {"right": 1, "left": 0}, {"difference": 2}),
    )
    return Model((project, subtract, decomposition), signatures)
