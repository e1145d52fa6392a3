"""Runs a host of the delegate in tflite-runtime's own environment."""

import os
import shutil
import sys
from importlib.util import find_spec
from operator import methodcaller
from typing import Any

from harness.backends.interpreter.remote import Remote
from harness.backends.litert.environment import VARIABLE
from harness.errors import Unavailable


def tflite_runtime_python() -> str | None:
    """None means this one."""
    named = os.environ.get(VARIABLE)
    if not named and find_spec("tflite_runtime"):
        return None
    if found := shutil.which(named or f"{sys.prefix}/tflite-runtime/bin/python"):
        return found
    raise Unavailable(f"set {VARIABLE} to the python of an environment with tflite-runtime and the harness")


class Elsewhere(Remote):
    def describe(self) -> Any:
        return self.ask(methodcaller("describe"))
