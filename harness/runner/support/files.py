"""The support files of one run, as its options name them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import backends
from harness.errors import UsageError
from harness.files import check_writable
from harness.runner.known.entry import unmatched_versions
from harness.runner.result import BackendInfo, Result, Verdict
from harness.runner.shortfall import by_backend
from harness.runner.support.inference import infer
from harness.runner.support.limits import Support
from harness.runner.support.reading import read_support
from harness.runner.support.writing import support_text
from harness.runner.toml_files import locate, read_text
from harness.runner.values import path_in
from harness.runner.wording import counted, few

SHIPPED_FOLDER = Path(backends.__file__).parent / "support"
_WRITTEN = ("json", "write-known-failures", "write-support")  # the options that name a file to write
_NEEDS_EVERY_CASE = "--write-support learns from what is declined, so it needs a run without --support"


def support_path(name: str, folder: Path) -> Path:
    return locate(name, folder, SHIPPED_FOLDER, "support file")


class SupportFiles:
    """Reads and checks the files. A worker gets the `texts` that its controller has read instead."""

    def __init__(self, given: Mapping[str, Any], folder: Path, texts: dict[str, str] | None = None) -> None:
        written = [path_in(folder, given[option]).resolve() for option in _WRITTEN if option in given]
        if texts is None:
            paths = {name: support_path(name, folder) for name in given.get("support", ())}
            texts = {name: read_text(path, name, "the support file") for name, path in paths.items()}
            for name, path in paths.items():
                if path.resolve() in written:
                    raise UsageError(f"will not write over {name}, which is a support file of this run")
        self.texts = texts
        self.by_name = {name: read_support(text, name) for name, text in texts.items()}
        name = given.get("write-support")
        self.draft_path = None if name is None else path_in(folder, name)
        if self.draft_path:
            if texts:
                raise UsageError(_NEEDS_EVERY_CASE)
            check_writable(self.draft_path, "the support file")
            if self.draft_path.is_file() or written.count(self.draft_path.resolve()) > 1:
                raise UsageError(f"will not write the support file over {name}; name a new file")

    def name_for(self, backend: str) -> str | None:
        """Gives the file that names the backend, or else the one that names none."""
        files, folded = self.by_name.items(), backend.casefold()
        named = [name for name, each in files if folded in map(str.casefold, each.backends)]
        fitting = named or [name for name, each in files if not each.backends]
        if len(fitting) > 1:
            raise UsageError(
                f"{' and '.join(fitting)} are both for {backend}, which can have one support file"
            )
        return next(iter(fitting), None)

    def of(self, backend: str) -> Support | None:
        return self.by_name[name] if (name := self.name_for(backend)) else None

    def text_for(self, backend: str) -> str | None:
        return self.texts[name] if (name := self.name_for(backend)) else None

    def check(self, names: Sequence[str]) -> None:
        """Takes the backends of the run. A file for none of them would promise what nothing checks."""
        used = set(map(self.name_for, names))
        for name, support in self.by_name.items():
            if name not in used:
                meant = f"is for {few(support.backends)}" if support.backends else "names no backend"
                raise UsageError(f"{name} {meant}, and so it is for none of this run: {few(names)}")
        if self.draft_path and len(names) > 1:
            raise UsageError(f"--write-support describes one backend, and this run has {few(names)}")

    def check_versions(self, backend: str, info: Callable[[], BackendInfo]) -> None:
        """Refuses a file for another device or release. Only a file that names one has `info` called."""
        support = self.of(backend)
        if not support or not support.backend_versions or (found := info()).unavailable:
            return
        for key, pattern in unmatched_versions(support.backend_versions, found.versions).items():
            reported = repr(found.versions[key]) if key in found.versions else f"no {key}"
            raise UsageError(
                f"{self.name_for(backend)} is for the {key} {pattern!r}, and {backend} reports {reported}; "
                "use another support file, or none"
            )


def draft_support(
    results: Sequence[Result], depth: str, suite: Callable[[], Iterable[str]] = tuple
) -> tuple[str, str]:
    """Returns the text of a support file for the results of one backend, and words for what it covers."""
    if len(names := list(by_backend(results))) != 1:
        raise UsageError(f"--write-support describes one backend, and this run has {few(names) or 'none'}")
    if any(result.verdict == Verdict.OUT_OF_SCOPE for result in results):
        raise UsageError(_NEEDS_EVERY_CASE)
    support = replace(infer(results, suite), backends=tuple(names))
    if not support.entries:
        raise UsageError(f"there is no support file to write: the results show no node that {names[0]} took")
    ops = counted(len({op for entry in support.entries for op in entry.ops}), "operator")
    about = f"covers {ops}, and {sum(map(support.covers, results)):,} of {counted(len(results), 'case')}"
    return support_text(support, f"Inferred from a run at the depth {depth}. It {about}."), about
