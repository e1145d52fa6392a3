"""What a backend is: something that loads flatbuffer bytes and runs them on numpy arrays."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

from harness.errors import UsageError
from harness.model import Array


class Session(Protocol):
    """A loaded model. It may also have `close()`, `reset()` and `delegated_nodes`."""

    def run(self, inputs: Sequence[Array], /) -> list[Array]:
        """Outputs in the model's order. Leaves the inputs as they are, and earlier outputs valid."""


class Backend(ABC):
    """A whole runtime. The constructor's keywords are its options; it may raise `Unavailable`."""

    name: str
    profile: str = "standard"  # the profile that it is judged by unless the user names another
    static_shapes: bool = False  # then a run in which an input or an output changes shape is not handed to it

    @abstractmethod
    def load(self, model: bytes) -> Session:
        """Raises `Unsupported` to decline the model."""

    def versions(self) -> dict[str, str]:
        """The libraries, drivers and devices that its results depend on."""
        return {}


def thread_count(threads: object) -> int:
    """Checks the `threads` option that several backends have."""
    if isinstance(threads, bool) or not isinstance(threads, int) or threads < 1:
        raise UsageError(f"the option threads must be a whole number from 1 up, not {threads!r}")
    return threads


def switch(name: str, value: object) -> bool:
    """Checks an option that is on or off. Any text would count as on, "off" too."""
    if not isinstance(value, int) or value not in (0, 1):
        raise UsageError(f"the option {name} must be true or false, not {value!r}")
    return bool(value)
