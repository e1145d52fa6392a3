"""Reads a support file. Every slip is a UsageError that names the file, the entry and the cause."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias, cast

from harness.errors import UsageError, resolve_name
from harness.ops import OPERATORS, find_operator
from harness.runner.features import SHAPE_TAGS, TAGS, Value, features_for
from harness.runner.support.limits import EVERY_OPERATOR, Entry, Limit, Support
from harness.runner.toml_files import (
    as_list,
    check_format,
    entry_tables,
    flag,
    parse,
    text,
    text_table,
    texts,
)

FORMAT = 1
_Kind: TypeAlias = type | Sequence[str]
_OF_THE_FILE = ("format", "backends", "backend_versions", "except", "supported")
_OF_CASES = ("without", "static_shapes")
_KINDS: Mapping[Any, str] = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def key_of(feature: str) -> str:
    return "types" if feature == "type" else feature


def read_support(content: str, label: str) -> Support:
    """`label` is what messages call the file."""
    document = parse(content, label)
    try:
        fields = _lowered(document)
        check_format(fields.pop("format", FORMAT), FORMAT)
        tables = entry_tables(fields.pop("supported", []), "supported")
        if "ops" in fields:
            raise UsageError("ops stands outside an entry; start each entry with the line [[supported]]")
        backends, excepted = (
            texts(key, fields.pop(key)) if key in fields else () for key in ("backends", "except")
        )
        versions = text_table("backend_versions", fields.pop("backend_versions", {}))
        common = _entry((), fields, _OF_THE_FILE)
        if not (tables or fields or excepted):
            raise UsageError("it says nothing; start each entry with the line [[supported]]")
    except UsageError as error:
        raise UsageError(f"{label}: {error}") from None
    entries = tuple(_numbered(label, number, table) for number, table in enumerate(tables, 1))
    return Support(entries, common, excepted, backends, versions)


def _lowered(table: Mapping[str, Any]) -> dict[str, Any]:
    fields = {key.lower(): value for key, value in table.items()}
    if len(fields) < len(table):
        keys = [key.lower() for key in table]
        raise UsageError(f"the key {max(keys, key=keys.count)} is given twice")
    return fields


def _numbered(label: str, number: int, table: Mapping[str, Any]) -> Entry:
    hint = ""
    try:
        fields = _lowered(table)
        if misplaced := fields.keys() & set(_OF_THE_FILE):
            raise UsageError(f"{min(misplaced)} must stand before the first [[supported]]")
        if "ops" not in fields:
            raise UsageError('the key ops is missing; name the operators, or write ops = "*"')
        ops = tuple(map(_operator, texts("ops", fields.pop("ops"))))
        hint = f" ({ops[0]})"
        return _entry(ops, fields, ["ops"])
    except UsageError as error:
        raise UsageError(f"{label}, entry {number}{hint}: {error}") from None


def _operator(name: str) -> str:
    """A composite's name has a dot, and can be anyone's."""
    return name.lower() if name == EVERY_OPERATOR or "." in name else find_operator(name).name


@cache
def _keys_for(ops: tuple[str, ...]) -> dict[str, _Kind]:
    """An option that is a whole number in one operator can be any number in another."""
    names = OPERATORS if EVERY_OPERATOR in ops or not ops else ops
    found: dict[str, _Kind] = {}
    for name in names:
        for feature, kind in features_for(OPERATORS.get(name) or OPERATORS["STABLEHLO_COMPOSITE"]).items():
            if found.setdefault(key_of(feature), kind) is int and kind is float:
                found[feature] = float
    return found


def _entry(ops: tuple[str, ...], fields: Mapping[str, Any], other_keys: Collection[str]) -> Entry:
    kinds, limits, without = _keys_for(ops), [], set[str]()
    for key, value in fields.items():
        resolve_name("key", key, [*other_keys, *_OF_CASES, *kinds])
        if key == "static_shapes":
            without |= SHAPE_TAGS if flag(key, value) else set()
        elif key == "without":
            without |= {str(resolve_name("tag", text(key, name), TAGS)) for name in as_list(value)}
        else:
            limits.append(_limit(key, value, kinds[key]))
    return Entry(ops, tuple(limits), frozenset(without))


def _limit(key: str, value: Any, kind: _Kind) -> Limit:
    feature = "type" if key == "types" else key
    if value in ([], {}):
        raise UsageError(f"{key} must not be empty")
    if not isinstance(value, dict):
        return Limit(feature, tuple(_value(key, each, kind) for each in as_list(value)))
    if kind not in (int, float):
        raise UsageError(f"{key} is no number, so it takes a value or a list, and no range")
    ends: dict[str, Any] = {
        resolve_name(f"end of the range of {key}", end, ("min", "max")): _value(key, number, kind)
        for end, number in _lowered(value).items()
    }
    if ends.get("min", -math.inf) > ends.get("max", math.inf):
        raise UsageError(f"the range of {key} is empty, since its min is above its max")
    return Limit(feature, low=ends.get("min"), high=ends.get("max"))


def _value(key: str, value: Any, kind: _Kind) -> Value:
    if not isinstance(kind, type):
        return resolve_name(f"value of {key}", text(key, value), kind)
    if (type(value) is kind or (kind is float and type(value) is int)) and value == value:  # not NaN
        return cast(Value, value)
    hint = ", a list of them, or a range such as { max = 4 }" if kind in (int, float) else ""
    raise UsageError(f"{key} must be {_KINDS[kind]}{hint}, not {value!r}")
