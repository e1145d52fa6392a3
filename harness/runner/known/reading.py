"""Reads a known-failures file. Every slip is a UsageError that names the file, the entry and the cause."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from harness.accuracy.profiles import PROFILES
from harness.backends.quantized.roundings import ROUNDINGS
from harness.errors import UsageError, resolve_name, unknown
from harness.runner.known.entry import LISTABLE, Entry
from harness.runner.known.findings import shipped_text
from harness.runner.result import LARGEST_SHARE, Verdict
from harness.runner.toml_files import (
    SHIPPED_PREFIX,
    as_list,
    check_format,
    entry_tables,
    flag,
    parse,
    read_text,
    text,
    text_table,
    texts,
)

FORMAT = 1

# These may also stand at the top of the file.
_FOR_ALL_ENTRIES = ("backends", "profiles", "varies", "backend_versions")


def shipped_entries(name: str) -> list[Entry]:
    return parse_entries(shipped_text(name), SHIPPED_PREFIX + name)


def read_entries(path: Path, label: str) -> list[Entry]:
    """`label` is what messages call the file."""
    return parse_entries(read_text(path, label, "known failures"), label)


def parse_entries(content: str, label: str) -> list[Entry]:
    document = parse(content, label)
    try:
        check_format(document.pop("format", FORMAT), FORMAT)
        tables = entry_tables(document.pop("known", []), "known")
        if stray := sorted(document.keys() & _READERS.keys() - set(_FOR_ALL_ENTRIES)):
            raise UsageError(f"{stray[0]} stands outside an entry; start each entry with the line [[known]]")
        defaults = _fields(document, ("format", "known", *_FOR_ALL_ENTRIES))
    except UsageError as error:
        raise UsageError(f"{label}: {error}") from None
    return [_entry(label, number, table, defaults) for number, table in enumerate(tables, 1)]


def _entry(label: str, number: int, table: Mapping[str, Any], defaults: Mapping[str, Any]) -> Entry:
    try:
        fields = {**defaults, **_fields(table, _READERS)}
        for key in ("cases", "reason"):
            if key not in fields:
                raise UsageError(f"the key {key} is missing; every entry needs cases and reason")
        for key in ("max_bound_used", "max_mean_error"):
            if key in fields and set(fields.get("verdict", ())) - {Verdict.FAIL}:
                raise UsageError(f"{key} goes only with the verdict fail")
            if key in fields and fields.get("bit_exact"):
                raise UsageError(f"{key} does not go with bit_exact, where the ordinary bound is the limit")
        if fields.get("bit_exact") and set(fields.get("verdict", ())) - {Verdict.FAIL}:
            raise UsageError("bit_exact goes only with the verdict fail")
    except UsageError as error:
        first = next(iter(as_list(table.get("cases"))), None)
        hint = f" ({first!r})" if isinstance(first, str) else ""
        raise UsageError(f"{label}, entry {number}{hint}: {error}") from None
    return Entry(label, number, **fields)


def _fields(table: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    for key in table:
        if key not in keys:
            raise unknown("key", key, keys)
    return {key: _READERS[key](key, value) for key, value in table.items()}


def _names(kind: str, choices: Collection[str]) -> Callable[[str, Any], tuple[str, ...]]:
    return lambda key, value: tuple(resolve_name(kind, name, choices) for name in texts(key, value))


def _multiple(key: str, value: Any) -> float:
    if type(value) not in (int, float) or not 1 <= value < LARGEST_SHARE:
        raise UsageError(
            f"{key} is a multiple of the case's own bound: a number from 1 to below 1e9, not {value!r}"
        )
    return float(value)


def _fraction(key: str, value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value <= 1:
        raise UsageError(f"{key} is a relative error: a number above 0 and up to 1, not {value!r}")
    return float(value)


def _roundings(key: str, value: Any) -> tuple[str, ...]:
    if isinstance(value, bool):
        return ROUNDINGS if value else ()
    return _names("rounding", ROUNDINGS)(key, value)


_READERS: dict[str, Callable[[str, Any], Any]] = {
    "cases": texts,
    "reason": text,
    "verdict": _names("verdict", [verdict.value for verdict in LISTABLE]),
    "max_bound_used": _multiple,
    "max_mean_error": _fraction,
    "backends": texts,
    "profiles": _names("profile", PROFILES),
    "varies": flag,
    "backend_versions": text_table,
    "bit_exact": _roundings,
}
