"""The TFLite runtimes in this process, each checked before the delegate touches its memory.

The structs are checked once per process, by finding a known model in the runtime's memory. An operator's
options are checked in the same way on its first use.
"""

import sys

from harness.backends.interpreter.runtimes import RUNTIMES
from harness.errors import Unavailable
from harness.native.layout import check_layout, runtime_of

_MODULES = tuple(runtime.module for runtime in RUNTIMES.values())
_checked: dict[int, type] = {}


def check_imported() -> None:
    """Raises Unavailable if one has other structs than ours. An interpreter does not say whose it is."""
    for name in _MODULES:
        if interpreter_class := getattr(sys.modules.get(name), "Interpreter", None):
            _checked[check_layout(interpreter_class, to_take_nodes=True)] = interpreter_class
    if not _checked:
        raise Unavailable(f"the delegate needs the Interpreter of one of {', '.join(_MODULES)}")


def runtime_behind(context: int) -> type | None:
    """The Interpreter class that a context belongs to, if that has passed the check."""
    return _checked.get(runtime_of(context))
