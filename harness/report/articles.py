"""The files of `sweep`, `compare` and `repro`, as parts of a report."""

import math
from collections.abc import Iterator
from typing import Any

from harness.commands import command_line
from harness.diagnose.compare.findings import Row
from harness.report import comparison, sweep_text
from harness.report.article import Article, Passage
from harness.report.failure import worst_elements
from harness.report.rerun import flags_of
from harness.report.stored.reading import COMPARISON, SWEEP, Stored
from harness.report.stored.schema import Comparison, Sweep
from harness.report.table import Grid
from harness.runner.result import WRONG, Verdict


def article_of(file: Stored) -> Article:
    return {SWEEP: _sweep, COMPARISON: _comparison}.get(file.kind, _reproducer)(file)


def _sweep(file: Stored) -> Article:
    document = file.document
    passages = [Passage(grid=sweep_text.wrong_ranges(document))] if document["ranges"] else []
    passages += (Passage(sweep_text.failure_text(each), each["message"]) for each in document["failures"])
    return Article(
        "sweep",
        f"Sweep of {sweep_text.title(document)}",
        document["verdict"],
        list(sweep_text.findings(document)),
        passages,
        document["command"],
        list(_sweep_plots(document)),
    )


def _sweep_plots(document: Sweep) -> Iterator[dict[str, Any]]:
    bins, unit = document["bins"], document["unit"]
    if bins and all(len(each["low"]) == 2 for each in bins):
        cells = [[*each["low"], *each["high"], each["error"], each["outside_bound"]] for each in bins]
        yield {"cells": [cell for cell in cells if all(isinstance(x, int) for x in cell[:4])], "unit": unit}
    elif bins:
        plot = {
            "against": "input",
            "x": [min(each["low"][0], each["high"][0], key=_magnitude) for each in bins],
            "wrong": [int(each["outside_bound"] > 0) for each in bins],
        }
        yield {**plot, "errors": [each["error"] for each in bins], "unit": unit}
        yield {**plot, "shares": [each["bound_used"] for each in bins]}


def _magnitude(value: float | str) -> float:
    return math.inf if isinstance(value, str) else abs(value)


def _comparison(file: Stored) -> Article:
    document, backend = file.document, file.document["backend"]
    rows, whole = [Row(**node) for node in document["nodes"]], document["whole"]
    passages = []
    for fault in {tuple(fault["nodes"]): fault for fault in document["faults"]}.values():
        nodes = " + ".join(map(str, fault["nodes"]))
        heading = f"{fault['verdict'].upper()} node {nodes} ({fault['op']}), output {fault['output']}"
        passages.append(Passage(heading, fault["message"], worst_elements(fault["worst"])))
    headings, cells, text_columns = comparison.node_table(rows, backend)
    noted = [[*own, comparison.node_note(row)] for own, row in zip(cells, rows, strict=True)]
    passages.append(Passage("Nodes", grid=Grid([*headings, "note"], noted, text_columns)))
    words = ["compare", *comparison.arguments(document["model"], document.get("inputs", {}))]
    return Article(
        "comparison",
        f"Comparison of {document['model']['path']} on {backend}, profile {document['profile']}",
        _verdict_of(document),
        [comparison.tally(rows, backend), comparison.whole_text(whole["verdict"], whole["note"])],
        passages,
        document.get("command") or command_line(words, flags_of(file.info(backend), document["profile"])),
    )


def _verdict_of(document: Comparison) -> str:
    """That of a comparison, in step with its exit status."""
    whole = document["whole"]
    seen = {whole["verdict"], *(each["verdict"] for each in (*document["faults"], *document["nodes"]))}
    if wrong := [verdict.value for verdict in WRONG if verdict in seen]:
        return wrong[0]
    return "pass" if whole["verdict"] == Verdict.PASS else "not judged"


def _reproducer(file: Stored) -> Article:
    document, result = file.document, file.document["result"]
    return Article(
        "reproducer",
        f"Reproducer of {result.case} on {result.backend}",
        result.verdict,
        [document["caveat"]] if document.get("caveat") else [],
        [Passage(message=result.message, grid=worst_elements(result.worst))],
        document["command"],
        [result.plot] if result.plot else [],
    )
