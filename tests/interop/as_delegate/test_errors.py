"""What goes wrong in a backend reaches the interpreter's caller, and harms nothing."""

import ctypes

import numpy as np
import pytest
from host import invoke, start
from hosted import ABS, QUIET, SPLIT, Echo, NoZeros, Npu, model, split, values
from models import f32, tensor

import harness
from harness.bridge import runtimes
from harness.model import Node
from harness.native import layout, structs

pytestmark = QUIET


@pytest.mark.parametrize(
    "error", [ValueError("100%s of\0 the cœre"), SystemExit("gone"), KeyError("é" * 3000)], ids=type
)
def test_an_exception_in_a_kernel_is_the_interpreters_error(error):
    errors = [error]

    def fail_once(_):
        if errors:
            raise errors.pop()

    interpreter = start(SPLIT, harness.as_delegate(Npu, before=fail_once))
    with pytest.raises(RuntimeError) as raised:
        invoke(interpreter, values(2, 3))
    words = f"{type(error).__name__}: {str(error)[:200]}".replace("\0", " ")
    assert f"Npu: node 0 (ABS): {words}" in str(raised.value)
    np.testing.assert_array_equal(invoke(interpreter, values(2, 3))[0], split(values(2, 3)))


def test_an_exception_that_cannot_be_printed_is_an_error_too():
    def fail(_):
        raise type("Mute", (Exception,), {"__str__": None})

    with pytest.raises(RuntimeError, match="Mute"):
        invoke(start(ABS, harness.as_delegate(Npu, before=fail)), values(2, 3))


def test_an_error_names_the_node_by_its_number_in_the_model():
    integers = {i: tensor(f"t{i}", (2,), "int32") for i in range(4)}
    nodes = Node("ZEROS_LIKE", (0,), (1,)), Node("ADD", (1, 1), (2,)), Node("DIV", (0, 2), (3,), version=2)
    interpreter = start(model(*nodes, special=integers), harness.as_delegate(NoZeros))
    with pytest.raises(RuntimeError, match=r"CpuRef: InvalidInput: node 2 \(DIV\): "):
        invoke(interpreter, np.ones(2, np.int32))


def test_a_declined_resize_is_an_error_and_the_next_one_works():
    interpreter = start(ABS, harness.as_delegate(Npu))
    with pytest.raises(RuntimeError, match="too many dimensions"):
        invoke(interpreter, values(1, 2, 3, 4))
    assert invoke(interpreter, f32(-1))[0] == 101


def test_an_exception_at_load_is_not_taken_for_declining():
    class Broken(Npu):
        def load(self, model):
            raise OSError("no firmware")

    with pytest.raises((RuntimeError, ValueError), match=r"OSError: no firmware \(at .*test_errors.py:"):
        start(ABS, harness.as_delegate(Broken))


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda xs: [np.zeros((200, 300), np.float32)], "wrong shape"),
        (lambda xs: [xs[0][:1]], "wrong shape"),
        (lambda xs: [xs[0].astype(np.float64)], "wrong dtype"),
        (lambda xs: [], "wrong number of outputs"),
        (lambda xs: None, "wrong number of outputs"),
    ],
)
def test_a_wrong_output_is_never_written(answer, words):
    with pytest.raises(RuntimeError, match=words):
        invoke(start(ABS, harness.as_delegate(Echo(answer))), values(2, 3))


def test_an_output_may_have_any_strides():
    x = values(2, 3)
    (y,) = invoke(start(ABS, harness.as_delegate(Echo(lambda xs: [xs[0][::-1, ::-1]]))), x)
    np.testing.assert_array_equal(y, x[::-1, ::-1])


def test_other_structs_are_refused(monkeypatch):
    wider = type(
        "Tensor", (ctypes.Structure,), {"_fields_": [*structs.Tensor._fields_, ("new", ctypes.c_int)]}
    )
    monkeypatch.setattr(structs, "Tensor", wider)
    layout._check.cache_clear()
    with pytest.raises(harness.Unavailable, match="cannot use the C structs"):
        start(ABS, harness.as_delegate(Npu))


def test_a_runtime_that_was_not_checked_is_refused(monkeypatch, caplog):
    monkeypatch.setattr(runtimes, "_MODULES", ())
    monkeypatch.setattr(runtimes, "_checked", {1: object})
    with pytest.raises((RuntimeError, ValueError)):
        start(ABS, harness.as_delegate(Npu))
    assert "has not checked" in caplog.text
