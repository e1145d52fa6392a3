"""Lists the cases of CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV and CONV_3D."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from harness.cases import Case
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for
from harness.cases.shared.products import convolution_forms as forms
from harness.cases.shared.products import layer as schemes
from harness.cases.shared.products.cases import CLAMPS, case, table_cases
from harness.cases.shared.products.layer import FLOAT16, FLOAT32, INT8, INT8_PER_CHANNEL, UINT8, Layer
from harness.cases.shared.products.suite import Layers, extra_cases, shared_cases
from harness.model import Shape
from harness.ops.conv import CONV_2D, CONV_3D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from harness.ops.record import Operator

_PADDINGS = ("SAME", "VALID")
# `images` is (batch, height, width).
_MANY: Factors = {
    "images": [(1, 8, 11), (2, 9, 6), (3, 5, 13), (1, 1, 17), (2, 2, 3)],
    "channels": [(3, 8), (1, 1), (8, 17), (17, 5), (16, 32), (4, 3)],
    "filter": [(3, 3), (1, 1), (2, 3), (5, 5), (1, 4), (4, 1)],
    "stride": [(1, 1), (2, 2), (2, 1), (1, 3), (5, 4)],
    "dilation": [(1, 1), (2, 2), (1, 3), (2, 1)],
    "padding": _PADDINGS,
    "fused": CLAMPS,
}
_FEW: Factors = {
    "images": [(2, 8, 11), (1, 9, 6)],
    "channels": [(3, 17), (16, 8)],
    "filter": [(3, 3), (1, 1), (4, 2)],
    "stride": [(1, 1), (2, 3)],
    "dilation": [(1, 1), (2, 1)],
    "padding": _PADDINGS,
    "fused": ("NONE", "RELU6"),
}
# The depthwise layers of mobile networks, for which kernels have special paths.
_MOBILE: Factors = {
    "images": [(1, 12, 14), (2, 7, 9)],
    "channels": (16, 72),
    "filter": [(3, 3), (5, 5)],
    "stride": [(1, 1), (2, 2)],
    "padding": _PADDINGS,
}
# TFLite's depthwise kernels, and those copied from them, have an inner loop for each such pair.
_MULTIPLIED: Factors = {"channels": (1, 2, 4, 8), "multiplier": (2, 4, 8)}
# Every size of its output is odd, so that a hazard meets the scalar tail of any vector loop.
_USUAL: Row = {
    "images": (3, 5, 9),
    "channels": (5, 19),
    "filter": (2, 3),
    "stride": (2, 1),
    "padding": "SAME",
}
_RESIZED = ((2, 7, 8), (1, 12, 9), (3, 4, 5), (2, 7, 8))


def _options(row: Row) -> dict[str, Any]:
    axes = "dhw"[-len(row["stride"]) :]
    options = {f"stride_{axis}": stride for axis, stride in zip(axes, row["stride"], strict=True)}
    options |= {
        f"dilation_{axis}_factor": each for axis, each in zip(axes, row.get("dilation", ()), strict=False)
    }
    return {**options, "padding": row["padding"]}


def _inputs(row: Row, channels: int) -> tuple[Shape, ...]:
    return tuple((*images, channels) for images in row.get("runs", [row["images"]] * 2))


def _fits(row: Row) -> bool:
    axes = zip(row["images"][1:], row["filter"], row["dilation"], strict=True)
    return row["padding"] == "SAME" or all((taps - 1) * dilation < size for size, taps, dilation in axes)


def _form(layer_of: Callable[[Row], Layer], form: forms.Form) -> Layer:
    images, channels, taps, stride, padding, *rest = form
    row = {"images": images, "channels": channels, "filter": taps, "stride": stride, "padding": padding}
    row |= rest[0] if rest else {}
    layer = layer_of(row).with_options(fused_activation_function=row.get("fused", "NONE"))
    return replace(layer, fed=(*layer.fed, "weights")) if row.get("fed_weights") else layer


def _layers(
    layer_of: Callable[[Row], Layer], usual: Row, long: Row, large: Row, table: Mapping[str, forms.Form]
) -> Layers:
    changes: dict[str, Row] = {
        "large_tensor": large,
        "empty": {"images": (0, *usual["images"][1:])},
        "resize": {"runs": [(*images, *usual["images"][3:]) for images in _RESIZED]},
    }
    others = {words: layer_of({**usual, **change}) for words, change in changes.items()}
    small = (2,) * (len(usual["images"]) - 2)
    wide = (3, 261) if isinstance(usual["channels"], tuple) else 261
    many = layer_of({**usual, "images": (1, *small, 3), "channels": wide})
    shaped = {name: _form(layer_of, form) for name, form in table.items()}
    plain, turns = shaped.pop("plain"), [shaped.pop(f"turn_{each}") for each in range(4)]
    extents = {"many_channels": many, "tall": shaped.pop("tall"), "wide": shaped.pop("wide")}
    return Layers(layer_of(usual), layer_of({**usual, **long}), others, extents, plain, turns, shaped)


def _conv_2d(row: Row) -> Layer:
    (depth, width), groups = row["channels"], row.get("groups", 1)  # the channels of one group
    return Layer(
        "CONV_2D", _inputs(row, depth * groups), (width * groups, *row["filter"], depth), _options(row)
    )


@cases_for(CONV_2D)
def conv_2d(_: Operator) -> Iterator[Case]:
    main = INT8_PER_CHANNEL, UINT8, schemes.INT16_PER_CHANNEL, schemes.DYNAMIC_PER_CHANNEL
    few = FLOAT16, INT8, *main[1:], schemes.DYNAMIC, schemes.INT4, schemes.INT32_SUMS
    rare = schemes.INT16, schemes.INT64_SUMS, schemes.INT32_BIAS, schemes.INT16_INT4, schemes.DYNAMIC_INT4
    grouped = {"groups": (2, 3), **_FEW, "channels": [(1, 2), (4, 17), (3, 1)], "filter": [(3, 2), (1, 1)]}
    long = {"images": (1, 3, 4), "channels": (701, 6)}
    # Enough channels and tiles for GPU delegates to choose Winograd's method.
    large = {"images": (1, 45, 47), "channels": (32, 33), "filter": (3, 3), "stride": (1, 1)}
    yield from table_cases("CONV_2D", [FLOAT32, INT8_PER_CHANNEL], _conv_2d, _MANY, _fits)
    yield from table_cases("CONV_2D", few, _conv_2d, _FEW, _fits)
    yield from table_cases("CONV_2D", [FLOAT32, INT8_PER_CHANNEL], _conv_2d, grouped, _fits)
    layers = _layers(_conv_2d, _USUAL, long, large, forms.CONV_2D)
    yield from shared_cases(layers, main, rare)
    yield from extra_cases(layers, [INT8, schemes.INT4, schemes.DYNAMIC])
    for depth in (4, 17):  # its transforms cost more than it saves on fewer channels
        layer = _conv_2d({**_USUAL, **large, "images": (2, 9, 14), "channels": (depth, 8)})
        yield case(layer, FLOAT32, f"winograd-channels_{depth}x8")
    yield from (case(_conv_2d({**_USUAL, "groups": 2}), scheme, "groups_2") for scheme in few)


def _depthwise(row: Row) -> Layer:
    multiplier = row.get("multiplier", 1)
    weights = (1, *row["filter"], row["channels"] * multiplier)
    options = {**_options(row), "depth_multiplier": multiplier}
    return Layer("DEPTHWISE_CONV_2D", _inputs(row, row["channels"]), weights, options)


@cases_for(DEPTHWISE_CONV_2D)
def depthwise_conv_2d(_: Operator) -> Iterator[Case]:
    op, usual = "DEPTHWISE_CONV_2D", {**_USUAL, "channels": 19}
    main = INT8_PER_CHANNEL, UINT8, schemes.INT16_PER_CHANNEL, schemes.DYNAMIC_PER_CHANNEL
    many = {**_MANY, "channels": (3, 1, 8, 17, 36), "multiplier": (1, 2, 3, 8)}
    few = {**_FEW, "channels": (3, 24), "multiplier": (1, 3)}
    long = {"images": (1, 41, 44), "channels": 6, "filter": (39, 43), "stride": (1, 1), "padding": "VALID"}
    large = {"images": (1, 45, 47), "channels": 35, "filter": (3, 3), "stride": (1, 1)}
    yield from table_cases(op, [FLOAT32, INT8_PER_CHANNEL], _depthwise, many, _fits)
    yield from table_cases(op, [FLOAT16, INT8, *main[1:]], _depthwise, few, _fits)
    yield from table_cases(op, [FLOAT32, INT8_PER_CHANNEL, UINT8], _depthwise, _MOBILE, topic="mobile")
    small = {"images": (1, 3, 7), "filter": (2, 3), "stride": (1, 1), "padding": "SAME"}
    yield from table_cases(
        op, [FLOAT32, INT8_PER_CHANNEL, UINT8], lambda row: _depthwise({**small, **row}), _MULTIPLIED
    )
    layers = _layers(_depthwise, usual, long, large, forms.DEPTHWISE_CONV_2D)
    yield from shared_cases(layers, main, [schemes.INT16, schemes.INT4])
    yield from extra_cases(layers, [INT8, schemes.INT4])


def _transposed(row: Row) -> Layer:
    """`images` is the input. Of the output sizes that give it, `extra` takes the largest."""
    depth, width = row["channels"]

    def output(shape: Shape) -> Shape:
        reach = row["filter"] if row["padding"] == "VALID" else (1, 1)
        sizes = (
            (size - 1) * stride + taps + (stride - 1) * row.get("extra", True)
            for size, stride, taps in zip(shape[1:3], row["stride"], reach, strict=True)
        )
        return (shape[0], *sizes, width)

    inputs = _inputs(row, depth)
    fed = ("x", "output_shape") if "runs" in row else ("x",)
    weights, bias = (width, *row["filter"], depth), "given" if row.get("bias", True) else "absent"
    return Layer("TRANSPOSE_CONV", inputs, weights, _options(row), bias, fed, tuple(map(output, inputs)))


@cases_for(TRANSPOSE_CONV)
def transpose_conv(_: Operator) -> Iterator[Case]:
    op, usual = "TRANSPOSE_CONV", {**_USUAL, "images": (3, 3, 5), "filter": (3, 2), "extra": False}
    main = INT8_PER_CHANNEL, UINT8, schemes.INT16_PER_CHANNEL, schemes.DYNAMIC_PER_CHANNEL
    rare = INT8, schemes.INT16, schemes.INT32_SUMS, schemes.INT64_SUMS, schemes.INT32_BIAS, schemes.DYNAMIC
    both: Factors = {"padding": _PADDINGS, "extra": (True, False), "bias": (True, False)}
    many: Factors = {
        "images": [(1, 4, 5), (2, 3, 2), (3, 1, 7), (1, 1, 1)],
        "channels": [(3, 8), (1, 1), (8, 17), (17, 5)],
        "filter": [(3, 3), (2, 2), (4, 4), (1, 1), (5, 2)],
        "stride": [(2, 2), (1, 1), (1, 2), (3, 2), (4, 5)],
        **both,
        "fused": CLAMPS,
    }
    few = {name: values[:2] for name, values in many.items()} | {
        "filter": [(3, 3), (2, 5)],
        "stride": [(2, 2), (3, 1)],
        "channels": [(3, 17), (16, 8)],
        "fused": ("NONE", "RELU6"),
    }
    long = {"images": (1, 2, 3), "channels": (1401, 6)}
    large = {"images": (1, 23, 25), "channels": (16, 17), "stride": (2, 2)}
    yield from table_cases(op, [FLOAT32, INT8_PER_CHANNEL], _transposed, many)
    yield from table_cases(op, [FLOAT16, *main[1:]], _transposed, few)
    yield from shared_cases(_layers(_transposed, usual, long, large, forms.TRANSPOSE_CONV), main, rare)


def _conv_3d(row: Row) -> Layer:
    depth, width = row["channels"]
    return Layer("CONV_3D", _inputs(row, depth), (*row["filter"], depth, width), _options(row))


@cases_for(CONV_3D)
def conv_3d(_: Operator) -> Iterator[Case]:
    table: Factors = {
        "images": [(1, 5, 6, 7), (2, 6, 3, 5), (2, 1, 4, 9)],
        "channels": [(3, 8), (1, 1), (9, 17)],
        "filter": [(3, 3, 3), (1, 1, 1), (2, 3, 1), (1, 2, 4)],
        "stride": [(1, 1, 1), (2, 1, 3), (1, 3, 2), (3, 2, 1)],
        "dilation": [(1, 1, 1), (2, 1, 1), (1, 2, 3)],
        "padding": _PADDINGS,
        "fused": CLAMPS,
    }
    usual = {**_USUAL, "images": (1, 5, 3, 5), "filter": (2, 1, 3), "stride": (2, 1, 1)}
    long = {"images": (1, 2, 2, 3), "channels": (701, 6)}
    large = {"images": (1, 13, 17, 19), "channels": (4, 17)}
    halves = {name: values[::2] for name, values in table.items()} | {"padding": _PADDINGS}
    yield from table_cases("CONV_3D", [FLOAT32], _conv_3d, table, _fits)
    yield from table_cases("CONV_3D", [FLOAT16], _conv_3d, halves, _fits)
    yield from shared_cases(_layers(_conv_3d, usual, long, large, forms.CONV_3D), ())
