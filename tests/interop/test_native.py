"""The C structs, their check, and the execution plan."""

import ctypes
import gc
import runpy
import struct
import subprocess
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from host import MODULE, XNNPACK, start
from models import tensor

from harness import Unavailable
from harness.model import Graph, Node, write_model
from harness.native import layout, structs
from harness.native.known_model import KNOWN_MODEL
from harness.native.plan import UNNAMED, delegated_nodes
from harness.native.subgraph import Subgraph


def allocated(*delegates, **keywords):
    """|x|, with a node in the middle that XNNPACK does not take."""
    nodes = (Node("ABS", (0,), (1,)), Node("ZEROS_LIKE", (1,), (2,)), Node("ADD", (2, 1), (3,)))
    model = write_model(Graph(tuple(tensor(name, (2, 3)) for name in "abcd"), nodes, (0,), (3,)))
    return start(model, *delegates, **keywords)


def test_the_plan_names_the_owner_of_each_delegated_node():
    assert delegated_nodes(allocated()) == {0: XNNPACK, 2: XNNPACK}
    assert delegated_nodes(allocated(resolver="BUILTIN_REF")) == {}


def test_reading_again_after_a_resize_disturbs_nothing():
    interpreter = allocated()
    before = delegated_nodes(interpreter)
    interpreter.resize_tensor_input(0, (4, 3))
    interpreter.allocate_tensors()
    x = np.arange(-6, 6, dtype=np.float32).reshape(4, 3)
    interpreter.set_tensor(0, x)
    assert delegated_nodes(interpreter) == before
    interpreter.invoke()
    np.testing.assert_array_equal(interpreter.get_tensor(3), abs(x))


def test_reading_the_plan_does_not_keep_the_interpreter_alive():
    interpreter = allocated()
    delegated_nodes(interpreter)
    alive = weakref.ref(interpreter)
    del interpreter
    gc.collect()
    assert alive() is None


def taking(nodes, name, opaque=False):
    """A delegate for these nodes, whose kernel does nothing."""
    text = ctypes.create_string_buffer(name)
    kernel = structs.Registration(custom_name=None if opaque else ctypes.addressof(text))
    if opaque:  # a TfLiteOperator, which the runtime frees: its name, and -1 for `node_index`
        calloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)(
            ("calloc", ctypes.CDLL(None))
        )
        kernel.registration_external = calloc(1, 256)
        ctypes.memmove(kernel.registration_external, struct.pack("P52xi", ctypes.addressof(text), -1), 64)

    def prepare(context, _):
        Subgraph(context).replace(nodes, kernel, delegate)
        return structs.OK

    delegate = builder = structs.Delegate(
        prepare=structs.Callback(prepare), flags=structs.ALLOW_DYNAMIC_TENSORS
    )
    if opaque:
        delegate = structs.Delegate(opaque_delegate_builder=ctypes.addressof(builder))
    address = ctypes.addressof(delegate)
    return SimpleNamespace(_get_native_delegate_pointer=lambda: address, kept=(text, builder, delegate))


@pytest.mark.parametrize("opaque", [False, True])
def test_classic_and_opaque_delegates_are_read_alike(opaque):
    interpreter = allocated(taking([1, 2], b"Theirs", opaque), resolver="BUILTIN_REF")
    assert delegated_nodes(interpreter) == {1: "Theirs", 2: "Theirs"}


def test_a_delegate_without_a_name():
    assert delegated_nodes(allocated(taking([1], b""), resolver="BUILTIN_REF")) == {1: UNNAMED}


def test_a_delegate_that_takes_anothers_node_owns_what_that_stood_for():
    interpreter = allocated(taking([0], b"First"), taking([3, 1, 2], b"Second"), resolver="BUILTIN_REF")
    assert delegated_nodes(interpreter) == dict.fromkeys(range(3), "Second")


def test_the_known_model_is_what_its_script_writes():
    script = runpy.run_path(str(Path(__file__).parents[2] / "fixtures" / "make_known_model.py"))
    assert script["known_model"]() == KNOWN_MODEL


def with_a_field_before(kind, name):
    fields = list(kind._fields_)
    fields.insert([field for field, _ in fields].index(name), ("new", ctypes.c_void_p))
    return type(kind.__name__, (ctypes.Structure,), {"_fields_": fields})


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        (kind.__name__, field)
        for kind in (
            structs.Context,
            structs.Tensor,
            structs.AffineQuantization,
            structs.Node,
            structs.DelegateParams,
        )
        for field, _ in kind._fields_
    ],
)
def test_a_struct_that_differs_by_one_field_is_refused(kind, field, monkeypatch):
    monkeypatch.setattr(structs, kind, with_a_field_before(getattr(structs, kind), field))
    layout._check.cache_clear()
    with pytest.raises(Unavailable, match=rf"C structs of {MODULE.split('.')[0]}: TfLite\S+ is not where"):
        delegated_nodes(allocated())


@pytest.mark.parametrize("exact", [False, True])
def test_a_registration_of_another_size_cannot_take_nodes_but_the_plan_can_be_read(exact, monkeypatch):
    """Ours is too large where the size must be exact, as on 32-bit Arm, or else too small."""
    fields = structs.Registration._fields_[: None if exact else -2]
    monkeypatch.setattr(structs, "EXACT_REGISTRATION", exact)
    monkeypatch.setattr(structs, "Registration", type("Other", (ctypes.Structure,), {"_fields_": fields}))
    monkeypatch.setattr(layout, "_check", layout._check.__wrapped__)
    interpreter = allocated(resolver="BUILTIN_REF")
    assert delegated_nodes(interpreter) == {}
    with pytest.raises(Unavailable, match="its TfLiteRegistration has 88 bytes"):
        layout.check_layout(type(interpreter), to_take_nodes=True)


def test_the_plan_needs_only_the_standard_library():
    code = "import sys, harness.native.plan; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
