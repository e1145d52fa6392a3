"""A sweep's results for the terminal.

Its lines show:

- `worst error`: The largest error, in ULP for floats and LSB for integers. Among equals, the one at the
  smallest input.
- `largest share`: The result that uses the most of its bound, if that is another one.
- `worst inside`: The largest error that is within the bound, if that is another one.
- `outside the bound`: Up to ten ranges, cut at the widest gaps, and the NaNs. Both ends of a range are
  wrong inputs; for pairs it is a box around them.
"""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from harness.report.stored.schema import Sweep, SweepFailure, SweepPoint, SweepRange
from harness.report.sweep_document import option_text
from harness.report.table import Grid, table


def text_of(document: Sweep) -> str:
    return "\n".join(_lines(document))


def title(document: Sweep) -> str:
    options = [f"{name}={option_text(value)}" for name, value in document["options"].items()]
    types = " to ".join(dict.fromkeys([document["type"], document["output_type"]]))
    what = " ".join([document["op"], types, *filter(_matters, options)])
    return f"{what} on {document['backend']}, profile {document['profile']}"


def _matters(option: str) -> bool:
    return not option.endswith("=NONE") and not option.startswith("pot_scale_int16")


def extent(document: Sweep) -> str:
    limits = document["range"]
    where = f" from {value_text(limits[0])} to {value_text(limits[1])}" if limits else ""
    which = f"a sample of the {document['inputs_in_range']:,}" if document["sample"] else "all"
    return f"{document['inputs']:,} inputs tried" + ("" if document["stopped"] else f" ({which}{where})")


def value_text(value: Any) -> str:
    """With the fewest digits that tell a float32 from its neighbours."""
    if not isinstance(value, float):
        return str(value)
    with np.errstate(over="ignore"):
        short = np.float32(value)
    return str(short) if float(short) == value else f"{value:.10g}"


def input_text(operands: Sequence[Any]) -> str:
    names = "x" if len(operands) == 1 else "ab"
    return ", ".join(f"{name} = {value_text(x)}" for name, x in zip(names, operands, strict=True))


def size_text(value: Any) -> str:
    """An error or a share. One that is just over 1 must not look like 1."""
    if 1 < float(value) < 1.005:
        return f"{value:.12g}"
    return f"{float(value):.2f}" if 0.1 <= float(value) < 1000 else f"{float(value):.3g}"


def _lines(document: Sweep) -> Iterator[str]:
    yield title(document)
    yield from findings(document)
    if document["ranges"]:
        yield f"\n{table(*wrong_ranges(document))}"
    for failure in document["failures"]:
        yield f"\n{failure_text(failure)}\n{textwrap.indent(failure['message'], '  ')}"
    if document["command"]:
        yield f"\nto see it again: {document['command']}"


def findings(document: Sweep) -> Iterator[str]:
    if scales := document["quantization"]:
        each = (
            f"{n}: scale {value_text(q['scale'])}, zero point {q['zero_point']}" for n, q in scales.items()
        )
        yield f"integers are as stored ({'; '.join(each)})"
    lost = f", {document['not_judged']:,} not judged" if document["not_judged"] else ""
    yield f"{extent(document)}: {document['outside_bound']:,} outside the bound{lost}"
    if document["stopped"]:
        yield f"the sweep stopped, because {document['stopped']}"
    shown = []
    for point, label in (
        (document["worst"], "worst error"),
        (document["worst_share"], "largest share"),
        (document["worst_inside"], "worst inside"),
    ):
        if point and point not in shown:
            shown.append(point)
            yield f"{label}: {_point(point, document['unit'])}"
    if document["bias"]:
        yield document["bias"]


def wrong_ranges(document: Sweep) -> Grid:
    rows = [
        [_stretch(each), f"{each['outside_bound']:,}", f"{each['inputs']:,}"] for each in document["ranges"]
    ]
    return Grid(["outside the bound", "wrong", "of"], rows, text_columns=1)


def _point(point: SweepPoint, unit: str) -> str:
    if not point["error"] and not point["bound_used"]:
        return f"0 {unit}"
    got, exact = value_text(point["got"]), value_text(point["expected"])
    return (
        f"{size_text(point['error'])} {unit}, {size_text(point['bound_used'])} of the bound, "
        f"at {input_text(point['input'])} (got {got}, exact {exact})"
    )


def _stretch(each: SweepRange) -> str:
    if each["low"] == ["nan"]:
        return "NaN"
    ends = zip(map(value_text, each["low"]), map(value_text, each["high"]), strict=True)
    return input_text([" to ".join(dict.fromkeys(pair)) for pair in ends])


def failure_text(failure: SweepFailure) -> str:
    first, last, lost = input_text(failure["first"]), input_text(failure["last"]), failure["not_judged"]
    if failure["narrowed"]:
        where = f"at {first}" if lost == 1 else f"first at {first} and last at {last}"
    else:
        where = f"among the inputs from {first} to {last}"
    if lost:
        return f"{failure['verdict']} {where}; {lost:,} not judged"
    excuse = "" if failure["blamed"] else ", so it does not count"
    return f"{failure['verdict']} {where}; no one of them does it alone, and all are judged{excuse}"
