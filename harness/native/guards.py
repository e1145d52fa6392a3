"""Runs an interpreter's kernels on guarded copies of their tensors, to see writes outside those.

The runtime plans and reuses its memory as it always does. Only while a kernel is being invoked do its
tensors point to the copies, and what it changes there is copied back.

A failure gives the distance of the furthest byte that changed. With a delegate, the guards are around the
inputs, outputs and temporaries of each of its partitions, also where it sizes an output during the run or
fills one in `CopyFromBufferHandle`. Without one, they are around the inputs and outputs of each node but
the control flow. Constants stay in the model's bytes, and a tensor above 128 MiB has no guards, since its
copy would double the memory.

The suites rely on the runtime's own plan to find faults in the reuse of memory. Tensors that share memory
share a copy, and a copy moves only when its tensor does.

The guards of inputs and outputs have no byte in common, so a kernel that computes on from one into the
other shows. Each byte differs from one run to the next, so every constant shows by the second run. Read as
floats, they are finite numbers of both signs.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import addressof, c_void_p, cast, memmove, sizeof
from functools import partial
from typing import Any, NamedTuple

from harness.native import structs
from harness.native.buffer import GuardedBuffer, fingerprint
from harness.native.subgraph import Subgraph

OVERRUN = "a kernel wrote"  # how the message of such a fault starts

# IF, WHILE, CALL_ONCE, REDUCE_WINDOW, and StableHLO's WHILE, COMPOSITE and CASE. They hand their tensors'
# memory on to other subgraphs.
_CONTROL_FLOW = frozenset({118, 119, 129, 205, 200, 206, 209})
_NOT_PLAIN_BYTES = frozenset({5, 14, 15})  # TfLiteType: strings, resources and variants
_RUNTIMES_MEMORY = (structs.ARENA, structs.PERSISTENT, structs.DYNAMIC)
_LARGEST_GUARDED = 1 << 27  # bytes. A copy of a larger tensor would double the memory that a run needs


class Overrun(Exception):
    """A kernel wrote outside a tensor. The text names the tensor, the side and the number of bytes."""


class _Copy(NamedTuple):
    buffer: GuardedBuffer
    origin: int  # the address that the runtime gave the tensor
    content: bytes | int  # the fingerprint from before the kernel ran


class Guards:
    """With `delegates_only`, the runtime's own kernels are left alone, so no delegate is blamed for them.

    Given the model's `inputs`, it leaves alone a tensor of the arena that nothing writes, such as Vela's
    scratch. The runtime gives that no memory, and the Ethos-U delegate points it at a few bytes of its own.
    """

    def __init__(self, subgraph: Subgraph, delegates_only: bool, inputs: Sequence[int] | None = None) -> None:
        self._subgraph, self._delegates_only, self._inputs = subgraph, delegates_only, inputs
        self._written: set[int] = set(inputs or ())  # by the caller, or by a node of the plan
        self._runs = 0
        # By the runtime's address and size. A kernel sees a tensor move or share memory only if it does.
        self._buffers: dict[tuple[int, int], GuardedBuffer] = {}
        self._last_runs_buffers = self._buffers
        self._unguarded: set[int] = set()  # dynamic tensors that a kernel allocates without `ResizeTensor`
        self._roles: dict[int, str] = {}  # of the running kernel's tensors
        self._copies: dict[int, _Copy] = {}
        self._errors: list[BaseException] = []

    def invoke(self, invoke: Callable[[], None]) -> None:
        """Calls the interpreter's `invoke`. Raises Overrun, in preference to the interpreter's own error."""
        self._runs += 1
        self._last_runs_buffers, self._buffers = self._buffers, {}
        try:
            with _replaced(self._hooks()), _keeping_interrupts(self._errors):
                invoke()
        finally:
            self._last_runs_buffers = {}
            errors, self._errors = self._errors, []
            if errors:
                raise errors[0] from None

    def close(self) -> None:
        """Frees the copies now. The callbacks keep this object alive until the garbage collector runs."""
        self._buffers = {}

    def _hooks(self) -> dict[int, Any]:
        """What to put in the place of each function, by the address of the pointer to it."""
        subgraph = self._subgraph
        resize = subgraph.address + structs.Context.resize_tensor.offset
        calls: dict[int, tuple[Any, Callable[..., int]]] = {resize: (structs.DataCallback, self._resize)}
        for index in subgraph.plan():
            node, registration = subgraph.node(index)
            self._written.update(structs.ints(node.outputs))
            if node.delegate:
                slot, kind = _copy_slot(node.delegate)
                calls[slot] = kind, self._copy_result
            if node.delegate or not (self._delegates_only or registration.builtin_code in _CONTROL_FLOW):
                slot, kind = _invoke_slot(registration)
                calls[slot] = kind, self._run_kernel
        originals = {slot: c_void_p.from_address(slot).value or 0 for slot in calls}
        return {
            slot: kind(partial(self._call, method, kind(originals[slot])))
            for slot, (kind, method) in calls.items()
            if originals[slot]
        }

    def _call(self, method: Callable[..., int], *arguments: Any) -> int:
        try:
            return method(*arguments)
        except BaseException as error:  # it cannot pass through C
            self._errors.append(error)
            return structs.ERROR

    def _run_kernel(self, invoke: Callable[..., int], *arguments: int) -> int:
        node = structs.Node.from_address(arguments[-1])
        lists = {"output": node.outputs, "input": node.inputs}
        if node.delegate:
            lists["temporary"] = node.temporaries
        roles = {i: role for role, indices in lists.items() for i in structs.ints(indices) if i >= 0}
        return self._on_copies(roles, partial(invoke, *arguments))

    def _copy_result(self, copy: Callable[..., int], *arguments: int) -> int:
        """A delegate that keeps a result on its device writes the tensor only when the runtime asks."""
        if self._roles:  # its own kernel is asking
            return copy(*arguments)
        return self._on_copies({self._index_of(arguments[-1]): "output"}, partial(copy, *arguments))

    def _on_copies(self, roles: dict[int, str], call: Callable[[], int]) -> int:
        self._roles = roles
        try:
            for index, role in roles.items():
                if role == "input" or index not in self._unguarded:
                    self._lend(index)
            status = call()
            self._unguarded.update(
                index
                for index in roles.keys() - self._copies.keys()
                if roles[index] != "input" and self._subgraph.tensor(index).allocation_type == structs.DYNAMIC
            )
        finally:
            for index in list(self._copies):
                self._take_back(index)
            self._roles = {}
        return structs.ERROR if self._errors else status

    def _index_of(self, tensor: int) -> int:
        return (tensor - self._subgraph.context.tensors) // sizeof(structs.Tensor)

    def _resize(self, resize: Callable[..., int], context: int, tensor: int, shape: int) -> int:
        """The runtime may reallocate a dynamic tensor here, so it must find its own pointer in it."""
        index = self._index_of(tensor)
        if index in self._copies:
            self._take_back(index)
        status = resize(context, tensor, shape)
        if index in self._roles and status == structs.OK:
            self._lend(index)
        return status

    def _lend(self, index: int) -> None:
        tensor = self._subgraph.tensor(index)
        if (
            not tensor.data
            or (tensor.allocation_type == structs.ARENA and self._is_scratch(index))
            or tensor.allocation_type not in _RUNTIMES_MEMORY
            or tensor.type in _NOT_PLAIN_BYTES
            or tensor.bytes > _LARGEST_GUARDED
        ):
            return
        key = tensor.data, tensor.bytes
        buffer = self._buffers.get(key) or self._last_runs_buffers.get(key) or GuardedBuffer(tensor.bytes)
        self._buffers[key] = buffer
        buffer.set_guards(self._roles[index] != "input", len(self._copies), self._runs)
        memmove(buffer.address, *key)
        self._copies[index] = _Copy(buffer, tensor.data, fingerprint(buffer.view))
        tensor.data = buffer.address

    def _is_scratch(self, index: int) -> bool:
        return self._inputs is not None and self._roles[index] == "input" and index not in self._written

    def _take_back(self, index: int) -> None:
        tensor, (buffer, origin, content) = self._subgraph.tensor(index), self._copies.pop(index)
        if tensor.data == buffer.address:  # else the kernel has given it other memory
            tensor.data = origin
            if fingerprint(buffer.view) != content:
                memmove(origin, buffer.address, buffer.size)
        overrun = buffer.overrun()
        if overrun:
            message = describe(overrun, self._roles[index], structs.text(tensor.name), buffer.size)
            self._errors.append(Overrun(message))


def describe(overrun: str, role: str, name: str, size: int) -> str:
    return f"{OVERRUN} {overrun} of its {role} {name!r} (size in bytes: {size})"


def _invoke_slot(registration: structs.Registration) -> tuple[int, Any]:
    """The address of the pointer through which the runtime invokes a kernel, and the function's type."""
    operator = registration.registration_external  # an opaque delegate has its functions there
    if registration.invoke or not operator:
        return addressof(registration) + structs.Registration.invoke.offset, structs.Callback
    if structs.Operator.from_address(operator).invoke:
        return operator + structs.Operator.invoke.offset, structs.Callback
    return operator + structs.Operator.invoke_with_data.offset, structs.DataCallback


def _copy_slot(delegate: int) -> tuple[int, Any]:
    """The same for a delegate's `CopyFromBufferHandle`."""
    builder, offset = structs.builder_of(delegate), structs.Delegate.buffer_handle_functions.offset
    if builder:
        return builder + offset, structs.OpaqueCopyCallback
    return delegate + offset, structs.CopyCallback


@contextmanager
def _replaced(functions: dict[int, Any]) -> Iterator[None]:
    originals = {slot: c_void_p.from_address(slot).value for slot in functions}
    try:
        for slot, function in functions.items():
            c_void_p.from_address(slot).value = cast(function, c_void_p).value
        yield
    finally:
        for slot, original in originals.items():
            c_void_p.from_address(slot).value = original


@contextmanager
def _keeping_interrupts(errors: list[BaseException]) -> Iterator[None]:
    """Python raises a pending Ctrl-C as it enters a callback, before any `try`. ctypes would drop it."""
    if threading.current_thread() is not threading.main_thread() or not hasattr(sys, "unraisablehook"):
        yield
        return
    earlier = sys.unraisablehook

    def keep(dropped: Any) -> None:
        if isinstance(dropped.exc_value, (KeyboardInterrupt, SystemExit)):
            errors.insert(0, dropped.exc_value)
        else:
            earlier(dropped)

    sys.unraisablehook = keep
    try:
        yield
    finally:
        sys.unraisablehook = earlier
