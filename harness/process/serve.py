"""The child's side of a worker: it reads pickled calls from one pipe, and answers them on another."""

from __future__ import annotations

import faulthandler
import io
import os
import pickle
import sys
from collections.abc import Callable
from functools import partial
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


def pickled(message: Any, portable: bool) -> bytes:
    """Pickles a message. A `portable` one can be read with another version of numpy."""
    buffer = io.BytesIO()
    (_PortablePickler if portable else pickle.Pickler)(buffer, pickle.HIGHEST_PROTOCOL).dump(message)
    return buffer.getvalue()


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


def _answer(answers: IO[bytes], call: Callable[[], Any], portable: bool) -> None:
    try:
        message = pickled((False, call()), portable)
    except Exception as error:
        known = type(error).__module__ in _KNOWN_TO_THE_PARENT and len(error.args) == 1
        raised = type(error)(str(error)) if known else RuntimeError(one_line(error))
        message = pickled((True, raised), portable)
    answers.write(message)
    answers.flush()
