"""The exceptions of the harness, and the wording for a name that it does not know."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterable
from difflib import get_close_matches

INTERNAL_ERROR = "internal error of the harness, not a fault of the backend"


class Unsupported(Exception):
    """A backend declines a model or a resize. The text says why."""


class TooLarge(Unsupported):
    """A model or a run needs more memory than the limit allows."""


class DeclinedValue(Unsupported):
    """A kernel declines the value that a run gives to an input such as a shape or an axis."""


class Unavailable(Exception):
    """A backend cannot run on this machine. The text says what is missing."""


class OnlyCompiled(Exception):
    """A backend has compiled the whole model, but has no device to run it on."""


class UsageError(ValueError):
    """The caller asked for something that does not exist or makes no sense."""


class LeftOut(UsageError):
    """A case of the suites has no check that could fail in the profile's precision. The text says why."""


class InvalidModel(ValueError):
    """The bytes are not a TFLite model, or the model breaks an operator's rules."""


class InvalidInput(ValueError):
    """The arrays given to `run` do not suit the model."""


class WrongOutput(RuntimeError):
    """A backend returned the wrong number of outputs, or the wrong shape or dtype, or wrote elsewhere."""


class DelegateFailed(RuntimeError):
    """A native delegate returned an error. Where Python noticed that says nothing about it."""


class CompilerFailed(DelegateFailed):
    """A compiler exited with an error, or wrote no usable model."""


class BackendCrashed(RuntimeError):
    """The process of an isolated backend died."""


class BackendTimedOut(BackendCrashed):
    """The process of an isolated backend did not answer in time, and was killed."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The one-line error for a mistyped name: the nearest names, or all of them if none is near."""
    by_folded = {choice.casefold(): choice for choice in known}
    nearest = [by_folded[match] for match in get_close_matches(name.casefold(), by_folded, cutoff=0.6)]
    if nearest:
        hint = f"did you mean {' or '.join(nearest)}?"
    elif by_folded:
        hint = f"choose from {', '.join(sorted(by_folded.values()))}"
    else:
        hint = "there are none to choose from"
    return UsageError(f"unknown {kind} {name!r}; {hint}")


def resolve_name(kind: str, name: str, known: Iterable[str]) -> str:
    """The known spelling of `name`, which may be in any letter case."""
    choices = list(known)
    for choice in choices:
        if choice.casefold() == name.casefold():
            return choice
    raise unknown(kind, name, choices)


def one_line(error: BaseException) -> str:
    """An exception's type and text, without line breaks."""
    return ": ".join(filter(None, [type(error).__name__, " ".join(str(error).split())]))


def with_frames(error: BaseException) -> str:
    """An exception's type and text, and below them the innermost places that it passed through."""
    frames = "".join(traceback.format_tb(error.__traceback__, limit=-3))
    return f"{one_line(error)}\n{frames}".rstrip()


def internal_error(error: BaseException) -> str:
    """The words for an exception that the harness did not expect of its own code."""
    return f"{INTERNAL_ERROR}: {with_frames(error)}"


def cause_in(message: str) -> str:
    """The first line of a message, without the words that lead to what a dead process printed."""
    return re.sub("; its output was:$", "", message.partition("\n")[0])
