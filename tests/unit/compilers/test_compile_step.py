"""The compile step, with a scripted compiler. tests/interop/heavy/test_vela.py has the real Vela."""

import json
import os
import shlex
import signal
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from delegate_checks import SOURCE, chain, compile_library
from exported import exported, judged, on_board
from running import cases, python, results
from stand_in_compiler import StandIn, for_npu

from harness.accuracy.profiles import STANDARD
from harness.backends import registry
from harness.boards.exporting import CompileStep, export
from harness.boards.format import read_manifest
from harness.cli import main
from harness.compilers.compiler import Compiler, _plain_model
from harness.errors import Unsupported, UsageError
from harness.model import Node, Quantization, read_model
from harness.process.program import run_program
from harness.runner.handle import BackendHandle
from harness.runner.scope import Scope

NEG, SUB, TWINS = "NEG-float32-shape_7", "SUB-qint8-shape_33", "ADD-qint8-twin_models-scale_of_y"
TRACEBACK = "printf 'Traceback (most recent call last):\\n  File x\\nKeyError: 7\\n'; exit 1"


def case(name):
    (found,) = cases(name)
    return found


@pytest.fixture
def stand_in(tmp_path):
    return StandIn(tmp_path)


def judged_with(stand_in, name, backend="stand_in_compiler:Npu", timeout=60):
    spec = registry.find(backend) if backend else registry.for_compiler("npuc")
    handle = BackendHandle(replace(spec, compiler=stand_in.compiler(timeout)), in_process=True)
    (result,) = results(handle, [case(name)])
    return result.verdict, result.message


@pytest.mark.parametrize(
    ("compiled", "then", "verdict", "words"),
    [
        (for_npu, "true", "pass", ""),
        (for_npu, "echo tiles; kill -SEGV $$", "crash", "died of SIGSEGV; its output was:\ntiles"),
        (None, "exit 134", "crash", "status 134"),
        (None, TRACEBACK, "crash", "the compiler crashed: KeyError: 7;"),
        (
            for_npu,
            'echo "no room for $model"; exit 3',
            "error",
            "status 3; its output was:\nno room for model.tflite",
        ),
        (None, "true", "error", "wrote no .tflite file"),
        (for_npu, 'cp "$output" "$output.tflite"', "error", "wrote 2 .tflite files"),
        (lambda _: b"", "true", "error", "no model: it is empty"),
        (lambda _: chain("NEG")[:60], "true", "error", "no model: it is truncated"),
        (None, "echo No space left on device; exit 1", "not_judged", "No space left"),
        (
            lambda graph: graph,
            "echo NEG: no floats",
            "unsupported",
            "leaves NEG for the processor: NEG: no floats",
        ),
        (lambda graph: replace(graph, nodes=()), "true", "unsupported", "makes no node for the accelerator"),
    ],
)
def test_the_compilers_verdict(stand_in, compiled, then, verdict, words):
    stand_in.on_case(case(NEG), compiled, then)
    found, message = judged_with(stand_in, NEG)
    assert found == verdict
    assert words in message


def has_ended(pid):
    """One that nothing has reaped counts as ended."""
    for _ in range(3000):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z"):
                return True
        except OSError:
            return True
        time.sleep(0.01)
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("interrupt", [False, True])
def test_what_the_compiler_starts_dies_with_it(tmp_path, interrupt):
    last = f"kill -INT {os.getpid()}; wait" if interrupt else "exit 0"
    words = ["sh", "-c", f"sleep 600 & echo $! > pid; sleep 0.1; {last}"]
    if interrupt:
        earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            run_program(words, 600, tmp_path)
        signal.signal(signal.SIGINT, earlier)
    else:
        assert run_program(words, 600, tmp_path).status == 0
    assert has_ended(int((tmp_path / "pid").read_text()))


def test_a_compiler_that_hangs(stand_in):
    stand_in.on_case(case(NEG), then="sleep 600")
    verdict, message = judged_with(stand_in, NEG, timeout=0.2)
    assert (verdict, message) == ("timeout", "the compiler hung: no answer in 0.2 s")


def changed_tensors(graph, indices, **fields):
    tensors = [replace(t, **fields) if i in indices else t for i, t in enumerate(graph.tensors)]
    return replace(for_npu(graph), tensors=tuple(tensors))


def reversed_ports(graph):
    return replace(for_npu(graph), inputs=graph.inputs[::-1], outputs=graph.outputs[::-1])


@pytest.mark.parametrize("name", [SUB, "SPLIT-qint8-shape_4x4x4x4-axis_0-num_splits_2"])
def test_inputs_and_outputs_in_another_order(stand_in, name):
    stand_in.on_case(case(name), reversed_ports)
    assert judged_with(stand_in, name) == ("pass", "")


@pytest.mark.parametrize(
    ("name", "change", "verdict", "words"),
    [
        (NEG, lambda g: changed_tensors(g, g.inputs + g.outputs, name="t"), "pass", ""),
        (
            SUB,
            lambda g: changed_tensors(g, g.inputs, dtype=np.dtype("uint8")),
            "unsupported",
            "to uint8 [33]",
        ),
        (SUB, lambda g: changed_tensors(g, g.outputs, shape=(1, 33)), "unsupported", "to int8 [1, 33]"),
        (
            SUB,
            lambda g: changed_tensors(g, g.outputs, quantization=Quantization.per_tensor(9)),
            "unsupported",
            "(scale 9, zero point 0)",
        ),
        (SUB, lambda g: replace(for_npu(g), inputs=g.inputs[:1]), "unsupported", "inputs from 2 to 1"),
        (
            "SPLIT-qint8-shape_4x4x4x4-axis_0-num_splits_2",
            lambda g: changed_tensors(g, g.outputs, name="t"),
            "unsupported",
            "cannot be told from the others",
        ),
    ],
)
def test_inputs_and_outputs_that_are_changed(stand_in, name, change, verdict, words):
    stand_in.on_case(case(name), change)
    found, message = judged_with(stand_in, name)
    assert found == verdict
    assert words in message


def test_only_a_node_that_is_not_under_test_may_be_left(stand_in):
    graph = read_model(model := chain("NEG", "FLOOR"))
    first, second = graph.nodes
    stand_in.on(model, replace(graph, nodes=(replace(first, op="CUSTOM:npu"), second)))
    compiled = stand_in.compiler().compile(model, [0])
    assert (compiled.nodes, compiled.left) == ((0,), (1,))
    with pytest.raises(Unsupported, match="leaves FLOOR for the processor: it gives no reason"):
        stand_in.compiler().compile(model, [0, 1])
    # This FLOOR reads the model's input, so it may have taken over the work of the node under test.
    stand_in.on(model, replace(graph, nodes=(replace(first, op="CUSTOM:npu"), Node("FLOOR", (0,), (2,)))))
    with pytest.raises(Unsupported, match="leaves FLOOR"):
        stand_in.compiler().compile(model, [0])


def test_a_custom_operator_of_the_source_is_not_the_accelerators(stand_in):
    with pytest.raises(Unsupported, match="leaves CUSTOM:mine"):
        stand_in.compiler().compile(chain("CUSTOM:mine"), [0])


def test_every_session_is_compiled(stand_in):
    stand_in.on_case(case(TWINS))
    assert judged_with(stand_in, TWINS) == ("pass", "")
    assert judged_with(stand_in, TWINS, None)[0] == "compiled"
    stand_in.on_case(case(TWINS), lambda graph: graph, session=0)
    stand_in.on_case(case(TWINS), None, TRACEBACK, session=1)
    assert judged_with(stand_in, TWINS, None)[0] == "crash"


def test_the_runs_before_a_resize_are_judged(stand_in):
    name = "NEG-float32-resize"
    stand_in.on_case(case(name))
    assert judged_with(stand_in, name) == ("unsupported", "cannot resize: a compiled model has fixed shapes")
    stand_in.on_case(case(name), lambda g: for_npu(replace(g, nodes=(replace(g.nodes[0], op="ABS"),))))
    assert judged_with(stand_in, name)[0] == "fail"


_TABLE = """Operator                       Count      Status

SUB                            1          Mapped to Edge TPU
SUB                            1          Tensor has unsupported rank (up to 3 innermost dimensions mapped)"""


@pytest.mark.parametrize(
    ("compiled", "said", "verdict", "words"),
    [
        (partial(for_npu, op="CUSTOM:edgetpu-custom-op"), "Compilation succeeded!", "pass", ""),
        (for_npu, "", "unsupported", "leaves CUSTOM:npu"),
        (
            lambda graph: graph,
            _TABLE,
            "unsupported",
            "leaves SUB for the processor: Tensor has unsupported rank",
        ),
        (
            None,
            "Invalid model: m\nModel not quantized",
            "unsupported",
            "refuses the model: Model not quantized",
        ),
        (None, "Internal compiler error. Aborting! ", "crash", "crashed: Internal compiler error"),
        (None, "Compilation failed! ", "error", "Compilation failed!"),
    ],
)
def test_the_edge_tpu_preset(tmp_path, compiled, said, verdict, words):
    stand_in = StandIn(tmp_path, "edgetpu_compiler")
    stand_in.command += " -m 13"
    then = (
        f'echo "$@" > {shlex.quote(str(tmp_path))}/words; echo {shlex.quote(said)}; exit {int(not compiled)}'
    )
    stand_in.on_case(case(SUB), compiled, then)
    found, message = judged_with(stand_in, SUB)
    assert found == verdict
    assert words in message
    assert (tmp_path / "words").read_text().startswith("-m 13 --show_operations --out_dir /")
    assert stand_in.compiler().check() == {"edgetpu_compiler": "16.0.38"}


def test_no_shell_reads_the_command(stand_in, tmp_path):
    stand_in.on_case(case(NEG), then=f'printf "%s|" "$1" "$2" > {shlex.quote(str(tmp_path))}/words')
    stand_in.command = stand_in.command.replace("{output}", "'$HOME; {x}' * {output}")
    assert judged_with(stand_in, NEG) == ("pass", "")
    assert (tmp_path / "words").read_text() == "$HOME; {x}|*|"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--compile="], "there is no program ''"),
        (["--compile=./nothing {model} {output}"], "there is no program './nothing'"),
        (["--compile=cp '{model}"], "no closing quotation"),
        (["--compile=cp {model}"], "a command with {model} and with {output} or {folder}"),
        (["--compile=cp --no-such-flag {model} {output}"], "does not work on a plain int8 ADD"),
        (["--compile=cp {model} {output}", "--backend=CpuRef", "--backend=CpuAcc"], "goes with one"),
    ],
)
def test_a_slip_in_the_command(flags, words, capfd):
    assert main(["run", f"--case={NEG}", *flags]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert words in line


def test_a_preset_keeps_its_output_folder(tmp_path):
    with pytest.raises(UsageError, match="leave out --output-dir=x"):
        Compiler(f"{StandIn(tmp_path, 'vela').command} --output-dir=x", 60)


def test_an_export_stops_before_it_writes_if_the_compiler_does_not_work(stand_in, tmp_path, capfd):
    stand_in.on(_plain_model(), then="echo no licence; exit 1")
    assert main(["export", str(tmp_path / "out"), f"--case={NEG}", f"--compile={stand_in.command}"]) == 2
    assert capfd.readouterr().err.endswith("status 1: no licence\n")
    assert not (tmp_path / "out").exists()


def test_a_run_with_no_device_is_never_a_pass(stand_in, tmp_path, capfd):
    stand_in.on_case(case(NEG))
    path = tmp_path / "results.json"
    assert main(["run", f"--case={NEG}", f"--compile={stand_in.command}", f"--json={path}"]) == 2
    stored = json.loads(path.read_text())
    assert [(each["backend"], each["verdict"]) for each in stored["results"]] == [("npuc", "compiled")]
    assert stored["backends"]["npuc"]["flags"] == [["compile", stand_in.command]]
    stand_in.on_case(case(SUB), None, TRACEBACK)
    assert main(["run", f"--case={NEG}", f"--case={SUB}", f"--compile={stand_in.command}"]) == 1


def test_a_reproducer_of_a_crash(stand_in, tmp_path):
    stand_in.on_case(case(NEG), None, TRACEBACK)
    folder = tmp_path / "repro"
    assert main(["repro", NEG, f"--compile={stand_in.command}", f"--out={folder}", "--max-time=0.01"]) == 1
    (script,) = folder.glob("*.py")
    done = python(script, cwd=tmp_path)
    assert done.returncode == 1
    assert "the compiler crashed: KeyError: 7" in done.stderr


@pytest.fixture(scope="module")
def negating_delegate(tmp_path_factory):
    """The example delegate, changed to take only custom nodes: `r` as RELU6, and the others as NEG."""
    folder, old = tmp_path_factory.mktemp("delegate"), "kernel.op = registration->builtin_code;"
    new = (
        "kernel.op = registration->builtin_code != 32 ? -1 : *registration->custom_name == 'r' ? RELU6 : NEG;"
    )
    source = SOURCE.read_text().replace(old, new)
    (folder / "npu.c").write_text(source)
    return compile_library(folder / "libnpu.so", folder / "npu.c")


@pytest.mark.parametrize("plain", [False, True])
def test_a_board_gives_the_verdicts_of_a_direct_run(stand_in, tmp_path, negating_delegate, capfd, plain):
    plan = [
        (case(NEG), for_npu, "true", "pass"),
        (case("RELU6-float32-session-beside_others"), partial(for_npu, op="CUSTOM:r"), "true", "pass"),
        (case("ABS-float32-shape_7"), for_npu, "true", "fail"),
        (case("NEG-float32-resize"), for_npu, "true", "unsupported"),
        (case("ABS-float32-resize"), for_npu, "true", "fail"),
        (case(SUB), for_npu, "true", "unsupported"),  # the delegate leaves the compiler's node
        (case("NEG-float32-shape_16"), lambda graph: graph, "true", "unsupported"),
        (case("NEG-float32-shape_33"), None, "exit 1", "error"),
        (case(TWINS), None, TRACEBACK, "crash"),
    ]
    for each, change, then, _ in plan:
        stand_in.on_case(each, change, then)
    chosen, folder = [each[0] for each in plan], tmp_path / "export"
    export(folder, chosen, STANDARD, Scope("default", None), CompileStep(stand_in.compiler()), plain)
    assert (folder / "manifest.txt").read_text().startswith(f"tflite-harness-export {2 if plain else 3}\n")
    assert [each.name for each in read_manifest(folder).cases] == [each.name for each in chosen[:6]]
    on_board(folder, "--delegate", negating_delegate, "--delegate-option=dynamic=true")
    spec = registry.for_delegate(negating_delegate, {"dynamic": "true"})
    direct = results(BackendHandle(replace(spec, compiler=stand_in.compiler()), in_process=True), chosen)
    for found in (judged(folder), direct):
        assert [result.verdict for result in found] == [each[3] for each in plan]
        assert "KeyError: 7" in found[-1].message
    assert main(["judge", str(folder)]) == 1

    log = folder / "outputs" / "log.txt"
    log.write_text(log.read_text().replace("delegated 1 0", "delegated 0", 1))
    assert judged(folder)[0].verdict == "unsupported"
    (folder / "expected" / "sources.txt").write_text("{}\n")
    assert main(["judge", str(folder)]) == 2
    assert "sources.txt is not the file that was exported" in capfd.readouterr().err


def test_a_missing_compiled_file_in_the_log_of_an_earlier_runner(tmp_path):
    exported(tmp_path, [case(NEG)])
    (tmp_path / "outputs").mkdir()
    lines = ["tflite-harness-outputs 1", f"export {read_manifest(tmp_path).id}", "backend npu", f"case {NEG}"]
    (tmp_path / "outputs/log.txt").write_text(
        "\n".join([*lines, "end unsupported the compiler made no x.tflite"])
    )
    assert [result.verdict for result in judged(tmp_path)] == ["error"]
