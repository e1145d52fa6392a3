"""The standalone runner: it gives the verdicts of a direct run, and survives what a board does to it."""

import re
import shlex
import shutil
import signal
import subprocess
import sys
import time

import pytest
from delegate_checks import KILLS_THE_RUNTIME, tiny
from exported import comparable, exported, judged, on_board, runner_command, verdicts
from manual import sample
from models import tensor
from running import ROOT, cases, command

from harness.accuracy.profiles import STANDARD
from harness.backends import registry
from harness.boards.bundle import RUNNER
from harness.boards.format import read_manifest
from harness.model import Graph, Node, write_model
from harness.native.arena import UNWRITTEN
from harness.runner.handle import BackendHandle
from harness.runner.judge import judge
from harness.runner.known.entry import Entry

KNOWN = [Entry("k.toml", 1, ("SQRT-qint8-*",), "it truncates")]
FOR_LITERT = (
    *("DIV-float32-domain", "SQRT-qint8-shape_2x1x3x2x2x3", KILLS_THE_RUNTIME, "LSTM-float16-basic"),
    *("LSTM-float32-nan", "SVDF-qint8-shape_3x7-rank_2-memory_1-no_bias"),  # state
    *("ADD-float32-resize", "WHERE-bool-resize", "WHERE-bool-all_and_none", "TANH-qint16-shape_scalar"),
    *("BATCH_MATMUL-float32-empty", "FULLY_CONNECTED-float32-rank_7", "ELU-qint8-graph_output_and_then_RELU"),
    *("MUL-float32-constant*", "EXP-float32-nan"),
)
FOR_TINY = ("RELU6-float32-edges", "RELU6-float32-resize", "ABS-float32-graph_then_RELU6", KILLS_THE_RUNTIME)


def chosen(patterns):
    return [case for pattern in patterns for case in cases(pattern)]


@pytest.fixture(scope="module")
def for_litert(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("export"), chosen(FOR_LITERT))


@pytest.fixture
def for_tiny(tmp_path):
    return exported(tmp_path / "export", chosen(FOR_TINY))


def with_tiny(**options):
    return ["--delegate", tiny(), *(f"--delegate-option={key}={value}" for key, value in options.items())]


@pytest.mark.parametrize(
    ("backend", "kernels", "seen"),
    [
        ("LiteRtCpu", "optimized", {"pass", "fail", "known", "crash", "unsupported"}),
        ("Xnnpack", "xnnpack", {"pass", "fail", "error", "unsupported"}),
    ],
)
def test_the_results_are_those_of_a_direct_run(for_litert, tmp_path, backend, kernels, seen):
    on_board(for_litert, "--kernels", kernels, "--outputs", tmp_path)
    handle = BackendHandle(registry.find(backend))
    direct = [
        judge(case, handle, STANDARD, [each for each in KNOWN if each.lists(case.name)])
        for case in chosen(FOR_LITERT)
    ]
    assert comparable(judged(for_litert, tmp_path, KNOWN)) == comparable(direct)
    assert {result.verdict for result in direct} >= seen


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "pass pass unsupported unsupported"),
        ({"fault": "no_upper_limit", "dynamic": "true"}, "fail fail unsupported unsupported"),
        ({"fault": "clobber"}, "fail fail unsupported unsupported"),
        ({"fault": "fail_prepare"}, "error error error unsupported"),
        ({"fault": "fail_invoke"}, "error error unsupported unsupported"),
        ({"fault": "greedy", "dynamic": "true"}, "pass pass error error"),
        ({"max_elements": "40"}, "unsupported unsupported unsupported unsupported"),
    ],
    ids=str,
)
def test_so_they_are_for_a_delegate(for_tiny, options, expected):
    on_board(for_tiny, *with_tiny(**options))
    handle = BackendHandle(registry.for_delegate(tiny(), options), in_process=True)
    direct = [judge(case, handle, STANDARD) for case in chosen(FOR_TINY)]
    assert comparable(judged(for_tiny)) == comparable(direct)
    assert [result.verdict for result in direct] == expected.split()


@pytest.mark.parametrize("dynamic", ["false", "true"])
def test_an_output_that_a_delegate_leaves_unwritten_holds_no_earlier_data(tmp_path, dynamic):
    idle = chosen(["RELU6-float32-shape_127", "RELU6-float32-resize"])
    options = {"fault": "idle", "dynamic": dynamic}
    on_board(exported(tmp_path, idle), *with_tiny(**options))
    for case in idle:
        assert set((tmp_path / "outputs" / f"{case.name}.0.0.bin").read_bytes()) == {UNWRITTEN}
    handle = BackendHandle(registry.for_delegate(tiny(), options), in_process=True)
    assert judged(tmp_path) == [judge(case, handle, STANDARD) for case in idle]


WITHOUT_INVOKING = """
import os, runpy, sys
from ai_edge_litert.interpreter import Interpreter
Interpreter.invoke = lambda self: self.get_input_details()[0]["shape"].tolist() == [7] and os._exit(3)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.parametrize("kernels", ["optimized", "xnnpack"])
def test_nor_does_one_of_the_runtimes_kernels_after_a_resize_or_a_crash(tmp_path, kernels):
    exported(tmp_path, chosen(["NEG-float32-shape_7", "NEG-float32-resize"]))
    words = [sys.executable, "-c", WITHOUT_INVOKING, tmp_path / RUNNER.name, "--kernels", kernels]
    subprocess.run(words, check=True, capture_output=True)
    assert verdicts(tmp_path) == ["crash", "fail"]
    outputs = [path.read_bytes() for path in (tmp_path / "outputs").glob("*.bin")]
    assert len(set(map(len, outputs))) > 1
    assert set(b"".join(outputs)) == {UNWRITTEN}


@pytest.mark.parametrize(
    ("fault", "verdict", "words"), [("segfault", "crash", "SIGSEGV"), ("hang", "timeout", "no answer in 3 s")]
)
def test_a_crash_or_a_hang_costs_one_case(tmp_path, fault, verdict, words):
    both = chosen(["RELU6-float32-edges", "NEG-float32-edges"])
    on_board(exported(tmp_path, both), *with_tiny(fault=fault), "--timeout=3")
    first, second = judged(tmp_path)
    assert (first.verdict, second.verdict) == (verdict, "pass")
    assert words in first.message
    assert f"tiny: about to {fault}" in first.message
    handle = BackendHandle(registry.for_delegate(tiny(), {"fault": fault}), timeout=3)
    assert comparable([first]) == comparable([judge(both[0], handle, STANDARD)])


def stop_in_the_hang(folder, flags, number):
    log = folder / "outputs" / "log.txt"

    def attempts():
        return log.read_text().count("case RELU6") if log.exists() else 0

    before = attempts()
    with subprocess.Popen(runner_command(folder, *flags), stderr=subprocess.DEVNULL) as runner:
        while attempts() == before:
            assert runner.poll() is None
            time.sleep(0.02)
        if number == signal.SIGTERM:
            assert "another runner is writing" in on_board(folder, *flags, status=2)
        runner.send_signal(number)


def test_it_carries_on_after_a_stop_and_blames_a_case_only_for_the_second_power_cut(tmp_path):
    exported(tmp_path, chosen(["NEG-float32-edges", "RELU6-float32-edges", "NEG-float32-nan"]))
    flags = with_tiny(fault="hang")
    stop_in_the_hang(tmp_path, flags, signal.SIGTERM)
    assert verdicts(tmp_path) == ["pass", "error", "error"]
    stop_in_the_hang(tmp_path, flags, signal.SIGKILL)
    stop_in_the_hang(tmp_path, flags, signal.SIGKILL)
    # What was not yet on the disk is gone.
    (tmp_path / "outputs" / "NEG-float32-edges.1.0.bin").write_bytes(b"")
    with (tmp_path / "outputs" / "log.txt").open("ab") as log:
        log.write(b"deleg\0\0\0")
    on_board(tmp_path, *flags)
    assert verdicts(tmp_path) == ["pass", "crash", "pass"]
    assert "went down during this case, twice" in judged(tmp_path)[1].message


def test_an_earlier_run_is_neither_replaced_nor_taken_for_a_new_one(for_tiny, tmp_path):
    library = shutil.copy(tiny(), tmp_path)
    on_board(for_tiny, "--delegate", library)
    assert "holds a finished run" in on_board(for_tiny, "--delegate", library, status=2)
    with open(library, "ab") as file:  # noqa: PTH123
        file.write(b"another build")
    assert "differs in 'version delegate-sha256" in on_board(for_tiny, "--delegate", library, status=2)
    assert "no such fault" in on_board(for_tiny, *with_tiny(fault="typo"), "--restart", status=2)
    assert verdicts(for_tiny)[0] == "pass"
    on_board(for_tiny, *with_tiny(fault="no_upper_limit"), "--restart")
    assert verdicts(for_tiny)[0] == "fail"


def test_an_input_that_was_damaged_on_its_way_is_not_held_against_the_backend(for_tiny):
    file, _ = read_manifest(for_tiny).cases[1].runs[1][0]
    path = for_tiny / "cases" / file.name
    whole = path.read_bytes()
    path.write_bytes(whole[: file.part.offset + 1])
    assert f"{path} is not the file that was exported" in on_board(for_tiny, *with_tiny(), status=2)
    path.write_bytes(whole)
    on_board(for_tiny, *with_tiny())
    assert verdicts(for_tiny)[:2] == ["pass", "pass"]


def test_models_that_were_compiled_ahead_of_time(tmp_path):
    """The compiler's one custom node is what `fault=idle` takes, and gets wrong."""
    names = [f"NEG-float32-{name}" for name in ("shape_7", "shape_16", "shape_33", "resize", "shape_127")]
    exported(tmp_path, chosen(names), plain=True)
    folders = [tmp_path / "cases" / name for name in names]

    def compile_to(folder, size, *ops):
        tensors = tuple(tensor(f"t{i}", (size,)) for i in range(len(ops) + 1))
        nodes = tuple(Node(op, (i,), (i + 1,)) for i, op in enumerate(ops))
        (folder / "npu.tflite").write_bytes(write_model(Graph(tensors, nodes, (0,), (len(ops),))))

    compile_to(folders[0], 7, "NEG", "NEG", "NEG")
    compile_to(folders[1], 16, "NEG", "FLOOR")
    shutil.copy(folders[3] / "model.tflite", folders[3] / "npu.tflite")
    compile_to(folders[4], 127, "CUSTOM:npu")
    on_board(tmp_path, *with_tiny(), "--compiled=npu.tflite")
    results = judged(tmp_path)
    assert [result.verdict for result in results] == ["pass", "unsupported", "error", *["unsupported"] * 2]
    for result, words in zip(results[1:], ("every node", "made no npu", "fixed shapes"), strict=False):
        assert words in result.message
    on_board(tmp_path, *with_tiny(fault="idle", dynamic="true"), "--compiled=npu.tflite", "--restart")
    assert verdicts(tmp_path)[4] == "fail"


def test_the_manuals_commands(tmp_path):
    shutil.copy(tiny(), tmp_path / "libmine.so")
    commands = sample("docs/devices.md", "sh", "run_on_board.py")
    lines = [shlex.split(line, comments=True) for line in commands.splitlines()]
    export, run, judging = (words[1:] for words in lines if words and words[0] != "rsync")
    assert command(*export, cwd=tmp_path).returncode == 0
    subprocess.run([sys.executable, *run], cwd=tmp_path, check=True, capture_output=True)
    done = command(*judging, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^libmine.so +standard +[1-9]\d* +0 +[1-9]", done.stdout, re.MULTILINE)


NEGATING_DEVICE = """
#include <stdlib.h>
#include <string.h>
#include "device.h"
const char device_name[] = "Negator";
static Tensor held;
const char *device_load(const void *model, size_t size) { return model && size ? NULL : "error no model"; }
const char *device_set_input(int index, const Tensor *input) {
  if (index || strcmp(input->type, "float32")) return "unsupported only float32";
  free(held.data);
  held = *input;
  held.data = memcpy(malloc(input->size + 1), input->data, input->size);
  return NULL;
}
const char *device_invoke(void) {
  for (size_t i = 0; i < held.size / 4; i++) ((float *)held.data)[i] *= -1;
  return held.rank == 7 ? "error rank 7" : NULL;
}
Tensor device_output(int index) { (void)index; return held; }
void device_close(void) {}
"""


ROUNDING_DEVICE = """
#include <string.h>
#include "device.h"
const char device_name[] = "Rounder";
static Tensor x, y;
const char *device_load(const void *model, size_t size) { return model && size ? NULL : "error no model"; }
const char *device_set_input(int index, const Tensor *input) {
  x = y = *input;
  x.data = memcpy(guarded_buffer("x", x.size), input->data, x.size);
  y.data = guarded_buffer("y", y.size);
  return index ? "unsupported one input" : NULL;
}
const char *device_invoke(void) {
  for (size_t i = 0; i < (x.size + 15) / 16 * 4; i++) ((float *)y.data)[i] = -((float *)x.data)[i];
  if (x.size == 768) ((char *)x.data)[-1] = 0;
  return NULL;
}
Tensor device_output(int index) { (void)index; return y; }
void device_close(void) {}
"""


def test_the_example_runner_in_c(tmp_path):
    floats = [f"NEG-float32-{name}" for name in ("resize", "shape_scalar", "shape_0", "shape_2x2x3x1x2x2x3")]
    folder = run_in_c(tmp_path, NEGATING_DEVICE, [*floats, "ADD-float32-resize", "ABS-float32-edges"])
    assert verdicts(folder) == ["pass", "pass", "pass", "error", "unsupported", "fail"]


def test_it_fails_a_device_that_writes_outside_a_buffer(tmp_path):
    names = [f"NEG-float32-shape_{shape}" for shape in ("7", "16", "1x4x6x8")]
    assert [
        (result.verdict, result.message) for result in judged(run_in_c(tmp_path, ROUNDING_DEVICE, names))
    ] == [
        ("fail", "the device wrote 4 bytes past the end of 'y' (size in bytes: 28)"),
        ("pass", ""),
        ("fail", "the device wrote 1 byte before the start of 'x' (size in bytes: 768)"),
    ]


def run_in_c(tmp_path, device, patterns):
    folder = exported(tmp_path / "export", chosen(patterns))
    (tmp_path / "device.c").write_text(device)
    example = ROOT / "examples" / "c_runner"
    flags = ["-Wall", "-Wextra", "-Werror", f"-I{example}", "-o", "runner"]
    subprocess.run(["cc", *flags, example / "runner.c", "device.c"], cwd=tmp_path, check=True)
    (folder / "outputs").mkdir()
    subprocess.run([tmp_path / "runner"], cwd=folder, check=True)
    return folder
