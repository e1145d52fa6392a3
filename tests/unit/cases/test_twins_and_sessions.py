"""Near twins and session protocols: what they hold, and the faults that each finds when it runs alone."""

import json
import re
from dataclasses import replace

import pytest
from exported import exported, judged, on_board
from running import cases, command, handle, not_passed, python, results

from harness.accuracy.profiles import FP16, STANDARD
from harness.cases.drawn import listed
from harness.cases.ops import SAMPLERS
from harness.cases.protocols import PROTOCOLS
from harness.model import write_model
from harness.ops import OPERATORS
from harness.runner.judge import prepare, prepare_built

# The options in which no two models of a converter differ alone, with another answer.
NEVER_ALONE = {
    # They repeat what the tensors say.
    *("depth_multiplier", "diagonal_recurrent_tensors", "in_data_type", "quantized_bias_type", "new_shape"),
    *("values_count", "UNPACK.num", "SPLIT_V.num_splits"),
    # They choose between ways to compute one result.
    *("pot_scale_int16", "asymmetric_quantize_inputs"),
    # Another value needs other operands or subgraphs.
    *("kernel_type", "weights_format", "quant_spec", "cond_subgraph_index", "body_subgraph_index"),
    *("update_computation_subgraph_index", "indices_are_sorted", "unique_indices"),  # or other indices
    # A composite means what its decomposition does. Its own cases have twins in which both differ.
    *(f"STABLEHLO_COMPOSITE.{option}" for option in OPERATORS["STABLEHLO_COMPOSITE"].complete_options({})),
    *("validate_indices", "narrow_range"),  # the converter never sets them
    # They name a variable or its initializer, and the cases have models with two of those.
    *("container", "shared_name", "init_subgraph_index"),
    "L2_NORMALIZATION.fused_activation_function",  # it must be NONE
}


def subjects_of(op):
    return {subject for subjects in listed().get(op, {}).values() for subject in subjects}


def alone(backend, name, **options):
    """The result on a backend that has run nothing else."""
    (result,) = results(handle(f"session_faults:{backend}", in_process=True, options=options), cases(name))
    return result


def test_every_operator_is_listed_and_every_option_has_twins():
    assert listed().keys() == OPERATORS.keys(), "add the new ones with: python scripts/list_drawn_cases.py"
    lacking = [
        (op, option)
        for op, operator in OPERATORS.items()
        for option in operator.complete_options({}).keys() - subjects_of(op)
        if not {option, f"{op}.{option}"} & NEVER_ALONE
    ]
    assert lacking == []


def test_every_family_has_many_runs_and_several_sessions():
    families = {}
    for op, sampler in SAMPLERS.items():
        families.setdefault(sampler.make.__module__.rpartition(".")[2], set()).update(subjects_of(op))
    wanted = ({"12_runs"}, {"beside_itself", "beside_others", "beside_a_twin"})
    lacking = {name for name, has in families.items() if not all(has & each for each in wanted)}
    assert lacking == {"densify", "shape"}  # at one shape they have too few answers to tell sessions apart
    assert set().union(*families.values()) >= PROTOCOLS.keys()


@pytest.mark.parametrize(
    ("subject", "differing"),
    [
        ("fused_activation_function", set()),
        ("scale_of_x", {"x", "bias"}),  # a bias's scale is the product of two others
        ("zero_point_of_y", {"y"}),
        ("values_of_weights", {"weights"}),
        ("last_element_of_weights", {"weights"}),
    ],
)
def test_twins_differ_in_one_thing(subject, differing):
    def facts(tensor):
        return tensor.shape, tensor.quantization, None if tensor.data is None else tensor.data.tobytes()

    first, second = cases(f"CONV_2D-qint8-twin_models-{subject}")[0].build(STANDARD).sessions
    pairs = zip(first.graph.tensors, second.graph.tensors, strict=True)
    assert {a.name for a, b in pairs if facts(a) != facts(b)} == differing
    options = first.graph.nodes[0].options.items() ^ second.graph.nodes[0].options.items()
    assert {name for name, _ in options} == (set() if differing else {subject})
    assert [run.inputs[0].tobytes() for run in first.runs] == [run.inputs[0].tobytes() for run in second.runs]


def test_twins_that_half_precision_cannot_tell_apart_are_still_judged():
    assert (
        not_passed(results(handle("CpuRef"), cases("GELU-float32-twin_nodes-approximate"), FP16.name)) == []
    )


def test_a_seed_gives_the_same_node_with_new_values():
    (case,) = cases("MAX_POOL_2D-float32-twin_nodes-stride_w")
    usual, seeded = (each.build(STANDARD) for each in (case, replace(case, name=f"{case.name}-seed_3")))
    assert write_model(usual.graph) == write_model(seeded.graph)
    assert usual.runs[0].inputs[0].tobytes() != seeded.runs[0].inputs[0].tobytes()


@pytest.mark.parametrize(
    ("backend", "name", "words"),
    [
        ("CachedWithoutOptions", "SOFTMAX-float32-twin_models-beta", "in session B"),
        ("CachedWithoutScales", "ADD-qint8-twin_models-scale_of_y", "only in the scale of 'y'"),
        ("CachedWithoutScales", "CONV_2D-qint8-twin_models-zero_point_of_x", "in session B"),
        ("CachedByFirstBytes", "FULLY_CONNECTED-qint8-twin_models-last_element_of_weights", "in session B"),
        ("CachedWithoutShapes", "CONV_2D-float32-twin_models-shape_of_weights", "B"),
        ("MergesNodes", "LEAKY_RELU-float32-twin_nodes-alpha", "output 1"),
        ("SharesScratch", "CONV_2D-float32-session-beside_others", "run 2 of 3 in session A"),
        ("FreesScratch", "CONV_2D-float32-session-beside_itself", "run 3 of 5 in session B"),
        ("SharesOutputs", "CONV_2D-float32-session-beside_a_twin", "overwritten"),
        ("KeepsState", "LSTM-float32-session-loaded_again", "run 1 of 2 in session B"),
        ("StaleIndices", "GATHER-float32-session-12_runs", "run 9 of 12"),
        ("StaleIndices", "SLICE-float32-session-fed_positions", "run 9 of 12"),
        ("RemembersByFirstInput", "GATHER-float32-session-repeated_inputs", "run 12 of"),
        ("DropsTheRemainder", "RELU-float32-session-odd_shape_256k", "the option threads="),
    ],
)
def test_a_fault_fails_a_case_that_a_right_backend_passes(backend, name, words):
    result = alone(backend, name)
    assert (result.verdict, words in result.message) == ("fail", True), result.message
    assert not_passed([alone("Cached", name)]) == []


def test_only_a_backend_that_was_given_threads_is_said_to_have_run_on_them():
    name = "RELU-float32-session-odd_shape_256k"
    found = [alone("Bare", name), alone("OneThread", name), alone("DropsTheRemainder", name, threads=1)]
    assert [(result.verdict, result.message) for result in found] == [("pass", "")] * 3
    (result,) = results(handle("CpuAcc"), cases(name))
    assert result.verdict == "pass"
    assert re.fullmatch("it ran with the option threads=[34]", result.message)


@pytest.mark.parametrize(
    ("backend", "verdicts"),
    [
        ("OneAtATime", ["unsupported", "pass", "pass"]),
        ("BusyDevice", ["unsupported", "pass", "pass"]),
        ("Leaks", ["unsupported", "error", "unsupported"]),
    ],
)
def test_a_device_may_hold_one_model_at_a_time(backend, verdicts):
    labels = "session-beside_itself", "session-loaded_again", "twin_models-padding"
    assert [alone(backend, f"CONV_2D-float32-{label}").verdict for label in labels] == verdicts


def test_the_hash_covers_every_session():
    (case,) = cases("SOFTMAX-float32-twin_models-beta")
    prepared = prepare(case, STANDARD)
    assert prepared.digest != prepare_built(prepared.built.sessions[0]).digest


def reproduced(folder, backend, name):
    """Runs `repro`, and checks that its script fails on the backend and passes on a right one."""
    done = command("repro", name, "--backend", f"session_faults:{backend}", "-o", "bug", cwd=folder)
    assert done.returncode == 1, done.stderr
    script = folder / "bug/repro.py"
    faulty = python(script, cwd=folder)
    assert (faulty.returncode, faulty.stderr) == (1, "")
    script.write_text(re.sub(r"get_backend\(.*", "get_backend('CpuRef')", script.read_text()))
    assert python(script, cwd=folder).returncode == 0
    return json.loads((folder / "bug/report.json").read_text())


def test_a_reproducer_keeps_the_sessions_that_the_fault_needs(tmp_path):
    report = reproduced(tmp_path, "FreesScratch", "FULLY_CONNECTED-float32-session-beside_others")
    assert "needs these sessions together" in report["caveat"]
    assert sorted(path.name for path in tmp_path.glob("bug/*.tflite")) == ["model.tflite", "model_B.tflite"]


def test_a_reproducer_keeps_the_threads_that_the_fault_needs(tmp_path):
    report = reproduced(tmp_path, "DropsTheRemainder", "RELU-float32-session-odd_shape_256k")
    assert report["caveat"] is None
    assert 1000 <= report["result"]["elements"] < 2**16


def test_a_board_follows_the_steps_and_a_runner_that_cannot_earns_no_pass(tmp_path):
    chosen = cases("CONV_2D-float32-session-beside_others") + cases("LSTM-float32-session-loaded_again")
    folder = exported(tmp_path / "export", chosen)
    on_board(folder)
    found = judged(folder)
    assert [(r.verdict, r.hash) for r in found] == [("pass", prepare(c, STANDARD).digest) for c in chosen]

    log = folder / "outputs/log.txt"
    head, _, last = log.read_text().rpartition("\ncase ")
    for text, verdict in [
        (
            re.sub(r"session 0(.*\n)(session.*\n)*", r"delegated\1", re.sub(r"output [2-5].*\n", "", last)),
            "unsupported",
        ),
        (re.sub(r"output 5.*\n", "", last), "not_judged"),
        (re.sub(r"session 2.*\n", "", last), "not_judged"),
        (re.sub(r"session 1.*\n", "session 1 0\n", last), "unsupported"),
    ]:
        log.write_text(f"{head}\ncase {text}")
        assert [result.as_counted().verdict for result in judged(folder)] == ["pass", verdict]
