"""`sweep`"""

import argparse
import math
import re
from typing import Any

from harness.cli.grammar.shared import add_target, processes


def sweep(parser: argparse.ArgumentParser) -> None:
    # argparse would take -1e-3 and -inf for flags.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf)", re.IGNORECASE)
    op = parser.add_argument("op", metavar="OP", help="an elementwise operator, such as TANH or ADD")
    add_target(parser)
    add = parser.add_argument
    add(
        "--type",
        metavar="T",
        help="of the inputs, such as float16 or qint16 (default: float32, or qint8 for pairs)",
    )
    add("--output-type", metavar="T", help="for CAST (default: int32) and QUANTIZE (default: qint8)")
    add("--option", **_many("KEY=VALUE"), help="an option of the operator, such as alpha=0.2; repeatable")
    add("--input-scale", **_many("S[,ZERO_POINT]"), type=_scale, help="once for all inputs, or once for each")
    add("--output-scale", metavar="S[,ZERO_POINT]", type=_scale, help="default: one that fits the results")
    add(
        "--range",
        action=_Range,
        nargs="+",
        const=op,
        metavar=("LOW", "HIGH"),
        help="only the inputs from LOW to HIGH, both included; also LOW:HIGH or LOW,HIGH",
    )
    add(
        "--sample", metavar="N", type=_count, help="only N inputs, spread over the range, with special values"
    )
    add("--json", metavar="FILE", help="write the results to this file")
    add("--plot", metavar="FILE", help="draw error against input, as .png, .svg or .pdf")
    add("--checkpoint", metavar="FILE", help="keep the progress here (default: in the user's cache folder)")
    add("--restart", action="store_true", help="start afresh, whatever the checkpoint holds")
    add("-n", dest="processes", metavar="N", type=processes, help="processes to use (default: one per core)")


def _many(metavar: str) -> dict[str, Any]:
    return {"action": "append", "default": [], "metavar": metavar}


def _number(text: str) -> float:
    """NaN if it is none."""
    try:
        return float.fromhex(text) if "0x" in text.lower() else float(text)
    except (ValueError, OverflowError):
        return math.nan


def _count(text: str) -> int:
    if not ((number := _number(text)) >= 1 and number.is_integer()):
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(number)


def _scale(text: str) -> tuple[float, int]:
    scale, zero_point, *more = *map(_number, re.split("[,:]", text)), 0.0
    if math.isnan(scale) or not zero_point.is_integer() or len(more) > 1:
        raise argparse.ArgumentTypeError(
            f"is written SCALE or SCALE,ZERO_POINT, such as 0.05,-3; not {text!r}"
        )
    return scale, int(zero_point)


class _Range(argparse.Action):
    """Takes two words or one. A further one is the operator, whose action is `const`."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        words = [word for value in values for word in re.split("[,:]", value)]
        if len(words) == 3 and namespace.op is None and math.isnan(_number(words[2])):
            namespace.op, self.const.required = words.pop(), False
        limits = tuple(map(_number, words))
        if len(limits) != 2 or any(map(math.isnan, limits)):
            raise argparse.ArgumentError(self, f"takes two numbers, LOW and HIGH, not {' '.join(values)!r}")
        if limits[0] > limits[1]:
            raise argparse.ArgumentError(self, f"LOW ({words[0]}) is above HIGH ({words[1]})")
        namespace.range = limits
