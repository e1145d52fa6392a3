"""Builds the page of commands from their argument parsers."""

import argparse
import re
from collections.abc import Iterator

from harness.cli.arguments import COMMANDS, STATUSES, module_of

SOURCE = "the parsers in harness/cli"


def pages() -> dict[str, str]:
    index = (f"| [`{name}`](#{name}) | {command.summary} |" for name, command in COMMANDS.items())
    statuses = (line.split(maxsplit=1) for line in STATUSES.splitlines()[1:])
    parts = [
        "# Commands",
        "Each is run as `tflite-harness COMMAND`, and `--help` prints its part of this page.",
        "\n".join(["| Command | Use it to |", "|---|---|", *index]),
        "## Exit status",
        "\n".join(
            ["| Status | Means |", "|---|---|", *(f"| {code} | {words} |" for code, words in statuses)]
        ),
        *(part for name in COMMANDS for part in _command(name)),
    ]
    return {"commands.md": "\n\n".join(parts)}


def _command(name: str) -> Iterator[str]:
    summary, example, statuses = COMMANDS[name]
    parser = argparse.ArgumentParser(add_help=False)
    module_of(name).add_arguments(parser)
    yield f"## {name}"
    yield f"{summary[0].upper()}{summary[1:]}. For example:"
    yield f"    tflite-harness {name} {example}".rstrip()
    positional, optional, *groups = parser._action_groups
    if actions := [*positional._group_actions, *optional._group_actions]:
        yield _table(actions)
    for group in groups:
        yield f"To {name} {group.title}:"
        yield _table(group._group_actions)
    if statuses:
        yield statuses


def _table(actions: list[argparse.Action]) -> str:
    rows = (f"| `{_spelling(action)}` | {_escaped(action.help or '')} |" for action in actions)
    return "\n".join(["| Argument | Meaning |", "|---|---|", *rows])


def _escaped(text: str) -> str:
    return re.sub(r"[*|<~]", r"\\\g<0>", text)


def _spelling(action: argparse.Action) -> str:
    """Writes a flag with its values. `--help` does that differently in each version of Python."""
    names = action.metavar or action.dest.upper()
    first, last = (names, names) if isinstance(names, str) else names
    forms = {0: "", "?": f"[{first}]", "*": f"[{first} ...]", "+": f"{first} [{last} ...]"}
    return f"{', '.join(action.option_strings)} {forms.get(action.nargs, first)}".strip()
