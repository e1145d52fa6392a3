"""Backends whose runs advance a made-up clock, so that tests of `bench` time nothing."""

import os
import time

from misbehaving import Wrapper

import harness.backends.cpu_ref  # noqa: F401 - so that no short timeout has to cover the import
from harness.backends.litert import LiteRtCpu

state = {"now": 0.0, "log": []}


def clock():
    return state["now"]


def ticking():
    """A millisecond passes between any two looks at it."""
    state["now"] += 0.001
    return state["now"]


class Paced(Wrapper):
    """A run takes `ms`, and `drift` more for each run before it. From run `start` on, it has the `fault`."""

    def __init__(self, ms=1, drift=0, fault="", start=1, stop=10**9):
        self.ms, self.drift, self.fault, self.runs = ms, drift, fault, range(start, stop)

    def run(self, session, inputs):
        state["now"] += (self.ms + self.drift * session.runs) / 1000
        state["log"].append(self.ms)
        fault = self.fault if session.runs in self.runs else ""
        if fault == "stale":
            return [y.copy() for y in session.last]
        if fault == "abort":
            os.abort()
        if fault == "hang":
            time.sleep(600)
        if fault == "raise":
            raise RuntimeError("out of memory")
        session.last = outputs = session.inner.run(inputs)
        if fault == "writes":
            inputs[0][...] = 0
        if fault == "reuses":
            kept = vars(session).setdefault("kept", outputs)
            kept[0][...] = outputs[0]
            return kept
        return [{"wrong": y + 1, "rounds": y * y.dtype.type(1 + 2**-23)}.get(fault, y) for y in outputs]


class AroundAnInterpreter(LiteRtCpu):
    """Its sessions spend 7 ms of their own in each run."""

    def load(self, model):
        session = super().load(model)
        inner = session.run

        def run(inputs):
            state["now"] += 0.007
            return inner(inputs)

        session.run = run
        return session
