"""Puts the styles, the scripts and the data into one file."""

import base64
import hashlib
import json
import zlib
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from harness.report.contents import Report
from harness.report.page.data import details_of, index_of
from harness.report.terminal import as_text

_SCRIPTS = (
    *("elements", "tables", "results", "address", "filters", "plots", "graph", "case", "drawer"),
    *("matrix", "groups", "support", "articles", "overview", "main"),
)


def as_html(report: Report) -> str:
    style = _asset("page.css")
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    chunks = dict(details_of(report))
    return Template(_asset("page.html")).substitute(
        title=escape(report.headline),
        policy=f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}",
        style=style,
        text=escape(as_text(report)),
        index=_embedded("index", index_of(report) | {"chunks": list(chunks)}),
        script=script,
        details="\n".join(_packed(f"chunk-{number}", each) for number, each in enumerate(chunks.values())),
    )


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _embedded(name: str, value: Any) -> str:
    """Without a <, nothing in it can end the element or open a comment."""
    text = _compact(value).replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>'


def _packed(name: str, value: Any) -> str:
    """The details are most of the data, and a browser's time to open a page grows with its length."""
    text = base64.b64encode(zlib.compress(_compact(value).encode())).decode()
    return f'<script type="text/plain" id="{name}">{text}</script>'


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)
