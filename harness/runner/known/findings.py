"""Reads the records of the faults found in real runtimes, and writes the shipped known failures from them.

The README in `harness/backends/findings` describes the records.
"""

import json
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from harness import backends
from harness.errors import resolve_name
from harness.runner.toml_files import as_list, list_lines, quoted

FOLDER = Path(backends.__file__).parent / "findings"
Table = Mapping[str, Any]


@dataclass(frozen=True)
class Fault:
    """`input`, `gives`, `right` and `notes` are Markdown, for the manual."""

    title: str
    section: str
    backends: list[str]
    input: str
    gives: str
    right: str
    case: str  # one that fails because of it, or the name that `fuzz` gives to it
    cause: str = ""
    notes: str = ""
    known: list[Table] = field(default_factory=list)  # known-failure entries, without their reason
    smallest: list[Table] = field(default_factory=list)  # inputs that the tests run


@dataclass(frozen=True)
class Runtime:
    """The faults of one runtime, which make one page of the manual."""

    page: str
    name: str
    backends: list[str]
    introduction: str
    what_was_run: str
    faults: list[Fault]
    sections: Mapping[str, Table]  # by heading
    selected_by: str = ""  # the options that select it, if `--backend` alone does not
    all_entries: Table = field(default_factory=dict)  # keys that hold for each of its known failures


@cache
def runtimes(backend: str = "") -> list[Runtime]:
    """Given a backend's name, it saves time by leaving out the files that do not mention it."""
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.toml"))}
    mention = quoted(backend).casefold() if backend else ""
    return [_runtime(page, tomllib.loads(text)) for page, text in texts.items() if mention in text.casefold()]


def _runtime(page: str, document: dict[str, Any]) -> Runtime:
    faults = []
    for record in document.pop("fault"):
        section = document["sections"][record["section"]]
        faults.append(Fault(**{"backends": section.get("backends", document["backends"]), **record}))
    return Runtime(page, faults=faults, **document)


def faults_of(backend: str) -> list[Fault]:
    return [fault for runtime in runtimes(backend) for fault in runtime.faults if backend in fault.backends]


def shipped_names(backend: str = "") -> list[str]:
    """Lists the backends that have known failures, in the files that `runtimes` reads for this name."""
    faults = (fault for runtime in runtimes(backend) for fault in runtime.faults)
    return sorted({name for fault in faults if fault.known for name in fault.backends})


def shipped_text(name: str) -> str:
    """Writes the known-failures file that `shipped:NAME` stands for."""
    spelled = [each for each in shipped_names(name) if each.casefold() == name.casefold()]
    backend = spelled[0] if spelled else resolve_name("shipped known-failures file", name, shipped_names())
    lines = ["format = 1", f"backends = {quoted(backend)}"]
    for entry in _entries(backend):
        lines += ["", "[[known]]", *list_lines("cases", as_list(entry.pop("cases")))]
        lines += (f"{key} = {_toml(value)}" for key, value in entry.items())
    return "\n".join(lines)


def _entries(backend: str) -> Iterator[dict[str, Any]]:
    for runtime in runtimes(backend):
        for fault in runtime.faults:
            for known in fault.known:
                entry = {**known, **runtime.all_entries}
                if backend in entry.pop("backends", fault.backends):
                    cause = entry.pop("cause", fault.cause)
                    yield {**entry, "reason": f"{fault.title}: {cause}"}


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{quoted(key)} = {quoted(each)}" for key, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
