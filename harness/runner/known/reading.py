"""Reads a known-failures file. Every slip is a UsageError that names the file, the entry and the cause."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from harness import backends
from harness.accuracy.profiles import PROFILES
from harness.backends.quantized.roundings import ROUNDINGS
from harness.errors import UsageError, resolve_name, unknown
from harness.runner.known.entry import LISTABLE, Entry
from harness.runner.result import LARGEST_SHARE, Verdict

FORMAT = 1
SHIPPED_PREFIX = "shipped:"
SHIPPED_FOLDER = Path(backends.__file__).parent / "known_failures"

# These may also stand at the top of the file.
_FOR_ALL_ENTRIES = ("backends", "profiles", "varies", "backend_versions")


def shipped_file(name: str) -> Path:
    files = {path.stem: path for path in SHIPPED_FOLDER.glob("*.toml")}
    return files[resolve_name("shipped known-failures file", name, files)]


def read_entries(path: Path, label: str) -> list[Entry]:
    """`label` is what messages call the file."""
    document = _parse(path, label)
    try:
        _check_format(document.pop("format", FORMAT))
        tables = document.pop("known", [])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise UsageError("each entry must start with the line [[known]], in double brackets")
        if stray := sorted(document.keys() & _READERS.keys() - set(_FOR_ALL_ENTRIES)):
            raise UsageError(f"{stray[0]} stands outside an entry; start each entry with the line [[known]]")
        defaults = _fields(document, ("format", "known", *_FOR_ALL_ENTRIES))
    except UsageError as error:
        raise UsageError(f"{label}: {error}") from None
    return [_entry(label, number, table, defaults) for number, table in enumerate(tables, 1)]


def _parse(path: Path, label: str) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read known failures from {label}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{label}: not UTF-8 text; save it with that encoding") from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+), column (\d+)", str(error))
        before = text.split("\n")[: int(place[1]) if place else None]
        number = sum(each.lstrip().startswith("[[") for each in before)
        where = f"{label}, entry {number}" if number else label
        there = before[-1][int(place[2]) - 1 :][:1] if place else ""
        raise UsageError(f"{where}: not valid TOML: {error}{_lookalike(there)}") from None


def _lookalike(character: str) -> str:
    """Pasted text brings no-break spaces and curly quotes, which look right in an editor."""
    if character.isascii():
        return ""
    return f"; the character there is U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()


def _check_format(version: Any) -> None:
    if type(version) is not int or version < 1:
        raise UsageError(f"format must be a whole number, as in format = {FORMAT}, not {version!r}")
    if version > FORMAT:
        raise UsageError(
            f"it has format {version}, and this release reads format {FORMAT}; "
            "upgrade tflite-delegate-harness"
        )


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
        first = next(iter(_as_list(table.get("cases"))), None)
        hint = f" ({first!r})" if isinstance(first, str) else ""
        raise UsageError(f"{label}, entry {number}{hint}: {error}") from None
    return Entry(label, number, **fields)


def _fields(table: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    for key in table:
        if key not in keys:
            raise unknown("key", key, keys)
    return {key: _READERS[key](key, value) for key, value in table.items()}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(key: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UsageError(f"{key} must be text in quotes, and not empty, but is {value!r}")
    return value.strip()


def _texts(key: str, value: Any) -> tuple[str, ...]:
    if value == []:
        raise UsageError(f"{key} must not be an empty list")
    return tuple(_text(key, each) for each in _as_list(value))


def _names(kind: str, choices: Collection[str]) -> Callable[[str, Any], tuple[str, ...]]:
    return lambda key, value: tuple(resolve_name(kind, name, choices) for name in _texts(key, value))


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


def _flag(key: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"{key} must be true or false, without quotes, not {value!r}")
    return value


def _table(key: str, value: Any) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, dict):
        raise UsageError(f'{key} must be a table, as in {key} = {{ driver = "1.*" }}, not {value!r}')
    return tuple((name, _text(f"{key}.{name}", text)) for name, text in value.items())


def _roundings(key: str, value: Any) -> tuple[str, ...]:
    if isinstance(value, bool):
        return ROUNDINGS if value else ()
    return _names("rounding", ROUNDINGS)(key, value)


_READERS: dict[str, Callable[[str, Any], Any]] = {
    "cases": _texts,
    "reason": _text,
    "verdict": _names("verdict", [verdict.value for verdict in LISTABLE]),
    "max_bound_used": _multiple,
    "max_mean_error": _fraction,
    "backends": _texts,
    "profiles": _names("profile", PROFILES),
    "varies": _flag,
    "backend_versions": _table,
    "bit_exact": _roundings,
}
