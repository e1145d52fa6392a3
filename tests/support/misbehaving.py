"""Backends that break the contract, or their process, in one way each."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import harness
from harness.model import read_model


class Wrapper(harness.Backend):
    """CpuRef behind the two-method interface, with a hook around each run."""

    def load(self, model):
        return _Session(self, harness.get_backend("CpuRef").load(model), read_model(model))

    def run(self, session, inputs):
        return session.inner.run(inputs)


class _Session:
    def __init__(self, backend, inner, graph):
        self.backend, self.inner, self.graph, self.runs = backend, inner, graph, 0

    def run(self, inputs):
        self.runs += 1
        return self.backend.run(self, inputs)


class ReluForRelu6(harness.KernelBackend):
    name = "ReluForRelu6"


@ReluForRelu6.kernel(["RELU", "RELU6"])
def _relu(node, x):
    return np.maximum(x, 0)


def _running(name, run):
    return type(name, (Wrapper,), {"run": lambda self, session, inputs: run(session, inputs)})


TwoOutputs = _running("TwoOutputs", lambda s, xs: s.inner.run(xs) * 2)
BareArray = _running("BareArray", lambda s, xs: s.inner.run(xs)[0])
ReturnsNone = _running("ReturnsNone", lambda s, xs: None)
ReturnsLists = _running("ReturnsLists", lambda s, xs: [y.tolist() for y in s.inner.run(xs)])
Flattens = _running("Flattens", lambda s, xs: [y.ravel() for y in s.inner.run(xs)])
Widens = _running("Widens", lambda s, xs: [y.astype(np.float64) for y in s.inner.run(xs)])
Raises = _running("Raises", lambda s, xs: 1 / 0)
CallsExit = _running("CallsExit", lambda s, xs: sys.exit(0))
Stale = _running("Stale", lambda s, xs: [y.copy() for y in vars(s).setdefault("first", s.inner.run(xs))])


class WritesInput(Wrapper):
    def run(self, session, inputs):
        outputs = session.inner.run(inputs)
        inputs[0][...] = outputs[0]
        return outputs


class ReusesOutput(Wrapper):
    def run(self, session, inputs):
        (output,) = session.inner.run(inputs)
        buffer = vars(session).setdefault("buffer", output)
        buffer[...] = output
        return [buffer]


class Declines(harness.Backend):
    def load(self, model):
        raise harness.Unsupported("only [bold]CONV_2D[/bold]")


class DeclinesSecondRun(Wrapper):
    def run(self, session, inputs):
        if session.runs > 1:
            raise harness.Unsupported("static shapes only")
        return session.inner.run(inputs)


class WrongThenDeclines(DeclinesSecondRun):
    def run(self, session, inputs):
        return [y + 1 for y in super().run(session, inputs)]


class DelegatesFirstNode(Wrapper):
    def load(self, model):
        session = super().load(model)
        session.delegated_nodes = [0]
        return session


class NoDevice(Wrapper):
    def __init__(self):
        raise harness.Unavailable("no /dev/npu0")


class LosesDevice(Wrapper):
    def run(self, session, inputs):
        raise harness.Unavailable("device lost")


class ServesOneModel(Wrapper):
    def load(self, model):
        if vars(self).setdefault("first", model) != model:
            raise harness.Unavailable("device lost")
        return super().load(model)


class LosesDeviceLater(Wrapper):
    """Serves two models, and then raises Unavailable from `load` or from `run`."""

    def __init__(self, where="load"):
        self.where, self.loads = where, 0

    def _check(self, where):
        if where == self.where and self.loads > 2:
            raise harness.Unavailable("device lost")

    def load(self, model):
        self.loads += 1
        self._check("load")
        return super().load(model)

    def run(self, session, inputs):
        self._check("run")
        return session.inner.run(inputs)


class TakesOnlyEmpty(Wrapper):
    def run(self, session, inputs):
        if any(x.size for x in inputs):
            raise harness.Unsupported("too many elements")
        return session.inner.run(inputs)


class SendsSignals(Wrapper):
    """Signals its own process on the third model, and again while pytest handles that."""

    def __init__(self, name="SIGINT"):
        self.number, self.loads = getattr(signal, name), 0

    def load(self, model):
        self.loads += 1
        if self.loads == 3:
            import pytest  # here, or each worker with a backend of this file would load it

            from_current = pytest.ExceptionInfo.from_current

            def again(*arguments):
                if sys.exc_info()[0] is KeyboardInterrupt:
                    signal.raise_signal(self.number)
                return from_current(*arguments)

            pytest.ExceptionInfo.from_current = again
            signal.raise_signal(self.number)
        return super().load(model)


class DiesAtStart(Wrapper):
    def __init__(self):
        os.kill(os.getpid(), signal.SIGSEGV)


class DiesOnRank3(Wrapper):
    """Also chatty on standard output, which must not disturb the worker's pipe."""

    def __init__(self, how="abort"):
        self.how = how

    def versions(self):
        return {"pid": os.getpid()}

    def run(self, session, inputs):
        print("chatter")
        os.write(1, b"native chatter\n")
        if inputs and inputs[0].ndim == 3:
            os.write(2, b"last words\n")
            _DEATHS[self.how]()
        return session.inner.run(inputs)


class WideKernel(harness.KernelBackend):
    pass


WideKernel.kernel("ABS")(lambda node, x: np.abs(x, dtype=np.float64))


class OffBy(Wrapper):
    """Takes `first` from the first run's outputs and `later` from the others', or raises then."""

    def __init__(self, first=0, later=0):
        self.first, self.later = first, later

    def run(self, session, inputs):
        offset = self.first if session.runs == 1 else self.later
        if offset == "raise":
            raise RuntimeError("out of memory")
        return [y - y.dtype.type(offset) for y in session.inner.run(inputs)]


class Inexact(Wrapper):
    """Scales the first `count` elements of each output by `factor`."""

    def __init__(self, factor=1.0, count=None):
        self.factor, self.count = factor, count

    def run(self, session, inputs):
        outputs = session.inner.run(inputs)
        for y in outputs:
            y.reshape(-1)[: self.count] *= y.dtype.type(self.factor)
        return outputs


def _hang_natively():
    """Holds Python's lock, as most native code does."""
    ctypes.PyDLL(None).sleep(600)


def _abort_with_a_daemon():
    """The daemon keeps the worker's pipes open, and is outside its process group."""
    if not os.fork():
        os.setsid()
        time.sleep(30)
        os._exit(0)
    os.abort()


def _flood():
    while True:
        os.write(2, b"busy\n" * 100_000)


def _raise_rubbish():
    raise RuntimeError("bad \udc80 byte")


def _start_a_helper_and_hang():
    helper = subprocess.Popen(["sleep", "600"])
    Path(f"{helper.pid}-{os.getpid()}-{os.getppid()}.pids").touch()
    _hang_natively()


def _fail_a_check():
    os.write(2, b"Check failed: rank\n" + b"    @     0x7f2828a5b454  (unknown)\n" * 200)
    os.abort()


def _read_input():
    assert os.read(0, 1) == b""


_DEATHS = {
    "abort": os.abort,
    "segfault": lambda: ctypes.string_at(0),
    "check": _fail_a_check,
    "exit": lambda: os._exit(3),
    "hang": _hang_natively,
    "daemon": _abort_with_a_daemon,
    "flood": _flood,
    "rubbish": _raise_rubbish,
    "helper": _start_a_helper_and_hang,
    "read": _read_input,
}


class StartsOnlySometimes(DiesOnRank3):
    """Counts its starts in a file. `starts` has a letter for each, and its last one for all later ones."""

    def __init__(self, starts="y"):
        super().__init__()
        with Path("starts").open("ab", buffering=0) as log:
            log.write(b"+")
            letter = starts[: log.tell()][-1]
        if letter == "a":
            os.abort()
        if letter == "u":
            raise harness.UsageError("the device is busy")
