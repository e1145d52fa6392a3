"""Runs a recording on new inputs. Intermediate tensors keep their addresses in one arena."""

import math
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

import numpy as np
from numpy import ndarray

from harness.backends.cpu_acc.jit.argument_packing import address
from harness.backends.cpu_acc.jit.launch import Launch
from harness.backends.cpu_acc.runtime import arena
from harness.backends.cpu_acc.runtime.memory import allocate_aligned
from harness.backends.cpu_acc.runtime.recording import Buffer, Call, Location, PythonStep, Recording
from harness.backends.cpu_acc.runtime.recycling import MIN_RECYCLED_BYTES, Recycler
from harness.backends.cpu_acc.runtime.thread_pool import Program
from harness.delegate.step import Device
from harness.model import Array, Shape

_C_ORDER_AND_ALIGNED = 0x101  # NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_ALIGNED


class ShapeChanged(Exception):
    """The inputs' values lead to another shape than was recorded."""


def _buffers(arrays: Iterable[Location | Array]) -> list[Buffer]:
    return [each.buffer for each in arrays if isinstance(each, Location)]


def _used_by(action: Call | PythonStep) -> list[Buffer]:
    if isinstance(action, Call):
        return _buffers(location for _, location in action.locations)
    return _buffers([*action.operands, *action.results])


def _is_whole(location: Location) -> bool:
    return math.prod(location.shape) * location.dtype.itemsize == location.buffer.size


class Replay:
    def __init__(
        self, recording: Recording, device: Device, program: Callable[[list[Launch]], Program], threads: int
    ) -> None:
        self._recording, self._device = recording, device
        # These buffers lie outside the arena, and are new in each run: the inputs, then most outputs.
        self._external = {location.buffer: at for at, location in enumerate(recording.inputs)}
        fresh: list[Location] = []
        self._outputs: list[int | Location | Array] = []
        for output in recording.outputs:
            if isinstance(output, Location) and output.buffer not in self._external and _is_whole(output):
                self._outputs.append(self._external.setdefault(output.buffer, len(self._external)))
                fresh.append(output)
            else:
                self._outputs.append(output)
        uses = [*map(_used_by, recording.actions), _buffers(recording.outputs)]
        self._offsets, size = (arena.lay_out if threads == 1 else arena.lay_out_by_size)(
            [[each for each in used if each not in self._external] for used in uses]
        )
        self._arena = allocate_aligned((size,), np.dtype(np.uint8))
        self._patches: list[tuple[memoryview, int, int, int]] = []  # words, which word, which array, offset
        self._stages: list[Program | PythonStep] = []
        for _, group in groupby(recording.actions, type):
            actions = list(group)
            if calls := [each for each in actions if isinstance(each, Call)]:
                self._stages.append(self._relocated(program([call.launch for call in calls]), calls))
            self._stages += (self._with_views(each) for each in actions if isinstance(each, PythonStep))
        self._inputs = [(x.shape, x.dtype) for x in recording.inputs]
        is_large = sum(y.buffer.size for y in fresh) >= MIN_RECYCLED_BYTES
        self._new_outputs: list[tuple[Callable[..., Array], Shape, np.dtype[Any]]] = [
            (Recycler().empty if is_large else np.empty, y.shape, y.dtype) for y in fresh
        ]
        self._direct = slice(len(recording.inputs), None) if len(fresh) == len(self._outputs) else None

    @property
    def python_steps(self) -> list[str]:
        """Lists the nodes that still need a call into Python in every run."""
        return [stage.step.label for stage in self._stages if isinstance(stage, PythonStep)]

    def run(self, inputs: Any) -> list[Array] | None:
        """Returns the outputs, or does nothing and returns None unless the inputs are as recorded."""
        # The copy keeps the inputs alive, even if another thread empties the caller's list.
        if type(inputs) not in (list, tuple) or len(external := [*inputs]) != len(self._inputs):
            return None
        at = 0  # small models notice every call here, even that of `zip` or `enumerate`
        for shape, dtype in self._inputs:
            x, at = external[at], at + 1
            if type(x) is not ndarray or x.shape != shape or (x.dtype is not dtype and x.dtype != dtype):
                return None
            if x.flags.num & _C_ORDER_AND_ALIGNED != _C_ORDER_AND_ALIGNED:
                return None
        for empty, shape, dtype in self._new_outputs:
            external.append(empty(shape, dtype))
        for words, word, index, offset in self._patches:
            words[word] = address(external[index]) + offset
        for stage in self._stages:
            if isinstance(stage, Program):
                stage.run()
            else:
                self._run_in_python(stage, external)
        if self._direct:
            return external[self._direct]
        return [external[y] if isinstance(y, int) else self._array(y, external).copy() for y in self._outputs]

    def _relocated(self, program: Program, calls: list[Call]) -> Program:
        for call, start in zip(calls, program.starts, strict=False):
            for word, (buffer, offset, _, _) in call.locations:
                if buffer in self._external:
                    self._patches.append((program.packed, start + word, self._external[buffer], offset))
                else:
                    program.packed[start + word] = address(self._arena) + self._offsets[buffer] + offset
        return program

    def _with_views(self, action: PythonStep) -> PythonStep:
        """Replaces the step's locations in the arena with views, so that no run has to make those."""
        operands, results = (
            [
                each
                if isinstance(each, Location) and each.buffer in self._external
                else self._array(each, [])
                for each in arrays
            ]
            for arrays in (action.operands, action.results)
        )
        return PythonStep(action.step, operands, results)

    def _array(self, location: Location | Array, external: list[Array]) -> Array:
        if not isinstance(location, Location):
            return location
        buffer, offset, shape, dtype = location
        if buffer in self._external:
            return ndarray(shape, dtype, external[self._external[buffer]], offset)
        return ndarray(shape, dtype, self._arena, self._offsets[buffer] + offset)

    def _run_in_python(self, action: PythonStep, external: list[Array]) -> None:
        with np.errstate(all="ignore"):
            results = action.step.run([self._array(each, external) for each in action.operands], self._device)
        for location, result in zip(action.results, results, strict=True):
            if result.shape != location.shape:
                raise ShapeChanged
            self._array(location, external)[...] = result
