"""Finds out whether a runtime can prepare a model without the delegate, in a process that may die of it."""

from __future__ import annotations

import os
import sys
from copy import copy
from ctypes import addressof
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from harness.backends.interpreter.driver import REFUSALS, Shapes, resize_inputs, words
from harness.backends.interpreter.runtimes import Runtime, starting
from harness.errors import BackendCrashed, Unavailable, cause_in
from harness.native import structs
from harness.process.worker import Worker

_IDLE = structs.Delegate(prepare=structs.Callback(lambda *_: structs.OK))


class DelegateMode(Enum):
    """The delegate that a probe applies beside the runtime's optimized kernels."""

    NONE = auto()
    XNNPACK = auto()
    # It claims nothing and allows no dynamic tensors. The runtime undoes such a delegate for a resize,
    # and can die of that with float16 tensors.
    IDLE_STATIC = auto()


@dataclass(frozen=True)
class ProbeResult:
    refusal: str = ""  # the runtime's error
    death: str = ""  # how the process ended


class PrepareProbe:
    """Prepares models in the fork of a worker that has imported the runtime.

    So a crash costs milliseconds, where importing TensorFlow takes seconds. With `fork`, that worker is
    itself a fork of this process, which must then not have loaded a delegate yet.
    """

    def __init__(self, runtime: Runtime, fork: bool = False) -> None:
        if not hasattr(os, "fork"):
            raise Unavailable("this backend needs a system with fork, such as Linux")
        self._worker = Worker(partial(_forking_worker, runtime), fork=fork)
        self._start()

    def __call__(self, model: bytes, mode: DelegateMode, shapes: Shapes | None) -> ProbeResult:
        self._start()
        try:
            return ProbeResult(refusal=self._worker.call(_prepare_in_fork, model, mode, shapes))
        except BackendCrashed as crash:
            return ProbeResult(death=cause_in(str(crash)))

    def _start(self) -> None:
        with starting(sys.executable):
            self._worker.start()


def _forking_worker(runtime: Runtime) -> Worker:
    runtime.load()
    return Worker(partial(copy, runtime), fork=True)


def _prepare_in_fork(worker: Worker, model: bytes, mode: DelegateMode, shapes: Shapes | None) -> str:
    worker.start()  # a death between two calls says nothing about this model
    return worker.call(refusal_of, model, mode, shapes)


def refusal_of(runtime: Runtime, model: bytes, mode: DelegateMode, shapes: Shapes | None) -> str:
    """Prepares the model in this process, and returns the runtime's error. It is empty if there is none."""
    try:
        interpreter = runtime.interpreter(model, "xnnpack" if mode is DelegateMode.XNNPACK else "optimized")
        if mode is DelegateMode.IDLE_STATIC:
            interpreter._interpreter.ModifyGraphWithDelegate(addressof(_IDLE))
        if shapes is not None:
            resize_inputs(interpreter, shapes)
        interpreter.allocate_tensors()
    except REFUSALS as error:
        return words(error) or "the model has dynamic tensors"  # the one refusal that it only logs
    return ""
