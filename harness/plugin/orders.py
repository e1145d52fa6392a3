"""What an xdist controller tells its workers. They may share no file with it."""

import json
from dataclasses import dataclass, field
from typing import Any

import pytest

import harness
from harness.errors import UsageError
from harness.runner.known.entry import Entry
from harness.runner.result import BackendInfo

_CONTROLLERS_OWN = ("json", "write-known-failures", "strict-known")


@dataclass(frozen=True)
class Orders:
    given: dict[str, Any] = field(default_factory=dict)  # a worker has not seen the controller's addopts
    entries: list[Entry] = field(default_factory=list)
    # The backends that the controller started, by name. None with --tx: it may lack the workers' devices.
    vetted: dict[str, BackendInfo] | None = None

    def packed(self) -> str:
        given = {name: value for name, value in self.given.items() if name not in _CONTROLLERS_OWN}
        entries = [{key: getattr(entry, key) for key in entry.__dataclass_fields__} for entry in self.entries]
        return json.dumps([harness.__version__, given, entries, self.vetted], default=vars)

    @classmethod
    def unpacked(cls, text: str) -> "Orders":
        version, *rest = json.loads(text)
        if version != harness.__version__:
            raise UsageError(
                f"it has tflite-delegate-harness {harness.__version__}, and the controller {version}; "
                "install the same release on both"
            )
        given, entries, vetted = rest
        infos = vetted and {name: BackendInfo(**fields) for name, fields in vetted.items()}
        return cls(given, [Entry(**_with_tuples(fields)) for fields in entries], infos)


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}


def has_remote_workers(config: pytest.Config) -> bool:
    """True in the controller of a run with --tx. xdist turns -n into that option too."""
    option = vars(config.option)
    distributes = option.get("tx") and option.get("dist") != "no" and not option["collectonly"]
    return bool(distributes) and not option.get("numprocesses")
