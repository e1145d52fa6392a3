"""Compiles a loop for one signature, with a disk cache that is safe to share."""

import gc
import hashlib
import inspect
import pickle
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.compiler import Compiler

from harness.backends.cpu_acc.jit import argument_packing, methods
from harness.backends.cpu_acc.jit.argument_packing import source, target
from harness.backends.cpu_acc.jit.launch import Loop

__all__ = ["Loop", "compile_loop", "compile_method", "compile_shared", "source", "target"]

_PACKAGE, _FOLDER = __name__.rsplit(".", 2)[0], Path(__file__).parents[1]  # of the whole backend


@cache
def _text_and_imports(file: Path) -> tuple[str, list[Path]]:
    """Returns a file's text, and the files of the backend that it may import. Some of those do not exist."""
    text, imported = file.read_text(encoding="utf-8") if file.is_file() else "", []
    for module, names in re.findall(rf"from {_PACKAGE}([.\w]*) import (\([^)]*|.*)", text):
        path = _FOLDER.joinpath(*module.split("."))
        is_package = path.is_dir()
        imported += [path / name for name in re.findall(r"\w+", names)] if is_package else [path]
    return text, [path.with_suffix(".py") for path in imported]


for _file in _FOLDER.rglob("*.py"):  # now, or the code from before an edit would be cached as that after it
    _text_and_imports(_file)


@cache
def _sources_digest(files: frozenset[Path]) -> str:
    """Of these files, and of all in this package that they import, directly or not."""
    texts, pending = {}, list(files)
    while pending:
        if (file := pending.pop()) not in texts:
            texts[file], imported = _text_and_imports(file)
            pending += imported
    return hashlib.sha256("".join(sorted(texts.values())).encode()).hexdigest()


def _functions_in(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    """It, and those that it closes over. An intrinsic names those that it calls in `made_of`."""
    held = (cell.cell_contents for cell in function.__closure__ or ())
    parts = (part for each in held for part in getattr(each, "made_of", [each]) if inspect.isfunction(part))
    return [function, *(inner for part in parts for inner in _functions_in(part))]


def _add_entry(context: Any, parameters: Sequence[Any], library: Any, function: Any, *_: Any) -> None:
    """In place of numba's own C wrapper: `(words, start, stop)`, which returns 0 if the loop raised.

    For a method it is `(self, argument)`, with the words inside that object, and returns the result.
    """
    module, word, is_method = context.create_module("entry"), ir.IntType(64), function.restype != numba.void
    kind = context.call_conv.get_function_type(function.restype, function.argtypes)
    loop = ir.Function(module, kind, function.llvm_func_name)
    kind = ir.FunctionType(word, [word] * (2 if is_method else 3))
    entry = ir.Function(module, kind, function.llvm_cfunc_wrapper_name)
    builder, (at, *span) = ir.IRBuilder(entry.append_basic_block()), entry.args
    at = builder.add(at, word(methods.WORDS)) if is_method else at
    arguments = span[: len(function.argtypes) - len(parameters)] + argument_packing.unpack(
        context, builder, parameters, at
    )
    status, result = context.call_conv.call_function(
        builder, loop, function.restype, function.argtypes, arguments, attrs=("noinline",)
    )
    builder.ret(builder.select(status.is_error, word(0), result if is_method else word(1)))
    library.add_ir_module(module)


def _compiler(parameters: Sequence[Any], *arguments: Any) -> Any:
    compiler = Compiler(*arguments)
    context = compiler.state.targetctx  # a copy, for this function alone
    context.create_cfunc_wrapper = partial(_add_entry, context, parameters)
    return compiler


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """A cache only saves time, so a full disk or a damaged file costs a compilation and nothing more."""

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
    """numba would also go by the loop's closure, in which an intrinsic is another one in each process."""

    def stand_in() -> None: ...

    stand_in.__qualname__ = name
    return _OptionalCache(stand_in)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The garbage collector would take a third of the time that numba needs."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _compiled(
    loop: Callable[..., Any],
    name: str,
    span: tuple[Any, ...],
    parameters: tuple[Any, ...],
    result: Any = numba.void,
) -> Any:
    """numba names cache files after the function. One name per signature keeps processes that compile at
    once from writing each other's files. The digest is there because numba notices an edit to one
    file only, not to the functions that a loop inlines.
    """
    functions = _functions_in(loop)
    files = frozenset(Path(each.__code__.co_filename) for each in (_add_entry, *functions))
    identity = _sources_digest(files), [each.__name__ for each in functions], parameters
    loop.__qualname__ = f"{name}_{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"
    signature = (*span, *map(argument_packing.seen_as, parameters)), result
    compiled = CFunc(loop, signature, {}, {"error_model": "numpy"}, partial(_compiler, parameters))
    with suppress(RuntimeError, OSError):  # no folder is writable, so every process compiles for itself
        compiled._cache = _cache_named(loop.__qualname__)
    with _without_collecting():
        compiled.compile()
    return compiled


def compile_loop(loop: Callable[..., None], name: str, *parameters: Any) -> Loop:
    """`name` must tell this loop from all others with its signature."""
    return Loop(_compiled(loop, name, (), parameters), parameters)


def compile_shared(loop: Callable[..., None], name: str, *parameters: Any) -> Loop:
    """For `CpuAcc.share`. Before these parameters the loop takes the start and the stop of a range."""
    return Loop(_compiled(loop, name, (numba.int64, numba.int64), parameters), parameters)


def compile_method(function: Callable[..., int], name: str, *parameters: Any) -> methods.Method:
    """Before these parameters the function takes the address of a Python object, and it returns one."""
    return methods.Method(_compiled(function, name, (numba.int64,), parameters, numba.int64), parameters)
