"""The smallest inputs of the faults that only `fuzz` finds in WebGpu and OpenVino, by their causes' names."""

from dataclasses import replace
from itertools import count

import numpy as np
from models import tensor

from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.model import Quantization
from harness.ops.builder import GraphBuilder, outputs_for

_ONE_PIXEL = {"padding": "SAME", "stride_w": 1, "stride_h": 1}


class _Model:
    def __init__(self):
        self._builder, self._fed = GraphBuilder(), {}
        self._names = (f"t{number}" for number in count())

    def constant(self, values, dtype="float32", scale=None):
        data = np.array(values, dtype)
        return tensor(next(self._names), data.shape, dtype, scale and (scale, 0), data=data)

    def input(self, values, dtype="float32", scale=None):
        x = self.constant(values, dtype, scale)
        self._fed[x.name] = x.data
        return replace(x, data=None)

    def op(self, op, *inputs, scale=None, **options):
        """Returns the last output. `scale` is that of a quantized one."""
        names = [next(self._names) for _ in range(options.get("num_splits", 1))]
        parameters = scale and Quantization.per_tensor(scale, 0)
        outputs = [replace(y, quantization=parameters) for y in outputs_for(op, inputs, options, names)]
        self._builder.add(op, inputs, outputs, options)
        return outputs[-1]

    def with_inputs(self, *outputs):
        graph = self._builder.graph(*outputs)
        return ModelWithInputs(graph, (tuple(self._fed[graph.tensors[i].name] for i in graph.inputs),))


def smallest_input(backend, cause):
    model = _Model()
    outputs = FUZZED[backend][cause](model)
    return model.with_inputs(*(outputs if isinstance(outputs, tuple) else [outputs]))


def _concatenation_of_an_output(m):
    y = m.op("ABS", m.input([1]))
    return y, m.op("CONCATENATION", y, axis=0)


def _select_from_one_tensor(m):
    x = m.input([1])
    return m.op("SELECT", m.input([True], "bool"), x, x)


def _fed_depthwise_weights(m):
    operands = m.input([[[[1]]]]), m.input([[[[1, 1]]]]), m.constant([0, 0])
    return m.op("DEPTHWISE_CONV_2D", *operands, depth_multiplier=2, **_ONE_PIXEL)


def _convolution_of_a_later_part(m):
    second = m.op("SPLIT", m.constant(3, "int32"), m.input([[[[127, 254]]]]), num_splits=2)
    weights = m.constant([[[[2]]], [[[4]]]], "int8", 0.5)
    return m.op("CONV_2D", second, weights, m.constant([0, 0]), **_ONE_PIXEL)


def _transposed(m, matrix):
    return m.op("TRANSPOSE", m.input(matrix), m.constant([1, 0], "int32"))


def _padded_batch(m):
    block, paddings = m.constant([2, 1], "int32"), m.constant([[0, 1], [0, 0]], "int32")
    return m.op("SPACE_TO_BATCH_ND", m.input([[[[1]]], [[[2]]]]), block, paddings)


def _int16_sum(m, scale):
    return m.op("ADD", m.input([30000], "int16", scale), m.input([30000], "int16", scale), scale=scale)


def _minimum_of_a_constant(m):
    x = m.constant([[3]], "int8", 0.5)
    for axis in (0, 1):
        x = m.op("REDUCE_MIN", x, m.constant([axis], "int32"), scale=0.5, keep_dims=True)
    return x


FUZZED = {
    "WebGpu": {
        "ADD-float32-fuzz_alone": lambda m: m.op("ADD", m.input([1, 2]), m.constant([[[[10]]]])),
        "MAXIMUM-float32-fuzz_alone": lambda m: m.op("MAXIMUM", m.input([[0], [0]]), m.constant([[1], [2]])),
        "PAD-float32-fuzz_alone": lambda m: m.op(
            "PAD", m.input([[[[1]]]]), m.constant([[1, 0], [0, 0], [0, 0], [0, 0]], "int32")
        ),
        "CONCATENATION-float32-fuzz_in_a_graph-tapped": _concatenation_of_an_output,
        "DEQUANTIZE-float16-fuzz_alone-constant": lambda m: m.op("DEQUANTIZE", m.constant([1], "float16")),
        "DEPTHWISE_CONV_2D-float32-fuzz_alone": _fed_depthwise_weights,
        "EMBEDDING_LOOKUP-qint8-fuzz_alone": lambda m: m.op(
            "EMBEDDING_LOOKUP", m.input([0], "int32"), m.input([[1]], "int8", 1), scale=1
        ),
        "SELECT-float32-fuzz_alone-same_tensor_twice": _select_from_one_tensor,
        "PRELU-float32-fuzz_alone": lambda m: m.op(
            "PRELU", m.input(-np.ones((2, 2, 1, 1))), m.constant([[[2]], [[2]]])
        ),
    },
    "OpenVino": {
        "CONV_2D-float32-fuzz_with_SPLIT": _convolution_of_a_later_part,
        "LOG_SOFTMAX-float32-fuzz_with_TRANSPOSE": lambda m: m.op("LOG_SOFTMAX", _transposed(m, [[0], [0]])),
        "SUM-float32-fuzz_with_TRANSPOSE": lambda m: m.op(
            "SUM", _transposed(m, [[1, 2]]), m.constant([0, 0], "int32")
        ),
        "SPACE_TO_BATCH_ND-float32-fuzz_alone": _padded_batch,
        "ADD-qint16-fuzz_in_a_graph": lambda m: m.op("RELU", _int16_sum(m, 0.5), scale=1),
        "ADD-qint16-fuzz_alone": lambda m: _int16_sum(m, 1),
        "ADD-qint8-fuzz_alone-wrong_shape": lambda m: m.op(
            "ADD", m.constant([1], "int8", 0.5), m.input(2, "int8", 0.5), scale=0.5
        ),
        "BATCH_MATMUL-float32-fuzz_alone-constant": lambda m: m.op(
            "BATCH_MATMUL",
            m.constant([[0, 127], [0, 0]]),
            m.constant([[2, 0], [0, 2]], "int8", 0.5),
            adj_x=True,
        ),
        "REDUCE_MIN-qint8-fuzz_with_REDUCE_MIN-constant": _minimum_of_a_constant,
    },
}
