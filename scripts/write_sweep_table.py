"""Writes the tables at the end of docs/performance.md: python scripts/write_sweep_table.py FOLDER

FOLDER holds files from `tflite-harness sweep OP --backend B --json FILE`, for CpuAcc and Xnnpack on float32.
Of several for one operator and backend, the one with the most inputs counts.
An operator that has a file for one backend only is shown as declined by the other.
"""

import json
import sys
from pathlib import Path

from harness.report.sweep_text import size_text, value_text
from harness.report.table import markdown_table

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
MARK = "<!-- scripts/write_sweep_table.py writes the rest of this page -->\n"
BACKENDS = ("CpuAcc", "Xnnpack")


def label(sweep):
    return sweep["op"] + ", approximate" * bool(sweep["options"].get("approximate"))


def cells(sweep):
    if sweep is None:
        return ["declines", "", "", ""]
    point, wrong = sweep["worst_inside"], f"{sweep['outside_bound']:,}"
    wrong += f" in a sample of {sweep['sample']:,}" if sweep["sample"] else ""
    if not point["error"]:
        return ["0", "", "", wrong]
    return [size_text(point["error"]), f"{point['bound_used']:.2f}", value_text(point["input"][0]), wrong]


def stretch(each):
    ends = dict.fromkeys(value_text(each[end][0]) for end in ("low", "high"))
    return " to ".join(ends).replace("nan", "NaN")


def main(folder):
    sweeps = sorted(
        (json.loads(f.read_text()) for f in Path(folder).glob("*.json")), key=lambda s: s["inputs"]
    )
    assert all(s["type"] == "float32" and not s["range"] and not s["not_judged"] for s in sweeps)
    best = {(label(sweep), sweep["backend"]): sweep for sweep in sweeps}
    names = sorted({name for name, _ in best})
    headings = [h for backend in ("CpuAcc", "XNNPACK") for h in (f"{backend}: ULP", "Share", "At", "Outside")]
    errors = ([name, *(cell for b in BACKENDS for cell in cells(best.get((name, b))))] for name in names)
    outside = (
        [
            backend,
            name + " (sample)" * bool(sweep["sample"]),
            stretch(each),
            f"{each['outside_bound']:,}",
            f"{each['inputs']:,}",
        ]
        for (name, backend), sweep in sorted(best.items())
        for each in sweep["ranges"]
    )
    tables = (
        markdown_table(["Operator", *headings], errors),
        "These inputs are outside the bound. [Findings](reference/findings/xnnpack.md) says why.",
        markdown_table(["Backend", "Operator", "Inputs", "Wrong", "Of"], outside),
    )
    PAGE.write_text(PAGE.read_text().partition(MARK)[0] + MARK + "".join(f"\n{each}\n" for each in tables))


if __name__ == "__main__":
    main(*sys.argv[1:])
