"""The files of `sweep`, `compare` and `repro`, as parts of a report."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from harness.commands import command_line
from harness.report import comparison, sweep_text
from harness.report.article import Article, Passage
from harness.report.failure import worst_elements
from harness.report.model_text import short_names
from harness.report.node_table import COLUMNS, ShapedRow, every_kind, every_node, grouped, is_large
from harness.report.rerun import flags_of
from harness.report.stored.reading import COMPARISON, SWEEP, Stored
from harness.report.stored.schema import Comparison, Fault, Sweep
from harness.report.table import Grid
from harness.runner.result import LARGEST_SHARE, WRONG, Verdict
from harness.runner.wording import counted, share_text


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
        _sweep_finding(document),
    )


def _sweep_finding(document: Sweep) -> str:
    if document["failures"] and not document["outside_bound"]:
        return sweep_text.failure_text(document["failures"][0])
    if document["stopped"] or document["bias"]:
        return document["bias"] or "It stopped early."
    return f"{document['outside_bound']:,} of {counted(document['inputs'], 'input')} are outside the bound."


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
    signatures = document.get("signatures") or [{"name": None, "runs": "", "whole": document["whole"]}]
    lines = [comparison.signatures_text(signatures)] if len(signatures) > 1 else []
    faults, tables, summaries = list[Passage](), [], []
    every_row = [ShapedRow(**node) for node in document["nodes"]]
    finding = _worst_node(every_row, len(signatures) > 1)
    for signature in signatures:
        name, whole = signature["name"], signature["whole"]
        front = f"{name}: " if name and len(signatures) > 1 else ""
        rows = [row for row in every_row if row.signature == name]
        own = [fault for fault in document["faults"] if fault.get("signature") == name]
        faults += _faults(own, rows, front)
        tables.append(Passage(f"{front}Nodes", grid=_noted(*every_node(rows, backend))))
        if is_large(rows):
            summaries.append(Passage(f"{front}Nodes by kind", grid=_noted(*every_kind(rows, backend))))
        said = (
            comparison.tally(rows, backend),
            comparison.whole_text(whole["verdict"], short_names(whole["note"])),
        )
        if name and not front:
            lines.append(f"Signature: {name}")
        lines += (front + line for line in (*said, signature["runs"]) if line)
    words = ["compare", *comparison.arguments(document["model"], document.get("inputs", {}))]
    return Article(
        "comparison",
        f"Comparison of {document['model']['path']} on {backend}, profile {document['profile']}",
        _verdict_of(document),
        [finding, *lines] if finding else lines,
        [*faults, *summaries, *tables],
        document.get("command") or command_line(words, flags_of(file.info(backend), document["profile"])),
        finding=finding,
        columns=COLUMNS,
    )


def _worst_node(rows: Sequence[ShapedRow], with_signature: bool) -> str:
    """A wrong node without a share, such as one that crashes, is worse than any that has one."""
    wrong = [row for row in rows if row.verdict in WRONG]
    measured = [row for row in rows if row.verdict == Verdict.PASS and row.bound_used is not None]
    if not wrong and not measured:
        return ""
    row = max(wrong or measured, key=lambda each: math.inf if each.bound_used is None else each.bound_used)
    name = f"{row.node} ({row.label}, {row.dtype})" + (f" of {row.signature}" if with_signature else "")
    share = row.bound_used or 0
    if not wrong:
        return f"No node is wrong. The nearest to its bound is node {name}, which uses {share:.0%} of it."
    if share <= 1:
        return f"The worst node is {name}, with the verdict {row.verdict}."
    figure = share_text(share) if share < 100 else f"{share:,.0f}"
    how = "far outside" if share >= LARGEST_SHARE else f"of {figure} times"
    return f"The worst node is {name}, with an error {how} its bound."


def _faults(faults: Sequence[Fault], rows: Sequence[ShapedRow], front: str) -> Iterator[Passage]:
    by_node, distinct = {row.node: row for row in rows}, {tuple(each["nodes"]): each for each in faults}
    kinds = grouped(distinct.values(), lambda f: comparison.fault_kind(f["nodes"], f["verdict"], by_node))
    for fault, *others in kinds if is_large(rows) else ([each] for each in distinct.values()):
        nodes, output = " + ".join(map(str, fault["nodes"])), short_names(fault["output"])
        op = fault.get("composite") or fault["op"]
        heading = f"{front}{fault['verdict'].upper()} node {nodes} ({op}), output {output}"
        message = short_names(fault["message"]) + comparison.repeats_text(each["nodes"] for each in others)
        yield Passage(heading, message, worst_elements(fault["worst"]))


def _noted(grid: Grid, notes: Sequence[str]) -> Grid:
    rows = [[*cells, note] for cells, note in zip(grid.rows, notes, strict=True)]
    return Grid([*grid.headings, "note"], rows, grid.text_columns)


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
