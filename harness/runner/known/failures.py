"""The known failures of one run, as its options name them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.backends import registry
from harness.cases.suite import named_cases
from harness.errors import UsageError
from harness.files import check_writable
from harness.runner.known.entry import Entry, EntryIndex, for_versions
from harness.runner.known.reading import read_entries, shipped_entries
from harness.runner.known.staleness import Stale, find_stale
from harness.runner.result import BackendInfo, Result, Verdict
from harness.runner.toml_files import SHIPPED_PREFIX
from harness.runner.values import path_in


class KnownFailures:
    """Reads and checks the files. A worker gets the `entries` that its controller has read instead."""

    def __init__(
        self,
        given: Mapping[str, Any],
        folder: Path,
        results_path: Path | None,
        entries: list[Entry] | None = None,
    ) -> None:
        self.files = list(dict.fromkeys(given.get("known-failures", ())))
        if entries is None:
            entries = [entry for name in self.files for entry in _read(name, folder)]
        self.entries = entries
        self.strict = "strict-known" in given
        if self.strict and not self.files:
            raise UsageError("--strict-known needs --known-failures FILE")
        for name in self.files:
            if results_path and results_path.resolve() == path_in(folder, name).resolve():
                raise UsageError(f"will not write results over {name}, which holds known failures")
        name = given.get("write-known-failures")
        self.draft_path = None if name is None else path_in(folder, name)
        if self.draft_path:
            check_writable(self.draft_path, "known failures")
            if self.draft_path.is_file() or self.draft_path == results_path:
                raise UsageError(f"will not write known failures over {name}; name a new file")

    @cached_property
    def _index(self) -> EntryIndex:
        return EntryIndex(self.entries)

    @cached_property
    def _suite(self) -> list[str]:
        return [case.name for case in named_cases()]

    def listing(self, case: str) -> list[Entry]:
        return self._index.listing(case) if self.entries else []

    def stale(
        self, results: Sequence[Result], unrun: Sequence[str] = (), backends: Sequence[BackendInfo] = ()
    ) -> list[Stale]:
        """`unrun` are cases that exist although the suites may lack them, as another shard's random ones."""
        if not self.entries:
            return []
        # A backend that did not run might need any entry. But a run has GpuAcc without asking for it.
        specs = registry.registered().values()
        ours = {spec.name for spec in specs if spec.default and spec.origin == registry.BUILT_IN}
        relevant = [r for r in results if r.verdict != Verdict.UNAVAILABLE or r.backend not in ours]
        usable = {entry for info in backends for entry in for_versions(self.entries, info.versions)}
        entries = [entry for entry in self.entries if not entry.backend_versions or entry in usable]
        return find_stale(entries, relevant, self.case_names(unrun))

    def case_names(self, unrun: Sequence[str] = ()) -> list[str]:
        """The names of all cases that exist, which a pattern is checked against."""
        return [*self._suite, *unrun]


def _read(name: str, folder: Path) -> list[Entry]:
    if name.startswith(SHIPPED_PREFIX):
        return shipped_entries(name.removeprefix(SHIPPED_PREFIX))
    return read_entries(path_in(folder, name), name)
