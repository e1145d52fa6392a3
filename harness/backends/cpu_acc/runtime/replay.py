"""Runs a recording on new inputs. Intermediate tensors have their places in an arena for good."""

import math
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

import numpy as np

from harness.backends.cpu_acc.jit.argument_packing import address
from harness.backends.cpu_acc.jit.launch import Launch
from harness.backends.cpu_acc.runtime import arena
from harness.backends.cpu_acc.runtime.memory import allocate_aligned
from harness.backends.cpu_acc.runtime.native_entry import native_entry
from harness.backends.cpu_acc.runtime.recording import Buffer, Call, Place, PythonStep, Recording
from harness.backends.cpu_acc.runtime.thread_pool import Program
from harness.delegate.step import Device
from harness.model import Array


class OtherShape(Exception):
    """The inputs' values lead to another shape than was recorded."""


def _buffers(arrays: Iterable[Place | Array]) -> list[Buffer]:
    return [each.buffer for each in arrays if isinstance(each, Place)]


def _used_by(action: Call | PythonStep) -> list[Buffer]:
    if isinstance(action, Call):
        return _buffers(place for _, place in action.places)
    return _buffers([*action.operands, *action.results])


def _is_whole(place: Place) -> bool:
    return math.prod(place.shape) * place.dtype.itemsize == place.buffer.size


class Replay:
    def __init__(
        self, recording: Recording, device: Device, program: Callable[[list[Launch]], Program]
    ) -> None:
        self._recording, self._device = recording, device
        # These buffers are other arrays in each run: the inputs, then the outputs that are written directly.
        self._moving = {place.buffer: at for at, place in enumerate(recording.inputs)}
        fresh: list[Place] = []
        self._outputs: list[int | Place | Array] = []
        for output in recording.outputs:
            if isinstance(output, Place) and output.buffer not in self._moving and _is_whole(output):
                self._outputs.append(self._moving.setdefault(output.buffer, len(self._moving)))
                fresh.append(output)
            else:
                self._outputs.append(output)
        uses = [*map(_used_by, recording.actions), _buffers(recording.outputs)]
        self._offsets, size = arena.lay_out(
            [[each for each in used if each not in self._moving] for used in uses]
        )
        self._arena = allocate_aligned((size,), np.dtype(np.uint8))
        self._patches: list[tuple[int, int, int]] = []
        self._stages: list[Program | PythonStep] = []
        for _, group in groupby(recording.actions, type):
            actions = list(group)
            if calls := [each for each in actions if isinstance(each, Call)]:
                self._stages.append(self._placed(program([call.launch for call in calls]), calls))
            self._stages += (each for each in actions if isinstance(each, PythonStep))
        first = next((each.alone for each in self._stages[:1] if isinstance(each, Program)), None)
        given, made = (
            [(place.shape, place.dtype) for place in places] for places in (recording.inputs, fresh)
        )
        self._enter = native_entry(given, made, self._patches, first)
        self._later = self._stages[1:] if first else self._stages
        self._direct = slice(len(recording.inputs), None) if len(fresh) == len(self._outputs) else None

    @property
    def python_steps(self) -> list[str]:
        """The nodes that cost a call into Python in every run."""
        return [stage.step.label for stage in self._stages if isinstance(stage, PythonStep)]

    def run(self, inputs: Any) -> list[Array] | None:
        """None, and nothing has happened, if these are not plain arrays of the recorded shapes and types."""
        if (moving := self._enter(inputs)) is None:
            return None
        for stage in self._later:
            if isinstance(stage, Program):
                stage.run()
            else:
                self._run_in_python(stage, moving)
        if self._direct:
            return moving[self._direct]
        return [moving[y] if isinstance(y, int) else self._array(y, moving).copy() for y in self._outputs]

    def _placed(self, program: Program, calls: list[Call]) -> Program:
        for call, start in zip(calls, program.starts, strict=False):
            for word, (buffer, offset, _, _) in call.places:
                if buffer in self._moving:
                    self._patches.append((program.address + 8 * (start + word), self._moving[buffer], offset))
                else:
                    program.words[start + word] = address(self._arena) + self._offsets[buffer] + offset
        return program

    def _array(self, place: Place | Array, moving: list[Array]) -> Array:
        if not isinstance(place, Place):
            return place
        buffer, offset, shape, dtype = place
        if buffer in self._moving:
            return np.ndarray(shape, dtype, moving[self._moving[buffer]], offset)
        return np.ndarray(shape, dtype, self._arena, self._offsets[buffer] + offset)

    def _run_in_python(self, action: PythonStep, moving: list[Array]) -> None:
        with np.errstate(all="ignore"):
            results = action.step.run([self._array(each, moving) for each in action.operands], self._device)
        for place, result in zip(action.results, results, strict=True):
            if result.shape != place.shape:
                raise OtherShape
            self._array(place, moving)[...] = result
