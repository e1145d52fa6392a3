"""Compiles a loop for one signature, with a disk cache that is safe to share."""

import hashlib
import inspect
import pickle
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.compiler import Compiler

from harness.backends.cpu_acc.jit import argument_packing
from harness.backends.cpu_acc.jit.argument_packing import source, target
from harness.backends.cpu_acc.jit.launch import Loop
from harness.errors import Unavailable, one_line
from harness.model import Array

__all__ = ["Loop", "check_numba", "compile_loop", "compile_parallel", "source", "target"]

# All of harness.backends counts as source, because loops also compile in constants that the backends share.
_PACKAGE, _FOLDER = __name__.rsplit(".", 3)[0], Path(__file__).parents[2]


@cache
def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8") if file.is_file() else ""


for _file in _FOLDER.rglob("*.py"):  # now, or the code from before an edit would be cached as that after it
    _text(_file)


@cache
def _imports(file: Path) -> list[Path]:
    """Returns the files in harness.backends that this one may import. Some of them do not exist."""
    paths = []
    for module, names in re.findall(rf"from {_PACKAGE}([.\w]*) import (\([^)]*|.*)", _text(file)):
        path = _FOLDER.joinpath(*module.split("."))
        paths += (
            [path / name for name in ("__init__", *re.findall(r"\w+", names))] if path.is_dir() else [path]
        )
    return [path.with_suffix(".py") for path in paths]


@cache
def _sources_digest(files: frozenset[Path]) -> str:
    """Hashes these files and all that they import from harness.backends, directly or not."""
    found, pending = set(), list(files)
    while pending:
        if (file := pending.pop()) not in found:
            found.add(file)
            pending += _imports(file)
    return hashlib.sha256("".join(sorted(map(_text, found))).encode()).hexdigest()


def _functions_in(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    """Returns the function and those that it closes over. An intrinsic lists its own in `made_of`."""
    held = (cell.cell_contents for cell in function.__closure__ or ())
    parts = (part for each in held for part in getattr(each, "made_of", [each]) if inspect.isfunction(part))
    return [function, *(inner for part in parts for inner in _functions_in(part))]


def _add_entry(context: Any, parameters: Sequence[Any], library: Any, function: Any, *_: Any) -> None:
    """Emits the C function `entry(packed, start, stop)`, which returns 1, or 0 if the loop raised.

    It replaces numba's C wrapper. Unpacking in a `cfunc` of its own would need no private API, but numba
    would then optimize every loop twice.
    """
    module, word = context.create_module("entry"), ir.IntType(64)
    kind = context.call_conv.get_function_type(function.restype, function.argtypes)
    loop = ir.Function(module, kind, function.llvm_func_name)
    entry = ir.Function(module, ir.FunctionType(word, [word] * 3), function.llvm_cfunc_wrapper_name)
    builder, (packed, *span) = ir.IRBuilder(entry.append_basic_block()), entry.args
    arguments = span[: len(function.argtypes) - len(parameters)]
    arguments += argument_packing.unpack(context, builder, parameters, packed)
    status, _result = context.call_conv.call_function(
        builder, loop, function.restype, function.argtypes, arguments, attrs=("noinline",)
    )
    builder.ret(builder.select(status.is_error, word(0), word(1)))
    library.add_ir_module(module)


def _compiler(parameters: Sequence[Any], *arguments: Any) -> Any:
    compiler = Compiler(*arguments)
    context = compiler.state.targetctx  # a copy, for this function alone
    context.create_cfunc_wrapper = partial(_add_entry, context, parameters)
    return compiler


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """Treats a full disk or a damaged file as a cache miss, since a cache only saves time."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(*arguments)


def _cache_named(name: str) -> Any:
    """Returns a disk cache whose key is the name alone.

    numba would also hash the loop's closure, in which an intrinsic differs from one process to the next.
    """

    def stand_in() -> None: ...

    stand_in.__qualname__ = name
    return _OptionalCache(stand_in)


def _compiled(loop: Callable[..., Any], name: str, span: tuple[Any, ...], parameters: tuple[Any, ...]) -> Any:
    """Compiles a loop, or loads it from the disk cache.

    numba names cache files after the function, so a name for each signature keeps processes that compile at
    once from overwriting each other's files. The name holds a digest of the sources because numba notices an
    edit to one file only, not to the functions that a loop inlines.
    """
    functions = _functions_in(loop)
    files = frozenset(Path(each.__code__.co_filename) for each in (_add_entry, *functions))
    identity = _sources_digest(files), [each.__name__ for each in functions], parameters
    loop.__qualname__ = f"{name}_{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"
    signature = (*span, *map(argument_packing.numba_type, parameters)), numba.void
    compiled = CFunc(loop, signature, {}, {"error_model": "numpy"}, partial(_compiler, parameters))
    with suppress(RuntimeError, OSError):  # no folder is writable, so every process compiles for itself
        compiled._cache = _cache_named(loop.__qualname__)
    compiled.compile()
    return compiled


def compile_loop(loop: Callable[..., None], name: str, *parameters: Any) -> Loop:
    """Compiles a loop that one thread runs. `name` must tell it from all others with its signature."""
    return Loop(_compiled(loop, name, (), parameters), parameters)


def compile_parallel(loop: Callable[..., None], name: str, *parameters: Any) -> Loop:
    """Compiles a loop for `CpuAcc.parallel_for`. It takes `start` and `stop` before these parameters."""
    return Loop(_compiled(loop, name, (numba.int64, numba.int64), parameters), parameters)


def _wrapper_works() -> bool:
    """Tries numbers first: if numba's own wrapper were still in place, passing an array would crash."""

    def numbers(start: int, stop: int, total: int) -> None:
        if start + stop != total:
            raise ValueError

    def arrays(x: Array, factor: float, out: Array) -> None:
        out[0] = x[1, 2] * factor + x.size

    loop = compile_parallel(numbers, "check_numbers", numba.int64)
    if [loop.enter(loop.pack([7])[0], 3, stop) for stop in (4, 5)] != [1, 0]:
        return False
    x, out = np.arange(6.0).reshape(2, 3), np.zeros(1)
    compile_loop(arrays, "check_arrays", source(x.dtype, 2), numba.float32, target(out.dtype))(x, 0.5, out)
    return bool(out[0] == 8.5)


@cache
def check_numba() -> None:
    """Raises `Unavailable` unless the private parts of numba that this module uses work as expected."""
    try:
        if _wrapper_works():
            return
        cause = "a compiled loop does not get its arguments"
    except Exception as error:
        cause = one_line(error)
    raise Unavailable(
        f"CpuAcc does not work with numba {numba.__version__} ({cause}); "
        "install a version that tflite-delegate-harness asks for"
    )
