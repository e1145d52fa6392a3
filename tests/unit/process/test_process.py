"""A worker behaves alike however it is started, and the prepare probe blames no model wrongly."""

import os
import signal
import sys
import time
from functools import partial

import numpy as np
import pytest
from models import f32, one_node

from harness.backends.interpreter.probe import DelegateMode, PrepareProbe, ProbeResult
from harness.backends.interpreter.runtimes import LITERT
from harness.errors import BackendCrashed, BackendTimedOut
from harness.process.worker import Worker

each_start = pytest.mark.parametrize(
    "start", [{}, {"fork": True}, {"python": sys.executable}], ids=["new", "fork", "other_python"]
)


@each_start
def test_state_arrays_and_errors_cross_and_a_death_costs_one_call(start):
    worker, x = Worker(dict, **start), np.arange(6, dtype=np.int16).reshape(2, 3).T
    worker.call(dict.update, {"x": x})
    np.testing.assert_array_equal(worker.call(dict.get, "x"), x, strict=True)
    with pytest.raises(KeyError):
        worker.call(dict.pop, "y")
    worker.close()
    worker = Worker(os.getpid, **start)
    first = worker.call(int)
    with pytest.raises(BackendCrashed, match="died of SIGKILL"):
        worker.call(os.kill, signal.SIGKILL)
    assert worker.call(int) not in (first, os.getpid())
    worker.close()


@each_start
def test_a_hang_ends_at_the_timeout(start):
    with pytest.raises(BackendTimedOut, match=r"no answer in 0\.2 s"):
        Worker(partial(int, 600), 0.2, **start).call(time.sleep)


def test_a_probe_that_died_between_two_models_says_nothing_against_the_second():
    probe, model = PrepareProbe(LITERT), one_node("NEG", f32(1))
    assert probe(model, DelegateMode.NONE, None) == ProbeResult()
    pid = probe._worker._connection.child._process.pid
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert probe(model, DelegateMode.NONE, None) == ProbeResult()
