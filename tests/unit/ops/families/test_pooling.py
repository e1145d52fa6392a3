"""Pools, row functions and resizes: expectations and bad nodes."""

import math

import numpy as np
import pytest
from models import f32, tensor
from pooling_models import image, layer, node_model, run_layer, window

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD, STRICT
from harness.cases.fills import Draw, ordinary
from harness.model import read_model
from harness.reference.propagation import expect_graph

LRN, BILINEAR, NEAREST = "LOCAL_RESPONSE_NORMALIZATION", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"
GRID, LN3 = image([[1, 2, 3], [-4, -5, -9]]), math.log(3)


def expectation(op, x, profile=STRICT, **keywords):
    return expect_graph(read_model(layer(op, x, **keywords)), [x], profile)[0]


@pytest.mark.parametrize(
    ("op", "x", "keywords", "right"),
    [
        ("AVERAGE_POOL_2D", GRID, window((2, 2), (1, 2), "SAME"), [-1.5, -3, -4.5, -9]),
        ("AVERAGE_POOL_2D", GRID, window((1, 3), fused="RELU_N1_TO_1"), [1, -1]),
        ("MAX_POOL_2D", GRID, window((1, 3), (1, 1), "SAME"), [2, 3, 3, -4, -4, -5]),
        ("L2_POOL_2D", image([1, 7, -2]), window((1, 2), (1, 2), "SAME"), [5, 2]),
        ("SOFTMAX", f32(0, LN3), {"beta": 2.0}, [0.1, 0.9]),
        ("SOFTMAX", np.int8([5, 6]), {"beta": 1.0, "scale": LN3, "result": "int16"}, [-16384, 16384]),
        ("LOG_SOFTMAX", f32(0, LN3), {}, np.log([0.25, 0.75])),
        ("L2_NORMALIZATION", f32(3, -4), {}, [0.6, -0.8]),
        ("L2_NORMALIZATION", f32(3e-7, 0), {}, [0.3, 0]),
        (
            LRN,
            image([1, 2, 3]).swapaxes(2, 3),
            {"radius": 1, "bias": 1.0, "alpha": 2.0, "beta": 1.0},
            [1 / 11, 2 / 29, 3 / 27],
        ),
        (BILINEAR, image([0, 8]), {"size": (1, 4)}, [0, 4, 8, 8]),
        (BILINEAR, image([0, 8]), {"size": (1, 4), "half_pixel_centers": True}, [0, 2, 6, 8]),
        (BILINEAR, image([[0], [9]]), {"size": (4, 1), "align_corners": True}, [0, 3, 6, 9]),
        (NEAREST, image([1, 2, 3]), {"size": (1, 2)}, [1, 2]),
        (NEAREST, image([1, 2, 3]), {"size": (1, 2), "half_pixel_centers": True}, [1, 3]),
        (NEAREST, image([1, 2]), {"size": (1, 3), "align_corners": True}, [1, 2, 2]),
    ],
)
def test_expectations_by_hand(op, x, keywords, right):
    np.testing.assert_allclose(expectation(op, x, **keywords).interval.value.ravel(), right, rtol=1e-6)


def test_only_a_coordinate_that_rounding_can_move_has_two_answers():
    thirds, halves = (expectation(NEAREST, image([1, 2]), STANDARD, size=(1, size)) for size in (6, 4))
    assert compare(image([1, 1, 1, 1, 2, 2]), thirds).ok
    assert not compare(image([1, 1, 2, 2, 2, 2]), thirds).ok
    assert not compare(image([1, 1, 1, 2]), halves).ok


def test_an_average_of_four_codes_may_be_rounded_twice_but_not_truncated():
    def accepted(*cells):
        expected = expectation("AVERAGE_POOL_2D", image(cells, np.int8), **window((1, 4)))
        return [y for y in (8, 9, 10, 11) if compare(image([y], np.int8), expected).ok]

    assert [accepted(9, 9, 9, last) for last in (10, 11, 12)] == [[9, 10], [9, 10], [10]]


def test_a_maximum_may_pass_over_nan_but_not_over_a_number():
    def accepted(profile):
        expected = expectation("MAX_POOL_2D", image([7, np.nan, 4]), profile, **window((1, 3)))
        return [compare(image([y]), expected).ok for y in (np.nan, 7, 4)]

    assert (accepted(STRICT), accepted(STANDARD)) == ([True, False, False], [True, True, False])


@pytest.mark.parametrize(("source", "result"), [("qint16", "int16"), ("qint8", "int16"), ("quint8", "uint8")])
def test_tflites_softmax_is_within_its_bound_at_any_scale(source, result):
    rng, reference = np.random.RandomState(0), harness.get_backend("CpuRef")
    for length in (2, 3, 10, 100, 2000) * 6:
        x, scale = ordinary(Draw(rng, STRICT, source, (4000 // length, length))), 10 ** rng.uniform(-4, 0)
        keywords = {"beta": 1.0, "scale": scale / (256 if source == "qint16" else 1), "result": result}
        assert compare(
            run_layer(reference, "SOFTMAX", x, **keywords), expectation("SOFTMAX", x, **keywords)
        ).ok


def test_int8_softmax_of_512_zeros(backend):
    """1/512 is half a step, so either neighbour is right. In int16 it is a whole number of steps."""
    x = np.zeros(512, np.int8)
    assert set(run_layer(backend, "SOFTMAX", x, scale=0.1, beta=1.0).tolist()) in ({-128}, {-127})
    assert set(run_layer(backend, "SOFTMAX", x, scale=0.1, beta=1.0, result="int16").tolist()) == {
        128 - 32768
    }


def test_enormous_options_cost_nothing(backend):
    top = 2**31 - 1
    assert run_layer(backend, "AVERAGE_POOL_2D", GRID, **window((top, top), (1, top), "SAME")).tolist() == [
        [[[-2]]] * 2
    ]
    assert run_layer(backend, "MAX_POOL_2D", GRID, **window((top, 1))).shape == (1, 0, 3, 1)
    assert run_layer(backend, LRN, GRID[:, :1, :1], radius=top, alpha=4.0, beta=1.0).item() == 0.25


def test_rows_of_no_elements(backend):
    assert run_layer(backend, "SOFTMAX", np.zeros((3, 0), np.int8), beta=1.0).shape == (3, 0)


@pytest.mark.parametrize(
    ("op", "keywords"),
    [
        ("MAX_POOL_2D", window((2, 2), padding="SAME")),
        ("SOFTMAX", {"beta": 1.0}),
        (BILINEAR, {"size": (41, 53)}),
    ],
)
def test_threads_change_nothing(op, keywords):
    x = ordinary(Draw(np.random.RandomState(0), STRICT, "qint8", (3, 43, 47, 67)))
    one, three = (run_layer(harness.get_backend("CpuAcc", threads=n), op, x, **keywords) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


def floats(*shape):
    return tensor("t", shape)


def codes(scale=1.0, zero_point=0, dtype="int8"):
    return tensor("q", (1, 2, 2, 1), dtype, (scale, zero_point))


def size(*values, dtype="int32"):
    return tensor("size", (len(values),), dtype, data=np.array(values, dtype))


IMAGE, ONE = floats(1, 2, 2, 1), window((1, 1))


@pytest.mark.parametrize(
    ("op", "inputs", "output", "options", "words"),
    [
        ("MAX_POOL_2D", [IMAGE, IMAGE], IMAGE, ONE, "needs 1 input"),
        ("MAX_POOL_2D", [floats(2, 2)], IMAGE, ONE, "rank 4"),
        ("MAX_POOL_2D", [IMAGE], IMAGE, window((1, 1), (0, 1)), "at least 1"),
        ("MAX_POOL_2D", [IMAGE], codes(), ONE, "one dtype"),
        ("AVERAGE_POOL_2D", [codes()], codes(2.0), ONE, "same scale"),
        ("AVERAGE_POOL_2D", [codes()], codes(), window((1, 1), fused="TANH"), "fused TANH"),
        ("L2_POOL_2D", [codes()], codes(), ONE, "not defined for qint8"),
        ("SOFTMAX", [floats()], floats(), {}, "scalar"),
        ("SOFTMAX", [IMAGE], IMAGE, {"beta": math.nan}, "finite"),
        ("SOFTMAX", [codes()], codes(), {}, "scale 1/256"),
        ("SOFTMAX", [codes()], codes(math.nan, -128), {}, "scale"),
        ("SOFTMAX", [codes(-1.0)], codes(1 / 256, -128), {}, "scale"),
        ("SOFTMAX", [codes()], codes(1 / 256, -128), {"beta": -1.0}, "negative beta"),
        ("SOFTMAX", [codes(dtype="int16")], codes(1 / 256, -128), {}, "one dtype"),
        ("L2_NORMALIZATION", [IMAGE], IMAGE, {"fused_activation_function": "RELU"}, "fused RELU"),
        (LRN, [IMAGE], IMAGE, {"radius": -1}, "radius"),
        (LRN, [floats(4)], floats(4), {}, "rank 4"),
        (BILINEAR, [IMAGE], IMAGE, {}, "needs 2 inputs"),
        (BILINEAR, [IMAGE, size(2, 2)], IMAGE, {"align_corners": True, "half_pixel_centers": True}, "both"),
        (BILINEAR, [IMAGE, size(2, 2, dtype="float32")], IMAGE, {}, "int32"),
        (BILINEAR, [floats(1, 0, 2, 1), size(2, 2)], IMAGE, {}, "no pixels"),
        (NEAREST, [IMAGE, size(2, 2, 2)], IMAGE, {}, "height and width"),
    ],
)
def test_a_bad_node_is_refused(op, inputs, output, options, words):
    model = node_model(op, inputs, output, options)
    with pytest.raises((harness.InvalidModel, harness.Unsupported, harness.InvalidInput), match=words):
        harness.get_backend("CpuRef").load(model).run(
            [np.zeros(t.shape, t.dtype) for t in inputs if t.data is None]
        )


@pytest.mark.parametrize("op", [BILINEAR, NEAREST])
@pytest.mark.parametrize("fed", [[0, 2], [2, -1], [2], []])
def test_a_bad_size_is_refused_at_run_time(backend, op, fed):
    session = backend.load(node_model(op, [IMAGE, tensor("size", (2,), "int32")], IMAGE, {}))
    with pytest.raises(harness.InvalidInput, match="positive height and width"):
        session.run([GRID, np.int32(fed)])
    with pytest.raises(harness.Unsupported, match="memory limit"):
        session.run([GRID, np.int32([2**30, 2**30])])
