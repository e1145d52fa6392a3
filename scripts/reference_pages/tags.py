"""Builds the page of tags, node features, and the words in the names of cases."""

from harness.cases import Case
from harness.cases.tags import BEYOND_THE_SPECIFICATION, UNUSUAL_ENCODING

from .catalog import cases, operator_files
from .docstrings import details, section

SOURCE = "the docstrings in harness/cases and harness/runner/features.py"

_GENERAL_WORDS = {
    "Float values": ["cases.hazards", "cases.floats"],
    "Integer and quantized values": ["cases.quantization"],
    "Fast paths": ["cases.fast_paths"],
    "Index width": ["cases.shared.index_width"],
    "Near twins": ["cases.twins"],
    "Session protocols": ["cases.protocols"],
    "Short graphs": ["cases.graphs"],
    "Blocks of real networks": ["cases.graphs.blocks", "cases.graphs.blocks.near_misses"],
}
# The modules of `harness.cases.shared` that name the cases of several files of operators.
_FAMILIES = {
    "Elementwise operators": "elementwise",
    "Convolutions and matrix products": "products",
    "Weight formats": "weights",
    "Softmaxes and norms": "rows",
    "Reductions and searches": "reductions",
    "Moving data": "calls",
    "Indexing": "moving",
    "Conversions": "conversions",
    "Recurrent operators": "recurrent",
    "Control flow": "subgraphs",
    "Composites": "odml",
    "Non-maximum suppression": "boxes",
}


def pages() -> dict[str, str]:
    own = {file.title: f"cases.ops.{file.name}" for file in operator_files()}
    parts = [
        "# Tags and case names",
        "This page has [the tags of a case](#tags), [the features of its nodes](#node-features), [the words "
        "in any name](#case-names), and [those of each operator](#words-by-operator).",
        section("## Tags", "cases.tags"),
        section("## Node features", "runner.features"),
        section("## Case names", "cases.case"),
        *(section(f"### {title}", *modules) for title, modules in _GENERAL_WORDS.items()),
        section("### Unusual models", "cases.sample"),
        _unusual_table(),
        "## Words by operator",
        "The words of a family come first, and then those that only a few operators have.",
        *(section(f"### {title}", f"cases.shared.{module}") for title, module in _FAMILIES.items()),
        *(section(f"### {title}", module) for title, module in own.items() if details(module)),
    ]
    return {"tags.md": "\n\n".join(parts)}


def _unusual_table() -> str:
    by_reason: dict[str, list[Case]] = {}
    for case in cases():
        # Asking a generated case for its sample would generate its graph.
        if case.is_thorough_only and (reason := case.sample.unusual.removeprefix(UNUSUAL_ENCODING)):
            reason = reason.replace(BEYOND_THE_SPECIFICATION, "beyond the quantization specification: ")
            by_reason.setdefault(reason, []).append(case)
    rows = (
        f"| {reason} | {len(found)} | `{min(sorted(case.name for case in found), key=len)}` |"
        for reason, found in by_reason.items()
    )
    return "\n".join(["| What is unusual | Cases | For example |", "|---|---|---|", *rows])
