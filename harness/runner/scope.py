"""Which part of the suites a run covers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from harness.runner.result import Count


class ShardRecord(TypedDict):
    index: Count
    count: Count
    cases: NotRequired[Count]
    selection: NotRequired[str]


@dataclass(frozen=True)
class Scope:
    depth: str
    seed: int | None
    shard: ShardRecord | None = None
    names: Sequence[str] = ()  # for a shard, the cases of all shards: a known failure may be in another
    selection: Sequence[str] = ()  # the options that left cases out, each with its value: "--op ADD"
