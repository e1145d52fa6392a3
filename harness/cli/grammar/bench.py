"""`bench`"""

import argparse
import re
from collections.abc import Callable
from functools import partial

from harness.cli.grammar.shared import add_inputs

_UNITS = {"": 1, "k": 1000, "m": 1000_000, "ki": 1 << 10, "mi": 1 << 20}


def bench(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    many = partial(add, action="append", default=[])
    add("models", metavar="MODEL.tflite", nargs="*", help="models to time")
    many("--op", dest="ops", metavar="OP", help="or this operator alone; repeatable")
    many("--type", "--dtype", dest="types", metavar="T", help="its type; repeatable (default: float32)")
    many(
        "--size",
        "--shape",
        dest="sizes",
        metavar="N",
        type=_shape,
        help="its number of values, such as 256Ki, or its shape, such as 1x56x56x32; repeatable",
    )
    many("--case", dest="cases", metavar="NAME", help="or this case of the suites; * is a wildcard")
    many(
        "--backend",
        dest="entries",
        metavar="B[,KEY=VALUE...][,bare]",
        type=lambda text: ("backend", text),
        help="a name or module:Class, with its options; bare times an interpreter's invoke alone; "
        "repeatable, and the first is the baseline (default: Xnnpack, then CpuAcc)",
    )
    many(
        "--delegate",
        dest="entries",
        metavar="PATH[,KEY=VALUE...][,bare]",
        type=lambda text: ("delegate", text),
        help="an external delegate, with its own options; repeatable",
    )
    many("--backend-option", metavar="KEY=VALUE", help="an option for each backend that has it; repeatable")
    many("--delegate-option", metavar="KEY=VALUE", help="an option for each delegate; repeatable")
    add("--interpreter", metavar="I", help="what loads them: LiteRt (default), TensorFlow or TfliteRuntime")
    add_inputs(parser)
    add("--profile", metavar="P", help="strict, standard or fp16 (default: each backend's own)")
    add("--rounds", metavar="N", type=_at_least(1), default=20, help="turns for each backend (default: 20)")
    add("--warm-up", metavar="N", type=_at_least(5), default=5, help="runs before those (default: 5)")
    add("--timeout", metavar="S", help="seconds for one load or turn (default: 60; for our backends, 600)")
    add("--in-process", action="store_true", help="run every backend in this process, for a profiler")
    add("--json", metavar="FILE", help="write the results to this file")


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", text) or int(text) < least:
            raise argparse.ArgumentTypeError(f"must be a whole number from {least} up, not {text!r}")
        return int(text)

    return number


def _shape(text: str) -> tuple[int, ...]:
    words = re.split("[x,]", text.lower().replace(" ", ""))
    found = [re.fullmatch("([1-9][0-9]{0,17})(ki|mi|k|m|)", word) for word in words]
    if not all(found):
        raise argparse.ArgumentTypeError(
            f"must be a number of values, such as 1000 or 256Ki, or a shape, such as 1x56x56x32; not {text!r}"
        )
    return tuple(int(each[1]) * _UNITS[each[2]] for each in found if each)
