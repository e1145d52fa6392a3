"""The smallest inputs of the faults that one plain node cannot describe.

A record names each as its `builder`. Each returns fields of a `SmallestInput`.
"""

from dataclasses import replace
from itertools import count

import numpy as np
from models import f32, tensor
from pooling_models import image, layer, window
from product_models import model_of
from recurrent_models import (
    bidirectional_lstm,
    bidirectional_rnn,
    integer_lstm,
    lstm,
    svdf,
    svdf_with_an_int8_state,
)
from single_nodes import described, raw_model
from stablehlo_models import ELEMENTS, stablehlo_model

from harness.accuracy.profiles import STANDARD
from harness.cases import Case
from harness.cases.shared import odml
from harness.cases.shared.subgraphs import Builder
from harness.model import Graph, Node, Quantization, Sparsity, write_model
from harness.ops.builder import GraphBuilder, outputs_for

i8, i16 = np.int8, np.int16
_ONE = np.ones((1, 1), np.float32)


def _run(model, *inputs, **fields):
    return {"model": model, "runs": [list(inputs)], **fields}


class _Graph:
    """Collects nodes, and the values of the inputs that they read."""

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

    def run(self, *outputs):
        graph = self._builder.graph(*outputs)
        return _run(write_model(graph), *(self._fed[graph.tensors[i].name] for i in graph.inputs))


# Several nodes


def in_place_behind_a_view():
    g = _Graph()
    ten = g.constant([10])
    p = g.op("ADD", g.op("ABS", g.input([1, 2])), ten)
    view = g.op("RESHAPE", p, g.constant([2], "int32"))
    return g.run(g.op("SUB", g.op("ADD", view, ten), p))


def maximum_of_zeros():
    g = _Graph()
    zeros = g.op("MUL", g.input([1, 2]), g.constant(0))
    return g.run(g.op("MAXIMUM", zeros, g.input([3])))


def scaled_sum():
    g = _Graph()
    total = g.op("SUM", g.input([1, 3], "float16"), g.constant([0], "int32"))
    return g.run(g.op("MUL", total, g.constant(2, "float16")))


def pool_behind_clamps():
    g = _Graph()
    clamped = g.op("RELU", g.op("RELU", g.input(image([2, 3]))))
    return g.run(g.op("MAX_POOL_2D", clamped, **window((1, 1))))


def weights_as_a_factor():
    g, square = _Graph(), [[1, 2], [3, 4]]
    weights = g.constant(square, "int8", 1)
    y = g.op("FULLY_CONNECTED", g.input(square, "int8", 1), weights, scale=1)
    return g.run(g.op("MUL", y, weights, scale=1))


def squared_after_transpose():
    g = _Graph()
    r = g.op("TRANSPOSE", g.input([[[1, 2]], [[3, 4]]]), g.constant([1, 0, 2], "int32"))
    return g.run(g.op("BATCH_MATMUL", r, r))


def concatenation_of_an_output():
    g = _Graph()
    y = g.op("ABS", g.input([1]))
    return g.run(y, g.op("CONCATENATION", y, axis=0))


def select_from_one_tensor():
    g = _Graph()
    x = g.input([1])
    return g.run(g.op("SELECT", g.input([True], "bool"), x, x))


def convolution_of_a_later_part():
    g = _Graph()
    second = g.op("SPLIT", g.constant(3, "int32"), g.input([[[[127, 254]]]]), num_splits=2)
    weights, bias = g.constant([[[[2]]], [[[4]]]], "int8", 0.5), g.constant([0, 0])
    return g.run(g.op("CONV_2D", second, weights, bias, padding="SAME", stride_w=1, stride_h=1))


def _transposed(g, matrix):
    return g.op("TRANSPOSE", g.input(matrix), g.constant([1, 0], "int32"))


def log_softmax_after_transpose():
    g = _Graph()
    return g.run(g.op("LOG_SOFTMAX", _transposed(g, [[0], [0]])))


def repeated_axis_after_transpose():
    g = _Graph()
    return g.run(g.op("SUM", _transposed(g, [[1, 2]]), g.constant([0, 0], "int32")))


def relu_of_a_large_int16_sum():
    g = _Graph()
    total = g.op("ADD", g.input([30000], "int16", 0.5), g.input([30000], "int16", 0.5), scale=0.5)
    return g.run(g.op("RELU", total, scale=1))


def minimum_of_a_constant():
    g = _Graph()
    x = g.constant([[3]], "int8", 0.5)
    for axis in (0, 1):
        x = g.op("REDUCE_MIN", x, g.constant([axis], "int32"), scale=0.5, keep_dims=True)
    return g.run(x)


# Sparse constants and fed weights


def densify_as_an_output():
    sparse = described(f32(0, 1), constant=True, sparsity=Sparsity((0,), (True,)))
    return _run(raw_model("DENSIFY", [sparse], f32(0, 1)))


def sparse_int8_weights():
    one, builder = i8([[1]]), GraphBuilder()
    sparse = described(one, 1, constant=True, sparsity=Sparsity((0, 1), (False, True)))
    builder.add("DENSIFY", [sparse], dense := described(one, 1))
    node = builder.add("FULLY_CONNECTED", [described(one, 1), dense, None], described(one, 1))
    return _run(write_model(builder.graph(node.output)), one)


def second_run_with_other_weights():
    x, w, scales = f32([255]), i8([[1]]), [None, (1, 0), None]
    model = model_of("FULLY_CONNECTED", x, w, fed=True, scales=scales, asymmetric_quantize_inputs=True)
    return {"model": model, "runs": [[x, np.zeros_like(w)], [x, w]]}


# Resizes, whose right values are too many to list


def _resize(op, x, right):
    return _run(layer(op, x, size=right.shape[1:3]), x, right=right)


def rows_of_7_to_300_pixels():
    return _resize("RESIZE_BILINEAR", image([[0] * 7, [100] * 7], i16), image([[0] * 300, [100] * 300], i16))


def ramp_to_1400_pixels():
    return _resize("RESIZE_BILINEAR", image([0, 700], i16), image(np.arange(1400).clip(max=700), i16))


def step_to_381_pixels():
    return _resize("RESIZE_NEAREST_NEIGHBOR", image([0, 1], i8), image([0] * 191 + [1] * 190, i8))


# Subgraphs and variables


def swap_once():
    """(again, a, b) becomes (false, b, a). The result is b."""
    variables = tensor("again", (), "bool"), tensor("a", (1,)), tensor("b", (1,))
    g = Builder(variables, iter([1, 2]))
    results = g.while_(
        lambda h, again, a, b: [h.call("LOGICAL_OR", again, again)],
        lambda h, again, a, b: [h.call("LOGICAL_NOT", again), b, a],
        *variables,
    )
    return _run(write_model(g.graph(results[2])), np.array(True), f32(1), f32(2))


def attention_on_a_batch():
    """Equal keys weigh the values, which are all 1, alike."""
    sample = odml.attention(None, "float32", 2, (1, 3), (2, 1), None, None, "bias")
    graph = Case("attention", sample).build(STANDARD).graph
    return _run(write_model(graph), *(np.ones(graph.tensors[i].shape, np.float32) for i in graph.inputs))


def read_and_then_assigned():
    """The variable starts as 1. The read and the assignment each have a handle of their own."""
    handles = [tensor(name, (), "int32", resource=True) for name in ("first", "second")]
    named = Node("VAR_HANDLE", (), (0,), {"container": "", "shared_name": "state"})
    start = (named, Node("ASSIGN_VARIABLE", (0, 1), ()))
    initializer = Graph((handles[0], tensor("one", (1,), data=f32(1))), start, (), ())
    nodes = (Node("CALL_ONCE", (), (), {"init_subgraph_index": 1}), named, Node("READ_VARIABLE", (0,), (3,)))
    nodes += (replace(named, outputs=(1,)), Node("ASSIGN_VARIABLE", (1, 2), ()))
    tensors = (*handles, tensor("x", (1,)), tensor("y", (1,)))
    return _run(write_model(Graph(tensors, nodes, (2,), (3,), {1: initializer})), f32(2))


def _stablehlo(op, *inputs, **keywords):
    return _run(stablehlo_model(op, *inputs, **keywords), *inputs)


def and_over_a_window():
    inputs = np.int32([6, 3]), np.array(-1, np.int32)
    return _stablehlo("STABLEHLO_REDUCE_WINDOW", *inputs, shape=(1,), function="ALL", window_dimensions=(2,))


def padded_window_over_nothing():
    inputs = np.zeros((0, 1), np.float32), np.zeros((), np.float32)
    options = {"window_dimensions": (1, 1), "padding": (0, 0, 1, 0)}
    return _stablehlo("STABLEHLO_REDUCE_WINDOW", *inputs, shape=(0, 2), function="ADD", **options)


def scatter_at_a_scalar_index():
    inputs = f32(1, 2), np.array(1, np.int32), np.array(7, np.float32)
    options = {**ELEMENTS, "index_vector_dim": 0}
    return _stablehlo("STABLEHLO_SCATTER", *inputs, shape=(2,), function="UPDATE", **options)


# Recurrent operators, which keep a state


def lstm_without_an_activation():
    """Each sigmoid is 1/2 and the cell gate is 2."""
    return _run(lstm([-1, -1, 1, -1]), _ONE)


def integer_lstm_with_a_peephole():
    """The cell is 0.5568, so the output is sigmoid(1 + 4 * 0.5568) * tanh(0.5568) = 62.2 / 128."""
    return _run(integer_lstm(peephole=4), i8(_ONE))


def integer_lstm_with_a_projection_clip():
    """The clip is 32 steps above the zero point."""
    return _run(integer_lstm(zero_point=-40, proj_clip=0.25), i8(_ONE))


def integer_lstm_with_fed_weights():
    """The output is sigmoid(1) * tanh(0.5568) = 47.3 / 128."""
    return _run(integer_lstm(zero_point=-40, fed=True), i8(_ONE), np.zeros((2, 1), i8))


def svdf_with_relu_of_nan():
    return _run(svdf([[1]], [[1]], fused_activation_function="RELU"), _ONE * np.nan)


def svdf_of_an_empty_batch():
    return _run(svdf([[1]], [[1]], 0), _ONE[:0])


def svdf_in_int8_throughout():
    return _run(svdf_with_an_int8_state(), i8(3 * _ONE))


def rnn_with_a_backward_input():
    return _run(bidirectional_rnn((1, 1, 1), (1, 1, 1)), _ONE[None], 2 * _ONE[None])


def rnn_of_two_steps_in_dynamic_range():
    model = bidirectional_rnn((2, 1, 1), dynamic=True, feedback=1, time_major=True)
    return _run(model, np.ones((2, 1, 1), np.float32))


def rnn_with_a_wider_auxiliary_input():
    model = bidirectional_rnn((1, 2, 1), (1, 2, 2), aux_weights=True, dynamic=True)
    return _run(model, np.zeros((1, 2, 1), np.float32), np.float32([[[0, 0], [0, 1]]]))


def rnn_with_merged_outputs():
    return _run(bidirectional_rnn((1, 2, 1), dynamic=True, time_major=True), np.ones((1, 2, 1), np.float32))


def lstm_with_merged_outputs():
    """The output is sigmoid(1) * tanh(sigmoid(1) * tanh(1))."""
    return _run(bidirectional_lstm(2), np.ones((2, 1, 1), np.float32))
