"""Lists the cases of STABLEHLO_REDUCE_WINDOW and REDUCE_WINDOW.

- `window_2x3`, `strides_`, `dilations_`, `base_dilations_`, `padding_`: these are on the axes of a matrix, or
  else on the two before the last.
- `builtin_body`: the body has TFLite's own operator. In `two_bodies`, two nodes differ only in their bodies.
- `fed_init`, `inf-init`, `init_1.5`: the initial value is fed, is -inf, or changes a sum or a product.
  Otherwise it is finite and neutral.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.cases import (
    Case,
    Draw,
    Fill,
    Rng,
    Sample,
    Tag,
    case_of,
    cases_for,
    fixed,
    named,
    one_node,
    sampler,
    table,
    tensor,
)
from harness.cases.extras import constant, not_finite, resized
from harness.cases.fills import ends_and, ordinary
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import CONVERTER_WRITES
from harness.cases.shapes import EVERY_RANK, ROW_LENGTHS
from harness.cases.shared.bodies import ARITHMETIC, BODY, beside_another_body, body, terms
from harness.cases.shared.index_width import BEYOND_16_BITS, PLANE_16
from harness.model import Array, Operation, Shape
from harness.model.graph import is_quantized
from harness.model.limits import limits_of
from harness.ops.reduce_window import REDUCE_WINDOW, STABLEHLO_REDUCE_WINDOW
from harness.ops.shared.indexing import Indexing
from harness.ops.shared.stablehlo import function_of

_BODY_OPTION = "body_subgraph_index"
# The numbers are for the last two axes of a matrix, and else for the two before the last, as in an image.
_FACTORS: Factors = {
    "shape": [(9, 19), (2, 9, 8, 3), (2, 1, 2, 7, 8, 4)],
    "function": ARITHMETIC,
    "window": [(2, 3), (3, 3), (1, 4)],
    "strides": [(1, 1), (2, 2), (3, 1)],
    "dilations": [(1, 1), (2, 1), (1, 2)],
}
_PADDINGS = {"none": (0, 0, 0, 0), "same": (1, 1, 1, 1), "uneven": (2, 0, 1, 3), "negative": (-1, 1, 2, -2)}
_PADDED_FACTORS: Factors = {"padding": [*_PADDINGS], "base_dilations": [(1, 1), (2, 1), (2, 3)]}


def _neutral(function: str) -> Fill:
    """Gives the initial value that changes no result. For floats it is finite, and so no hazard."""

    def fill(draw: Draw) -> Array:
        if function in ("ADD", "MUL") or draw.dtype.kind == "b":
            return np.array(function in ("MUL", "MINIMUM", "ALL"), draw.dtype)
        if draw.dtype.kind == "f":
            return np.array(draw.format.max if function == "MINIMUM" else -draw.format.max)
        return np.array(limits_of(draw.dtype)[function == "MINIMUM"], draw.dtype)

    return fill


def _sample(
    op: Indexing,
    type_name: str,
    shape: Shape,
    function: str,
    window: Shape,
    strides: Shape,
    dilations: Shape,
    padding: Shape = (),
    base_dilations: Shape = (),
) -> Sample:
    x = tensor(type_name, shape, fill=terms(function, math.prod(window)))
    inputs = {"x": x, "init": tensor(type_name, (), fill=_neutral(function), constant=True)}
    if op is REDUCE_WINDOW:
        numbers = {"window": window, "strides": strides, "dilations": dilations}
        inputs |= {name: fixed(each, "int64") for name, each in numbers.items()}
        return one_node(op, inputs, {"reduce_function": function})
    options = {
        "window_dimensions": window,
        "window_strides": strides,
        "base_dilations": base_dilations or (1,) * len(shape),
        "window_dilations": dilations,
        "padding": padding or (0, 0) * len(shape),
        _BODY_OPTION: BODY,
    }
    return one_node(op, inputs, options, subgraphs={BODY: body(function, x)})


def _on_two_axes(
    op: Indexing, type_name: str, shape: Shape, function: str, padding: str = "none", **pairs: Shape
) -> Sample:
    behind = int(len(shape) > 2)
    before = len(shape) - 2 - behind
    numbers = {name: (1,) * before + pair + (1,) * behind for name, pair in pairs.items()}
    ends = (0, 0) * before + _PADDINGS[padding] + (0, 0) * behind
    return _sample(op, type_name, shape, function, padding=ends, **numbers)


def _each_axis(*choices: int, per_axis: int = 1) -> Callable[[Rng, Row], Shape]:
    return lambda rng, row: tuple(rng.choice(choices, per_axis * len(row["shape"])).tolist())


def _window(rng: Rng, row: Row) -> Shape:
    """It fits the input with its dilations, and is longer than 1 on up to two axes."""
    axes = rng.permutation(len(row["shape"]))[:2]
    longest = ((n - 1) // step + 1 for n, step in zip(row["shape"], row["dilations"], strict=True))
    return tuple(min(int(rng.randint(2, 4)), n) if axis in axes else 1 for axis, n in enumerate(longest))


def _functions(type_name: str) -> Sequence[str]:
    return ("ALL", "ANY") if type_name == "bool" else ARITHMETIC[2 * is_quantized(type_name) :]


def _padding(rng: Rng, row: Row) -> Shape:
    """Only where the window is longer than 1, so that few results are nothing but padding."""
    return tuple(int(rng.randint(size)) for size in row["window"] for _ in range(2))


def _base_dilations(rng: Rng, row: Row) -> Shape:
    pairs = zip(row["window"], row["dilations"], strict=True)
    return tuple(int(rng.choice([1, 1, 2])) if size > 1 == step else 1 for size, step in pairs)


_DRAWN: dict[str, Any] = {
    "shape": EVERY_RANK[1:6],
    "function": lambda rng, row: str(rng.choice(_functions(row["type"]))),
    "strides": _each_axis(1, 1, 2),
    "dilations": _each_axis(1, 1, 2),
    "window": _window,
}
_DRAWN_TYPES = [name for name in REDUCE_WINDOW.types if not is_quantized(name)]
sampler(REDUCE_WINDOW, _DRAWN_TYPES, _DRAWN)(_sample)
sampler(
    STABLEHLO_REDUCE_WINDOW, _DRAWN_TYPES, {**_DRAWN, "padding": _padding, "base_dilations": _base_dilations}
)(_sample)


def _starts_from_neutral(node: Operation) -> bool:
    """Only a maximum or a minimum gives one answer however often its initial value counts."""
    neutral = {"ADD": 0, "MUL": 1}.get(function_of(node))
    return neutral is None or bool(np.all(node.inputs[1].data == neutral))


CONVERTER_WRITES.update(
    dict.fromkeys((STABLEHLO_REDUCE_WINDOW.name, REDUCE_WINDOW.name), _starts_from_neutral)
)


def _usual(op: Indexing, type_name: str = "float32", function: str = "MAXIMUM", **changes: Any) -> Sample:
    numbers = {"shape": (2, 9, 8, 3), "window": (2, 3), "strides": (2, 1), "dilations": (2, 1)}
    padded = {"padding": "same", "base_dilations": (1, 2)} if op is STABLEHLO_REDUCE_WINDOW else {}
    row: dict[str, Any] = {**numbers, **padded, **changes}
    return _on_two_axes(op, type_name, function=function, **row)


@cases_for(STABLEHLO_REDUCE_WINDOW, REDUCE_WINDOW)
def window_cases(op: Indexing) -> Iterator[Case]:
    usual, plain = partial(_usual, op), partial(_sample, op, "float32")
    yield from table(op, "float32", _on_two_axes, {**_FACTORS, **(_PADDED_FACTORS if op.has_body else {})})
    for type_name in op.types:
        functions = _functions(type_name)
        for function in functions if type_name in ("float32", "int32", "bool") else functions[::2]:
            yield case_of(f"function_{function}", usual(type_name, function))
    for function in ("ADD", "MAXIMUM", "MINIMUM"):
        special = not_finite(usual(function=function), "x", places=ends_and(24))
        yield from named(special, f"function_{function}")
    yield case_of("overflow", usual("int32", "ADD").change("x", fill=ordinary).tagged(Tag.OVERFLOW))
    yield from named(
        {
            "inf-init": usual().with_tensors(init=fixed(-np.inf, "float32")).tagged(Tag.INF),
            "fed_init": replace(usual().change("init", fill=ordinary, constant=False), runs=4),
            "constant": constant(usual()),
            "resize": resized(usual(), x=[(2, 9, 8, 3), (3, 13, 11, 5), (1, 3, 4, 2)]),
            "sizes": resized(usual(function="ADD"), x=[(1, 4, 4, length) for length in ROW_LENGTHS]),
            "every_axis": plain((4, 5, 7), "ADD", (2, 2, 3), (1, 2, 3), (2, 1, 1)),
            "vector": plain((127,), "MAXIMUM", (5,), (2,), (3,)),
            "long_window": plain((37, 61), "ADD", (1, 60), (1, 1), (1, 1)),
            "empty": resized(usual(), x=[(0, 9, 8, 3)]),
            "window_too_long": plain((3, 5), "MAXIMUM", (1, 4), (1, 2), (1, 2)).tagged(Tag.EMPTY),
            BEYOND_16_BITS: plain(PLANE_16, "MAXIMUM", (2, 2), (40, 9), (2, 1)),
        }
    )
    if not op.has_body:
        for function in ("ADD", "MUL"):  # StableHLO leaves open how often such a value counts
            yield case_of(
                f"function_{function}-init_1.5",
                usual(function=function).with_tensors(init=fixed(1.5, "float32")),
            )
        return
    for function in ARITHMETIC:
        sample = usual(function=function)
        yield case_of(
            f"function_{function}-builtin_body",
            replace(sample, subgraphs={BODY: body(function, sample.tensors["x"], builtin=True)}),
        )
    bitwise = usual("int32", "ALL", window=(1, 2)).with_tensors(init=fixed(-1))
    yield case_of("function_ALL", bitwise)
    yield case_of("two_bodies", beside_another_body(usual(function="ADD"), _BODY_OPTION, "MAXIMUM"))
    yield case_of("cumulative_sum", plain((3, 19), "ADD", (1, 19), (1, 1), (1, 1), (0, 0, 18, 0)))
