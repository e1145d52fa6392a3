"""Reads the part of a module's docstring that is for users: all but its first paragraph."""

import re
from importlib import import_module


def details(module: str) -> str:
    """Gives it as Markdown, with one line for each paragraph or item. `module` is relative to `harness`."""
    _, *paragraphs = (import_module(f"harness.{module}").__doc__ or "").strip().split("\n\n")
    return "\n\n".join(
        each if each.startswith("    ") else re.sub(r"\n(?!- ) *", " ", each) for each in paragraphs
    )


def section(heading: str, *modules: str) -> str:
    """Puts the details of the modules below the heading. A module without any is a slip."""
    if missing := [module for module in modules if not details(module)]:
        raise ValueError(f"the docstring of harness.{missing[0]} has nothing for {heading!r}")
    return "\n\n".join([heading, *map(details, modules)])


def anchor(title: str) -> str:
    """Gives the anchor that GitHub makes for a heading."""
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
