"""What a case expects, as a file: a line of JSON and then its arrays, compressed together.

An export holds these so that judging does not build its cases again. Another release, or another processor,
may build other data under the same name. The names in the JSON are part of the export's format. A run has no
outputs here if they are left to `deriving`.
"""

import json
import zlib
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np

from harness.accuracy.bias import TableRules
from harness.accuracy.expected import Expected, FloatRules, Interval, QuantizedRules
from harness.accuracy.formats import FloatFormat
from harness.boards.arrays import Label, get, mirrored, put
from harness.cases import Run
from harness.model import Array

_SMALL = 8192  # bytes of arrays
_KINDS = {FloatRules: "float", QuantizedRules: "quantized", TableRules: "table"}


def pack(runs: Sequence[Run], note: str) -> bytes:
    """Without the inputs, which have files of their own."""
    arrays = BytesIO()
    described = [
        {
            "outputs": [_put_expected(arrays, expected) for expected in run.expected],
            "operands": [put(arrays, x, _input(run.inputs, place)) for place, x in enumerate(run.operands)],
        }
        for run in runs
    ]
    head = json.dumps({"note": note, "runs": described}, default=lambda number: number.item())
    # Only the JSON has repeated strings, so searching for them pays only beside small arrays.
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE if arrays.tell() > _SMALL else zlib.Z_DEFAULT_STRATEGY)
    return packer.compress(f"{head}\n".encode()) + packer.compress(arrays.getbuffer()) + packer.flush()


def unpack(content: bytes, feeds: Sequence[Sequence[Array]]) -> tuple[tuple[Run, ...], str]:
    """The runs with these inputs, and the note."""
    arrays = BytesIO(zlib.decompress(content))
    head, runs = json.loads(arrays.readline()), []
    for run, inputs in zip(head["runs"], feeds, strict=True):
        expected = tuple(_get_expected(arrays, output) for output in run["outputs"])
        operands = tuple(get(arrays, x, _input(inputs, place)) for place, x in enumerate(run["operands"]))
        runs.append(Run(tuple(inputs), expected, operands))
    return tuple(runs), head["note"]


def _input(inputs: Sequence[Array], place: int) -> Array | None:
    return inputs[place] if place < len(inputs) else None


def _put_expected(arrays: BytesIO, expected: Expected) -> dict[str, Any]:
    rules = expected.rules and {"kind": _KINDS[type(expected.rules)], **vars(expected.rules)}
    if rules and isinstance(expected.rules, FloatRules):
        rules["format"] = vars(expected.rules.format) | {"dtype": expected.rules.format.dtype.name}
    dtype, expected = np.dtype(expected.dtype), expected.parts()
    return {
        "dtype": dtype.name,
        "rules": rules,
        "windows": [_put_interval(arrays, interval) for interval in expected.intervals],
        "noise": None if expected.noise is None else put(arrays, expected.noise),
    }


def _get_expected(arrays: BytesIO, fields: dict[str, Any]) -> Expected:
    interval, *others = (_get_interval(arrays, *labels) for labels in fields["windows"])
    noise = fields["noise"] and get(arrays, fields["noise"])
    rules = fields["rules"] and _rules(**fields["rules"])
    expected = Expected(np.dtype(fields["dtype"]), interval, rules, tuple(others), noise)
    return expected.joined() if expected.dtype.kind == "c" else expected


def _rules(kind: str, **fields: Any) -> FloatRules | QuantizedRules:
    if kind == "float":
        facts = fields.pop("format")
        return FloatRules(FloatFormat(np.dtype(facts.pop("dtype")), **facts), **fields)
    fields["plateaus"] = tuple(fields["plateaus"])
    return {"quantized": QuantizedRules, "table": TableRules}[kind](**fields)


def _put_interval(arrays: BytesIO, interval: Interval) -> list[Label]:
    value, low, high = map(np.asarray, (interval.value, interval.low, interval.high))
    return [put(arrays, value), put(arrays, low, value), put(arrays, high, mirrored(value, low))]


def _get_interval(arrays: BytesIO, *labels: Label) -> Interval:
    value = get(arrays, labels[0])
    low = get(arrays, labels[1], value)
    return Interval(value, low, get(arrays, labels[2], mirrored(value, low)))
