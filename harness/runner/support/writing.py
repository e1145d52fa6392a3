"""Writes a support file."""

from collections.abc import Iterator, Sequence

from harness.runner.features import Value
from harness.runner.support.limits import Entry, Limit, Support, shown
from harness.runner.support.reading import FORMAT, key_of
from harness.runner.toml_files import quoted

_WIDTH = 110


def support_text(support: Support, comment: str = "") -> str:
    lines = [*(f"# {line}" for line in comment.splitlines()), f"format = {FORMAT}"]
    lines += _list("backends", support.backends)
    if pairs := [f"{quoted(name)} = {quoted(text)}" for name, text in support.backend_versions]:
        lines.append(f"backend_versions = {{ {', '.join(pairs)} }}")
    lines += _conditions(support.common)
    if support.excepted:
        lines += ["", "# These were declined, and no limit tells them from cases that were taken."]
        lines += _list("except", support.excepted)
    for entry in support.entries:
        lines += ["", "[[supported]]", *_list("ops", entry.ops), *_conditions(entry)]
    return "\n".join([*lines, ""])


def _conditions(entry: Entry) -> Iterator[str]:
    for limit in entry.limits:
        yield from _limit(limit)
    yield from ["static_shapes = true"] if entry.is_static else []
    yield from _list("without", entry.other_tags)


def _limit(limit: Limit) -> list[str]:
    key = key_of(limit.feature)
    if len(limit.values) == 1 and key != "types":
        return [f"{key} = {_scalar(limit.values[0])}"]
    if limit.values:
        return _list(key, limit.values)
    ends = (f"{end} = {at}" for end, at in (("min", limit.low), ("max", limit.high)) if at is not None)
    return [f"{key} = {{ {', '.join(ends)} }}"]


def _scalar(value: Value) -> str:
    return quoted(value) if isinstance(value, str) else shown(value)


def _list(key: str, values: Sequence[Value]) -> list[str]:
    items = [_scalar(value) for value in values]
    if len(line := f"{key} = [{', '.join(items)}]") <= _WIDTH:
        return [line] if items else []
    rows = [""]
    for item in items:
        if rows[-1] and len(rows[-1]) + len(item) > _WIDTH - 6:
            rows.append("")
        rows[-1] += f" {item},"
    return [f"{key} = [", *(f"   {row}" for row in rows), "]"]
