"""Delegates, interpreters and sessions may go in any order."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from host import MODULE, invoke, start
from hosted import ABS, QUIET, SPLIT, Npu, model, split, values
from models import f32
from running import python

import harness
from harness.model import Node
from harness.native.plan import delegated_nodes

pytestmark = QUIET


def test_one_delegate_serves_interpreters_in_several_threads():
    delegate = harness.as_delegate(Npu)

    def work(size):
        interpreter = start(SPLIT, delegate)
        inputs = [values(size, 3, seed=seed) for seed in range(20)]
        return all(np.array_equal(invoke(interpreter, x)[0], split(x)) for x in inputs)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(1, 9)))


def test_what_it_took_in_a_dead_interpreter_does_not_count_for_the_next():
    delegate, other = harness.as_delegate(Npu), model(Node("NEG", (0,), (1,)))
    for _ in range(20):  # the allocator soon hands out the same address
        assert delegated_nodes(start(ABS, delegate, resolver="BUILTIN_REF")) == {0: "Npu"}
        assert delegated_nodes(start(other, delegate, resolver="BUILTIN_REF")) == {}


def test_sessions_and_the_backend_go_with_the_interpreter():
    backend = Npu()
    interpreter = start(SPLIT, harness.as_delegate(backend))
    invoke(interpreter, values(4, 4))
    assert backend.open == 2
    del interpreter
    assert backend.open == 0
    alive = weakref.ref(backend)
    del backend
    gc.collect()
    assert alive() is None


def test_the_delegate_lives_while_its_kernels_do():
    interpreter = start(ABS, harness.as_delegate(Npu))
    interpreter._delegates.clear()  # the caller's own list
    gc.collect()
    assert invoke(interpreter, f32(-1))[0] == 101


def test_a_kernel_may_keep_its_input():
    kept = []
    interpreter = start(ABS, harness.as_delegate(Npu, before=kept.append))
    for seed in range(2):
        invoke(interpreter, values(2, 3, seed=seed))
    np.testing.assert_array_equal(kept[0], values(2, 3))


def test_a_process_ends_cleanly_with_interpreters_alive(tmp_path):
    (tmp_path / "abs.tflite").write_bytes(ABS)
    code = f"""
import os, harness
from {MODULE} import Interpreter
def make():
    interpreter = Interpreter(model_path="abs.tflite", experimental_delegates=[harness.as_delegate("CpuRef")])
    interpreter.allocate_tensors()
    return interpreter
plain, cycle, os.late, os.view = make(), make(), make(), make().tensor(0)()
cycle.itself = cycle
"""
    done = python("-W", "ignore", "-X", "dev", "-c", code, cwd=tmp_path, TF_CPP_MIN_LOG_LEVEL="3")
    assert (done.returncode, "Exception ignored" in done.stderr) == (0, False), done.stderr
