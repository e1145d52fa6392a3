#!/usr/bin/env python3
"""Runs the cases that `tflite-harness export` wrote, for `tflite-harness judge`.

It needs Python 3.7 or later on a system with fork, numpy, and ai-edge-litert or tflite-runtime.
After an interruption or a reboot, the same command carries on.

Example: python3 run_on_board.py --delegate ./libmine.so --delegate-option precision=high
"""

# This file travels alone, so it imports nothing of the harness. It blames a failure on the delegate or on the
# runtime by the rules of harness.backends.interpreter, and the harness's tests hold the two to each other.

from __future__ import annotations

import argparse
import ctypes
import hashlib
import os
import platform
import re
import signal
import sys
import tempfile
import time
import weakref
import zlib
from collections import Counter
from contextlib import suppress
from ctypes import CFUNCTYPE, POINTER, Structure, byref, c_char_p, c_int, c_size_t, c_void_p
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from multiprocessing import Pipe
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence

    Shapes = list[tuple[int, ...]]
    Words = list[str]

FORMAT = 1
MANIFEST, MANIFEST_MARK = "manifest.txt", "tflite-harness-export"
LOG, LOG_MARK = "log.txt", "tflite-harness-outputs"
MODEL = "model.tflite"
FINAL = ("ok", "unsupported", "fail", "error", "crash", "timeout")  # the ways in which a case can end


class Problem(Exception):
    """The work cannot go on. The text names the cause."""


# The files. The harness reads them with these functions too.


class Stored(NamedTuple):
    name: str
    size: int
    crc: str

    def read(self, folder: Path) -> bytes:
        path = folder / self.name
        try:
            content = path.read_bytes()
        except OSError as error:
            raise Problem(
                f"the export is damaged: {path}: {error.strerror}; copy or export it again"
            ) from None
        if (len(content), checksum(content)) != (self.size, self.crc):
            raise Problem(f"the export is damaged or was altered: {path} is not the file that was exported")
        return content


class Form(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @classmethod
    def parse(cls, words: Words) -> Form:
        """Raises ValueError."""
        if not words or not re.fullmatch("bool|u?int(8|16|32|64)|float(16|32|64)", words[0]):
            raise ValueError("unknown type")
        return cls(np.dtype(words[0]), counted(words[1:]))

    def __str__(self) -> str:
        return f"{self.dtype.name} {with_count(self.shape)}"

    @property
    def size(self) -> int:
        return int(np.prod(self.shape, dtype=object)) * self.dtype.itemsize

    def array(self, content: bytes) -> Any:
        return np.frombuffer(content, self.dtype).reshape(self.shape).copy()


@dataclass
class Case:
    name: str
    op: str
    dtype: str
    hash: str
    files: dict[str, Stored] = field(default_factory=dict)  # "model" and "expected"
    nodes: tuple[int, ...] = ()  # under test
    runs: list[list[tuple[Stored, Form]]] = field(default_factory=list)  # their inputs

    def load(self, export: Path) -> tuple[bytes, list[list[Any]]]:
        """The model, and the inputs of each run."""
        folder = export / "cases" / self.name
        feeds = [[form.array(file.read(folder)) for file, form in run] for run in self.runs]
        return self.files["model"].read(folder), feeds


class Manifest(NamedTuple):
    id: str
    header: dict[str, Words]
    cases: list[Case]


@dataclass
class Record:
    """What the log says of one attempt at a case."""

    name: str
    lines: list[Words] = field(default_factory=list)
    ending: str = ""  # empty if the runner stopped there
    message: str = ""


class Log(NamedTuple):
    header: list[tuple[str, str]]
    records: list[Record]


def checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def with_count(numbers: Sequence[int]) -> str:
    return " ".join(map(str, [len(numbers), *numbers]))


def counted(words: Words) -> tuple[int, ...]:
    """Raises ValueError."""
    count, *numbers = map(int, words)
    if count != len(numbers) or min(numbers, default=0) < 0:
        raise ValueError("wrong count")
    return tuple(numbers)


def output_name(case: str, run: int, index: int) -> str:
    return f"{case}.{run}.{index}.bin"


def id_of(lines: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def _lines(path: Path, mark: str) -> list[str]:
    """Those after the one with the format. A power cut can leave zeros, and a copy other line ends."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise Problem(f"cannot read {path}: {error.strerror}") from None
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    first, *lines = [line.strip() for line in re.split("[\r\n\0]+", text) if line.strip()] or [""]
    found = re.fullmatch(rf"{mark}\s+([1-9][0-9]{{0,8}})", first)
    if not found:
        raise Problem(f"{path} is damaged, or another kind of file: it must start with '{mark} {FORMAT}'")
    if int(found[1]) > FORMAT:
        raise Problem(
            f"{path} has format {found[1]}, and this release reads format {FORMAT}; "
            "upgrade tflite-delegate-harness"
        )
    return lines


def read_manifest(export: Path) -> Manifest:
    path = export / MANIFEST
    if export.is_dir() and not path.exists():
        raise Problem(f"{export} has no {MANIFEST}: it is not an export, or the export was cut short")
    first, *lines = [" ".join(line.split()) for line in _lines(path, MANIFEST_MARK)] or [""]
    manifest = Manifest(id_of(lines), {}, [])
    if first != f"id {manifest.id}":
        raise Problem(f"{path} is damaged or was altered; to choose other cases, export again")
    for line in lines:
        try:
            _take(manifest, *line.split())
        except (ValueError, TypeError, IndexError):
            raise Problem(f"{path} is damaged: cannot read the line {line!r}") from None
    return manifest


def _take(manifest: Manifest, key: str, *rest: str) -> None:
    words = list(rest)
    if key in ("case", "model", "expected", "input") and not re.fullmatch(r"\w[\w.-]*", words[0]):
        raise ValueError("not a plain file name")
    if key == "case":
        manifest.cases.append(Case(words[0], words[1], words[2], words[3]))
    elif not manifest.cases:
        manifest.header[key] = words
    elif key in ("model", "expected"):
        manifest.cases[-1].files[key] = Stored(words[0], int(words[1]), words[2])
    elif key == "nodes":
        manifest.cases[-1].nodes = counted(words)
    elif key == "run":
        manifest.cases[-1].runs.append([])
    elif key == "input":
        manifest.cases[-1].runs[-1].append((Stored(words[0], int(words[1]), words[2]), Form.parse(words[3:])))


def escaped(text: str) -> str:
    return "\\n".join(text.replace("\\", "\\\\").replace("\0", "").splitlines()).strip()


def unescaped(text: str) -> str:
    return re.sub(r"\\([n\\])", lambda found: "\n" if found[1] == "n" else "\\", text)


def first_word(text: str) -> tuple[str, str]:
    word, rest = [*text.split(None, 1), "", ""][:2]
    return word, rest


def read_log(outputs: Path) -> Log:
    log = Log([], [])
    for line in _lines(outputs / LOG, LOG_MARK):
        key, rest = first_word(line)
        if key in ("export", "backend") and dict(log.header).get(key, rest) != rest:
            raise Problem(
                f"{outputs / LOG} mixes two runs: it goes on with {line!r}; start a new log for each"
            )
        if key == "case":
            log.records.append(Record(rest))
        elif not log.records:
            log.header.append((key, rest))
        elif log.records[-1].ending:
            continue
        elif key == "end":
            log.records[-1].ending, message = first_word(rest)
            log.records[-1].message = unescaped(message)
        else:
            log.records[-1].lines.append(line.split())
    return log


def read_output(outputs: Path, case: str, words: Words) -> Any:
    """`words` follow `output` in the log. Raises ValueError, with the cause."""
    try:
        run, index, crc, form = int(words[0]), int(words[1]), int(words[2], 16), Form.parse(words[3:])
    except (ValueError, IndexError):
        raise ValueError(f"the log has a line that cannot be read: output {' '.join(words)}") from None
    name = output_name(case, run, index)
    try:
        content = (outputs / name).read_bytes()
    except OSError as error:
        raise ValueError(f"the output {name} is missing: {error.strerror}") from None
    if len(content) != form.size:
        how = "short" if len(content) < form.size else "long"
        as_text = zlib.crc32(content.replace(b"\r\n", b"\n")) == crc
        cause = "; it was written or copied as text, not in binary mode" * as_text
        raise ValueError(f"the output {name} is too {how}: {len(content)} bytes, not {form.size}{cause}")
    if zlib.crc32(content) != crc:
        raise ValueError(f"the output {name} is not the one in the log: it is damaged, or from another run")
    return form.array(content)


# Who runs which node. These are the structs of tflite/core/c/common.h, as far as that needs them.

_DELEGATE_CODE = 51  # TfLiteBuiltinOperator
_ARENA, _PERSISTENT, _AT_RUN_TIME, _FOLDED = 2, 3, 4, 5  # TfLiteAllocationType
_DYNAMIC, _NEEDS_SHAPES = 1, 2  # TfLiteDelegateFlags
UNWRITTEN = 0x5A  # in every byte of a result before a first run, as in harness.native.arena
_Prepare = CFUNCTYPE(c_int, c_void_p, c_void_p)


def _struct(**fields: Any) -> Any:
    return type("Struct", (Structure,), {"_fields_": list(fields.items())})


_Tensor = _struct(
    type=c_int,
    data=c_void_p,
    dims=c_void_p,
    params=c_int * 2,
    allocation_type=c_int,
    bytes=c_size_t,
    allocation=c_void_p,
    name=c_char_p,
    delegate=c_void_p,
    buffer_and_quantization=c_int * 3,
    later=c_void_p * 3,
)
_Node = _struct(
    inputs=c_void_p,
    outputs=c_void_p,
    intermediates=c_void_p,
    temporaries=c_void_p,
    user_data=c_void_p,
    builtin_data=c_void_p,
    custom_data=c_void_p,
    custom_data_size=c_int,
    delegate=c_void_p,
)
_Registration = _struct(
    init_free_and_prepare=c_void_p * 3,
    invoke=c_void_p,
    profiling_string=c_void_p,
    builtin_code=c_int,
    custom_name=c_void_p,
    version=c_int,
    operator=c_void_p,
)
_Operator = _struct(  # an opaque delegate's registration. Older runtimes end it before `user_data`
    name=c_void_p,
    version=c_int,
    init_free_and_prepare=c_void_p * 3,
    invoke=c_void_p,
    async_kernel=c_void_p,
    code_and_index=c_int * 2,
    inplace_operator=ctypes.c_uint64,
    user_data=c_void_p,
    init_free_and_prepare_with_data=c_void_p * 3,
    invoke_with_data=c_void_p,
)
_Delegate = _struct(
    data=c_void_p, prepare=_Prepare, buffers=c_void_p * 3, flags=ctypes.c_int64, later=c_void_p * 16
)
_Context = _struct(
    tensors_size=c_size_t,
    get_plan=CFUNCTYPE(c_int, c_void_p, c_void_p),
    tensors=POINTER(_Tensor),
    impl=c_void_p,
    resize_tensor=c_void_p,
    between=c_void_p * 2,
    get_node=CFUNCTYPE(c_int, c_void_p, c_int, c_void_p, c_void_p),
)

_visited: list[tuple[int, Any]] = []


def _visit(context: int, _delegate: int) -> int:
    if not _visited:  # the main subgraph comes first. The context has its functions only during this call
        _visited.append((context, _Context.from_buffer_copy(_Context.from_address(context))))
    return 0


_VISITOR = _Delegate(prepare=_Prepare(_visit), flags=_DYNAMIC)
_IDLE = _Delegate(prepare=_Prepare(lambda *_: 0))


def _ints(address: int) -> list[int]:
    return list((c_int * c_int.from_address(address).value).from_address(address + 4))


class Plan:
    """An interpreter's execution plan, reached through a delegate that claims nothing."""

    def __init__(self, interpreter: Any) -> None:
        _visited.clear()
        interpreter._interpreter.ModifyGraphWithDelegate(ctypes.addressof(_VISITOR))
        self._address, self._functions = _visited[0]
        self.context = _Context.from_address(self._address)

    def agrees_with(self, interpreter: Any) -> bool:
        """Before any delegate or kernel has seen the model."""
        names = {each["index"]: each["name"].encode() for each in interpreter.get_output_details()}
        outputs = [list(node["outputs"]) for node in interpreter._get_ops_details()]
        return bool(
            max(names) < self.context.tensors_size
            and all((self.context.tensors[index].name or b"") == name for index, name in names.items())
            and [_ints(self._node(index)[0].outputs) for index in self._order()] == outputs
        )

    def claimed(self) -> set[int]:
        return {node for i in self._order() if self._is_delegates(i) for node in self._originals(i)}

    def taken(self) -> set[int]:
        """Without those that the runtime has worked out from constants, which would pass anyway."""
        tensors = self.context.tensors
        return {
            index
            for index in self.claimed()
            if all(tensors[i].allocation_type != _FOLDED for i in _ints(self._node(index)[0].outputs))
        }

    def fill_results(self) -> None:
        """Fresh memory holds zeros, or a freed copy of the answer, so a kernel could pass without writing."""
        for index in self._order():
            results = [self.context.tensors[i] for i in _ints(self._node(index)[0].outputs) if i >= 0]
            if any(tensor.allocation_type == _AT_RUN_TIME for tensor in results):
                return  # the rest are allocated then too. Until then they may point into a freed arena
            for tensor in results:
                if tensor.allocation_type == _ARENA and tensor.data:
                    ctypes.memset(tensor.data, UNWRITTEN, tensor.bytes)

    def _order(self) -> list[int]:
        plan = c_void_p()
        self._functions.get_plan(self._address, byref(plan))
        return _ints(plan.value or 0)

    def nodes(self) -> list[tuple[Any, Any]]:
        return [self._node(index) for index in self._order()]

    def _node(self, index: int) -> tuple[Any, Any]:
        """The node and its registration."""
        node, registration = POINTER(_Node)(), POINTER(_Registration)()
        self._functions.get_node(self._address, index, byref(node), byref(registration))
        return node.contents, registration.contents

    def _is_delegates(self, index: int) -> bool:
        return bool(self._node(index)[1].builtin_code == _DELEGATE_CODE)

    def _originals(self, index: int) -> list[int]:
        if not self._is_delegates(index):
            return [index]
        node = self._node(index)[0]
        # An opaque delegate's params have one more field. Both kinds have their list of nodes behind them.
        params = (c_void_p * 5).from_address(node.builtin_data)
        for place in (1, 2):
            if params[place] == node.builtin_data + (place + 3) * ctypes.sizeof(c_void_p):
                return [each for replaced in _ints(params[place] or 0) for each in self._originals(replaced)]
        raise Problem("cannot read the execution plan: a delegate's node does not list what it replaced")


# Writes outside a tensor. harness.native.guards and harness.native.buffer explain the method.

_GUARD, _ALIGNMENT, _PERIOD = 4096, 64, 13
_PATTERNS = {
    (written, run): bytes(first + i % _PERIOD + 0x80 * ((i // 3 + run) % 2) for i in range(_GUARD + _PERIOD))
    for written, first in ((False, 0x31), (True, 0x41))
    for run in (0, 1)
}
_CONTROL_FLOW = (118, 119, 129, 200, 205, 206, 209)  # these operators hand their memory to other subgraphs
_NOT_PLAIN_BYTES = (5, 14, 15)  # TfLiteType: strings, resources and variants
_WithData = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)
_Copy = CFUNCTYPE(c_int, c_void_p, c_void_p, c_int, c_void_p)
_OpaqueCopy = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_int, c_void_p)


class GuardedBuffer:
    def __init__(self, size: int) -> None:
        self._memory = bytearray(size + 2 * _GUARD + _ALIGNMENT)
        base = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        self._start = _GUARD + -(base + _GUARD) % _ALIGNMENT
        self.size, self.address = size, base + self._start

    def fill(self, content: bytes, guard: bytes) -> None:
        self._guard = guard
        self._memory[self._start - _GUARD : self._start + self.size + _GUARD] = guard + content + guard

    def holds(self, content: bytes) -> bool:
        return self._memory.startswith(content, self._start)

    def overrun(self) -> str:
        for side, start, outermost_first in (
            ("past the end", self._start + self.size, range(_GUARD - 1, -1, -1)),
            ("before the start", self._start - _GUARD, range(_GUARD)),
        ):
            if not self._memory.startswith(self._guard, start):
                kept = [self._memory[start + i] == self._guard[i] for i in outermost_first]
                reach = _GUARD - kept.index(False)
                return f"{'at least ' * (reach == _GUARD)}{reach} byte{'s' * (reach > 1)} {side}"
        return ""


class Guards:
    """While a kernel is being invoked, its tensors point to copies that lie between guard bytes."""

    def __init__(self, plan: Plan, delegates_only: bool) -> None:
        self._plan, self._context, self._delegates_only = plan, plan.context, delegates_only
        self._runs = 0
        self._buffers: dict[tuple[int, int], GuardedBuffer] = {}  # by the runtime's address and size
        self._last_runs_buffers = self._buffers
        self._unguarded: set[int] = set()  # dynamic tensors that a kernel allocates without ResizeTensor
        self._roles: dict[int, str] = {}  # of the running kernel's tensors
        self._copies: dict[int, tuple[GuardedBuffer, int, bytes]] = {}  # with the first address and content
        self._errors: list[Exception] = []

    def invoke(self, invoke: Callable[[], None]) -> None:
        self._runs += 1
        self._last_runs_buffers, self._buffers, self._errors = self._buffers, {}, []
        replaced = []
        for address, (kind, method) in self._calls().items():
            slot = c_void_p.from_address(address)
            if slot.value:
                hook = kind(partial(self._call, method, kind(slot.value)))
                replaced.append((slot, slot.value, hook))
                slot.value = ctypes.cast(hook, c_void_p).value
        try:
            invoke()
        finally:
            for slot, original, _ in replaced:
                slot.value = original
            if self._errors:
                raise self._errors[0]

    def _calls(self) -> dict[int, tuple[Any, Any]]:
        """By the address of the pointer to each function: its type, and the method to put in its place."""
        resize = ctypes.addressof(self._context) + _Context.resize_tensor.offset
        calls: dict[int, tuple[Any, Any]] = {resize: (_WithData, self._resize)}
        for node, registration in self._plan.nodes():
            is_delegates = registration.builtin_code == _DELEGATE_CODE and node.delegate
            if is_delegates:
                fields = _Delegate.from_address(node.delegate)
                builder = not fields.prepare and fields.later[0]  # an opaque delegate's
                copy = (builder or node.delegate) + _Delegate.buffers.offset
                calls[copy] = _OpaqueCopy if builder else _Copy, self._copy_result
            elif self._delegates_only or registration.builtin_code in _CONTROL_FLOW:
                continue
            if registration.invoke or not registration.operator:
                calls[ctypes.addressof(registration) + _Registration.invoke.offset] = (
                    _Prepare,
                    self._run_kernel,
                )
            elif _Operator.from_address(registration.operator).invoke:
                calls[registration.operator + _Operator.invoke.offset] = _Prepare, self._run_kernel
            else:
                calls[registration.operator + _Operator.invoke_with_data.offset] = _WithData, self._run_kernel
        return calls

    def _call(self, method: Callable[..., int], *arguments: Any) -> int:
        try:
            return method(*arguments)
        except Exception as error:  # it cannot pass through C
            self._errors.append(error)
            return 1

    def _run_kernel(self, invoke: Callable[..., int], *arguments: int) -> int:
        node = _Node.from_address(arguments[-1])
        lists = {
            "output": node.outputs,
            "input": node.inputs,
            "temporary": node.delegate and node.temporaries,
        }
        roles = {i: role for role, indices in lists.items() if indices for i in _ints(indices) if i >= 0}
        return self._on_copies(roles, partial(invoke, *arguments))

    def _copy_result(self, copy: Callable[..., int], *arguments: int) -> int:
        if self._roles:  # the delegate's own kernel is asking
            return copy(*arguments)
        return self._on_copies({self._index_of(arguments[-1]): "output"}, partial(copy, *arguments))

    def _on_copies(self, roles: dict[int, str], call: Callable[[], int]) -> int:
        self._roles = roles
        try:
            for index, role in roles.items():
                if role == "input" or index not in self._unguarded:
                    self._lend(index)
            status = call()
            for index in roles.keys() - self._copies.keys():
                if roles[index] != "input" and self._context.tensors[index].allocation_type == _AT_RUN_TIME:
                    self._unguarded.add(index)
        finally:
            for index in list(self._copies):
                self._take_back(index)
            self._roles = {}
        return 1 if self._errors else status

    def _index_of(self, tensor: int) -> int:
        return (tensor - ctypes.addressof(self._context.tensors[0])) // ctypes.sizeof(_Tensor)

    def _resize(self, resize: Callable[..., int], context: int, tensor: int, shape: int) -> int:
        index = self._index_of(tensor)
        if index in self._copies:
            self._take_back(index)
        status = resize(context, tensor, shape)
        if index in self._roles and not status:
            self._lend(index)
        return status

    def _lend(self, index: int) -> None:
        tensor = self._context.tensors[index]
        if not tensor.data or tensor.type in _NOT_PLAIN_BYTES:
            return
        if tensor.allocation_type in (_ARENA, _PERSISTENT, _AT_RUN_TIME):
            key = tensor.data, tensor.bytes
            buffer = self._buffers.get(key) or self._last_runs_buffers.get(key) or GuardedBuffer(tensor.bytes)
            self._buffers[key], content = buffer, ctypes.string_at(*key)
            pattern = _PATTERNS[self._roles[index] != "input", self._runs % 2]
            buffer.fill(content, pattern[len(self._copies) % _PERIOD :][:_GUARD])
            self._copies[index] = buffer, tensor.data, content
            tensor.data = buffer.address

    def _take_back(self, index: int) -> None:
        tensor, (buffer, origin, content) = self._context.tensors[index], self._copies.pop(index)
        if tensor.data == buffer.address:  # else the kernel has given it other memory
            tensor.data = origin
            if not buffer.holds(content):
                ctypes.memmove(origin, buffer.address, buffer.size)
        overrun = buffer.overrun()
        if overrun:
            name = (tensor.name or b"").decode(errors="replace")
            where = f"{overrun} of its {self._roles[index]} {name!r} (size in bytes: {buffer.size})"
            self._errors.append(Ended("fail", f"a kernel wrote {where}"))


# One model in an interpreter. All of this runs in processes that may die of it.

_RESOLVERS = {
    "optimized": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "reference": "BUILTIN_REF",
    "xnnpack": "BUILTIN",
}
_REFUSALS = (RuntimeError, ValueError)  # all that an interpreter raises
_DECLINES_TYPE = re.compile(  # many kernels look at the type only when they are invoked
    r"not (currently )?supported|unsupported|only (currently )?supports|only .* supported|requires float",
    re.IGNORECASE,
)


class Ended(Exception):
    """A case ends early. The arguments are one of FINAL, and the cause."""


def _declined(message: str) -> Ended:
    return Ended("unsupported", message)


def _failed(message: str) -> Ended:
    return Ended("error", f"the delegate failed: {message}")


def _words(error: Exception) -> str:
    text = error.object.decode(errors="replace") if isinstance(error, UnicodeDecodeError) else str(error)
    return " ".join(re.sub(r"(?<=\S)(?=Node number|Restored original)", " ", text).split())


class Runtime:
    def __init__(self, name: str | None) -> None:
        packages = {"LiteRt": "ai_edge_litert", "TfliteRuntime": "tflite_runtime"}
        causes = []
        for self.name in [name] if name else packages:
            package = packages[self.name]
            try:
                self._module = import_module(f"{package}.interpreter")
                self._resolvers = self._module.OpResolverType
                self.version = f"{package.replace('_', '-')} {import_module(package).__version__}"
                return
            except (ImportError, AttributeError) as error:
                causes.append(f"{package}: {error}")
        raise Problem(f"pip install ai-edge-litert, or tflite-runtime 2.7 or later ({'; '.join(causes)})")

    def interpreter(self, model: bytes, kernels: str, threads: int = 1) -> Any:
        resolver = self._resolvers[_RESOLVERS[kernels]]
        return self._module.Interpreter(
            model_content=model, num_threads=threads, experimental_op_resolver_type=resolver
        )

    def rehearse(self, model: bytes, company: str, shapes: Shapes | None) -> str:
        """What the runtime has against the model: "alone", with "xnnpack" or with an "idle" delegate."""
        try:
            interpreter = self.interpreter(model, "xnnpack" if company == "xnnpack" else "optimized")
            if company == "idle":
                interpreter._interpreter.ModifyGraphWithDelegate(ctypes.addressof(_IDLE))
            _allocate(interpreter, shapes)
        except _REFUSALS as error:
            return _words(error) or "the model has dynamic tensors"
        return ""


def _allocate(interpreter: Any, shapes: Shapes | None) -> None:
    for detail, shape in zip(interpreter.get_input_details(), shapes or ()):
        if len(shape) or len(detail["shape"]):  # on Arm the runtime dies of resizing a scalar to a scalar
            interpreter.resize_tensor_input(detail["index"], shape)
    interpreter.allocate_tensors()


class Library:
    def __init__(self, path: str, options: Sequence[Words]) -> None:
        try:
            loaded = ctypes.CDLL(path)
            self._create = loaded.tflite_plugin_create_delegate
            self.destroy = loaded.tflite_plugin_destroy_delegate
        except (OSError, AttributeError) as error:
            raise Problem(f"cannot load the delegate: {error}") from None
        self._create.restype, self.destroy.argtypes, self.destroy.restype = c_void_p, [c_void_p], None
        self._said: list[bytes] = []
        self._arguments = (
            *((c_char_p * len(options))(*(os.fsencode(pair[side]) for pair in options)) for side in (0, 1)),
            c_size_t(len(options)),
            CFUNCTYPE(None, c_char_p)(lambda text: self._said.append(text or b"")),
        )

    def create(self) -> int:
        self._said.clear()
        pointer = self._create(*self._arguments)
        if not pointer:
            said = b" ".join(self._said).decode(errors="replace") or "it gives no reason"
            raise Ended("error", f"the delegate does not start: {said}")
        return int(pointer)


class Delegate:
    """One for each interpreter, because many delegates keep the state of their graph."""

    pointer = 0

    def __init__(self, library: Library) -> None:
        self._destroy, self.pointer = library.destroy, library.create()
        fields = _Delegate.from_address(self.pointer)
        if not fields.prepare and fields.later[0]:  # an opaque delegate's builder has the same fields
            fields = _Delegate.from_address(fields.later[0])
        self.flags: int = fields.flags

    def __del__(self) -> None:
        if self.pointer:
            self._destroy(self.pointer)


class Session:
    """On the runtime's own kernels."""

    def __init__(self, interpreter: Any) -> None:
        self._interpreter = interpreter
        self._inputs = interpreter.get_input_details()
        self.shapes = [tuple(detail["shape"]) for detail in self._inputs]
        self.node_count = interpreter._interpreter.NumNodes()

    def taken(self) -> set[int] | None:
        return None

    def prepare(self, shapes: Shapes | None) -> None:
        """At first with the shapes in the model's file."""
        try:
            _allocate(self._interpreter, shapes)
        except _REFUSALS as error:
            raise _declined(("" if shapes is None else "cannot resize: ") + _words(error)) from None

    def run(self, arrays: Sequence[Any], guards: Guards | None) -> list[Any]:
        for detail, array in zip(self._inputs, arrays):
            self._interpreter.set_tensor(detail["index"], array)
        try:
            if guards:
                guards.invoke(self._interpreter.invoke)
            else:
                self._interpreter.invoke()
        except _REFUSALS as error:
            raise self._after_invoke(_words(error)) from None
        return [
            np.empty(detail["shape"], detail["dtype"])  # it may have no memory to hand out
            if 0 in detail["shape"]
            else np.asarray(self._interpreter.get_tensor(detail["index"]))
            for detail in self._interpreter.get_output_details()
        ]

    def _after_invoke(self, message: str) -> Ended:
        return _declined(message) if _DECLINES_TYPE.search(message) else Ended("error", message)


class DelegatedSession(Session):
    """With XNNPACK or an external delegate, which must not be blamed for the runtime's own kernels.

    `rehearse` prepares the model in another process, and returns the runtime's refusal and its death.
    """

    def __init__(
        self,
        interpreter: Any,
        plan: Plan,
        rehearse: Callable[[str, Shapes | None], tuple[str, str]],
        delegate: Delegate | None,
    ) -> None:
        super().__init__(interpreter)
        self._rehearse, self._delegate, self._plan = rehearse, delegate, plan
        self._at_first: set[int] = set()
        if delegate:  # it must outlive the native interpreter, also when the collector ends a cycle
            interpreter._delegates = [delegate]
            weakref.finalize(interpreter._interpreter, id, delegate)

    def taken(self) -> set[int]:
        return self._plan.taken()

    def prepare(self, shapes: Shapes | None) -> None:
        refusal = self._for_external(self._delegate, shapes) if self._delegate else self._for_xnnpack(shapes)
        try:
            _allocate(self._interpreter, shapes)
        except _REFUSALS as error:
            if refusal and self._in_runtimes_node(_words(error)):
                raise _declined(f"fell back, and the runtime declines too: {_words(error)}") from None
            raise _failed(_words(error)) from None
        if shapes is None:
            if not self._delegate and not self.taken():
                self._raise_unraised()
            self._at_first = self._require_nodes()
        lost = ", ".join(map(str, sorted(self._at_first - self.taken())))
        if lost:
            raise _declined(f"fell back: node {lost} is not delegated after a resize")

    def _for_xnnpack(self, shapes: Shapes | None) -> str:
        refusal, death = self._rehearse("alone", shapes)
        if death and self._rehearse("xnnpack", shapes)[1]:
            raise self._runtime_dies(death)
        return refusal

    def _for_external(self, delegate: Delegate, shapes: Shapes | None) -> str:
        static = not delegate.flags & _DYNAMIC
        follows_runtime = static or delegate.flags & _NEEDS_SHAPES  # whose kernels then prepare every node
        if follows_runtime:
            refusal = self._rehearse_or_decline("idle" if static else "alone", shapes)
            if refusal:
                raise _declined(f"the runtime declines before it asks the delegate: {refusal}")
        if shapes is None:
            try:
                self._interpreter._interpreter.ModifyGraphWithDelegate(delegate.pointer)
            except _REFUSALS as error:
                raise _failed(_words(error)) from None
            self._require_nodes()
        if follows_runtime or len(self.taken()) == self.node_count:
            return ""
        return self._rehearse_or_decline("alone", shapes)

    def _rehearse_or_decline(self, company: str, shapes: Shapes | None) -> str:
        refusal, death = self._rehearse(company, shapes)
        if death:
            raise self._runtime_dies(death)
        return refusal

    def _runtime_dies(self, death: str) -> Ended:
        return _declined(f"the runtime cannot prepare this model, whatever the delegate does: {death}")

    def _require_nodes(self) -> set[int]:
        if self.taken():
            return self.taken()
        if self._plan.claimed():
            raise _declined("the runtime folds this model's constants before it asks the delegate")
        raise _declined("fell back: the delegate takes no node of this model")

    def _raise_unraised(self) -> None:
        """The runtime goes on without a default delegate that fails, but the next error tells of it."""
        try:
            self._interpreter.resize_tensor_input(0, [1] * 99, strict=True)
        except _REFUSALS as error:
            said, restored, _ = _words(error).partition("Restored original execution plan")
            if restored:
                raise _failed(said.strip() or "it gives no reason") from None

    def _in_runtimes_node(self, message: str) -> bool:
        """A delegate's own nodes are numbered after the model's."""
        failed = [int(number) for number in re.findall(r"Node number (\d+) \(.*?\) failed to", message)]
        return bool(failed and max(failed) < self.node_count)

    def _after_invoke(self, message: str) -> Ended:
        in_runtime = len(self._at_first) < self.node_count and self._in_runtimes_node(message)
        return super()._after_invoke(message) if in_runtime else _failed(message)

    def run(self, arrays: Sequence[Any], guards: Guards | None) -> list[Any]:
        outputs = super().run(arrays, guards)
        for detail, array in zip(self._inputs, arrays):
            if array.size and self._interpreter.get_tensor(detail["index"]).tobytes() != array.tobytes():
                raise Ended("fail", "a run changed its inputs")
        return outputs


class Device:
    """Takes one case after another through the backend under test."""

    def __init__(self, runtime: Runtime, arguments: argparse.Namespace) -> None:
        self._runtime, self._arguments = runtime, arguments
        self._library: Library | None = None
        self._delegated = bool(arguments.delegate) or arguments.kernels == "xnnpack"
        self._knows_structs = False  # the runtime's own kernels can be judged without them

    def start(self) -> None:
        if self._arguments.delegate:
            self._library = Library(self._arguments.delegate, self._arguments.delegate_option)
            try:
                Delegate(self._library)
            except Ended as ended:
                raise Problem(ended.args[1]) from None

    def run(
        self, model: bytes, nodes: Sequence[int], feeds: Sequence[Sequence[Any]], rehearse: Any
    ) -> tuple[list[Any], str, str]:
        """What goes in the log: the delegated nodes and each run's outputs, the ending, and its cause."""
        steps: list[Any] = []
        try:
            for step in self._steps(model, nodes, feeds, rehearse):
                steps.append(step)  # one by one, so that an error keeps the runs before it
        except Ended as ended:
            return steps, ended.args[0], ended.args[1]
        except Problem:
            raise
        except Exception as error:
            return steps, "error", f"{type(error).__name__}: {_words(error)}"
        return steps, "ok", ""

    def _steps(
        self, model: bytes, nodes: Sequence[int], feeds: Sequence[Sequence[Any]], rehearse: Any
    ) -> Iterator[Any]:
        session, plan = self._load(model, rehearse)
        session.prepare(None)
        taken = session.taken()
        if taken is not None and self._arguments.compiled:  # its nodes are no longer those of the case
            if len(taken) < session.node_count:
                raise _declined("fell back: the delegate does not take every node of the compiled model")
            taken = None
        yield "all" if taken is None else with_count(sorted(taken))
        if taken is not None and not taken.issuperset(nodes):
            raise _declined("fell back: a node under test is not delegated")
        guards = Guards(plan, delegates_only=self._delegated) if plan else None
        for number, arrays in enumerate(feeds):
            shapes = [array.shape for array in arrays]
            resized = shapes != session.shapes
            if resized:
                if self._arguments.compiled:
                    raise _declined("cannot resize: a compiled model has fixed shapes")
                session.prepare(shapes)
                session.shapes = shapes
            if plan and (resized or not number):
                plan.fill_results()
            yield session.run(arrays, guards)

    def _load(self, model: bytes, rehearse: Any) -> tuple[Session, Plan | None]:
        try:
            interpreter = self._runtime.interpreter(model, self._arguments.kernels, self._arguments.threads)
            session = Session(interpreter)
            if not self._delegated:
                return session, Plan(interpreter) if self._knows_structs else None
        except _REFUSALS as error:
            raise _declined(_words(error)) from None
        delegate, plan = Delegate(self._library) if self._library else None, Plan(interpreter)
        return DelegatedSession(interpreter, plan, rehearse, delegate), plan

    def check_structs(self, model: bytes) -> bool:
        """False if the runtime cannot open this model, and another must serve."""
        try:
            interpreter = self._runtime.interpreter(model, "optimized")
            self._knows_structs = Plan(interpreter).agrees_with(interpreter)
        except _REFUSALS:
            return False
        if self._delegated and not self._knows_structs:
            raise Problem(f"cannot tell who runs a node: {self._runtime.version} has other C structs")
        return True


# The processes, so that a crash or a hang costs one case.


class Fork:
    """A copy of this process that calls the methods of `servant`. It starts with the first call.

    It raises Ended for a crash or a timeout.
    """

    def __init__(self, servant: Any) -> None:
        self._servant = servant
        self.pid = 0

    def call(self, method: str, *arguments: Any, seconds: float, callback: Any = None) -> Any:
        """`callback` becomes the last argument, and runs in this process."""
        if not self.pid:
            self._start()
        self._forget_output()
        deadline = time.monotonic() + seconds
        with suppress(OSError):  # if it has died, the wait says so
            self._pipe.send((method, arguments, bool(callback)))
        while True:
            kind, content = self._receive(deadline, seconds)
            if kind == "problem":
                said = self._output()
                raise Problem(f"{content}{said}")
            if kind == "answer":
                return content
            answer = callback(*content)
            with suppress(OSError):
                self._pipe.send(answer)

    def _start(self) -> None:
        self._pipe, theirs = Pipe()
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - `stop` closes it
        self.pid = os.fork()
        if self.pid:
            theirs.close()
            return
        try:
            self._pipe.close()
            self._serve(theirs)
        finally:
            os._exit(0)

    def _serve(self, pipe: Any) -> None:
        os.setsid()  # so that whatever it starts can be killed with it
        with suppress(AttributeError):
            ctypes.CDLL(None).prctl(1, ctypes.c_ulong(signal.SIGKILL))  # on Linux it dies with its parent
        for number in _STOPPING:
            signal.signal(number, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(self._log.fileno(), 1)
        os.dup2(1, 2)

        def call_back(*arguments: Any) -> Any:
            pipe.send(("callback", arguments))
            return pipe.recv()

        for method, arguments, has_callback in iter(pipe.recv, None):
            try:
                pipe.send(("answer", getattr(self._servant, method)(*arguments, *[call_back] * has_callback)))
            except Problem as problem:
                pipe.send(("problem", str(problem)))
            except Exception as error:
                pipe.send(("problem", f"{type(error).__name__}: {error}"))

    def _receive(self, deadline: float, seconds: float) -> Any:
        while True:
            pid, status = os.waitpid(self.pid, os.WNOHANG)  # a process that it forked may hold the pipe open
            try:
                if not pid and self._pipe.poll(0.1):
                    return self._pipe.recv()
            except (EOFError, OSError):
                time.sleep(0.002)
            if pid or time.monotonic() > deadline:
                what = _death(status) if pid else f"no answer in {seconds:g} s"
                ended = Ended("crash" if pid else "timeout", what + self._output())
                self.stop(patience=0)
                raise ended
            if self._log.tell() > 1 << 20:  # it may print in an endless loop
                self._forget_output()

    def _forget_output(self) -> None:
        if self._log.tell():  # the fork shares this position
            self._log.seek(0)
            self._log.truncate()

    def _output(self) -> str:
        start = max(0, self._log.tell() - 1500)
        text = os.pread(self._log.fileno(), 1500, start).decode(errors="replace").strip()
        return f"; its output was:\n{text}" if text else ""

    def stop(self, patience: float = 3) -> None:
        """It gets that many seconds to leave by itself."""
        pid, self.pid = self.pid, 0
        if not pid:
            return
        if patience:
            with suppress(OSError):
                self._pipe.send(None)
            _wait_for(pid, patience)
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        _wait_for(pid, 3)  # stuck in a driver, it may outlast even SIGKILL
        self._pipe.close()
        self._log.close()


_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def _wait_for(pid: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    with suppress(ChildProcessError):
        while not os.waitpid(pid, os.WNOHANG)[0] and time.monotonic() < deadline:
            time.sleep(0.002)


def _death(status: int) -> str:
    if not os.WIFSIGNALED(status):
        return f"its process exited with status {os.WEXITSTATUS(status)}"
    number = os.WTERMSIG(status)
    if number == signal.SIGTERM:
        time.sleep(1)  # in a shutdown our own is on its way, and the case is not to blame
    names = {each.value: each.name for each in signal.Signals}
    return f"its process died of {names.get(number, f'signal {number}')}"


class Crew:
    """The process of the backend, and the one that rehearses without it."""

    def __init__(self, runtime: Runtime, arguments: argparse.Namespace) -> None:
        self._device, self._rehearsal = Fork(Device(runtime, arguments)), Fork(runtime)
        self._timeout = arguments.timeout
        self._start_seconds = max(arguments.timeout, 120)  # a driver can be slow, whatever a case may take
        self._sample: list[bytes] = []  # a model that the runtime opens, for each later start

    def start(self, models: Iterable[bytes]) -> None:
        try:
            self._device.call("start", seconds=self._start_seconds)
            for model in models:
                if self._device.call("check_structs", model, seconds=self._start_seconds):
                    self._sample = [model]
                    break
        except Ended as ended:
            raise Problem(f"the backend does not start: {ended.args[1]}") from None

    def revive(self) -> None:
        for pause in (0, 0.5, 2):  # a driver may be slow to free its device
            time.sleep(pause)
            try:
                return None if self._device.pid else self.start(self._sample)
            except Problem as problem:
                self._device.stop()
                cause = problem
        raise Problem(f"the backend started once, but not again; reboot, and repeat the command: {cause}")

    def run(self, model: bytes, nodes: Sequence[int], feeds: Any) -> tuple[list[Any], str, str]:
        def rehearse(company: str, shapes: Shapes | None) -> tuple[str, str]:
            try:
                return self._rehearsal.call("rehearse", model, company, shapes, seconds=self._timeout), ""
            except Ended as ended:
                return "", ended.args[1]

        try:
            return self._device.call("run", model, nodes, feeds, seconds=self._timeout, callback=rehearse)
        except Ended as ended:
            return [], ended.args[0], ended.args[1]

    def stop(self, patience: float) -> None:
        self._rehearsal.stop(0)
        self._device.stop(patience)


# The run, and its log.


class Journal:
    """The outputs' folder. A line of the log is never changed, so a power cut can cost only the last ones."""

    def __init__(
        self, folder: Path, header: list[tuple[str, str]], manifest: Manifest, restart: bool
    ) -> None:
        import fcntl

        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self._file = (folder / LOG).open("ab")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Problem(f"another runner is writing to {folder}") from None
        self.endings: dict[str, str] = {}
        if self._file.tell() and not restart:
            self._resume(header, manifest)
            return
        self._file.truncate(0)
        started = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())
        self.write(f"{LOG_MARK} {FORMAT}", *map(" ".join, header), f"started {started}", durable=True)
        entry = os.open(folder, os.O_RDONLY)
        with suppress(OSError):  # not every file system can
            os.fsync(entry)
        os.close(entry)

    def _resume(self, header: list[tuple[str, str]], manifest: Manifest) -> None:
        way_out = "pass --restart to replace it, or --outputs DIR to keep it"
        log = read_log(self._folder)
        earlier = [line for line in log.header if line[0] != "started"]
        if earlier != header:
            key, text = min([*header, *earlier], key=lambda line: line in header and line in earlier)
            raise Problem(f"{self._folder} holds another run, which differs in '{key} {text}'; {way_out}")
        latest = {record.name: record for record in log.records}
        self.endings = {name: record.ending for name, record in latest.items() if self._is_whole(record)}
        if all(case.name in self.endings for case in manifest.cases):
            raise Problem(f"{self._folder} holds a finished run; judge it, {way_out}")
        self.write("")  # the last line may be cut short
        if log.records and not log.records[-1].ending:
            name = log.records[-1].name
            if any(record.name == name and record.ending == "lost" for record in log.records):
                self.end(name, "crash", "the board or the runner went down during this case, twice")
            else:  # a power cut is not the fault of the case that it hits
                self.end(name, "lost", "")
                print(f"the last run stopped during {name}, which gets one more try", file=sys.stderr)

    def _is_whole(self, record: Record) -> bool:
        """Outputs are not synced, so a power cut may have cost some."""
        try:
            for key, *words in record.lines:
                if key == "output":
                    read_output(self._folder, record.name, words)
        except ValueError:
            return False
        return record.ending in FINAL

    def write(self, *lines: str, durable: bool = False) -> None:
        self._file.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))
        self._file.flush()
        if durable:
            os.fsync(self._file.fileno())

    def add(self, case: str, steps: list[Any]) -> None:
        lines = [f"delegated {nodes}" for nodes in steps[:1]]
        for run, arrays in enumerate(steps[1:]):
            for index, array in enumerate(arrays):
                content = array.tobytes()
                (self._folder / output_name(case, run, index)).write_bytes(content)
                lines.append(f"output {run} {index} {checksum(content)} {Form(array.dtype, array.shape)}")
        self.write(*lines)

    def end(self, case: str, ending: str, message: str) -> None:
        self.write(f"end {ending} {escaped(message)}".rstrip())
        if ending in FINAL:
            self.endings[case] = ending


def describe(manifest: Manifest, runtime: Runtime, arguments: argparse.Namespace) -> list[tuple[str, str]]:
    """The head of the log. A run carries on only under the same head."""
    lines = [f"version {runtime.version}", f"option threads {arguments.threads}"]
    if arguments.delegate:
        name = Path(arguments.delegate).name
        build = hashlib.sha256(Path(arguments.delegate).read_bytes()).hexdigest()[:16]
        lines += [f"version delegate-sha256 {build}", f"flag delegate {arguments.delegate}"]
        lines += (f"flag delegate-option {key}={value}" for key, value in arguments.delegate_option)
        lines += [f"flag interpreter {runtime.name}"] * (runtime.name != "LiteRt")
    else:
        names = {"optimized": "LiteRtCpu", "reference": "LiteRtRef", "xnnpack": "Xnnpack"}
        name = names[arguments.kernels] if runtime.name == "LiteRt" else runtime.name
        lines += [f"option kernels {arguments.kernels}", f"flag backend {name}"]
        lines += [f"flag backend-option kernels={arguments.kernels}"] * (runtime.name != "LiteRt")
    lines += [f"flag backend-option threads={arguments.threads}"] * (arguments.threads != 1)
    lines += [f"option compiled {arguments.compiled}"] * bool(arguments.compiled)
    lines += [f"hardware system {platform.platform()}", f"hardware machine {platform.machine()}"]
    lines += [f"hardware cpu {_processor()}", f"hardware cores {os.cpu_count()}"]
    lines = [f"export {manifest.id}", f"backend {arguments.name or name}", *lines]
    return [first_word(escaped(line).encode(errors="replace").decode()) for line in lines]


def _processor() -> str:
    for path, pattern in (("device-tree/model", r"([^\0]+)"), ("cpuinfo", r"model name\s*: (.+)")):
        with suppress(OSError):
            found = re.search(pattern, Path("/proc", path).read_text(errors="replace"))
            if found:
                return found[1]
    return platform.machine()


def _show_progress(done: int, total: int, name: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{done} of {total} cases  {name}"[:80], end="", file=sys.stderr, flush=True)
    elif done and done % max(total // 10, 100) == 0:
        print(f"{done} of {total} cases", file=sys.stderr, flush=True)


def run_cases(manifest: Manifest, crew: Crew, journal: Journal, arguments: argparse.Namespace) -> None:
    for case in manifest.cases:
        if case.name in journal.endings:
            continue
        _show_progress(len(journal.endings), len(manifest.cases), case.name)
        model, feeds = case.load(arguments.export)
        if arguments.compiled:
            path = arguments.export / "cases" / case.name / arguments.compiled
            model = path.read_bytes() if path.exists() else b""
        crew.revive()
        journal.write(f"case {case.name}", durable=True)  # so that it is known if the board goes down
        try:
            absent: Any = ([], "unsupported", f"the compiler made no {arguments.compiled}")
            steps, ending, message = crew.run(model, case.nodes, feeds) if model else absent
            journal.add(case.name, steps)
        except (KeyboardInterrupt, Problem, OSError):
            journal.end(case.name, "interrupted", "")
            raise
        journal.end(case.name, ending, message)
    journal.write(durable=True)


def _pair(text: str) -> Words:
    if "=" not in text[1:]:
        raise argparse.ArgumentTypeError(f"write it as KEY=VALUE, not {text!r}")
    return text.split("=", 1)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    add("export", nargs="?", type=Path, default=Path(__file__).parent, help="default: this file's folder")
    add("--delegate", metavar="PATH", type=os.path.abspath, help="the external delegate to test")
    add("--delegate-option", metavar="KEY=VALUE", type=_pair, action="append", default=[], help="repeatable")
    add("--kernels", choices=_RESOLVERS, default="optimized", help="without a delegate (default: optimized)")
    add("--interpreter", choices=("LiteRt", "TfliteRuntime"), help="default: the first that is installed")
    add("--threads", metavar="N", type=int, default=1, help="default: 1")
    add("--timeout", metavar="S", type=float, default=60, help="seconds per case (default: 60)")
    add("--compiled", metavar="FILE", help=f"run this file of each case's folder in place of {MODEL}")
    add("--name", help="the backend's name in the results (default: the delegate's file name)")
    add("--outputs", metavar="DIR", type=Path, help="default: outputs, in the export")
    add("--restart", action="store_true", help="replace the run that the outputs' folder holds")
    arguments = parser.parse_args(argv)
    if arguments.threads < 1 or not arguments.timeout > 0:
        parser.error("--threads and --timeout must be above 0")
    if not arguments.delegate and (arguments.delegate_option or arguments.compiled):
        parser.error("--delegate-option and --compiled need --delegate PATH")
    if arguments.delegate and arguments.kernels != "optimized":
        parser.error("--kernels does not go with --delegate")
    if len(dict(arguments.delegate_option)) < len(arguments.delegate_option):
        parser.error("a delegate option is given twice")
    return arguments


def run(arguments: argparse.Namespace) -> str:
    if not hasattr(os, "fork") or sys.byteorder != "little":
        raise Problem("this needs a little-endian system with fork, such as Linux")
    manifest, runtime = read_manifest(arguments.export), Runtime(arguments.interpreter)
    folders = [arguments.export / "cases" / case.name for case in manifest.cases]
    if arguments.compiled and not any((folder / arguments.compiled).is_file() for folder in folders):
        raise Problem(f"no case's folder holds a file {arguments.compiled}; compile the models first")
    outputs = arguments.outputs or arguments.export / "outputs"
    header, crew = describe(manifest, runtime, arguments), Crew(runtime, arguments)
    try:
        crew.start(case.load(arguments.export)[0] for case in manifest.cases)  # before anything is replaced
        journal = Journal(outputs, header, manifest, arguments.restart)
        run_cases(manifest, crew, journal, arguments)
        crew.stop(patience=3)
    finally:
        crew.stop(patience=0)
        if sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)
    counts = Counter("ran" if ending == "ok" else ending for ending in journal.endings.values())
    summary = ", ".join(f"{count} {ending}" for ending, count in counts.most_common())
    return f"{summary}. Nothing is judged yet: copy {outputs} back, and run tflite-harness judge"


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 every case has been tried, whatever came of it; 2 not."""
    arguments = parse(argv)
    for number in _STOPPING:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    try:
        print(run(arguments))
        return 0
    except Problem as problem:
        cause = str(problem)
    except OSError as error:
        cause = f"{error.filename or 'cannot write the outputs'}: {error.strerror}"
    except KeyboardInterrupt:
        cause = "interrupted; the same command carries on"
    print(f"{Path(__file__).name}: {cause}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
