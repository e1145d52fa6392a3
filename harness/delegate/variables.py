"""Holds the resource variables of a session, which it shares with the sessions of its subgraphs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Variables:
    names: list[tuple[str, str]] = field(default_factory=list)  # a handle is an index into this
    values: dict[tuple[str, str], Any] = field(default_factory=dict)  # arrays of the device
    called_once: set[int] = field(default_factory=set)  # the subgraphs that CALL_ONCE has run

    def clear(self) -> None:
        self.values.clear()
        self.called_once.clear()


_LOADING: ContextVar[Variables] = ContextVar("variables")


def variables_being_loaded() -> Variables:
    """Gives a kernel that is being prepared the variables of its model."""
    return _LOADING.get(None) or Variables()


@contextmanager
def loading() -> Iterator[None]:
    """A graph that is loaded within the load of another is its subgraph, and gets the same variables."""
    token = _LOADING.set(variables_being_loaded())
    try:
        yield
    finally:
        _LOADING.reset(token)
