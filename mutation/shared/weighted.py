"""[]"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from harness.errors import InvalidModel
from mutation.entries import right
from mutation.shared.layers import CONV, DENSE, MATMUL, TRANSPOSED

GEMMS = (CONV, TRANSPOSED, DENSE, MATMUL)


def read_as(c, **options):
    """Where that leaves the output's shape as it is."""
    with suppress(InvalidModel):
        if (y := c.run(**options)).shape == c.layout.output:
            return y


def with_operand(node, position, **changes):
    """The node's inputs, with these fields of one changed."""
    return tuple(replace(t, **changes) if i == position else t for i, t in enumerate(node.inputs))


def using(node, position, values, *inputs):
    """CpuRef's result with other values for one operand, be it constant or fed."""
    data = None if node.inputs[position].data is None else values
    fed = (*inputs[:position], values, *inputs[position + 1 :])
    return right(node, *fed, inputs=with_operand(node, position, data=data, shape=values.shape))


def rescaled(node, scales, *inputs):
    quantization = replace(node.inputs[1].quantization, scales=tuple(scales))
    return right(node, *inputs, inputs=with_operand(node, 1, quantization=quantization))


def last_channels_unbiased(c, count):
    return c.finish(c.sums() + c.bias * (np.arange(c.channels) < c.channels - count))
