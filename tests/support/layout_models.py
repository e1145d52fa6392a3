"""Models of one node that moves data, which need not be valid."""

import numpy as np
from models import tensor

from harness.model import Graph, Node, write_model
from harness.ops import OPERATORS
from harness.ops.builder import operation


def counted(*shape, dtype="float32"):
    """1, 2, 3 and so on."""
    return np.arange(1, np.prod(shape, dtype=int) + 1).astype(dtype).reshape(shape)


def layout_model(op, *operands, outputs=((),), quantization=None, dtype=None, fed=False, **options):
    """An array is an input, and anything else an int32 constant unless it is `fed`.

    `outputs` has their shapes; () leaves one open. `quantization` is for each array, then for the outputs.
    """
    arrays = [x for x in operands if isinstance(x, np.ndarray)]
    parameters = iter(quantization or [None] * (len(arrays) + 1))
    inputs = [
        tensor(f"in{i}", x.shape, x.dtype, next(parameters))
        if isinstance(x, np.ndarray)
        else tensor(f"in{i}", np.shape(x), "int32", data=None if fed else np.array(x, np.int32))
        for i, x in enumerate(operands)
    ]
    last = next(parameters)
    results = [tensor(f"out{i}", shape, dtype or arrays[0].dtype, last) for i, shape in enumerate(outputs)]
    enough = len(inputs) > OPERATORS[op].data_input
    version = OPERATORS[op].version(operation(op, inputs, results, options)) if enough else 1
    indices = tuple(range(len(inputs) + len(results)))
    node = Node(op, indices[: len(inputs)], indices[len(inputs) :], options, version)
    given = tuple(i for i, each in enumerate(inputs) if each.data is None)
    return write_model(Graph((*inputs, *results), (node,), given, node.outputs))


def run_layout(backend, op, *operands, fed=False, **keywords):
    feed = [
        x if isinstance(x, np.ndarray) else np.array(x, np.int32)
        for x in operands
        if fed or isinstance(x, np.ndarray)
    ]
    return backend.load(layout_model(op, *operands, fed=fed, **keywords)).run(feed)
