"""The runner in C, on the wheel's libLiteRt.so. This also follows its part of docs/devices.md."""

import fcntl
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as fb
from c_runner import LIBRARY, WHEEL, built, export_of, faulty_library, run_runner
from exported import comparable, exported, judged, on_board, verdicts
from flatbuffers import Builder
from manual import sample, words_of
from running import cases, handle

from harness.accuracy.formats import FLOAT32
from harness.accuracy.profiles import STRICT
from harness.boards.format import id_of, read_manifest
from harness.boards.returned import Returned
from harness.cli import main
from harness.runner.judge import judge

THREE = (
    "NEG-float32-shape_16",
    "NEG-float32-shape_7",
    "NEG-float32-shape_scalar",
)  # the fault hits the second
LIKE_A_DIRECT_RUN = (
    *("ADD-float32-resize", "SQRT-qint8-shape_2x1x3x2x2x3", "EXP-float32-nan", "TANH-qint16-shape_scalar"),
    *("ASSIGN_VARIABLE-int32-pattern_delay", "COS-float32-session-loaded_again"),
    *("BATCH_MATMUL-float32-session-beside_itself", "ADD-qint8-twin_models-scale_of_y"),
    *("ELU-qint8-graph_output_and_then_RELU", "NEG-float32-shape_0"),
    *("RELU-qint8-graph_input_as_output-resize", "LSTM-quint8-basic-fed_state-batch_1"),
)


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    return built(tmp_path_factory.mktemp("runner"))


@pytest.fixture(scope="module")
def faulty(runner):
    return faulty_library(runner.parent)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return export_of(tmp_path_factory.mktemp("export"), THREE)


@pytest.fixture
def export(original, tmp_path):
    return shutil.copytree(original, tmp_path / "an export")


@pytest.fixture
def run(runner, faulty, export):
    def run(*flags, fault="", **keywords):
        return run_runner(runner, "--library", faulty, *flags, export, variables={"FAULT": fault}, **keywords)

    return run


def log_of(export):
    return (export / "outputs" / "log.txt").read_text()


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    return export_of(tmp_path_factory.mktemp("export"), LIKE_A_DIRECT_RUN)


@pytest.mark.parametrize(
    ("kernels", "name"), [("reference", "LiteRtRef"), ("optimized", "LiteRtCpu"), ("xnnpack", "Xnnpack")]
)
def test_its_results_are_those_of_a_direct_run(runner, varied, tmp_path, kernels, name):
    done = run_runner(
        runner, "--library", LIBRARY, "--kernels", kernels, "--outputs", tmp_path / "a/b", varied
    )
    backend = handle(name)
    direct = [judge(case, backend) for pattern in LIKE_A_DIRECT_RUN for case in cases(pattern)]
    assert comparable(judged(varied, tmp_path / "a/b")) == comparable(direct)
    assert {"pass", "fail"} <= {result.verdict for result in direct}
    assert [line.split()[:2] for line in done.stdout.splitlines()] == [
        [f"{number}/{len(direct)}", result.case] for number, result in enumerate(direct, 1)
    ]


PARTLY_TAKEN = (
    "ASSIGN_VARIABLE-quint8-pattern_delay",
    "STABLEHLO_COMPOSITE-float32-steps_nested-shape_scalar-form_fed",
    "STABLEHLO_COMPOSITE-float32-odml.rms_norm-shape_1x1x260-epsilon_0.001-no_constant_scale",
    "TANH-qint8-graph_output_and_then_RELU",
)


def test_a_model_that_xnnpack_takes_in_part_has_the_nodes_of_the_execution_plan(runner, tmp_path):
    """The runner in Python reads the plan, as a direct run does."""
    folder = export_of(tmp_path / "export", PARTLY_TAKEN)
    run_runner(runner, "--library", LIBRARY, "--kernels", "xnnpack", folder)
    on_board(folder, "--kernels", "xnnpack", "--outputs", tmp_path / "outputs")
    assert verdicts(folder) == ["pass", "pass", "pass", "unsupported"]
    ours, from_the_plan = (re.findall("^delegated .*", log_of(each), re.M) for each in (folder, tmp_path))
    assert ours == from_the_plan
    assert len(ours) == len(PARTLY_TAKEN)


@pytest.mark.parametrize("fault", ["profile_is_empty", "profile_aborts", "has_no_metrics"])
def test_without_a_whole_proof_such_a_model_is_unsupported(runner, faulty, tmp_path, fault):
    folder = export_of(tmp_path / "export", PARTLY_TAKEN[:1])
    run_runner(runner, "--library", faulty, "--kernels", "xnnpack", folder, variables={"FAULT": fault})
    assert verdicts(folder) == ["unsupported"]


def test_only_the_strict_profile_has_a_divisor_that_litert_flushes_to_zero(runner, tmp_path):
    [case] = cases("FLOOR_DIV-float32-inf-broadcast_a")
    assert any(FLOAT32.is_subnormal(run.inputs[1]).any() for run in case.build(STRICT).runs)
    folder = exported(tmp_path / "export", [case])
    run_runner(runner, "--library", LIBRARY, folder)
    assert verdicts(folder) == ["pass"]


def test_what_the_c_api_cannot_do_is_unsupported_and_not_wrong(runner, tmp_path):
    limits = {
        "WHERE-bool-resize": "cannot return an output whose shape is computed at run time",
        "LSTM-float32-nan": "cannot read the model: Variable tensors",
    }
    folder = export_of(tmp_path / "export", limits)
    run_runner(runner, "--library", LIBRARY, folder)
    for result in judged(folder):
        assert result.verdict == "unsupported"
        assert limits[result.case] in result.message


def test_an_output_that_is_listed_twice_and_a_signature_in_another_order(runner, tmp_path):
    twice, swapped = "RESHAPE-qint8-graph_to_a_computed_shape-tapped", "SUB-float32-shape_2x3x5x7"
    folder = export_of(tmp_path / "export", [twice, swapped], plain=True)
    shutil.copy(folder / "cases" / twice / "model.tflite", folder / "cases" / twice / "c.tflite")
    tree = fb.ModelT.InitFromPackedBuf((folder / "cases" / swapped / "model.tflite").read_bytes())
    (first, second), [result] = tree.subgraphs[0].inputs, tree.subgraphs[0].outputs
    inputs = [fb.TensorMapT("a", second), fb.TensorMapT("b", first)]
    tree.signatureDefs = [fb.SignatureDefT(inputs, [fb.TensorMapT("c", result)], "serving_default")]
    builder = Builder()
    builder.Finish(tree.Pack(builder), b"TFL3")
    (folder / "cases" / swapped / "c.tflite").write_bytes(builder.Output())
    run_runner(runner, "--library", LIBRARY, "--compiled", "c.tflite", folder)
    assert verdicts(folder) == ["pass", "pass"]


def test_the_log_says_what_ran(run, export):
    run("--kernels=XNNPACK", "--threads", "2", "--name", "My\\ board")
    returned = Returned(export, export / "outputs")
    assert (returned.backend.name, returned.backend.options) == (
        "My\\ board",
        {"threads": 2, "kernels": "xnnpack"},
    )
    assert returned.backend.flags == [["backend", "Xnnpack"], ["backend-option", "threads=2"]]
    assert set(returned.backend.versions) == {"litert-abi", "litert-sha256"}
    assert returned.hardware["cores"] > 0
    assert "unknown" not in returned.hardware.values()


@pytest.mark.parametrize(
    ("fault", "verdict", "message"),
    [
        ("writes_nothing", "fail", "7 of 7 elements"),
        ("changes_input", "fail", "^a run changed its inputs"),
        ("writes_past", "fail", r"wrote 4 bytes past the end of 'output 0' \(size in bytes: 28\)"),
        ("writes_before", "fail", "wrote 1 byte before the start of 'input 0'"),
        ("fails", "error", "^out of order$"),
        ("crashes", "crash", r"(?s)died of SIGABRT; its output was:.*last \\ words$"),
        ("exits", "crash", "exited with status 0"),
    ],
)
def test_a_fault_costs_its_own_case_and_no_other(run, export, fault, verdict, message):
    run("--kernels", "xnnpack" if fault == "changes_input" else "optimized", fault=fault)
    assert verdicts(export) == ["pass", verdict, "pass"]
    assert re.search(message, judged(export)[1].message)


def test_a_hang_ends_with_the_last_of_its_output(runner, faulty, tmp_path):
    folder = export_of(tmp_path / "export", THREE[1:2])
    run_runner(runner, "--library", faulty, "--timeout", "0.5", folder, variables={"FAULT": "chatters"})
    [result] = judged(folder)
    assert (result.verdict, result.message[:18]) == ("timeout", "no answer in 0.5 s")
    assert len(log_of(folder)) < 3000


def test_it_carries_on_after_a_signal_and_refuses_a_finished_run(run, export):
    assert "interrupted" in run(fault="stops_the_runner", status=2).stderr
    assert [bool(result.missing) for result in judged(export)] == [False, True, True]
    assert [line.split()[1] for line in run().stdout.splitlines()] == list(THREE[1:])
    assert verdicts(export) == ["pass"] * 3
    assert "holds a finished run" in run(status=2).stderr
    assert len(run("--restart").stdout.splitlines()) == log_of(export).count("\ncase ") == 3


@pytest.mark.parametrize(("times", "verdict"), [(1, "pass"), (2, "crash")])
def test_a_case_that_takes_the_board_down_gets_one_more_try(run, export, times, verdict):
    for _ in range(times):
        run(fault="kills_the_runner", status=-signal.SIGKILL)
    run()
    assert verdicts(export) == ["pass", verdict, "pass"]


def test_it_repeats_what_a_power_cut_has_cost(run, export):
    run()
    (export / "outputs" / f"{THREE[0]}.1.0.bin").write_bytes(bytes(64))
    (export / "outputs" / "log.txt").write_text(log_of(export)[:-20] + "\0" * 50)
    assert [line.split()[1] for line in run().stdout.splitlines()] == [THREE[0], THREE[2]]
    assert verdicts(export) == ["pass"] * 3


@pytest.mark.parametrize("room", [0, 100, 600])
def test_a_full_disk_stops_it_and_fails_no_case(run, export, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert "cannot write" in run(status=2, preexec_fn=limit).stderr
    run()
    assert verdicts(export) == ["pass"] * 3


def test_it_does_not_mix_two_runs(run, export):
    run(fault="stops_the_runner", status=2)
    before = log_of(export)
    assert "differs in 'option threads 2'" in run("--threads", "2", status=2).stderr
    assert "does not start" in run("--restart", fault="dies_at_start", status=2).stderr
    with (export / "outputs" / "log.txt").open() as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        assert "another runner" in run("--restart", status=2).stderr
    assert log_of(export) == before


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("is_model", [False, True])
@pytest.mark.parametrize("damage", [lambda rest: bytes([rest[0] ^ 1]) + rest[1:], lambda rest: b""])
def test_a_damaged_file_stops_it_before_the_case(run, export, plain, is_model, damage):
    if plain:
        shutil.rmtree(export)
        export_of(export, THREE, plain=True)
    case = read_manifest(export).cases[1]
    file = case.files["model"] if is_model else case.runs[1][0][0]
    path = export / "cases" / ("" if file.part else case.name) / file.name
    right, place = path.read_bytes(), 20 + (file.part.offset if file.part else 0)
    path.write_bytes(right[:place] + damage(right[place:]))
    assert f"{path} is not the file that was exported" in run(status=2).stderr
    assert THREE[1] not in log_of(export)
    path.write_bytes(right)
    run()
    assert verdicts(export) == ["pass"] * 3


def with_its_own_id(text):
    mark, _, *lines = text.splitlines()
    return "\n".join([mark, f"id {id_of(lines)}", *lines])


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: "\ufeff" + text.replace("\n", " \r\n"), ""),
        (lambda text: with_its_own_id(text.replace("nodes", "later 1\nnodes")), ""),
        (lambda text: text[: text.rindex("case ")], "is damaged or was altered"),
        (lambda text: text.replace("export 3", "export 4"), "has format 4"),
        (lambda text: "", "another kind of file"),
        (lambda text: with_its_own_id(text.replace("model 0", "model ../0")), "cannot be read"),
        (lambda text: with_its_own_id(text.replace(":4 ", ":0 ")), "cannot be read"),
        (lambda text: with_its_own_id(text.replace(":4 ", ":3 ")), "cannot be read"),
        (lambda text: with_its_own_id(text + "step run 5\n"), "cannot be read"),
    ],
)
def test_the_manifest_is_checked(run, export, edit, cause):
    manifest = export / "manifest.txt"
    manifest.write_bytes(edit(manifest.read_text()).encode())
    assert cause in run(status=2 if cause else 0).stderr


def test_it_runs_a_compilers_file_in_place_of_the_model(run, export):
    assert "export with --plain, and compile" in run("--compiled", "c.tflite", status=2).stderr
    shutil.rmtree(export)
    export_of(export, THREE, plain=True)
    shutil.copy(export / "cases" / THREE[0] / "model.tflite", export / "cases" / THREE[0] / "c.tflite")
    run("--compiled", "c.tflite")
    assert verdicts(export) == ["pass", "error", "error"]


@pytest.mark.parametrize(
    ("flags", "fault", "cause"),
    [
        ("--library /absent/libLiteRt.so", "", "cannot load LiteRT: /absent/libLiteRt.so"),
        ("--library libm.so.6", "", "has no LiteRtCreateEnvironment"),
        ("", "next_abi", "has ABI version 2.0.0"),
        ("", "ignores_options", "ignores the choice of kernels"),
        ("--acelerator gpu", "", "no such option"),
        ("--accelerator tpu", "", "choose cpu, gpu or npu"),
        ("--timeout nan", "", "above 0"),
        ("--threads 0", "", "from 1 to"),
        ("--accelerator gpu --kernels reference", "", "go with --accelerator cpu"),
        ("--accelerator npu", "", "needs --dispatch-dir"),
        ("--accelerator npu --dispatch-dir /absent", "", "/absent: No such file"),
        (f"--accelerator npu --dispatch-dir {WHEEL}", "", "must hold one libLiteRtDispatch*.so, and has 0"),
        ("--setting precision", "", "KEY=VALUE"),
        ("second", "", "name one export"),
    ],
)
def test_a_bad_setup_gets_one_line_and_no_log(run, export, flags, fault, cause):
    assert cause in run(*flags.split(), fault=fault, status=2).stderr
    assert not (export / "outputs" / "log.txt").exists()


def test_the_manuals_commands(in_an_empty_folder):
    shutil.copy(LIBRARY, "libLiteRt.so")
    for line in sample("docs/devices.md", "sh", "c-runner").splitlines():
        program, *words = words_of(line)
        if program == "tflite-harness":
            assert main(words) == 0
        else:
            subprocess.run([program, *words], check=True, capture_output=True)
    assert set(verdicts(Path("cases"))) >= {"pass"}


def test_the_command_keeps_a_users_changes_and_names_a_bad_compiler(in_an_empty_folder, capsys):
    assert main(["c-runner", "out"]) == 0
    printed = capsys.readouterr().out
    shown = sample("docs/devices.md", "text", "aarch64-linux-gnu-gcc")
    assert [line for line in shown.splitlines() if line not in printed] == []
    for compiler, cause in [
        ("no-such-cc", "cannot run the C compiler"),
        ("cc --no-such-flag", "no-such-flag"),
    ]:
        assert main(["c-runner", "out", "--build", compiler]) == 2
        assert cause in capsys.readouterr().err
    Path("out/main.c").write_text("mine")
    assert main(["c-runner", "out"]) == 2
    assert Path("out/main.c").read_text() == "mine"
