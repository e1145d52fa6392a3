"""Models of one node that no record has checked."""

from dataclasses import replace

import numpy as np

from harness.model import Graph, Node, Quantization, Tensor, write_model


def described(x, scale=None, zero_point=0, axis=0, constant=False, **fields):
    """A tensor like this array. A list of scales is per channel."""
    x, scales = np.asarray(x), tuple(np.float32(scale).ravel().tolist())
    zero_points = tuple(np.broadcast_to(zero_point, len(scales)).tolist())
    quantization = None if scale is None else Quantization(scales, zero_points, axis)
    return Tensor("t", x.dtype, x.shape, quantization, x if constant else None, **fields)


def raw_model(op, inputs, output, **options):
    """Each operand is a tensor, or an array that stands for a tensor like it. The output is one too."""
    tensors = [each if isinstance(each, Tensor) else described(each) for each in (*inputs, output)]
    named, last = tuple(replace(t, name=f"t{i}") for i, t in enumerate(tensors)), len(inputs)
    fed = tuple(i for i in range(last) if named[i].data is None)
    return write_model(Graph(named, (Node(op, tuple(range(last)), (last,), options),), fed, (last,)))
