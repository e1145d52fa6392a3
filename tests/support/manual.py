"""The manual's pages, and the samples in them."""

import re
import shlex

from running import ROOT

PAGES = [str(path.relative_to(ROOT)) for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    """The language and the text of each."""
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", text_of(page), re.DOTALL | re.MULTILINE)


def samples(page, language="python"):
    return [text for found, text in blocks(page) if found == language]


def sample(page, language, containing):
    """The one block of this language that holds this text."""
    (found,) = [text for text in samples(page, language) if containing in text]
    return found


def words_of(line):
    """Without a comment, and without a redirection at the end."""
    return shlex.split(line.partition(" >")[0], comments=True)


def transcripts(page):
    """Each `$ command` of a text block, with the output below it."""
    pattern = r"^\$ (.*)\n((?:(?!\$ ).*\n)*)"
    return [found for text in samples(page, "text") for found in re.findall(pattern, text, re.MULTILINE)]
