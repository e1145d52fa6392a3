"""The worker process's side of `harness.runner.worker`."""

import faulthandler
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import IO, Any

from harness.errors import one_line


def serve() -> None:
    # The pipes move out of the way, so that a backend that prints or reads cannot garble them.
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.stdout, sys.stdin = sys.stderr, open(os.devnull)  # noqa: PTH123, SIM115 - for the life of the process
    faulthandler.enable(all_threads=False)
    threading.Thread(target=_leave_with_parent, args=(os.getppid(),), daemon=True).start()
    state = []
    _answer(answers, lambda: state.append(pickle.load(requests)()))
    while state:
        try:
            function, arguments = pickle.load(requests)
        except EOFError:
            return
        _answer(answers, partial(function, state[0], *arguments))


def _answer(answers: IO[bytes], call: Callable[[], Any]) -> None:
    try:
        message = pickle.dumps((False, call()), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        # Unpickling a backend's own exception would import the backend into the parent.
        known = type(error).__module__ in ("builtins", "harness.errors") and len(error.args) == 1
        message = pickle.dumps((True, type(error)(str(error)) if known else RuntimeError(one_line(error))))
    answers.write(message)
    answers.flush()


def _leave_with_parent(parent: int) -> None:
    """A worker that hangs never sees the end of its input."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
