"""External delegates on LiteRT, and libraries that are none."""

import json
import os
import weakref
from pathlib import Path

import pytest
from delegate_checks import KILLS_THE_RUNTIME, SOURCE, DelegateChecks, chain, compile_library, tiny
from models import f32
from running import cases, command, results

import harness
from harness.backends import registry
from harness.backends.litert import ExternalDelegate
from harness.runner.handle import BackendHandle


class TestOnLiteRt(DelegateChecks):
    interpreter = "LiteRt"


def from_source(folder, name, source, *arguments):
    (folder / f"{name}.c").write_text(source)
    return compile_library(folder / f"lib{name}.so", folder / f"{name}.c", *arguments)


def edited(folder, edit):
    (folder / "libedited.so").write_bytes(edit(Path(tiny()).read_bytes()))
    return str(folder / "libedited.so")


def with_a_missing_dependency(folder):
    driver = from_source(folder, "driver", "int driver;")
    library = compile_library(folder / "libneedy.so", SOURCE, f"-L{folder}", "-Wl,--no-as-needed", "-ldriver")
    Path(driver).unlink()
    return library


def that_refuses(complaint):
    source = (
        f"#include <stdio.h>\nvoid *tflite_plugin_create_delegate(void) {{ {complaint}; return 0; }}\n"
        "void tflite_plugin_destroy_delegate(void) {}"
    )
    return lambda folder: from_source(folder, "refuses", source)


BAD = {
    "no such file or directory": lambda folder: str(folder / "libabsent.so"),
    "is a directory": str,
    "it is not a shared library": lambda _: str(SOURCE),
    "another architecture: 64-bit RISC-V, where this Python is": lambda folder: edited(
        folder, lambda data: data[:18] + (243).to_bytes(2, "little") + data[20:]
    ),
    "the file is truncated": lambda folder: edited(folder, lambda data: data[:2000]),
    "create_delegate or tflite_plugin_destroy_delegate, nor TFL_TheStableDelegate": lambda folder: (
        from_source(folder, "plain", "int plain;")
    ),
    "does not export tflite_plugin_destroy_delegate,": lambda folder: from_source(
        folder, "half", "void tflite_plugin_create_delegate(void) {}"
    ),
    "it needs libdriver.so, which was not found": with_a_missing_dependency,
    "undefined symbol: TfLiteMissing": lambda folder: from_source(
        folder, "unlinked", "void TfLiteMissing(void); void f(void) { TfLiteMissing(); }"
    ),
    "does not start: no device at all": that_refuses('fputs("no device\\nat all\\n", stderr)'),
    "does not start: no licence": that_refuses('puts("no licence")'),
    "does not start: it gives no reason": that_refuses(""),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_library_gets_one_line_with_its_path_and_the_cause(tmp_path, cause):
    library = BAD[cause](tmp_path)
    with pytest.raises(harness.UsageError) as raised:
        ExternalDelegate(library)
    (line,) = str(raised.value).splitlines()
    assert cause in line
    assert library in line


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--delegate", "libabsent.so"], "no such file"),
        (["--delegate", "libtiny.so", "--delegate-option", "colour=red"], "the options are fault"),
        (
            ["--delegate", "libtiny.so", *(f"--delegate-option=fault={f}" for f in ("none", "idle"))],
            "given twice",
        ),
    ],
)
def test_the_command_refuses_with_one_line_and_status_2(tmp_path, arguments, cause):
    (tmp_path / "libtiny.so").symlink_to(tiny())
    done = command("run", *arguments, cwd=tmp_path)
    (line,) = (done.stdout + done.stderr).splitlines()
    assert (done.returncode, cause in line) == (2, True)


def test_the_command_goes_on_after_a_segfault_in_several_processes(tmp_path):
    options = ["--delegate", os.path.relpath(tiny(), tmp_path), "--delegate-option", "fault=segfault"]
    selection = ["--case", "RELU*-float32-nan", "-n", "2", "--json", "out.json"]
    assert command("run", *options, *selection, cwd=tmp_path).returncode == 1
    found = {r["op"]: r for r in json.loads((tmp_path / "out.json").read_text())["results"]}
    verdicts = [found[op]["verdict"] for op in ("RELU", "RELU6", "RELU_0_TO_1")]
    assert verdicts == ["pass", "crash", "unsupported"]
    assert "SIGSEGV" in found["RELU6"]["message"]
    assert found["RELU"]["backend"] == "libtiny.so"


@pytest.mark.parametrize(("flags", "why"), [(0, "SIGABRT"), (1, "takes no node"), (3, "SIGABRT")])
def test_the_flags_of_an_opaque_delegate_say_whether_the_runtime_goes_first(tmp_path, flags, why):
    source = f"""
        static int claim_nothing(void) {{ return 0; }}
        static void *builder[22] = {{[1] = claim_nothing, [5] = (void *){flags}}};
        static void *delegate[22] = {{[6] = builder}};
        void *tflite_plugin_create_delegate(void) {{ return delegate; }}
        void tflite_plugin_destroy_delegate(void) {{}}
    """
    backend = BackendHandle(registry.for_delegate(from_source(tmp_path, "opaque", source), {}))
    (result,) = results(backend, cases(KILLS_THE_RUNTIME))
    assert (result.verdict, why in result.message) == ("unsupported", True)


def test_each_instance_is_destroyed_once_and_after_its_interpreter(monkeypatch):
    backend, ended = ExternalDelegate(tiny()), []
    library = backend._engine._library
    destroy = library.destroy
    session = backend.load(chain("NEG"))
    interpreter = session._loaded._interpreter
    monkeypatch.setattr(
        library, "destroy", lambda pointer: (ended.append(native() is None), destroy(pointer))
    )
    native = weakref.ref(interpreter._interpreter)
    interpreter._delegates = None  # as when the collector takes the delegate first
    del interpreter
    assert session.run([f32(1, 2)])[0].tolist() == [-1, -2]
    session.close()
    assert ended == [True]


def test_another_backend_does_not_make_up_for_a_delegate_that_cannot_start(tmp_path):
    library = that_refuses("__builtin_abort()")(tmp_path)
    done = command(
        "run", "--delegate", library, "--backend", "CpuRef", "--case", "NEG-float32-nan", cwd=tmp_path
    )
    assert (done.returncode, "SIGABRT" in done.stdout) == (1, True), done.stdout


def test_a_delegates_words_survive_when_they_are_not_utf8(tmp_path):
    source = SOURCE.read_text().replace("this node is not supported", r"d\351faut du pilote")
    backend = BackendHandle(
        registry.for_delegate(from_source(tmp_path, "latin", source), {"fault": "fail_invoke"})
    )
    (result,) = results(backend, cases("RELU6-float32-nan"))
    assert (result.verdict, "faut du pilote" in result.message, "File " in result.message) == (
        "error",
        True,
        False,
    )
