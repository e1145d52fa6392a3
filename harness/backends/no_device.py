"""The backend of a run that has a compiler and nothing to run its models on."""

from typing import NoReturn

from harness.delegate import Backend
from harness.errors import OnlyCompiled


class NoDevice(Backend):
    name = "NoDevice"

    def load(self, model: bytes) -> NoReturn:
        raise OnlyCompiled("the compiler claims it for the accelerator; nothing ran it")
