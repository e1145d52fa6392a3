"""What the harness offers to the author of an adapter."""

import ctypes
import os

import numpy as np
import pytest
from models import f32, one_node
from running import cases, handle, python, results

import harness


class Static(harness.Backend):
    """Like a device that plans its memory once, it gives every output in the model's shape."""

    static_shapes = True

    def load(self, model):
        self.session, self.io = harness.get_backend("CpuRef").load(model), harness.model_io(model)
        return self

    def run(self, inputs):
        outputs = self.session.run(inputs)
        return [np.resize(y, tensor.shape) for y, tensor in zip(outputs, self.io.outputs, strict=True)]


@pytest.mark.parametrize(("case", "side"), [("ABS-float32-resize", "input"), ("WHERE-bool-*", "output")])
def test_a_backend_with_static_shapes_is_not_blamed_for_a_shape_that_changes(case, side, monkeypatch):
    backend = handle(f"{__name__}:Static", in_process=True)
    found = results(backend, cases(case))
    assert {result.verdict for result in found} <= {"pass", "unsupported"}
    assert any(f"its shapes are static, and {side} 0 would go from" in result.message for result in found)
    monkeypatch.setattr(Static, "static_shapes", False)
    assert "fail" in {result.verdict for result in results(backend, cases(case))}


def test_a_backend_with_static_shapes_gets_the_other_cases():
    (result,) = results(handle(f"{__name__}:Static", in_process=True), cases("ABS-float32-values"))
    assert result.verdict == "pass"


def test_model_io_describes_the_tensors_and_checks_a_run():
    x = np.zeros((2, 3), np.int8)
    io = harness.model_io(one_node("RELU", x, quantization=[(0.5, 3), (0.25, -1)]))
    described = [(t.dtype, t.shape, t.scale, t.zero_point) for t in (*io.inputs, *io.outputs)]
    assert described == [(np.int8, (2, 3), 0.5, 3), (np.int8, (2, 3), 0.25, -1)]
    assert io.static_inputs([np.zeros((3, 2), np.int8).T])[0].flags.c_contiguous
    with pytest.raises(harness.Unsupported, match=r"input 0 would go from \[2, 3\] to \[3, 2\]"):
        io.static_inputs([x.T])
    with pytest.raises(harness.InvalidInput, match="wrong dtype"):
        io.static_inputs([f32(1)])


def say(text):
    ctypes.CDLL(None).printf(b"%s", text.encode())


def test_native_output_holds_both_streams_of_its_own_block_even_if_that_raises():
    say("before")
    with pytest.raises(KeyError), harness.native_output() as log:  # noqa: PT012
        os.write(2, b"error \xff")
        say("output")
        raise KeyError
    assert log.text == "error \ufffdoutput"


def test_native_output_works_where_the_streams_are_pipes(tmp_path):
    code = (
        "import harness, os\nwith harness.native_output() as log: os.write(2, b'in')\nprint(log.text.upper())"
    )
    done = python("-c", code, cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("IN\n", "")


def test_a_crash_inside_native_output_keeps_its_last_words(tmp_path, monkeypatch):
    (tmp_path / "dying.py").write_text(
        "import harness, os\n"
        "class Dying(harness.Backend):\n"
        "    def load(self, model):\n"
        "        with harness.native_output():\n"
        "            os.write(2, b'assertion failed')\n"
        "            os.abort()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    (result,) = results(handle("dying:Dying"), cases("ABS-float32-values"))
    assert result.verdict == "crash"
    assert "assertion failed" in result.message
