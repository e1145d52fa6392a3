"""Lists the conditions that a node meets, of the sort that kernels and compilers branch on."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from harness.model import Array, Operation, Quantization, Shape, Tensor
from harness.ops.record import OPERATORS


class Kind(StrEnum):
    OPTION = "option"  # an option, or a small operand that acts as one
    SHAPE = "shape"
    OPERAND = "operand"  # where an operand comes from, and its type
    QUANTIZATION = "quantization"
    VALUES = "values"
    CONTEXT = "context"  # what is around the node in its graph, or what the case's name and tags say


class Condition(NamedTuple):
    kind: Kind
    subject: str  # such as `stride_w`, or `axis -1 of input 0`
    holds: object  # such as 2, or `odd`


_SPECIALIZED = (0, 1, 2, 3, 4, 5, 7, 8, 16, 32)  # lengths that have kernels of their own
_WIDTHS = (4, 8, 16)  # of vectors
_THRESHOLDS = (1, 4, 8, 16, 32, 64, 128, 256, 1024, 4096, 1 << 14, 1 << 16)
_OPERANDS = 4  # that are described, of the many that a recurrent layer has
_FEW = 12  # integers, which then act as an option


def _all(kind: Kind, subject: str, facts: Iterable[object]) -> list[Condition]:
    return [Condition(kind, subject, fact) for fact in facts]


def _true(**facts: object) -> list[str]:
    return [name for name, holds in facts.items() if holds]


def _above(number: float, thresholds: Iterable[float] = _THRESHOLDS) -> list[str]:
    return [f"above {threshold}" for threshold in thresholds if number > threshold]


@cache
def _length(n: int) -> list[object]:
    facts: list[object] = [n] if n in _SPECIALIZED else []
    facts += ["odd" if n % 2 else "even"] if n > 1 else []
    for width in _WIDTHS:
        facts.append(f"below {width}" if n < width else f"{'tail after' if n % width else 'whole'} {width}")
    return facts + _above(n)


def _order(a: float, b: float) -> list[str]:
    return ["equal"] if a == b else ["unequal", "less" if a < b else "greater"]


@cache
def _shape(operand: str, shape: Shape, is_data: bool) -> list[Condition]:
    rank = len(shape)
    found = _all(Kind.SHAPE, f"rank of {operand}", [rank, *_above(rank, (2, 4))])
    found += _all(Kind.SHAPE, f"size of {operand}", _length(math.prod(shape)))
    lowest_ranks = {-1: 1, 0: 2, -2: 3, -3: 4} if is_data else {-1: 1, 0: 2}  # so that no axis counts twice
    for axis in (axis for axis, lowest in lowest_ranks.items() if rank >= lowest):
        found += _all(Kind.SHAPE, f"axis {axis} of {operand}", _length(shape[axis]))
    if rank > 2:
        found += _all(Kind.SHAPE, f"height and width of {operand}", _order(*shape[-3:-1]))
    return found


def _number(value: float) -> list[object]:
    exact = [value] if value in (-1, 0, 1, 2, 3, 4) else []
    return [*exact, *_true(negative=value < 0, fraction=0 < abs(value) < 1), *_above(value, (0, 1, 2, 8))]


def _integers(values: Sequence[int], rank: int) -> list[object]:
    """Describes axes, paddings, a permutation or the like."""
    facts: list[object] = [tuple(values)] if len(values) <= 4 and all(abs(v) <= 4 for v in values) else []
    return facts + _true(
        negative=any(v < 0 for v in values),
        zero=0 in values,
        all_equal=len(set(values)) == 1,
        several=len(values) > 1,
        repeated=len(set(values)) < len(values),
        unsorted=list(values) != sorted(values),
        unequal_pairs=list(values[::2]) != list(values[1::2]) and len(values) % 2 == 0,
        last_axis=rank - 1 in values or -1 in values,
        inner_axis=any(0 < v % max(rank, 1) < rank - 1 for v in values),
        first_is_set=any(values[:1]),
        last_is_set=any(values[-1:]),
        above_1=any(abs(v) > 1 for v in values),
    )


def options(node: Operation) -> list[Condition]:
    found, given = [], node.options
    for name, value in given.items():
        if name.endswith(("subgraph_index", "container", "shared_name")) or isinstance(value, bytes):
            continue
        if isinstance(value, bool | str):
            found += _all(Kind.OPTION, name, [value, *_true(set=isinstance(value, str) and value != "NONE")])
        elif isinstance(value, int | float):
            found += _all(Kind.OPTION, name, _number(value))
        elif np.ndim(value) == 1:
            found += _all(Kind.OPTION, name, _integers(list(value), len(node.inputs[0].shape)))
        across = re.sub(r"_h(?=_|$)", "_w", name).replace("height", "width")
        if across != name and across in given:
            found += _all(Kind.OPTION, f"{name} and {across}", _order(value, given[across]))
    return found


def _window(node: Operation, shapes: Sequence[Shape]) -> Iterator[Condition]:
    """How a filter and its stride lie on an image."""
    given = node.options
    if "stride_w" not in given or len(image := shapes[node.data_input]) != 4:
        return
    sides = (given["filter_height"], given["filter_width"]) if "filter_width" in given else shapes[1][1:3]
    yield from _all(Kind.OPTION, "filter", [tuple(sides)] if max(sides) <= 5 else ["large"])
    yield from _all(Kind.OPTION, "filter height and width", _order(*sides))
    for name, side, length in zip("hw", sides, image[1:3], strict=True):
        stride = given[f"stride_{name}"]
        yield from _all(Kind.OPTION, f"filter and stride {name}", _order(side, stride))
        yield from _all(Kind.SHAPE, f"filter and image {name}", _order(side, length))
        yield Condition(Kind.SHAPE, f"the windows fill the image {name}", (length - side) % stride == 0)


def _broadcast(a: Shape, b: Shape) -> list[object]:
    if a == b:
        return ["none"]
    rank = max(len(a), len(b))
    pairs = zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True)
    sides = "".join("=" if m == n else "a" if m == 1 else "b" if n == 1 else "x" for m, n in pairs)
    facts = _true(some=True, of_a="a" in sides, of_b="b" in sides, of_both="a" in sides and "b" in sides)
    return [*facts, f"last {sides[-1]}", f"first {sides[0]}", re.sub(r"(.)\1+", r"\1", sides)]


def shapes(node: Operation, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> list[Condition]:
    found, data = [*_window(node, inputs)], [*inputs, *outputs, ()][node.data_input]
    alike = [shape for x, shape in zip(node.inputs, inputs, strict=True) if not _is_parameter(node, x)]
    for place, shape in enumerate(alike[:2]):
        found += _shape(f"input {place}", shape, place == 0)
    if len(alike) > 1:
        found += _all(Kind.SHAPE, "broadcast", _broadcast(*alike[:2]))
        found += _all(Kind.SHAPE, "ranks of the inputs", _order(*map(len, alike[:2])))
    if outputs and outputs[0] != data:
        found += _shape("the output", outputs[0], False)
    if outputs:
        found += _all(Kind.SHAPE, "input and output", _order(math.prod(data), math.prod(outputs[0])))
    if isinstance(axis := node.options.get("axis"), int) and -len(data) <= axis < len(data):
        found += _all(Kind.OPTION, "place of the axis", _integers([axis], len(data))[1:])
        found += _all(Kind.SHAPE, "length of the axis", _length(data[axis]))
    return found


def _is_parameter(node: Operation, tensor: Tensor) -> bool:
    is_data = tensor is (*node.inputs, *node.outputs)[node.data_input]
    return not is_data and tensor.type in ("int32", "int64") and math.prod(tensor.shape) <= _FEW


def operands(node: Operation) -> list[Condition]:
    found = _all(Kind.OPERAND, "inputs", [min(len(node.inputs), 5)])
    found += _all(Kind.OPERAND, "outputs", [min(len(node.outputs), 5)])
    given = node.spread(node.inputs)
    for position in OPERATORS[node.op].optional_inputs:
        is_given = position < len(given) and given[position] is not None
        found.append(Condition(Kind.OPTION, f"has input {position}", is_given))
    found += _all(Kind.OPERAND, "one tensor twice", _true(so=len({*node.inputs}) < len(node.inputs)))
    found += _all(Kind.OPERAND, "type of the output", [y.type for y in node.outputs[:1]])
    for place, x in enumerate(node.inputs[:_OPERANDS]):
        source = "sparse" if x.sparsity else "fed" if x.data is None else "constant"
        found += _all(Kind.OPERAND, f"source of input {place}", [source])
        found += _all(Kind.OPERAND, f"type of input {place}", [x.type, *_true(blockwise=x.blocks)])
    return found


def quantization(node: Operation) -> list[Condition]:
    named = [
        *((f"input {at}", x) for at, x in enumerate(node.inputs[:2])),
        *(("y", y) for y in node.outputs[:1]),
    ]
    found, whole = [], dict[str, Quantization]()
    for name, tensor in named:
        if not (given := tensor.quantization) or tensor.dtype.kind not in "iu":
            continue
        found += _all(Kind.QUANTIZATION, f"scales of {name}", [len(given.scales) > 1 and f"on {given.axis}"])
        zero, limits = given.zero_points[0], np.iinfo(tensor.dtype)
        facts = [
            *_order(zero, 0),
            *_true(lowest=zero == limits.min, highest=zero == limits.max, odd=zero % 2),
        ]
        found += _all(Kind.QUANTIZATION, f"zero point of {name}", facts)
        whole[name] = given
    for (first, a), (second, b) in combinations(whole.items(), 2):
        ratio = a.scales[0] / b.scales[0]
        far = _true(far_above=ratio > 16, far_below=ratio < 1 / 16, power_of_2=math.frexp(ratio)[0] == 0.5)
        found += _all(Kind.QUANTIZATION, f"scales of {first} and {second}", [*_order(ratio, 1), *far])
        same = a.zero_points[0] == b.zero_points[0]
        found += _all(Kind.QUANTIZATION, f"zero points of {first} and {second}", [same])
    if len(whole) == 3:
        a, b, y = (each.scales[0] for each in whole.values())
        found += _all(
            Kind.QUANTIZATION, "multiplier", _above(a * b / y, (1,)) + _above(y / a / b, (1, 1 << 16))
        )
    return found


def values(node: Operation, known: Sequence[Array | None]) -> list[Condition]:
    """`known` has the values of the inputs that are constant, or that the caller feeds."""
    found = []
    for place, (tensor, x) in enumerate(zip(node.inputs[:_OPERANDS], known, strict=False)):
        if x is None or not x.size or x.dtype.kind not in "iuf":
            continue
        if _is_parameter(node, tensor):
            rank = len(node.inputs[node.data_input].shape)
            found += _all(Kind.OPTION, f"input {place}", _integers(x.ravel().tolist(), rank))
        elif place < 2:
            found += _all(Kind.VALUES, f"input {place}", _range(x, tensor))
    return found


def _range(x: Array, tensor: Tensor) -> list[str]:
    finite: Any = x[np.isfinite(x)] if x.dtype.kind == "f" else x
    if not finite.size:
        return []
    low, high, zero = finite.min().item(), finite.max().item(), 0
    if given := tensor.quantization:
        zero = given.zero_points[0]
    facts = _true(all_negative=high < zero, all_positive=low > zero, both_signs=low < zero < high)
    if x.dtype.kind != "f":
        facts += _true(lowest=low == np.iinfo(x.dtype).min, highest=high == np.iinfo(x.dtype).max)
    return facts if given else facts + _above(max(-low, high), (1, 8, 100, 2048, 65504, 1 << 24, 1 << 32))
