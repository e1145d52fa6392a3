"""Loads models into one runtime, on its own kernels or with a delegate."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import lru_cache, partial

from harness.backends.interpreter.delegated import ExternalDriver, XnnpackDriver
from harness.backends.interpreter.driver import REFUSALS, Driver, words
from harness.backends.interpreter.library import Library
from harness.backends.interpreter.probe import PrepareProbe
from harness.backends.interpreter.runtimes import Runtime
from harness.errors import Unavailable, Unsupported
from harness.native.layout import check_layout
from harness.native.plan import main_subgraph

_probe_for = lru_cache(maxsize=None)(PrepareProbe)  # one process serves every backend on a runtime


@dataclass(frozen=True)
class Setup:
    runtime: Runtime
    kernels: str = "optimized"
    threads: int = 1
    library: str | None = None  # an external delegate's
    options: tuple[tuple[str, str], ...] = ()

    @property
    def has_delegate(self) -> bool:
        return self.library is not None or self.kernels == "xnnpack"


class Engine:
    """Where a delegate is under test, it uses the given `probe`, or else one that all engines share."""

    def __init__(self, setup: Setup, probe: PrepareProbe | None = None) -> None:
        self._setup = setup
        self.versions = setup.runtime.versions()
        self._library = None if setup.library is None else Library(setup.library, setup.options)
        if self._library:
            self.versions = {**self._library.versions, **self.versions}
        self._knows_structs = True
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # TensorFlow announces the end of its interpreter
                check_layout(setup.runtime.load().Interpreter)
        except Unavailable:
            if setup.has_delegate:
                raise
            self._knows_structs = False  # its own kernels can be judged without them
        self._probe = (probe or _probe_for(setup.runtime)) if setup.has_delegate else None

    def load(self, model: bytes) -> Driver:
        setup = self._setup
        try:
            interpreter = setup.runtime.interpreter(model, setup.kernels, setup.threads)
            if not self._probe:
                subgraph = main_subgraph(interpreter) if self._knows_structs else None
                interpreter.allocate_tensors()
                return Driver(interpreter, subgraph)
        except REFUSALS as error:
            raise Unsupported(words(error)) from None
        probe = partial(self._probe, model)
        if self._library:
            return ExternalDriver(interpreter, probe, self._library.new_delegate())
        return XnnpackDriver(interpreter, probe)
