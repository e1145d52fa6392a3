"""Looks into an interpreter by applying a delegate to it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from ctypes import addressof
from typing import Any, TypeVar

from harness.native.structs import ALLOW_DYNAMIC_TENSORS, OK, Callback, Delegate

_Result = TypeVar("_Result")
_thread = threading.local()


def _prepare_visitor(context: int, _delegate: int) -> int:
    # The main subgraph comes first. Later calls are for other subgraphs, or follow a resize.
    action = vars(_thread).pop("action", None)
    if action:
        action(context)
    return OK


# One for all, because an interpreter keeps its address and applies it again after a resize.
VISITOR = Delegate(prepare=Callback(_prepare_visitor), flags=ALLOW_DYNAMIC_TENSORS)


def visit(interpreter: Any, look: Callable[[int], _Result]) -> _Result:
    """Calls `look` with the address of the main subgraph's context, from inside a delegate's `Prepare`."""
    results: list[_Result] = []
    errors: list[BaseException] = []

    def action(context: int) -> None:
        try:
            results.append(look(context))
        except BaseException as error:  # it cannot pass through C
            errors.append(error)

    _thread.action = action
    try:
        interpreter._interpreter.ModifyGraphWithDelegate(addressof(VISITOR))
    finally:
        vars(_thread).pop("action", None)
    if errors:
        raise errors.pop()
    if not results:
        raise RuntimeError("the interpreter did not call the delegate")
    return results[0]
