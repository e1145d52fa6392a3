"""Builds the page of operators: their types, cases and backends, their limits, and their bounds."""

import re
from collections.abc import Iterator

import numpy as np

from harness.backends import registry
from harness.ops.record import Operator
from harness.reference.registry import REFERENCES
from harness.reference.shared.definition import DEFINITIONS
from harness.report.kernel_table import support_rows

from .catalog import OperatorFile, cases, operator_files
from .docstrings import anchor, details, section

SOURCE = "the docstrings and bounds in harness/reference and harness/ops"

_BACKENDS = ("CpuRef", "CpuAcc", "GpuAcc")
_SHARED_RULES = {
    "Elementwise operators": ["reference.shared.elementwise"],
    "Sums": ["reference.shared.sum_bounds"],
    "Long sums": ["reference.shared.long_sums"],
    "Quantized results": ["accuracy.bias"],
    "int16 tables": ["reference.shared.table_bounds"],
    "Convolutions and matrix products": ["ops.shared.products", "reference.shared.products"],
    "Weight formats": ["model.blocks", "reference.shared.block_scales"],
    "Moving and indexing data": ["ops.shared.movement", "ops.shared.indexing"],
    "Recurrent operators": ["ops.shared.recurrent", "reference.shared.steps"],
    "Non-maximum suppression": ["reference.shared.suppression"],
    "StableHLO": ["ops.shared.stablehlo", "reference.shared.combining"],
    "Complex numbers": ["reference.shared.complex_operands"],
}
_SUPPORT = (
    "An operator's name leads to its limits and its bound. A type is that of its data input, behind a `q` "
    "if it is quantized, and dynamic range counts as float32. No operator has cases in strings, complex128 "
    "or bfloat16. A backend's column says for which of the types it has a kernel. `tflite-harness ops` "
    "prints this table, with a column for each installed plugin too."
)


def pages() -> dict[str, str]:
    parts = [
        "# Operators",
        "This page has [the operators and their types](#support), [the rules that several share]"
        "(#shared-rules), [each operator's limits and bound](#bounds), and [the operators that TFLite lacks]"
        "(#operators-that-tflite-lacks). [Tags and case names](tags.md) says what the cases hold.",
        "## Support",
        _SUPPORT,
        _support_table(),
        section("## Shared rules", "reference"),
        *(section(f"### {title}", *modules) for title, modules in _SHARED_RULES.items()),
        "## Bounds",
        *(part for file in operator_files() for part in _of_a_file(file)),
        section("## Operators that TFLite lacks", "ops.attributes"),
        _attribute_table(),
        section("### Names from other frameworks", "ops.names"),
        section("### From ONNX", "frameworks.onnx"),
        section("### From TensorFlow", "cases.converted"),
    ]
    return {"operators.md": "\n\n".join(filter(None, parts))}


def _support_table() -> str:
    backends = {name: registry.load_class(registry.find(name)) for name in _BACKENDS}
    titles = {operator.name: file.title for file in operator_files() for operator in file.operators}
    lines = [f"| Operator | Cases | Types | {' | '.join(backends)} |", "|---" * (3 + len(backends)) + "|"]
    for label, *cells in sorted(support_rows(cases(), backends)):
        lines.append(f"| [{label}](#{anchor(titles[label.split()[0]])}) | {' | '.join(cells)} |")
    return "\n".join(lines)


def _short_bound(operator: Operator) -> str:
    """Gives the bound that the operator's reference holds, if it need not be sought in a docstring."""
    if definition := DEFINITIONS.get(operator.name):
        table = " In int16 it has the bound of [a table](#int16-tables)." if definition.int16_bound else ""
        return definition.bound.explanation and definition.bound.explanation + table
    return "Exact, since nothing is rounded." if REFERENCES[operator.name].exact else ""


def _of_a_file(file: OperatorFile) -> Iterator[str]:
    sharing: dict[str, list[str]] = {}
    for operator in file.operators:
        if bound := _short_bound(operator):
            sharing.setdefault(bound, []).append(operator.name)
        elif not re.search(rf"\b{operator.name}\b", details(f"reference.{file.name}")):
            raise ValueError(
                f"{operator.name} has no bound in words: give its Bound an explanation, or name it below the "
                f"first paragraph of the docstring of harness/reference/{file.name}.py"
            )
    yield f"### {file.title}"
    yield details(f"ops.{file.name}")
    yield from (f"**{', '.join(names)}.** {bound}" for bound, names in sharing.items())
    yield details(f"reference.{file.name}")


def _attribute_table() -> str:
    lines = ["| Operator | Attribute | Default | Must be |", "|---|---|---|---|"]
    for file in operator_files():
        for operator in file.operators:
            for name, each in (operator.attributes.by_name if operator.attributes else {}).items():
                default = str(np.float32(each.default)) if isinstance(each.default, float) else each.default
                link, note = f"[{operator.name}](#{anchor(file.title)})", "; optional" * each.optional
                lines.append(f"| {link} | `{name}` | {default} | {each.expected}{note} |")
    return "\n".join(lines)
