"""A session that records a run once the shapes have settled, and replays it from then on."""

import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from harness.backends.control_flow import Decomposed
from harness.backends.cpu_acc.jit.launch import Launch
from harness.backends.cpu_acc.runtime.recording import PythonStep, Recorder
from harness.backends.cpu_acc.runtime.replay import Replay, ShapeChanged
from harness.backends.cpu_acc.runtime.thread_pool import Program
from harness.delegate.checks import checked_inputs
from harness.delegate.session import KernelSession
from harness.delegate.step import Device, Step
from harness.model import Array, Graph, Shape

# Which run in a row with the same shapes is recorded. Recording is slow, and many sessions end sooner.
RECORDED_RUN = 3


class ReplayingSession(KernelSession):
    def __init__(
        self,
        graph: Graph,
        steps: list[Step],
        device: Device,
        program: Callable[[list[Launch]], Program],
        threads: int,
    ) -> None:
        super().__init__(graph, steps, device)
        self._program, self._threads, self._busy = program, threads, threading.Lock()
        self._shapes: list[Shape] = []
        self._streak = 0
        self.replay: Replay | None = None
        self.can_replay = all(map(_is_straight, steps))

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        # A replay's memory serves one thread at a time.
        if not (self.can_replay and self._busy.acquire(False)):
            return super().run(inputs)
        try:
            if (outputs := self._replayed(inputs)) is not None:
                return outputs
            inputs = checked_inputs(inputs, self._wanted)
            if (shapes := [x.shape for x in inputs]) != self._shapes:
                self._shapes, self._streak, self.replay = shapes, 0, None
            if (outputs := self._replayed(inputs)) is not None:
                return outputs
            self._streak += 1
            return self._record(inputs) if self._streak >= RECORDED_RUN else super().run(inputs)
        finally:
            self._busy.release()

    def reset(self) -> None:
        if self._resources.values:  # their first values may have other shapes than were recorded
            self.replay, self._streak = None, 0
        kept = dict(self._state)
        super().reset()
        for index, state in kept.items():  # a replay knows these by their addresses
            state[...] = self._state[index]
        self._state.update(kept)

    def close(self) -> None:
        self.replay = None

    def _replayed(self, inputs: Sequence[Array]) -> list[Array] | None:
        try:
            return replay.run(inputs) if (replay := self.replay) else None
        except (ShapeChanged, MemoryError) as error:  # an ordinary run knows what to do, or what to say
            if self._state or self._resources.values:
                raise
            # A loop that refuses an index fails like one without memory. A later run may record again.
            self.replay, self._streak = None, -sys.maxsize if isinstance(error, ShapeChanged) else 0
            return None

    def _record(self, inputs: Sequence[Array]) -> list[Array]:
        before = self._variable_shapes()
        with (
            Recorder(self._state.values(), not (self._state or before)) as recorder,
            np.errstate(all="ignore"),
        ):
            results = self._walk(recorder.feed(inputs), partial(self._recorded, recorder))
            recording = recorder.finish(results)
        # A step in Python may meet another shape, and a run that has changed the state cannot start over.
        steps = (action.step for action in recording.actions if isinstance(action, PythonStep))
        fixed = all(step.operator.uses_variables for step in steps) and before == self._variable_shapes()
        if (self._state or before) and not fixed:
            self.can_replay = False
        else:
            self.replay = Replay(recording, self._device, self._program, self._threads)
        return self._handed_over(results)

    def _variable_shapes(self) -> list[Shape]:
        return [value.shape for value in self._resources.values.values()]

    def _recorded(
        self, recorder: Recorder, step: Step, operands: list[Array], spare: Callable[[Shape], Any]
    ) -> list[Array]:
        """A composite's steps are recorded like the graph's own, so a replay pays nothing for the call."""
        if isinstance(kernel := step.kernel, Decomposed):
            return kernel.session._walk(kernel.fed(operands), partial(self._recorded, recorder))
        return recorder.run(self._device, step, operands, spare)


def _is_straight(step: Step) -> bool:
    """Tells whether every run of the step calls the same kernels, and has no state inside a subgraph."""
    if not isinstance(step.kernel, Decomposed):
        return not step.operator.calls_subgraphs or step.operation.op == "CALL_ONCE"  # that has run by then
    inner = step.kernel.session
    return isinstance(inner, ReplayingSession) and inner.can_replay and not inner._state
