"""What the TOML files that users edit have in common: known failures and support files."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.errors import UsageError, resolve_name
from harness.runner.values import path_in

SHIPPED_PREFIX = "shipped:"


def shipped_in(folder: Path, kind: str, name: str) -> Path:
    files = {path.stem: path for path in folder.glob("*.toml")}
    return files[resolve_name(f"shipped {kind}", name, files)]


def locate(name: str, folder: Path, shipped: Path, kind: str) -> Path:
    """Finds a file that the user named, from `folder` or, as `shipped:NAME`, in the package."""
    if name.startswith(SHIPPED_PREFIX):
        return shipped_in(shipped, kind, name.removeprefix(SHIPPED_PREFIX))
    return path_in(folder, name)


def read_text(path: Path, label: str, what: str) -> str:
    """`label` is what messages call the file."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {what} from {label}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{label}: not UTF-8 text; save it with that encoding") from None


def parse(text: str, label: str) -> dict[str, Any]:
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


def check_format(version: Any, newest: int) -> None:
    if type(version) is not int or version < 1:
        raise UsageError(f"format must be a whole number, as in format = {newest}, not {version!r}")
    if version > newest:
        raise UsageError(
            f"it has format {version}, and this release reads format {newest}; "
            "upgrade tflite-delegate-harness"
        )


def entry_tables(tables: Any, key: str) -> list[dict[str, Any]]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UsageError(f"each entry must start with the line [[{key}]], in double brackets")
    return tables


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def text(key: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UsageError(f"{key} must be text in quotes, and not empty, but is {value!r}")
    return value.strip()


def texts(key: str, value: Any) -> tuple[str, ...]:
    if value == []:
        raise UsageError(f"{key} must not be an empty list")
    return tuple(text(key, each) for each in as_list(value))


def text_table(key: str, value: Any) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, dict):
        raise UsageError(f'{key} must be a table, as in {key} = {{ driver = "1.*" }}, not {value!r}')
    return tuple((name, text(f"{key}.{name}", each)) for name, each in value.items())


def flag(key: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"{key} must be true or false, without quotes, not {value!r}")
    return value


def quoted(text: str) -> str:
    """JSON's escapes are TOML's too, but TOML also forbids DEL and lone surrogates."""
    escaped = json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
    return escaped.encode(errors="replace").decode()


def list_lines(key: str, items: Sequence[str]) -> list[str]:
    """Writes a list of texts, with a line for each if there are several."""
    if len(items) == 1:
        return [f"{key} = [{quoted(items[0])}]"]
    return [f"{key} = [", *(f"    {quoted(item)}," for item in items), "]"]
