"""The one backend that a diagnosis is about."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.accuracy.profiles import Profile
from harness.backends.registry import BackendSpec
from harness.commands import command_line
from harness.runner.handle import BackendHandle
from harness.runner.reference_kernels import ReferenceKernels


@dataclass(frozen=True)
class Target:
    handle: BackendHandle  # started, and available
    profile: Profile
    # What another process needs to start the same backend.
    spec: BackendSpec
    options: Mapping[str, Any]
    timeout: float
    in_process: bool = False
    flags: tuple[tuple[str, str], ...] = ()  # those that choose it, without their dashes
    reference: ReferenceKernels = field(default_factory=ReferenceKernels)  # for --bit-exact

    @property
    def name(self) -> str:
        return self.handle.info.name

    def command(self, *words: str) -> str:
        """A command line on this backend, quoted for a shell."""
        return command_line(words, self.flags)
