"""`--shard I/N`: one of N even parts of a run, the same on every machine."""

import hashlib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from harness.errors import UsageError
from harness.runner.scope import ShardRecord


@dataclass(frozen=True)
class Shard:
    index: int  # from 1
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise UsageError(f"a shard is written I/N, with I from 1 to N, as in 2/4; not {text!r}")
        return cls(int(found[1]), int(found[2]))

    def part(self, names: Iterable[str]) -> set[str]:
        """Takes every Nth name. Neighbours by name take about as long as each other, so the shards do too."""
        return set(sorted(set(names))[self.index - 1 :: self.count])

    def record(self, names: Collection[str]) -> ShardRecord:
        """What lets a report tell whether its shards make up one whole. `names` are those of all shards."""
        selection = hashlib.sha256("\n".join(sorted(names)).encode()).hexdigest()[:16]
        return {"index": self.index, "count": self.count, "cases": len(names), "selection": selection}
