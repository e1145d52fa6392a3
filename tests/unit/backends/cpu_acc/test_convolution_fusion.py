"""CpuAcc fuses a convolution with its neighbours, and the results are those of the separate nodes."""

import numpy as np
import pytest
from models import tensor

import harness
from harness.backends.cpu_acc.runtime.session import RECORDED_RUN
from harness.model import write_model
from harness.ops.builder import GraphBuilder

SHAPE, PADDING = (2, 7, 9, 19), [[0, 0], [1, 1], [2, 0], [0, 0]]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f4")


def convolution(g, x, op="CONV_2D", weights=None, stride=1, padding="VALID", **options):
    weights = normal(19 if op == "CONV_2D" else 1, 3, 3, 19) if weights is None else weights
    constants = g.constant(weights, "f4"), g.constant(normal(19), "f4")
    return g.call(op, x, *constants, padding=padding, stride_h=stride, stride_w=stride, **options)


def padded(g, x, padding=PADDING):
    return g.call("PAD", x, g.constant(padding, "i4"))


def prelu(g, x, *shape):
    return g.call("PRELU", x, g.constant(normal(*shape), "f4"))


def block(g, x):
    return [prelu(g, g.call("ADD", x, convolution(g, padded(g, x))), 1, 1, 19)]


def with_an_operand_that_comes_later(g, x):
    """NEG could work in place on what the convolution reads."""
    before = g.call("ADD", x, x)
    y = convolution(g, before, padding="SAME")
    return [g.call("ADD", y, g.call("NEG", before), fused_activation_function="RELU6")]


def with_its_own_activation(g, x):
    return [g.call("ADD", x, convolution(g, x, padding="SAME", fused_activation_function="RELU"))]


def with_a_second_reader(g, x):
    y = convolution(g, x, padding="SAME")
    return [g.call("ADD", x, y), y]


def with_an_infinite_weight(g, x):
    weights = normal(19, 3, 3, 19)
    weights[0, 0, 0, 0] = np.inf
    return [convolution(g, padded(g, x), weights=weights)]


def assert_as_unfused(model, x):
    """Returns the steps of the plan."""
    session, apart = (harness.get_backend("CpuAcc", fusion=each).load(model) for each in (True, False))
    for _ in range(RECORDED_RUN + 1):
        x = np.roll(x, 1)
        for got, wanted in zip(session.run([x]), apart.run([x]), strict=True):
            np.testing.assert_array_equal(got, wanted)
    assert session.replay.python_steps == []
    return [line.partition(":")[0] for line in session.plan.splitlines()]


@pytest.mark.parametrize(
    ("make", "steps"),
    [
        (block, ["0+1+2+3"]),
        (lambda g, x: [convolution(g, padded(g, x), "DEPTHWISE_CONV_2D")], ["0+1"]),
        (lambda g, x: [convolution(g, padded(g, x, [[0, 0], [5, 0], [0, 4], [0, 0]]), stride=2)], ["0+1"]),
        (lambda g, x: [prelu(g, convolution(g, x, weights=normal(19, 2, 2, 1)), 19)], ["0+1"]),
        (with_an_operand_that_comes_later, ["0", "2", "1+3"]),
        (with_its_own_activation, ["0", "1"]),
        (with_a_second_reader, ["0", "1"]),
        (with_an_infinite_weight, ["0", "1"]),
        (lambda g, x: [convolution(g, padded(g, x, [[1, 0], *PADDING[1:]]))], ["0", "1"]),
        (lambda g, x: [convolution(g, padded(g, x), weights=normal(19, 1, 1, 19))], ["0", "1"]),
        (lambda g, x: [prelu(g, convolution(g, x), 7, 1)], ["0", "1"]),
        (lambda g, x: [g.call("ADD", convolution(g, x), g.constant(normal(19), "f4"))], ["0", "1"]),
    ],
)
def test_which_nodes_are_fused(make, steps):
    g = GraphBuilder()
    assert assert_as_unfused(write_model(g.graph(*make(g, tensor("x", SHAPE)))), normal(*SHAPE)) == steps


def test_other_shapes_than_the_declared_ones():
    g = GraphBuilder()
    model = write_model(g.graph(*block(g, tensor("x", SHAPE, signature=(-1, -1, -1, 19)))))
    assert assert_as_unfused(model, normal(1, 4, 5, 19)) == ["0+1+2+3"]
    assert "PAD + CONV_2D + ADD + PRELU" in harness.get_backend("CpuAcc").load(model).plan


def test_slopes_that_fit_only_a_stale_shape_are_refused():
    g = GraphBuilder()
    y = g.call("RELU6", convolution(g, tensor("x", SHAPE)), into=tensor("stale", (2, 5, 19, 7)))
    session = harness.get_backend("CpuAcc").load(write_model(g.graph(prelu(g, y, 7))))
    with pytest.raises(harness.InvalidInput, match="do not broadcast"):
        session.run([normal(*SHAPE)])


@pytest.mark.parametrize(("op", "channels"), [("CONV_2D", 19), ("DEPTHWISE_CONV_2D", 1)])
def test_quantized_padding_is_the_zero_point(op, channels):
    g, weights = GraphBuilder(), (normal(channels, 3, 3, 19) * 30).astype("i1")
    x, y = (tensor(name, SHAPE, "i1", (1.0, -77)) for name in "xy")
    wider = g.call("PAD", x, g.constant(PADDING, "i4"), into=tensor("p", (2, 9, 11, 19), "i1", (1.0, -77)))
    constants = (
        tensor("w", weights.shape, "i1", (0.002, 0), data=weights),
        tensor("b", (19,), "i4", (0.002, 0), data=np.arange(19, dtype="i4")),
    )
    g.call(op, wider, *constants, into=y, padding="VALID", stride_h=1, stride_w=1)
    assert assert_as_unfused(write_model(g.graph(y)), (normal(*SHAPE) * 30).astype("i1")) == ["0+1"]
