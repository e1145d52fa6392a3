"""What the mutants of layers with weights are written with.

A slip is `function(call)`. It returns the wrong output, or None outside its regime.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from unittest import mock

import numpy as np

from harness.backends.convolution import scaling
from harness.backends.convolution.layout import kernel_of, layout_of
from harness.backends.cpu_ref import CpuRef
from harness.backends.cpu_ref import convolution as reference
from harness.backends.cpu_ref.unary import activated
from harness.errors import InvalidModel
from harness.model import read_model
from harness.ops.shared import lstm_rules
from harness.ops.shared.product_operands import dilations, is_dynamic, roles, strides
from mutation.entries import mutant, right

CONV, DEPTHWISE, TRANSPOSED, CONV_3D = "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "CONV_3D"
TRANSPOSED_3D = "CONV_3D_TRANSPOSE"
DENSE, MATMUL = "FULLY_CONNECTED", "BATCH_MATMUL"
SVDF, LSTM, SEQUENCE = "SVDF", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"
PLANAR, LSTMS = (CONV, DEPTHWISE, TRANSPOSED), (LSTM, SEQUENCE)
BIASED = (*PLANAR, DENSE)
QUANTIZABLE = (*BIASED, MATMUL)
GEMMS = (CONV, TRANSPOSED, DENSE, MATMUL)
FUSED = "fused_activation_function"
_MEMORIES = {}


def cut(values, bits):
    """Rounded to this many significant bits."""
    fraction, exponent = np.frexp(np.asarray(values, np.float64))
    return np.ldexp(np.rint(fraction * 2**bits), exponent - bits)


def wrapped(values, bits):
    return (np.asarray(values, np.int64) + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def quantized(tensor, **changes):
    return replace(tensor, quantization=replace(tensor.quantization, **changes))


class _Call:
    def __init__(self, node, inputs):
        self.node, self.inputs, self.options, self.out = node, inputs, node.options, node.outputs[0]
        self.tensors = node.spread(node.inputs)

    @property
    def memory(self):
        """A dictionary that lasts until the next model is loaded."""
        return _MEMORIES.setdefault(self.out, {})

    def run_with(self, arrays=(), tensors=(), out=None, **options):
        """What CpuRef computes with other arrays and tensors, by position, and other options."""
        arrays, tensors = dict(arrays), dict(tensors)
        inputs = [
            x if at not in arrays or x is None else np.asarray(arrays[at]).astype(x.dtype, copy=False)
            for at, x in enumerate(self.inputs)
        ]
        declared = [
            replace(tensors.get(at, each), data=None) if at in arrays else tensors.get(at, each)
            for at, each in enumerate(self.tensors)
            if each
        ]
        outputs = (out or self.out, *self.node.outputs[1:])
        return right(
            self.node, *inputs, inputs=tuple(declared), outputs=outputs, options=self.options | options
        )

    def patched(self, module, name, function):
        """What CpuRef computes with `function(original, *arguments)` in place of one of its own."""
        original = getattr(module, name)
        with mock.patch.object(module, name, lambda *arguments: function(original, *arguments)):
            return self.run_with()


class Product(_Call):
    """One call of a convolution or a matrix product."""

    def __init__(self, node, inputs):
        super().__init__(node, inputs)
        self.x, self.w, self.b = roles(node.op, inputs)
        self.x_tensor, self.w_tensor, _ = roles(node.op, self.tensors)
        self.layout = layout_of(node, self.x.shape, self.w.shape)
        self.channels, self.terms = self.layout.channels, self.layout.taps * self.layout.depth
        self.dynamic, self.window = is_dynamic(node), self.w.shape[1:3]
        self.activation = self.options.get(FUSED, "NONE")
        self.rows = int(np.prod(self.layout.output[:-1]))
        self.empty = not (self.rows and self.channels and self.x.size and self.w.size)

    strides = property(lambda self: strides(self.node))
    dilations = property(lambda self: dilations(self.node))
    scales = property(lambda self: scaling.weight_scales(self.node))
    factors = property(lambda self: self.x_tensor.scale * self.scales / self.out.scale)

    def run(self, x=None, w=None, b=None, x_tensor=None, w_tensor=None, **others):
        places = roles(self.node.op, range(4))
        arrays = {at: each for at, each in zip(places, (x, w, b), strict=True) if each is not None}
        tensors = {at: each for at, each in zip(places, (x_tensor, w_tensor), strict=False) if each}
        return self.run_with(arrays, tensors, **others)

    def with_scales(self, scales):
        return self.run(w_tensor=quantized(self.w_tensor, scales=tuple(np.asarray(scales, float).tolist())))

    @cached_property
    def centred(self):
        """The input and the weights less their zero points."""
        zeros = scaling.zero_points(self.node)
        return self.x.astype(np.float64) - zeros[0], self.w.astype(np.float64) - zeros[1]

    def sums(self, x=None, w=None):
        """Of products of centred values, without the bias. Not for dynamic range."""
        x, w = (given if given is not None else own for given, own in zip((x, w), self.centred, strict=True))
        fed = tuple(replace(t, data=None) if t is self.w_tensor else t for t in self.node.inputs)
        kernel = kernel_of(replace(self.node, inputs=fed), lambda _, w: w, lambda *a: reference._sums(*a[:3]))
        operands = (self.inputs[0], w, x) if self.node.op in (TRANSPOSED, TRANSPOSED_3D) else (x, w)
        return kernel(*operands).reshape(self.layout.output)

    @property
    def bias(self):
        return np.zeros(self.channels) if self.b is None else self.b.ravel().astype(np.float64)

    def totals(self):
        return self.sums() + self.bias

    def finish(self, totals):
        if self.out.dtype.kind == "f":
            return activated(self.node, totals).astype(self.out.dtype)
        return reference._to_output(scaling.scaling(self.node))(totals.astype(np.int64))

    def codes(self, steps):
        """From whole steps of the output."""
        k = scaling.scaling(self.node)
        return np.clip(steps + k.zero_point, k.low, k.high).astype(self.out.dtype)

    def without_depth(self, lost):
        """Without these places along the summed channels."""
        axis = {CONV_3D: -2, MATMUL: -1 if self.options.get("adj_y") else -2}.get(self.node.op, -1)
        w = self.w.copy()
        np.moveaxis(w, axis, 0)[lost] = scaling.zero_points(self.node)[1]
        return self.run(w=w)


class Recurrence(_Call):
    """One call of SVDF or of an LSTM. Its `run_with` advances the state, so a slip calls that once."""

    def __init__(self, node, inputs):
        super().__init__(node, inputs)
        self.x, self.basic, self.empty = inputs[0], lstm_rules.is_basic(node), not inputs[0].size
        self.dynamic = self.x.dtype.kind == "f" and inputs[2].dtype.kind != "f"
        self.time_axis = 0 if self.options.get("time_major") else 1
        self.batch = self.x.shape[1 - self.time_axis]
        if node.op != SVDF and not self.basic:
            self.given = lstm_rules.named(inputs)
            self.cells = len(inputs[2])

    def changed(self, positions, function):
        """With `function` applied to a copy of each of these inputs that the node has."""
        present = [at for at in positions if at < len(self.inputs) and self.inputs[at] is not None]
        return self.run_with({at: function(self.inputs[at].copy()) for at in present})


_parsed = lru_cache(maxsize=1)(read_model)


class _SharedReading(CpuRef):
    """Mutants get a case one after another, and reading its model takes most of their time."""

    def load(self, model):
        _MEMORIES.clear()
        return self.load_graph(_parsed(model))


def slip(kind, ops, types="float32", *, dynamic=False, basic=False):
    """A float32 slip is in the kernel for float weights, or with `dynamic` in that for quantized ones."""

    def add(function):
        def kernel(node, *inputs):
            call = (Recurrence if node.op in (SVDF, *LSTMS) else Product)(node, inputs)
            mine = not call.empty and call.dynamic == dynamic and lstm_rules.is_basic(node) == basic
            wrong = function(call) if mine else None
            return right(node, *inputs) if wrong is None else wrong

        backend = type(function.__name__, (_SharedReading,), {"__module__": function.__module__})
        backend.kernel(ops, types)(kernel)
        return mutant(kind, ops, types)(backend)

    return add


def same_padding(size, taps, stride):
    total = max((-(-size // stride) - 1) * stride + taps - size, 0)
    return total // 2, total - total // 2


def is_same_and_undilated(c):
    return c.options["padding"] == "SAME" and tuple(c.dilations) == (1, 1)


def zeroing(where):
    def change(array):
        array[where] = 0
        return array

    return change


def read_as(c, **options):
    """Where that leaves the output's shape as it is."""
    with suppress(InvalidModel):
        if (y := c.run(**options)).shape == c.layout.output:
            return y


def inputs_with(node, position, **changes):
    """The node's inputs, with these fields of one changed."""
    return tuple(replace(t, **changes) if i == position else t for i, t in enumerate(node.inputs))


def with_operand(node, position, values, *inputs):
    """CpuRef's result with other values for one operand, be it constant or fed."""
    data = None if node.inputs[position].data is None else values
    fed = (*inputs[:position], values, *inputs[position + 1 :])
    return right(node, *fed, inputs=inputs_with(node, position, data=data, shape=values.shape))


def with_weight_scales(node, scales, *inputs):
    quantization = replace(node.inputs[1].quantization, scales=tuple(scales))
    return right(node, *inputs, inputs=inputs_with(node, 1, quantization=quantization))


def last_channels_unbiased(c, count):
    return c.finish(c.sums() + c.bias * (np.arange(c.channels) < c.channels - count))
