"""The child's side of a worker: it reads pickled calls from one pipe, and answers them on another."""

from __future__ import annotations

import faulthandler
import os
import pickle
import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import IO, Any

import numpy as np

from harness.errors import BackendCrashed, one_line

# Unpickling a backend's own exception would import the backend into the parent.
_KNOWN_TO_THE_PARENT = ("builtins", BackendCrashed.__module__)


class _PortablePickler(pickle.Pickler):
    """Writes arrays as plain bytes, because numpy 1 cannot read the pickles of numpy 2."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.dtype):
            return np.dtype, (value.str,)
        if isinstance(value, np.ndarray):
            return _unpickled_array, (value.dtype, value.shape, value.tobytes())
        return NotImplemented


def _unpickled_array(dtype: np.dtype[Any], shape: tuple[int, ...], data: bytes) -> Any:
    return np.frombuffer(data, dtype).reshape(shape).copy()


def pickled(message: Any, portable: bool) -> list[Any]:
    """Pickles a message into pieces to be written in turn. A large array is a piece, and is not copied.

    A `portable` message can be read with another version of numpy.
    """
    pieces: list[Any] = []
    file = SimpleNamespace(write=pieces.append)
    (_PortablePickler if portable else pickle.Pickler)(file, pickle.HIGHEST_PROTOCOL).dump(message)
    return pieces


def send(pipe: IO[bytes], pieces: list[Any]) -> None:
    """Writes what `pickled` returned, and lets go of each piece."""
    while pieces:
        piece = pieces.pop(0)
        pipe.write(piece.raw() if hasattr(piece, "raw") else piece)
    pipe.flush()


def serve(request_pipe: int, answer_pipe: int, portable: bool) -> None:
    """Makes the state from the first request, and then answers calls until the requests end."""
    requests, answers = os.fdopen(request_pipe, "rb"), os.fdopen(answer_pipe, "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    faulthandler.enable(2, all_threads=False)
    state = []
    make_state = pickle.load(requests)  # pickled twice, so that an import that fails gets an answer
    _answer(answers, lambda: state.append(pickle.loads(make_state)()), portable)
    while state:
        try:
            function, arguments = pickle.load(requests)
        except EOFError:
            return
        _answer(answers, partial(function, state[0], *arguments), portable)
        del arguments  # they may be large


def _answer(answers: IO[bytes], call: Callable[[], Any], portable: bool) -> None:
    try:
        message = pickled((False, call()), portable)
    except Exception as error:
        known = type(error).__module__ in _KNOWN_TO_THE_PARENT and len(error.args) == 1
        raised = type(error)(str(error)) if known else RuntimeError(one_line(error))
        message = pickled((True, raised), portable)
    send(answers, message)
