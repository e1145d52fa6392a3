"""Which part of the suites a run covers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Scope:
    depth: str
    seed: int | None
    shard: dict[str, Any] | None = None  # as docs/results.md has it
    names: Sequence[str] = ()  # for a shard, the cases of all shards: a known failure may be in another
