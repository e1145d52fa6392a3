"""The backends of one benchmark. Each has a process of its own, so a crash or a stray write hits no other."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from harness.accuracy.profiles import Profile, find_profile
from harness.backends.registry import BackendSpec
from harness.diagnose.target import Target
from harness.runner.handle import DEFAULT_TIMEOUT, BackendHandle, check_taken

_COMPILING_TIMEOUT = 600.0  # our own backends may compile their kernels in the first run


@dataclass(frozen=True)
class Entry:
    """A backend as the user asked for it."""

    spec: BackendSpec
    options: Mapping[str, Any] = field(default_factory=dict)
    bare: bool = False  # time the invoke alone, without setting inputs and reading outputs
    suffix: str = ""  # what follows the backend's name in its label


@dataclass(frozen=True)
class Contender:
    label: str
    target: Target  # unlike other targets, it may be unavailable
    bare: bool = False


@contextmanager
def started(
    entries: Sequence[Entry],
    shared: Mapping[str, Any] | None = None,
    profile: Profile | None = None,
    timeout: float | None = None,
    in_process: bool = False,
) -> Iterator[list[Contender]]:
    """Each takes those of the `shared` options that it has. Raises UsageError for an unknown option."""
    with ExitStack() as stack:
        contenders: list[Contender] = []
        for entry in entries:
            options = {**(shared or {}), **entry.options}
            limit = timeout or (_COMPILING_TIMEOUT if entry.spec.own_kernels else DEFAULT_TIMEOUT)
            handle = BackendHandle(replace(entry.spec, isolated=True), options, limit, in_process)
            stack.enter_context(closing(handle))
            check_taken(entry.options, [handle], f"{handle.info.name} option")
            judged_by = profile or find_profile(handle.info.profile)
            target = Target(handle, judged_by, entry.spec, options, limit, in_process)
            label = _unique(handle.info.name + entry.suffix, [each.label for each in contenders])
            contenders.append(Contender(label, target, entry.bare))
        check_taken(shared or {}, [each.target.handle for each in contenders], "backend option")
        yield contenders


def _unique(label: str, taken: Sequence[str]) -> str:
    """A backend against itself shows how large the noise is."""
    labels = (label, *(f"{label} #{number}" for number in range(2, len(taken) + 2)))
    return next(each for each in labels if each not in taken)
