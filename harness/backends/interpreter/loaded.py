"""What the adapters ask of a loaded model, wherever it runs."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from harness.backends.interpreter.driver import Arrays, Timed
from harness.backends.interpreter.stopwatch import Stopwatch


class Loaded(Protocol):
    """A session that trusts its caller to have checked the inputs."""

    inputs: list[tuple[str, np.dtype[Any]]]  # names and dtypes
    delegated: frozenset[int] | None  # None where no delegate is under test

    def run(self, arrays: Arrays) -> list[NDArray[Any]]: ...
    def timed(self, arrays: Arrays, stopwatch: Stopwatch, bare: bool) -> Timed: ...
    def reset(self) -> None: ...
    def close(self) -> None: ...
