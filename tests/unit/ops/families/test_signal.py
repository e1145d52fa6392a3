"""Complex numbers, RFFT2D and non-maximum suppression: second definitions, bounds, and bad input."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from diagnosing import blamed, compared
from exported import exported, on_board, verdicts
from flatbuffers import flexbuffers
from models import f32, tensor
from running import cases, handle, python, results
from samples import built_from

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD, STRICT
from harness.boards import expectations
from harness.cases import seeded
from harness.cli import main
from harness.model import write_model
from harness.model.parts import joined
from harness.ops.builder import GraphBuilder, outputs_for
from harness.suites.user_case import user_case

DETECT, NMS, SOFT_NMS = "TFLite_Detection_PostProcess", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"
ROW = f32([0, 0, 1, 1], [0, 0.25, 1, 1.25], [0, 0.5, 1, 1.5])  # neighbours overlap by 3/5, the ends by 1/3
ANCHORS = f32([0.5, 0.5, 1, 1], [0.5, 0.75, 1, 1], [5, 5, 2, 4])


def expected(op, *inputs, profile=STANDARD, **options):
    named = {f"in{place}": np.asarray(x) for place, x in enumerate(inputs)}
    outputs = "abcd"[: {NMS: 2, SOFT_NMS: 3, DETECT: 4}.get(op, 1)]
    return built_from(op, named, profile, options, outputs=outputs).runs[0].expected


def values(op, *inputs, **options):
    return [each.interval.value for each in expected(op, *inputs, **options)]


def graph_of(op, *inputs, constant=(), **options):
    operands = [
        tensor(f"in{i}", x.shape, x.dtype, data=x if i in constant else None) for i, x in enumerate(inputs)
    ]
    builder, outputs = GraphBuilder(), outputs_for(op, operands, options, "abcd")
    builder.add(op, operands, outputs, options)
    return builder.graph(*outputs)


@pytest.mark.parametrize(("shape", "lengths"), [((3, 7), (4, 8)), ((5, 20), (2, 16)), ((1, 1), (1, 1))])
def test_the_transform_is_the_sum_of_its_definition(shape, lengths):
    x, (height, width) = seeded("x").uniform(-1, 1, shape).astype("f4"), lengths
    samples = list(np.ndenumerate(x[:height, :width].astype(float)))
    right = [
        complex(sum(a * mpmath.expjpi(-2 * (u * r / height + v * c / width)) for (r, c), a in samples))
        for u, v in np.ndindex(height, width // 2 + 1)
    ]
    np.testing.assert_allclose(values("RFFT2D", x, np.int32(lengths))[0].ravel(), right, rtol=0, atol=1e-13)


def test_parts_magnitudes_and_products():
    z = joined(f32([3, -4], [np.inf, np.nan]))
    np.testing.assert_array_equal(values("REAL", z), [[3, np.inf]])
    np.testing.assert_array_equal(values("IMAG", z), [[-4, np.nan]])
    np.testing.assert_array_equal(values("COMPLEX_ABS", z), [[5, np.inf]])
    np.testing.assert_array_equal(values("MUL", z[:1], np.complex64([1 + 2j])), [[11 + 2j]])


def test_each_part_has_its_own_bound_also_in_an_export():
    built = built_from("MUL", {"a": np.complex64([1000 + 1j]), "b": np.complex64([1])}, STANDARD)
    (stored,), _ = expectations.unpack(expectations.pack(built.runs, ""), [built.runs[0].inputs])
    for (own,) in (built.runs[0].expected, stored.expected):
        answers = (1000.0001 + 1j, 1000 + 1.0001j, complex(1000, np.nan))
        assert [compare(np.complex64([z]), own).ok for z in answers] == [True, False, False]


def test_a_check_that_would_accept_the_conjugate_is_blind():
    (spot,) = built_from("RFFT2D", {"x": f32([1, 1e-7, 0.5, 0]), "n": np.int32([1, 4])}, STANDARD).blind_spots
    assert spot.error == "conjugated"


def test_a_user_can_check_a_complex_result():
    x = seeded("x").uniform(-1, 1, (2, 8))
    functions = (lambda x, _: np.fft.rfft2(x), lambda x, _: np.fft.rfft2(x).conj())
    checks = [user_case("mine", "RFFT2D", [x, [2, 8], each], {}) for each in functions]
    assert [result.verdict for result in results(handle("CpuRef"), checks)] == ["pass", "fail"]


def test_a_suppressed_box_suppresses_no_other():
    indices, count = values(NMS, ROW, f32(3, 2, 1), np.int32(3), *f32(0.5, 0))
    assert (indices.tolist(), count) == ([0, 2, 0], 2)


def test_soft_nms_decays_by_every_selected_box():
    indices, scores, _ = values(SOFT_NMS, ROW, f32(3, 2, 1.75), np.int32(3), *f32(1, 0, 0.5))
    assert indices.tolist() == [0, 2, 1]
    np.testing.assert_allclose(scores, [3, 1.75 * np.exp(-1 / 9), 2 * np.exp(-2 * 9 / 25)], rtol=1e-12)


@pytest.mark.parametrize(
    ("threshold", "accepted"), [(0.5, [True, False]), (0.6, [True, True]), (0.7, [False, True])]
)
def test_only_an_overlap_at_the_threshold_may_go_either_way(threshold, accepted):
    indices, _ = expected(NMS, ROW, f32(3, 2, 1), np.int32(2), *f32(threshold, 0))
    assert [compare(np.int32(answer), indices).ok for answer in ([0, 2], [0, 1])] == accepted


@pytest.mark.parametrize(
    ("regular", "classes", "scores"), [(False, [1, 0], [8, 2]), (True, [1, 0, 0], [8, 6, 2])]
)
def test_detections(regular, classes, scores):
    inputs = (
        f32([[0, 0, 0, 0], [0, 0, 0, 0], [10, -5, 5, 0]]),
        f32([[9, 0, 8], [9, 6, 7], [9, 2, 0]]),
        ANCHORS,
    )
    found = values(DETECT, *inputs, num_classes=2, use_regular_nms=regular, nms_score_threshold=2)
    boxes, *rest = (each[0, : len(classes)] for each in found[:3])
    assert [each.tolist() for each in (*rest, found[3])] == [classes, scores, [len(classes)]]
    np.testing.assert_allclose(boxes[[0, -1]], [[0, 0, 1, 1], [7 - np.e, 1, 7 + np.e, 5]], rtol=1e-12)


@pytest.mark.parametrize(
    ("op", "inputs", "options", "words"),
    [
        ("RFFT2D", [f32([1]), np.int32([1, 6])], {}, "only powers of two"),
        ("RFFT2D", [f32([1]), np.int32([4])], {}, "two positive lengths"),
        (NMS, [ROW, f32(1, 2), np.int32(1), *f32(0.5, 0)], {}, r"must be \[n, 4\] and \[n\]"),
        (NMS, [ROW, f32(1, 2, 3), np.int32(-1), *f32(0.5, 0)], {}, "max_output_size is -1"),
        (SOFT_NMS, [ROW, f32(1, 2, 3), np.int32(1), *f32(0.5, 0, -1)], {}, "sigma is -1"),
        (DETECT, [ROW[None], ROW[None], ANCHORS], {}, "num_classes is 1, but a box has 4 scores"),
        (DETECT, [ROW[None], ROW[None], -ANCHORS], {"num_classes": 4}, "negative height"),
        (DETECT, [ROW[None], ROW[None], ANCHORS], {"num_classes": 4, "x_scale": 0}, "x_scale is 0"),
    ],
)
def test_bad_input_names_its_cause(op, inputs, options, words):
    with pytest.raises((harness.InvalidModel, harness.InvalidInput, harness.Unsupported), match=words):
        harness.get_backend("CpuRef").load_graph(graph_of(op, *inputs, constant=range(6), **options)).run([])


def test_detection_options_may_omit_the_optional_ones_and_hold_others():
    built = cases(f"{DETECT}-float32-fast-keypoints")[0].build(STRICT)
    (node,), (run, _) = built.graph.nodes, built.runs
    options = flexbuffers.Loads(node.custom_options) | {"_output_quantized": True}
    del options["use_regular_nms"], options["detections_per_class"]
    graph = replace(built.graph, nodes=(replace(node, custom_options=bytes(flexbuffers.Dumps(options))),))
    got = harness.get_backend("CpuRef").load(write_model(graph)).run(run.inputs)
    assert all(compare(*pair).ok for pair in zip(got, run.expected, strict=True))


def full_of_ties(op, **options):
    """Gives a model and its inputs, whose 200 boxes share three scores."""
    rng = seeded(op)
    rows = np.hstack([rng.uniform(0, 1, (200, 2)), rng.uniform(0.2, 0.5, (200, 2))]).astype("f4")
    if op == DETECT:
        fed, constants = [rng.uniform(-2, 2, (1, 200, 4)), rng.randint(1, 4, (1, 200, 3))], [rows]
    else:
        fed, constants = (
            [rows + np.pad(rows[:, :2], ((0, 0), (2, 0))), rng.randint(1, 4, 200)],
            [np.int32(20)],
        )
        constants += list(f32(0.25, 0, 0.5))[: 2 + (op == SOFT_NMS)]
    fed = [np.float32(x) for x in fed]
    model = write_model(graph_of(op, *fed, *map(np.asarray, constants), constant=range(2, 6), **options))
    return model, {"in0": fed[0], "in1": fed[1]}


@pytest.mark.parametrize(
    ("op", "options", "wrong"),
    [
        (NMS, {}, "non_max_suppression:sides_count_one_more_pixel"),
        (SOFT_NMS, {}, "non_max_suppression:sigma_is_not_doubled"),
        (DETECT, {"num_classes": 3, "max_classes_per_detection": 2}, "detection:clips_the_decoded_boxes"),
        (
            DETECT,
            {"num_classes": 3, "use_regular_nms": True, "detections_per_class": 2},
            "detection:has_no_limit_for_a_class",
        ),
    ],
)
def test_compare_passes_any_order_of_ties_and_still_blames_a_wrong_selection(op, options, wrong):
    model, given = full_of_ties(op, **options)
    honest = {"LiteRtCpu": "standard", "mutation.variants.signal:SignalsInFloat32": "standard"}
    for name, profile in (honest | {"mutation.variants.signal:SignalsInHalves": "fp16"}).items():
        findings = compared(model, name, given, profile=profile)
        assert (findings.rows[0].verdict, findings.whole.verdict) == ("pass", "pass"), name
    findings = compared(model, f"mutation.mutants.{wrong}", given, profile="standard")
    assert blamed(findings) == [(0,)]


@pytest.mark.parametrize(
    ("backend", "profile", "faults"),
    [
        ("LiteRtCpu", "standard", []),
        ("mutation.variants.signal:SignalsInHalves", "fp16", []),
        ("mutation.mutants.rfft:has_the_sign_of_the_inverse_transform", "standard", ["RFFT2D"]),
    ],
)
def test_compare_judges_every_node_of_an_stft(backend, profile, faults):
    graph = cases("RFFT2D-float32-graph_stft_filtered")[0].build(STANDARD).graph
    findings = compared(write_model(graph), backend, profile=profile)
    assert [row.op for row in findings.rows if row.verdict != "pass"] == faults
    assert faults or findings.whole.verdict == "pass"


@pytest.mark.parametrize(
    ("case", "mutant"),
    [
        ("MUL-complex64-values", "complex:multiplies_by_the_conjugate"),
        ("RFFT2D-float32-graph_stft_filtered", "rfft:has_the_sign_of_the_inverse_transform"),
        (f"{SOFT_NMS}-float32-chain", "non_max_suppression:pads_the_indices_with_minus_one"),
        (f"{DETECT}-float32-fast-keypoints", "detection:an_encoding_always_has_four_numbers"),
    ],
)
def test_a_reproducer_shows_the_fault(case, mutant, tmp_path):
    backend = ["--backend", f"mutation.mutants.{mutant}", "--in-process", "--profile", "standard"]
    main(["repro", case, *backend, "--out", str(tmp_path / "out")])
    done = python("repro.py", cwd=tmp_path / "out")
    assert (done.returncode, ", element [" in done.stdout) == (1, True), done.stderr


@pytest.mark.parametrize(
    ("op", "operands"),
    [
        ("SLICE", [[1, 1], [1, 2]]),
        ("TRANSPOSE", [[1, 0]]),
        ("PAD", [[[0, 1], [2, 0]]]),
        ("CONCATENATION", []),
    ],
)
def test_our_backends_move_complex_numbers(backend, op, operands):
    z = joined(seeded(op).uniform(-1, 1, (2, 3, 2)).astype("f4"))
    named = {"z": z} | {f"operand{place}": np.int32(each) for place, each in enumerate(operands)}
    built = built_from(op, named, STRICT, constant=list(named)[1:])
    (got,) = backend.load(write_model(built.graph)).run([z])
    assert compare(got, built.runs[0].expected[0]).ok
    assert not compare(got.conj(), built.runs[0].expected[0]).ok


def test_a_board_runs_complex_inputs_and_outputs(tmp_path):
    chosen = [
        cases(name)[0] for name in ("MUL-complex64-nan", "RFFT2D-float32-inf", "RFFT2D-float32-width_1")
    ]
    on_board(folder := exported(tmp_path / "export", chosen))
    assert verdicts(folder) == [each.verdict for each in results(handle("LiteRtCpu"), chosen)]
    assert verdicts(folder)[:2] == ["pass", "pass"]


def test_compare_seeds_both_parts_of_a_complex_input():
    model = write_model(graph_of("MUL", *np.ones((2, 40), "c8")))
    wrong = "mutation.mutants.complex:multiplies_by_the_conjugate"
    assert [compared(model, name).whole.verdict for name in ("LiteRtCpu", wrong)] == ["pass", "fail"]
