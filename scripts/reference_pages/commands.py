"""Builds the page of commands from their argument parsers."""

from harness.cli.arguments import COMMANDS
from harness.report.table import markdown_table

SOURCE = "harness/cli"


def pages() -> dict[str, str]:
    rows = ((name, command.summary) for name, command in COMMANDS.items())
    return {"commands.md": f"# Commands\n\n{markdown_table(['Command', 'Use it to'], rows)}"}
