"""Reads LiteRT's log, which is the only place where it says what a plugin claimed and why it failed."""

import re
from dataclasses import dataclass

_PARTITIONED = re.compile(
    r"subgraph<(\d+)>, selected (\d+) ops, from a total of (\d+) ops. resulted in (\d+)"
)
_RECORD = re.compile(r"^(?=(?:INFO|WARNING|ERROR|VERBOSE|DEBUG): |\[LITERT_TOOLS)", re.MULTILINE)
# Places in the source of LiteRT and of OpenVINO.
_PLACE = re.compile(
    r"(?:(?:ERROR|WARNING): )?\[[\w./+-]+:\d+\]|^(?:ERROR|WARNING):|└"
    r"|Exception from \S+:\d+:|Check '.*' failed at \S+:\d+:?"
)
_OF_NO_INTEREST = re.compile(
    "accelerator could not be loaded|^Plugin errs|Some ops are not accelerated|unknown SDK version"
    "|the model is pre-compiled"
)
_LONGEST = 500


@dataclass(frozen=True)
class Partitioned:
    """Counts what the plugin claimed in one subgraph, after LiteRT inlined the composites that it did not."""

    claimed: int
    nodes: int
    partitions: int


def partitioned(log: str) -> dict[int, Partitioned]:
    """Has an entry for each subgraph that the plugin has answered for."""
    return {int(index): Partitioned(*map(int, counts)) for index, *counts in _PARTITIONED.findall(log)}


def complaints(log: str, most: int = 3) -> str:
    """Returns the first errors and warnings, in one line."""
    records = (record for record in _RECORD.split(log) if record.startswith(("ERROR", "WARNING")))
    texts = dict.fromkeys(map(_plain, records))
    return "; ".join([text for text in texts if text and not _OF_NO_INTEREST.search(text)][:most])[:_LONGEST]


def sdk_version(log: str) -> str:
    found = re.search("Applying plugin with SDK version: (.*)", log)
    return found[1].strip() if found else "unknown"


def manufacturer(log: str) -> str | None:
    found = re.search(r"Trying plugin: (.*)|(\S+) compiler plugin \(ver ", log)
    return found and (found[1] or found[2]).strip()


def load_failure(log: str) -> str:
    """Says why LiteRT could not load the plugin. That is only a warning to it."""
    for record in _RECORD.split(log):
        if found := re.search("Failed to load plugin at: .* with error: (.*)", record, re.DOTALL):
            cause = re.sub(r"Could not load shared library .*?\.so: ", "", _plain(found[1])).rstrip(".")
            is_missing = "cannot open shared object" in cause
            return (
                cause
                if is_missing
                else f"it may be built for another version: {cause or 'no reason is given'}"
            )
    return ""


def keeps_code_in_memory(log: str) -> bool:
    """Such a plugin's compiled model is not written to LiteRT's cache."""
    return "JIT execution handles detected" in log


def _plain(record: str) -> str:
    return " ".join(_PLACE.sub("", record).split())
