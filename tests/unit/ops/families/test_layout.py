"""The operators that move data: what they mean, and what they refuse."""

import re

import numpy as np
import pytest
from layout_models import counted, layout_model, run_layout
from running import backend_or_skip, cases, handle, results

import harness
from harness.accuracy.profiles import STRICT
from harness.cases import seeded
from harness.cases.build import build
from harness.cases.ops import CASES, SAMPLERS
from harness.model import read_model
from harness.ops import OPERATORS
from harness.ops.shared.movement import DataMovement
from harness.reference.registry import expect_node

MOVERS = [name for name, record in OPERATORS.items() if isinstance(record, DataMovement)]
REFERENCE = harness.get_backend("CpuRef")
X, IMAGE, BYTES = counted(2, 3), counted(1, 2, 2, 4), counted(2, 3, dtype="uint8")
NONE, TWO = [[0, 0]] * 2, {"outputs": [()] * 2}


def expected(op, *operands, **keywords):
    graph = read_model(layout_model(op, *operands, **keywords))
    node = OPERATORS[op].read(graph, graph.nodes[0])
    arrays = [x if isinstance(x, np.ndarray) else np.array(x, np.int32) for x in operands]
    return [each.interval.value for each in expect_node(node, arrays, STRICT)]


def check(right, op, *operands, **keywords):
    for found in (expected(op, *operands, **keywords), run_layout(REFERENCE, op, *operands, **keywords)):
        assert [(y.shape, y.tolist()) for y in found] == [
            (np.shape(y), np.asarray(y).tolist()) for y in right
        ]


@pytest.mark.parametrize(
    ("op", "operands", "keywords", "right"),
    [
        ("RESHAPE", [X, [-1, 2]], {}, [[1, 2], [3, 4], [5, 6]]),
        ("RESHAPE", [X, np.int64([6])], {}, [1, 2, 3, 4, 5, 6]),
        ("SQUEEZE", [counted(1, 2, 1)], {"squeeze_dims": [-1]}, [[1, 2]]),
        ("EXPAND_DIMS", [counted(2), -1], {}, [[1], [2]]),
        ("CONCATENATION", [X, counted(2, 1)], {"axis": -1}, [[1, 2, 3, 1], [4, 5, 6, 2]]),
        ("CONCATENATION", [counted(), np.array(2, np.float32)], {}, [1, 2]),
        ("CONCATENATION", [X * 2 - 3], {"fused_activation_function": "RELU6"}, [[0, 1, 3], [5, 6, 6]]),
        (
            "CONCATENATION",
            [BYTES[0], BYTES[1]],
            {"quantization": [(2, 1), (1, 9), (1, 7)]},
            [7, 9, 11, 2, 3, 4],
        ),
        ("PACK", [X[0], X[1]], {"values_count": 2, "axis": -1}, [[1, 4], [2, 5], [3, 6]]),
        ("PAD", [BYTES[0], [[1, 2]]], {"quantization": [(1, 7)] * 2}, [7, 1, 2, 3, 7, 7]),
        ("PADV2", [X[:1], [[1, 0], [0, 1]], counted(1) * 9], {}, [[9, 9, 9, 9], [1, 2, 3, 9]]),
        ("PADV2", [X[0], [[0, 1]]], {}, [1, 2, 3, 0]),
        ("MIRROR_PAD", [X[0], [[2, 1]]], {"mode": "REFLECT"}, [3, 2, 1, 2, 3, 2]),
        ("MIRROR_PAD", [X[0], [[2, 1]]], {"mode": "SYMMETRIC"}, [2, 1, 1, 2, 3, 3]),
        ("SLICE", [X, [1, 1], [1, -1]], {}, [[5, 6]]),
        ("STRIDED_SLICE", [counted(9), [-6], [4], [2]], {"offset": True}, [4, 6]),
        ("TRANSPOSE", [counted(1, 2, 3), [2, 0, 1]], {}, [[[1, 4]], [[2, 5]], [[3, 6]]]),
        ("TILE", [counted(1, 2), [2, 2]], {}, [[1, 2, 1, 2]] * 2),
        ("BROADCAST_TO", [counted(2, 1), [1, 2, 2]], {}, [[[1, 1], [2, 2]]]),
        ("REVERSE_V2", [X, [-1]], {}, [[3, 2, 1], [6, 5, 4]]),
        ("REVERSE_SEQUENCE", [X, [2, 3]], {"seq_dim": 1}, [[2, 1, 3], [6, 5, 4]]),
        ("DEPTH_TO_SPACE", [counted(1, 1, 1, 8)], {"block_size": 2}, [[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]]),
        ("SPACE_TO_DEPTH", [counted(1, 2, 4, 1)], {"block_size": 2}, [[[[1, 2, 5, 6], [3, 4, 7, 8]]]]),
        (
            "SPACE_TO_BATCH_ND",
            [X[..., None], [2], [[1, 0]]],
            {},
            [[[0], [2]], [[0], [5]], [[1], [3]], [[4], [6]]],
        ),
        ("BATCH_TO_SPACE_ND", [counted(4, 1, 1, 1), [2, 2], [[0, 0], [1, 0]]], {}, [[[[2]], [[4]]]]),
    ],
)
def test_values_worked_out_from_the_definition(op, operands, keywords, right):
    check([right], op, *operands, **keywords)


def test_values_of_several_outputs():
    check([[1, 2, 3], [4, 5, 6]], "UNPACK", X, num=2, **TWO)
    check([[1, 2], [3, 4]], "SPLIT", -1, counted(4), num_splits=2, **TWO)
    check([[[1, 2], [4, 5]], [[3], [6]]], "SPLIT_V", X, [-1, 1], 1, num_splits=2, **TWO)


def test_strided_slice_is_pythons_indexing():
    rng, x = np.random.RandomState(0), counted(3, 4, 5)

    def item():
        bounds = (None if rng.rand() < 0.3 else int(rng.randint(-7, 8)) for _ in range(2))
        return [slice(*bounds, int(rng.choice([-3, -1, 1, 2]))), int(rng.randint(-3, 3))][rng.rand() < 0.3]

    for _ in range(120):
        index = [item() for _ in range(rng.randint(1, 4))]
        for extra in (None, None, ...):
            if rng.rand() < 0.4:
                index.insert(rng.randint(len(index) + 1), extra)
        spans = [e if isinstance(e, slice) else slice(e if isinstance(e, int) else 1, 2, 1) for e in index]
        marks = {
            "begin_mask": [each.start is None for each in spans],
            "end_mask": [each.stop is None for each in spans],
            "ellipsis_mask": [each is ... for each in index],
            "new_axis_mask": [each is None for each in index],
            "shrink_axis_mask": [isinstance(each, int) for each in index],
        }
        operands = ([getattr(each, name) or 0 for each in spans] for name in ("start", "stop", "step"))
        masks = {name: sum(bit << i for i, bit in enumerate(bits)) for name, bits in marks.items()}
        check([x[tuple(index)]], "STRIDED_SLICE", x, *operands, **masks)


@pytest.mark.parametrize("name", ["CpuRef", "CpuAcc", "CudaOnHost"])
def test_a_gain_beyond_float32_saturates(name):
    scales = [(1e30, 2), (1e-30, 7)]
    assert run_layout(backend_or_skip(name), "CONCATENATION", BYTES[0], quantization=scales)[0].tolist() == [
        0,
        7,
        255,
    ]


@pytest.mark.parametrize(
    ("op", "operands", "keywords", "words"),
    [
        ("RESHAPE", [X, [-1, -1]], {}, r"\[2, 3\] cannot become \[-1, -1\]"),
        ("SQUEEZE", [X], {"squeeze_dims": [1]}, "axis 1 .* cannot be squeezed"),
        ("EXPAND_DIMS", [X, [0, 1]], {}, "must be one number"),
        ("CONCATENATION", [X, counted(2, 2)], {}, "differ outside the axis 0"),
        ("PACK", [X, X], {"values_count": 3}, "values_count is 3"),
        ("PACK", [X, X.T], {"values_count": 2}, "need one shape"),
        ("UNPACK", [X], {"num": 2, "axis": 1, **TWO}, "num is 2"),
        ("SPLIT", [1, X], {"num_splits": 2, **TWO}, "3 cannot be split into 2"),
        ("SPLIT_V", [X, [1, 1], 1], {"num_splits": 2, **TWO}, r"3 cannot be split into \[1, 1\]"),
        ("PAD", [X, [[0, -1], [0, 0]]], {}, "holds -1"),
        ("PAD", [X, [[0, 1]]], {}, "must be a 2 by 2 matrix"),
        ("PADV2", [X, NONE, X], {}, "to pad with must be one number"),
        ("MIRROR_PAD", [X, [[2, 0], [0, 0]]], {}, "2 is too short to be padded by 2"),
        ("SLICE", [X, [1, 0], [2, 1]], {}, "beyond the length 2"),
        ("STRIDED_SLICE", [X, [0], [1], [0]], {}, "a stride is 0"),
        ("STRIDED_SLICE", [X, [2], [3], [1]], {"shrink_axis_mask": 1}, "index 2 is outside"),
        ("STRIDED_SLICE", [X, *[[1] * 3] * 3], {}, "slices 3 axes"),
        ("STRIDED_SLICE", [X, *[[1] * 2] * 3], {"ellipsis_mask": 3}, "more than one bit"),
        ("TRANSPOSE", [X, [0, -2]], {}, "names an axis twice"),
        ("TILE", [X, [2]], {}, "a vector of length 2"),
        ("BROADCAST_TO", [X, [2, 1]], {}, "does not broadcast"),
        ("REVERSE_V2", [X, [2]], {}, "axis 2 is not in"),
        ("REVERSE_SEQUENCE", [X, [1, 4]], {"seq_dim": 1}, "has the length 4"),
        ("DEPTH_TO_SPACE", [IMAGE], {"block_size": 3}, "depth 4 is not a multiple of 9"),
        ("SPACE_TO_DEPTH", [IMAGE], {}, "block_size is 0"),
        ("SPACE_TO_BATCH_ND", [IMAGE, [0, 1], NONE], {}, "holds 0"),
        ("BATCH_TO_SPACE_ND", [IMAGE, [1, 1], [[2, 1], [0, 0]]], {}, "cannot be cropped by 3"),
    ],
)
def test_wrong_geometry_is_a_bad_model_or_if_it_is_fed_a_bad_input(op, operands, keywords, words):
    with pytest.raises(harness.InvalidModel, match=words):
        run_layout(REFERENCE, op, *operands, **keywords)
    if not all(isinstance(x, np.ndarray) for x in operands):
        with pytest.raises(harness.InvalidInput, match=words):
            run_layout(REFERENCE, op, *operands, fed=True, **keywords)


@pytest.mark.parametrize(
    ("op", "operands", "keywords", "error", "words"),
    [
        ("PAD", [X], {}, harness.InvalidModel, "needs 2 inputs"),
        ("CONCATENATION", [], {"dtype": "int8"}, harness.InvalidModel, "needs 1 input"),
        ("SPLIT", [0, X], {"num_splits": 2**30}, harness.InvalidModel, "1073741824 outputs"),
        ("TILE", [X, X[0]], {}, harness.InvalidModel, "must be a signed integer"),
        ("TILE", [X, [1, 1]], {"dtype": "int32"}, harness.InvalidModel, "one dtype"),
        ("CONCATENATION", [X, BYTES], {}, harness.InvalidModel, "one dtype"),
        ("PAD", [BYTES, NONE], {"quantization": [(1, 256)] * 2}, harness.InvalidModel, "zero point 256"),
        ("CONCATENATION", [BYTES], {"quantization": [(1, 0), (0, 0)]}, harness.InvalidModel, "scale 0"),
        ("CONCATENATION", [X], {"fused_activation_function": "SIGN_BIT"}, harness.Unsupported, "SIGN_BIT"),
        ("RESHAPE", [counted(), [1] * 70], {}, harness.Unsupported, "rank 70"),
        ("PAD", [X, [[2**30, 0]] * 2], {}, harness.Unsupported, "memory limit"),
        ("TILE", [X, [2**30, 0]], {}, harness.Unsupported, "memory limit"),
    ],
)
def test_a_bad_node_is_refused_in_words(op, operands, keywords, error, words):
    with pytest.raises(error, match=words):
        run_layout(REFERENCE, op, *operands, **keywords)


@pytest.mark.parametrize("op", MOVERS)
def test_a_node_with_one_wild_number_is_refused_or_right(op):
    rng, record, accepted = np.random.RandomState(0), OPERATORS[op], 0
    samples = [
        case.sample
        for case in CASES[op]()
        if re.search("float32-(?!large|beyond_[0-9]).*shapes?_", case.name)
    ]
    for _ in range(30):
        sample = samples[rng.randint(len(samples))]
        shapes = [spec.shape for name, spec in sample.inputs.items() if name.startswith("x")]
        given = {name: spec.values[0] for name, spec in sample.inputs.items() if spec.values}
        parts = {**dict(enumerate(shapes)), **given, **sample.node.options}
        key = rng.choice(np.array([k for k, v in parts.items() if not isinstance(v, str | bool)], object))
        values = np.array(parts[key], np.int64)
        if rng.rand() < 0.2 and (isinstance(key, int) or key in record.operands):
            values = np.append(values, 1) if rng.rand() < 0.5 else values.ravel()[1:]
        elif values.size:
            wild = [0, 1, 2, 3] + [-1, -2, -5, 2**31 - 1, -(2**31)] * isinstance(key, str)
            values.flat[rng.randint(values.size)] = rng.choice(wild)
        parts[key] = values.tolist()
        xs = [counted(*parts.pop(i)) for i in range(len(shapes))]
        named = {"x": xs[0], "value": counted(), **parts}
        operands = xs if record.variadic else [named[name] for name in record.operands if name in named]
        keywords = {name: value for name, value in parts.items() if name not in record.operands}
        keywords["outputs"] = [()] * len(sample.node.outputs)
        try:
            ys = run_layout(REFERENCE, op, *operands, **keywords)
        except (harness.InvalidModel, harness.InvalidInput, harness.Unsupported):
            continue
        accepted += 1
        for y, right in zip(ys, expected(op, *operands, **keywords), strict=True):
            np.testing.assert_array_equal(y.astype(float), right, str(parts), strict=True)
    assert accepted


def test_half_precision_passes_only_its_own_profile():
    halved = handle("mutation.variants.layout:moves_halves", in_process=True)
    chosen = cases("PADV2-float32-[hin]*") + cases("TILE-float64-*") + cases("SLICE-float32-graph_*")
    for profile, verdict in (("fp16", "pass"), ("standard", "fail")):
        assert {result.verdict for result in results(halved, chosen, profile)} == {verdict}


@pytest.mark.parametrize("op", MOVERS)
def test_a_resize_sequence_keeps_its_steps(op):
    """A step is left out silently if no draw fits it."""
    for case in cases(f"{op}-*-sizes-rank_*"):
        runs = case.build(STRICT).runs
        assert len(runs) >= 5, case.name
        assert max(x.size for run in runs for x in (*run.inputs, run.expected[0].interval.value)) > 256, (
            case.name
        )


@pytest.mark.parametrize("op", MOVERS)
def test_a_sampler_takes_any_shape_of_its_ranks(op):
    rng, sampler = seeded(op), SAMPLERS[op]
    for listed in [*sampler.factors["shape"]] * 8:
        shape = tuple(rng.choice([1, 1, 2, 3, 4], len(listed)).tolist())
        sample = sampler.draw(rng, type="float32", shape=shape)
        assert sample.tensors[sample.node.inputs[OPERATORS[op].data_input]].shape == shape
        assert not sample.tags
        assert all(0 not in y.shape for y in build(sample, rng, STRICT).runs[0].expected)
