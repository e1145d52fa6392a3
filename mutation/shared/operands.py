"""What slips in kernels that move data have in common."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from mutation.entries import right

_KEPT = WeakKeyDictionary()


def altered(node, inputs, place, value, **options):
    """What CpuRef computes with another value for one operand, also if that sets the shape."""
    value = np.asarray(value, inputs[place].dtype)
    tensors, inputs = list(node.inputs), list(inputs)
    tensors[place], inputs[place] = replace(tensors[place], shape=value.shape, data=value), value
    return right(node, *inputs, inputs=tuple(tensors), options={**node.options, **options})


def kept(node):
    """A dictionary that lives as long as the node's session."""
    return _KEPT.setdefault(node.outputs[0], {})


def zeroed(y, index):
    """A result with a part that the kernel did not write."""
    y = np.array(y)
    y[index] = 0
    return y


def through(y, dtype):
    return np.asarray(y).astype(dtype).astype(y.dtype)


def if_it_fits(wrong, y):
    """The runtime sizes the output, so a slip shows in the values only."""
    return wrong.reshape(y.shape) if wrong.size == y.size else y


def rescaled(node, xs, rounded):
    """A uint8 CONCATENATION through real values."""
    y = node.output
    steps = [(x - float(t.zero_point)) * t.scale / y.scale for x, t in zip(xs, node.inputs, strict=True)]
    codes = [np.asarray((rounded(each) + y.zero_point).clip(0, 255), np.uint8) for each in steps]
    return right(node, *codes, inputs=(y,) * len(xs))
