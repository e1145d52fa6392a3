"""Lists the cases of the convolutions in two and three dimensions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from harness.cases import Case, cases_for, named
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import CONVERTER_WRITES
from harness.cases.shapes import IMAGE_FACTORS
from harness.cases.shared.index_width import (
    BEYOND_24_BITS,
    BEYOND_31_BITS,
)
from harness.cases.shared.products import layer as storages
from harness.cases.shared.products.layer import CLAMPS, FLOAT16, FLOAT32, INT8, INT8_PER_CHANNEL, UINT8, Layer
from harness.cases.shared.products.samples import (
    PART_TILES,
    fast_path_cases,
    large_count_cases,
    layer_sample,
    register_sampler,
    table_cases,
)
from harness.cases.shared.products.suite import Layers, extra_cases, shared_cases
from harness.model import Operation, Shape
from harness.ops.conv import CONV_2D, CONV_3D, CONV_3D_TRANSPOSE, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from harness.ops.record import Operator
from harness.ops.shared.windows import slide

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
# On a short axis only one tap ever meets the image, and on a long one all do.
_SHORT_AXES: Factors = {
    "images": [(1, 3, 14), (2, 13, 4), (1, 4, 4)],
    "filter": [(3, 3), (5, 5)],
    "stride": [(1, 1), (2, 2)],
}
_SHORT_AXES_3D: Factors = {
    "images": [(1, 3, 9, 9), (1, 9, 3, 9), (1, 9, 9, 3)],
    "filter": [(3, 3, 3)],
    "stride": [(1, 1, 1), (2, 2, 2)],
}
# Every size of its output is odd, so that a hazard meets the scalar tail of any vector loop.
_USUAL: Row = {
    "images": (3, 5, 9),
    "channels": (5, 19),
    "filter": (2, 3),
    "stride": (2, 1),
    "padding": "SAME",
}
_RESIZED = ((2, 7, 8), (1, 12, 9), (3, 4, 5), (2, 7, 8))
_MAIN = INT8_PER_CHANNEL, UINT8, storages.INT16_PER_CHANNEL, storages.DYNAMIC_PER_CHANNEL
# What the samplers draw from. `units` counts the output's channels.
_DRAWN: Factors = {
    "shape": [(*images, depth) for images in _MANY["images"] for depth in (1, 3, 8)],
    "units": (1, 3, 4, 8, 17),
    "filter": [(1, 1), (3, 3), *_MANY["filter"]],
    "stride": [(1, 1), (1, 1), *_MANY["stride"][:4]],
    "dilation": [(1, 1), (1, 1), *_MANY["dilation"]],
    "padding": _PADDINGS,
    "fused": ("NONE", "NONE", *CLAMPS),
}

# A form is a layer of real networks, for which kernels have special paths, or has sizes around their blocks.
# It is the images, the channels, the filter, the stride, the padding, and perhaps more of a table's row.
# Those up to `wide` are for the cases about something else; see `Layers`.
_Form: TypeAlias = tuple[Any, ...]
_1, _2, _3 = (1, 1), (2, 2), (3, 3)
_RELU, _RELU6, _UNIT = ({"fused": name} for name in ("RELU", "RELU6", "RELU_N1_TO_1"))
# With a stride of 2 these need other padding. The second needs more room, and the third just as much.
_REPADDED = {"runs": [(1, 4, 5), (2, 9, 8), (2, 8, 9), (1, 3, 4)]}
_WIDTHS = {"runs": [(1, 1, width) for width in storages.REMAINDERS]}

# A fast path takes most options at their plainest. So the tables of strength 4 keep to square strides, with
# no dilation or multiplier, and tables of strength 3 cross those. `depth` and `units` count the channels.
_PLAIN: Factors = {"stride": (_1, _2), "padding": _PADDINGS, **IMAGE_FACTORS, "fused": ("NONE", "RELU6")}
_UNEVEN: Factors = {"stride": (_1, _2, (1, 2)), "dilation": (_1, _2), "padding": _PADDINGS}
_CONV_2D_PATHS: Factors = {
    "filter": (_1, _3, (5, 5), (1, 3)),
    "depth": (1, 3, 4, 8, 16, 17),
    "units": (1, 4, 15, 16),
    **_PLAIN,
}
_CONV_2D_FEWER_PATHS: Factors = {"filter": (_1, _3), "depth": (3, 8, 16), "units": (5, 16), **_PLAIN}
_CONV_2D_TILES: Factors = {"filter": (_1, _3), "depth": (3, 8, 12), "units": PART_TILES, **_PLAIN}
_CONV_2D_UNEVEN_PATHS: Factors = {
    "filter": (_1, _2, _3, (3, 1)),
    "depth": (2, 7, 12, 32),
    "units": (2, 8, 9),
    **_UNEVEN,
    **IMAGE_FACTORS,
}
# Images of one row, as in audio models.
_ROW: Factors = {
    "filter": ((1, 3), (1, 4), (1, 5)),
    "depth": (3, 4, 16),
    "stride": (_1, (1, 2)),
    "dilation": (_1, (1, 2)),
    "padding": _PADDINGS,
    "width": (16, 19),
    "batch": (1, 2),
}
_DEPTHWISE_PATHS: Factors = {"filter": (_3, (5, 5), (1, 3)), "depth": (1, 3, 4, 8, 16, 17, 24, 32), **_PLAIN}
_DEPTHWISE_FEWER_PATHS: Factors = {"filter": (_3, (5, 5)), "depth": (3, 8, 16), **_PLAIN}
_DEPTHWISE_TILES: Factors = {"filter": (_3, (5, 5)), "depth": (12, 20, 34, 40), **_PLAIN}
_DEPTHWISE_UNEVEN_PATHS: Factors = {
    "multiplier": (1, 2, 4, 8),
    "depth": (1, 3, 8, 16),
    "filter": (_1, _2, _3),
    **_UNEVEN,
    **IMAGE_FACTORS,
}


def _with_images(layer_of: Callable[[Row], Layer], row: Row) -> Layer:
    """Makes the layer for a row of a table of fast paths."""
    images = row["batch"], row.get("height", 1), row["width"]
    channels = (row["depth"], row["units"]) if "units" in row else row["depth"]
    return layer_of({**row, "images": images, "channels": channels})


def _options(row: Row) -> dict[str, Any]:
    axes = "dhw"[-len(row["stride"]) :]
    options = {f"stride_{axis}": stride for axis, stride in zip(axes, row["stride"], strict=True)}
    options |= {
        f"dilation_{axis}_factor": each for axis, each in zip(axes, row.get("dilation", ()), strict=False)
    }
    return {**options, "padding": row["padding"]}


def _inputs(row: Row, channels: int) -> tuple[Shape, ...]:
    return tuple((*images, channels) for images in row.get("runs", [row["images"]]))


def _fits(row: Row) -> bool:
    axes = zip(row["images"][1:], row["filter"], row["dilation"], strict=True)
    return row["padding"] == "SAME" or all((taps - 1) * dilation < size for size, taps, dilation in axes)


def _form(layer_of: Callable[[Row], Layer], form: _Form) -> Layer:
    images, channels, taps, stride, padding, *rest = form
    row = {"images": images, "channels": channels, "filter": taps, "stride": stride, "padding": padding}
    row |= rest[0] if rest else {}
    layer = layer_of(row).with_options(fused_activation_function=row.get("fused", "NONE"))
    return replace(layer, fed=(*layer.fed, "weights")) if row.get("fed_weights") else layer


def _far_taps(op: Operator, layer_of: Callable[[Row], Layer], channels: Any) -> Iterator[Case]:
    """The dilation is as long as one axis of the image or longer, as in an atrous pyramid."""
    factors = _SHORT_AXES_3D if op is CONV_3D else _SHORT_AXES
    usual = {"channels": channels, "padding": "SAME", "dilation": (4,) * len(factors["stride"][0])}
    common = [FLOAT32] if op is CONV_3D else [FLOAT32, INT8_PER_CHANNEL]
    return table_cases(
        op, common, lambda row: layer_of({**usual, **row}), factors, prefix="far_taps", strength=3
    )


def _layers(
    layer_of: Callable[[Row], Layer], usual: Row, long: Row, large: Row, table: Mapping[str, _Form]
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


_CONV_2D_FORMS: dict[str, _Form] = {
    "plain": ((1, 7, 11), (10, 35), _1, _1, "VALID"),
    "turn_0": ((5, 4, 6), (3, 15), _3, _2, "SAME"),
    "turn_1": ((1, 6, 7), (18, 12), _1, (1, 2), "SAME"),
    "turn_2": ((17, 7, 1), (11, 10), _3, (2, 1), "SAME"),
    "turn_3": ((2, 7, 8), (4, 21), (5, 5), _2, "SAME"),
    "tall": ((1, 263, 2), (7, 7), (5, 1), (2, 1), "SAME"),
    "wide": ((1, 2, 131), (6, 14), (1, 7), (2, 1), "SAME"),
    "blocks_and_tails": ((1, 5, 7), (37, 43), _3, _1, "SAME"),
    "whole_blocks": ((1, 4, 4), (64, 128), _1, _1, "SAME", _RELU),
    "stem_3x3": ((1, 12, 16), (3, 32), _3, _2, "SAME", _RELU6),
    "stem_7x7": ((1, 13, 10), (3, 16), (7, 7), _2, "SAME"),
    "stem_11x11": ((1, 19, 23), (1, 8), (11, 11), (4, 4), "VALID"),
    "patches": ((2, 8, 12), (4, 24), (4, 4), (4, 4), "VALID"),
    "body_3x3": ((1, 6, 6), (16, 16), _3, _1, "VALID", _RELU),
    "shortcut": ((2, 6, 7), (32, 64), _1, _2, "SAME"),
    "one_pixel": ((1, 1, 1), (256, 65), _1, _1, "VALID"),
    "whole_image": ((2, 3, 3), (6, 10), _3, _1, "VALID"),
    "sequence": ((1, 1, 37), (12, 20), (1, 9), (1, 2), "SAME", _UNIT),
    "atrous": ((1, 13, 15), (8, 8), _3, _1, "SAME", {"dilation": (6, 5)}),
    "strided_and_dilated": ((1, 11, 13), (2, 7), _3, (2, 3), "SAME", {"dilation": (3, 2)}),
    "groups_8": ((1, 4, 5), (4, 4), _3, _1, "SAME", {"groups": 8, "dilation": (1, 2)}),
    "groups_3": ((2, 3, 4), (8, 5), _1, _1, "VALID", {"groups": 3, **_RELU6}),
    "remainders": ((), (8, 9), _1, _1, "VALID", _WIDTHS),
    "fed_weights": ((1, 3, 4), (16, 8), _1, _1, "VALID", {"fed_weights": True}),
    "resized": ((), (4, 8), _3, _2, "SAME", _REPADDED),
    "1024_channels": ((1, 1, 2), (6, 1030), _1, _1, "VALID"),
    "4096_terms": ((1, 2, 2), (4111, 17), _1, _1, "VALID"),  # and more than 65,536 weights
    "65536_rows": ((1, 63, 1043), (1, 1), (1, 2), _1, "SAME"),
}


def _conv_2d(row: Row) -> Layer:
    (depth, width), groups = row["channels"], row.get("groups", 1)  # the channels of one group
    return Layer(
        CONV_2D, _inputs(row, depth * groups), (width * groups, *row["filter"], depth), _options(row)
    )


@cases_for(CONV_2D)
def conv_2d(op: Operator) -> Iterator[Case]:
    few = FLOAT16, INT8, *_MAIN[1:], storages.DYNAMIC, storages.INT4, storages.INT32_SUMS
    rare = (
        storages.INT16,
        storages.INT64_SUMS,
        storages.INT32_BIAS,
        storages.INT16_INT4,
        storages.DYNAMIC_INT4,
    )
    grouped = {"groups": (2, 3), **_FEW, "channels": [(1, 2), (4, 17), (3, 1)], "filter": [(3, 2), (1, 1)]}
    long = {"images": (1, 3, 4), "channels": (701, 6)}
    # Enough channels and tiles for GPU delegates to choose Winograd's method.
    large = {"images": (1, 45, 47), "channels": (32, 33), "filter": (3, 3), "stride": (1, 1)}
    yield from table_cases(op, [FLOAT32, INT8_PER_CHANNEL], _conv_2d, _MANY, _fits)
    yield from table_cases(op, few, _conv_2d, _FEW, _fits)
    yield from table_cases(op, [FLOAT32, INT8_PER_CHANNEL], _conv_2d, grouped, _fits)
    layers = _layers(_conv_2d, _USUAL, long, large, _CONV_2D_FORMS)
    yield from shared_cases(layers, _MAIN, rare)
    yield from extra_cases(layers, [INT8, storages.INT4, storages.DYNAMIC])
    for depth in (4, 17):  # its transforms cost more than it saves on fewer channels
        layer = _conv_2d({**_USUAL, **large, "images": (2, 9, 14), "channels": (depth, 8)})
        yield from named({f"winograd-channels_{depth}x8": layer_sample(layer, FLOAT32)})
    for storage in few:
        yield from named({"groups_2": layer_sample(_conv_2d({**_USUAL, "groups": 2}), storage)}, storage.word)
    yield from _far_taps(op, _conv_2d, (4, 5))
    layer_of, common = partial(_with_images, _conv_2d), (FLOAT32, INT8_PER_CHANNEL)
    yield from fast_path_cases(op, common, layer_of, _CONV_2D_PATHS, 4)
    yield from fast_path_cases(op, common, layer_of, _CONV_2D_UNEVEN_PATHS, 3)
    yield from fast_path_cases(op, common, layer_of, _CONV_2D_TILES, 3)
    yield from fast_path_cases(op, common, layer_of, {**_ROW, "units": (3, 8)}, 3)
    yield from fast_path_cases(op, [INT8, *_MAIN[1:]], layer_of, _CONV_2D_FEWER_PATHS, 3)
    # These count the elements of all windows together, which is the size of the im2col matrix.
    yield from large_count_cases(
        common, {BEYOND_24_BITS: _form(_conv_2d, ((1, 259, 263), (32, 3), _3, _1, "SAME"))}
    )
    # In float32 such a matrix would take 8 GB.
    widest = _form(_conv_2d, ((1, 259, 263), (128, 2), (15, 17), _1, "SAME"))
    yield from large_count_cases([INT8_PER_CHANNEL], {BEYOND_31_BITS: widest})


_DEPTHWISE_CONV_2D_FORMS: dict[str, _Form] = {
    "plain": ((1, 8, 13), 35, (2, 3), _1, "VALID"),
    "turn_0": ((5, 4, 6), 15, _3, _2, "SAME"),
    "turn_1": ((1, 6, 7), 6, (3, 2), (1, 2), "SAME", {"multiplier": 2}),
    "turn_2": ((17, 7, 1), 10, _3, _1, "SAME"),
    "turn_3": ((2, 7, 8), 5, (5, 5), _2, "SAME", {"multiplier": 4}),
    "tall": ((1, 263, 2), 7, (5, 1), (2, 1), "SAME"),
    "wide": ((1, 2, 131), 14, (1, 7), (2, 1), "SAME"),
    "blocks_and_tails": ((1, 5, 7), 75, _3, _1, "SAME"),
    "whole_blocks": ((1, 8, 8), 128, _3, _2, "SAME", _RELU6),
    "unpadded": ((2, 7, 10), 8, _3, _2, "VALID", _RELU),
    "body_5x5": ((1, 8, 6), 12, (5, 5), _2, "SAME"),
    "body_7x7": ((1, 8, 9), 20, (7, 7), _1, "SAME"),
    "scaling": ((1, 3, 5), 4, _1, _1, "VALID", {"multiplier": 4}),
    "spectrogram": ((1, 13, 10), 1, (10, 8), _2, "SAME", {"multiplier": 8, **_RELU}),
    "multiplier_33": ((1, 3, 4), 2, _2, _1, "SAME", {"multiplier": 33}),
    "whole_image": ((2, 3, 3), 10, _3, _1, "VALID"),
    "sequence": ((1, 1, 37), 12, (1, 15), (1, 4), "SAME", _UNIT),
    "atrous": ((1, 13, 15), 8, _3, _1, "SAME", {"dilation": (6, 5)}),
    "strided_and_dilated": ((1, 11, 13), 2, _3, (2, 3), "SAME", {"dilation": (3, 2)}),
    "fed_weights": ((1, 4, 4), 16, _3, _1, "SAME", {"fed_weights": True}),
    "remainders": ((), 17, _3, _1, "SAME", {"runs": [(1, 2, width) for width in storages.REMAINDERS]}),
    "resized": ((), 8, _3, _2, "SAME", _REPADDED),
    "1024_channels": ((1, 2, 3), 1030, _2, _1, "VALID"),
    "65536_rows": ((1, 63, 1043), 1, (1, 2), _1, "SAME"),
}


def _depthwise(row: Row) -> Layer:
    multiplier = row.get("multiplier", 1)
    weights = (1, *row["filter"], row["channels"] * multiplier)
    options = {**_options(row), "depth_multiplier": multiplier}
    return Layer(DEPTHWISE_CONV_2D, _inputs(row, row["channels"]), weights, options)


@cases_for(DEPTHWISE_CONV_2D)
def depthwise_conv_2d(op: Operator) -> Iterator[Case]:
    usual = {**_USUAL, "channels": 19}
    many = {**_MANY, "channels": (3, 1, 8, 17, 36), "multiplier": (1, 2, 3, 8)}
    few = {**_FEW, "channels": (3, 24), "multiplier": (1, 3)}
    long = {"images": (1, 41, 44), "channels": 6, "filter": (39, 43), "stride": (1, 1), "padding": "VALID"}
    large = {"images": (1, 45, 47), "channels": 35, "filter": (3, 3), "stride": (1, 1)}
    yield from table_cases(op, [FLOAT32, INT8_PER_CHANNEL], _depthwise, many, _fits)
    yield from table_cases(op, [FLOAT16, INT8, *_MAIN[1:]], _depthwise, few, _fits)
    yield from table_cases(op, [FLOAT32, INT8_PER_CHANNEL, UINT8], _depthwise, _MOBILE, prefix="mobile")
    small = {"images": (1, 3, 7), "filter": (2, 3), "stride": (1, 1), "padding": "SAME"}
    yield from table_cases(
        op, [FLOAT32, INT8_PER_CHANNEL, UINT8], lambda row: _depthwise({**small, **row}), _MULTIPLIED
    )
    # As many as the largest image models have, which is more than a kernel's fixed buffer may hold.
    widest = _depthwise({**small, "images": (1, 2, 2), "channels": 8259, "filter": _2})
    yield from named({"8192_channels": layer_sample(widest, FLOAT32)})
    layers = _layers(_depthwise, usual, long, large, _DEPTHWISE_CONV_2D_FORMS)
    yield from shared_cases(layers, _MAIN, [storages.INT16, storages.INT4])
    yield from extra_cases(layers, [INT8, storages.INT4])
    yield from _far_taps(op, _depthwise, 8)
    layer_of, common = partial(_with_images, _depthwise), (FLOAT32, INT8_PER_CHANNEL)
    yield from fast_path_cases(op, common, layer_of, _DEPTHWISE_PATHS, 4)
    yield from fast_path_cases(op, common, layer_of, _DEPTHWISE_UNEVEN_PATHS, 3)
    yield from fast_path_cases(op, common, layer_of, _DEPTHWISE_TILES, 3)
    yield from fast_path_cases(op, common, layer_of, _ROW, 3)
    yield from fast_path_cases(op, [INT8, *_MAIN[1:]], layer_of, _DEPTHWISE_FEWER_PATHS, 3)


_TRANSPOSED: Factors = {"padding": _PADDINGS, "extra": (True, False), "bias": (True, False)}
_TRANSPOSE_CONV_PATHS: Factors = {
    "filter": (_2, _3, (4, 4)),
    "depth": (3, 8, 16),
    "units": (1, 4, 16, 17),
    **_PLAIN,
    "height": (4, 3),
    "width": (4, 5),
    **_TRANSPOSED,
}
_TRANSPOSE_CONV_FEWER_PATHS: Factors = {**_TRANSPOSE_CONV_PATHS, "depth": (3, 16), "units": (3, 8)}
_TRANSPOSE_CONV_FORMS: dict[str, _Form] = {
    "plain": ((1, 7, 11), (10, 35), _1, _1, "VALID"),
    "turn_0": ((5, 2, 3), (3, 15), (4, 4), _2, "SAME"),
    "turn_1": ((1, 4, 3), (18, 12), _2, (1, 2), "VALID"),
    "turn_2": ((17, 5, 1), (11, 10), _3, _1, "SAME"),
    "turn_3": ((2, 3, 4), (4, 21), (5, 5), (2, 3), "SAME"),
    "tall": ((1, 131, 2), (7, 7), (5, 1), (2, 1), "SAME"),
    "wide": ((1, 2, 131), (6, 14), (1, 7), (2, 1), "SAME"),
    "blocks_and_tails": ((1, 3, 3), (75, 43), _3, _2, "SAME"),
    "whole_blocks": ((1, 2, 2), (32, 128), _2, _2, "SAME", _RELU),
    "upsampling_2x2": ((2, 3, 4), (8, 4), _2, _2, "VALID", {"extra": False}),
    "upsampling_4x4": ((1, 4, 5), (16, 3), (4, 4), _2, "SAME", _RELU6),
    "upsampling_8_times": ((1, 2, 3), (2, 2), (16, 16), (8, 8), "SAME"),
    "from_one_pixel": ((2, 1, 1), (100, 16), (4, 4), _1, "VALID"),
    "sequence": ((1, 1, 19), (12, 20), (1, 7), (1, 3), "SAME", _UNIT),
    "gaps": ((1, 3, 2), (3, 5), (1, 2), (2, 4), "VALID"),
    "fed_weights": ((1, 3, 4), (16, 8), _2, _2, "VALID", {"fed_weights": True}),
    "1024_channels": ((1, 1, 2), (6, 1030), _1, _1, "VALID"),
    "4096_terms": ((1, 2, 2), (4111, 17), _1, _1, "VALID"),
    "65536_rows": ((1, 63, 523), (1, 1), (1, 2), (1, 2), "SAME"),
}


def _outputs(row: Row) -> tuple[Shape, ...]:
    """Gives outputs for a transposed layer whose input is `images`. `extra` takes the largest that fit."""
    axes = list(zip(row["stride"], row["filter"], row.get("dilation", (1, 1, 1)), strict=False))

    def output(shape: Shape) -> Shape:
        sizes = (
            (size - 1) * stride
            + 1
            + (taps - 1) * dilation * (row["padding"] == "VALID")
            + (stride - 1) * row.get("extra", True)
            for size, (stride, taps, dilation) in zip(shape[1:-1], axes, strict=True)
        )
        return (shape[0], *sizes, shape[-1])

    return tuple(map(output, _inputs(row, row["channels"][1])))


def _transposed(row: Row) -> Layer:
    depth, width = row["channels"]
    weights, bias = (width, *row["filter"], depth), "given" if row.get("bias", True) else "absent"
    return Layer(TRANSPOSE_CONV, _inputs(row, depth), weights, _options(row), bias, outputs=_outputs(row))


@cases_for(TRANSPOSE_CONV)
def transpose_conv(op: Operator) -> Iterator[Case]:
    usual = {**_USUAL, "images": (3, 3, 5), "filter": (3, 2), "extra": False}
    rare = (
        INT8,
        storages.INT16,
        storages.INT32_SUMS,
        storages.INT64_SUMS,
        storages.INT32_BIAS,
        storages.DYNAMIC,
    )
    many: Factors = {
        "images": [(1, 4, 5), (2, 3, 2), (3, 1, 7), (1, 1, 1)],
        "channels": [(3, 8), (1, 1), (8, 17), (17, 5)],
        "filter": [(3, 3), (2, 2), (4, 4), (1, 1), (5, 2)],
        "stride": [(2, 2), (1, 1), (1, 2), (3, 2), (4, 5)],
        **_TRANSPOSED,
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
    yield from table_cases(op, [FLOAT16, *_MAIN[1:]], _transposed, few)
    yield from shared_cases(_layers(_transposed, usual, long, large, _TRANSPOSE_CONV_FORMS), _MAIN, rare)
    layer_of = partial(_with_images, _transposed)
    yield from fast_path_cases(op, [FLOAT32, INT8_PER_CHANNEL], layer_of, _TRANSPOSE_CONV_PATHS, 4)
    tiles = {**_TRANSPOSE_CONV_PATHS, "depth": (8, 12), "units": PART_TILES}
    yield from fast_path_cases(op, [FLOAT32, INT8_PER_CHANNEL], layer_of, tiles, 3)
    yield from fast_path_cases(op, [INT8, *_MAIN[1:3]], layer_of, _TRANSPOSE_CONV_FEWER_PATHS, 3)


_CONV_3D: Factors = {
    "images": [(1, 5, 6, 7), (2, 6, 3, 5), (2, 1, 4, 9)],
    "channels": [(3, 8), (1, 1), (9, 17)],
    "filter": [(3, 3, 3), (1, 1, 1), (2, 3, 1), (1, 2, 4)],
    "stride": [(1, 1, 1), (2, 1, 3), (1, 3, 2), (3, 2, 1)],
    "dilation": [(1, 1, 1), (2, 1, 1), (1, 2, 3)],
    "padding": _PADDINGS,
    "fused": CLAMPS,
}
_CUBE, _POINT = (3, 3, 3), (1, 1, 1)
_CONV_3D_FORMS: dict[str, _Form] = {
    "plain": ((1, 3, 5, 5), (10, 35), _POINT, _POINT, "VALID"),
    "turn_0": ((5, 3, 4, 4), (3, 15), _CUBE, (2, 2, 2), "SAME"),
    "turn_1": ((1, 3, 4, 5), (18, 12), _POINT, (1, 1, 2), "SAME"),
    "turn_2": ((17, 3, 2, 1), (11, 10), (1, 3, 3), _POINT, "SAME"),
    "turn_3": ((2, 3, 4, 5), (4, 21), (1, 3, 2), (1, 2, 1), "SAME"),
    "tall": ((1, 263, 2, 2), (7, 7), (5, 1, 1), (2, 1, 1), "SAME"),
    "wide": ((1, 2, 2, 131), (6, 14), (1, 1, 7), (2, 1, 1), "SAME"),
    "blocks_and_tails": ((1, 3, 3, 5), (37, 43), (2, 1, 2), _POINT, "SAME"),
    "whole_blocks": ((1, 2, 2, 4), (64, 128), _POINT, _POINT, "SAME", _RELU),
    "stem": ((1, 4, 9, 8), (3, 8), (3, 7, 7), (1, 2, 2), "SAME"),
    "body_3x3x3": ((1, 4, 4, 4), (8, 8), _CUBE, _POINT, "SAME", _RELU6),
    "patches": ((2, 4, 8, 8), (1, 12), (2, 4, 4), (2, 4, 4), "VALID"),
    "temporal": ((1, 19, 2, 2), (12, 6), (5, 1, 1), (4, 1, 1), "SAME", _UNIT),
    "atrous": ((1, 7, 8, 9), (1, 2), _CUBE, _POINT, "SAME", {"dilation": (5, 6, 7)}),
    "strided_and_dilated": ((1, 7, 8, 9), (2, 3), (2, 2, 2), (2, 3, 2), "VALID", {"dilation": (3, 2, 4)}),
    "1024_channels": ((1, 1, 1, 2), (6, 1030), _POINT, _POINT, "VALID"),
    "4096_terms": ((1, 1, 2, 2), (4111, 17), _POINT, _POINT, "VALID"),
    "65536_rows": ((1, 3, 137, 161), (1, 1), (2, 1, 1), _POINT, "SAME"),
}


def _conv_3d(row: Row) -> Layer:
    depth, width = row["channels"]
    return Layer(CONV_3D, _inputs(row, depth), (*row["filter"], depth, width), _options(row))


@cases_for(CONV_3D)
def conv_3d(op: Operator) -> Iterator[Case]:
    usual = {**_USUAL, "images": (1, 5, 3, 5), "filter": (2, 1, 3), "stride": (2, 1, 1)}
    long = {"images": (1, 2, 2, 3), "channels": (701, 6)}
    large = {"images": (1, 13, 17, 19), "channels": (4, 17)}
    halves = {name: values[::2] for name, values in _CONV_3D.items()} | {"padding": _PADDINGS}
    yield from table_cases(op, [FLOAT32], _conv_3d, _CONV_3D, _fits)
    yield from table_cases(op, [FLOAT16], _conv_3d, halves, _fits)
    yield from shared_cases(_layers(_conv_3d, usual, long, large, _CONV_3D_FORMS), ())
    yield from _far_taps(op, _conv_3d, (2, 3))


_CONV_3D_TRANSPOSE: Factors = {
    **_CONV_3D,
    "images": [(1, 3, 4, 2), (2, 2, 1, 3), (2, 1, 3, 5)],
    "channels": [(3, 8), (1, 1), (9, 9), (17, 5)],
    "filter": [(3, 3, 3), (1, 1, 1), (2, 3, 1), (1, 1, 4)],
    "stride": [(2, 2, 2), (1, 1, 1), (2, 1, 3), (1, 3, 2)],
    "extra": (True, False),
}
_CONV_3D_TRANSPOSE_FORMS: dict[str, _Form] = {
    "plain": ((1, 3, 5, 5), (35, 35), _POINT, _POINT, "VALID"),
    "turn_0": ((5, 2, 1, 2), (3, 15), _CUBE, (2, 2, 2), "SAME"),
    "turn_1": ((1, 3, 2, 3), (14, 14), _POINT, (1, 1, 2), "SAME"),
    "turn_2": ((17, 3, 2, 1), (11, 10), (1, 3, 3), _POINT, "SAME"),
    "turn_3": ((2, 3, 2, 3), (4, 21), (1, 3, 2), (1, 2, 1), "SAME"),
    "tall": ((1, 131, 2, 1), (7, 7), (5, 1, 1), (2, 1, 1), "SAME"),
    "wide": ((1, 1, 2, 131), (6, 14), (1, 1, 7), (2, 1, 1), "SAME"),
    "blocks_and_tails": ((1, 2, 2, 3), (75, 43), (2, 1, 2), _POINT, "SAME"),
    "whole_blocks": ((1, 1, 2, 2), (64, 64), (2, 2, 2), (2, 2, 2), "VALID", {"extra": False, **_RELU}),
    "upsampling_4x4x4": ((1, 2, 3, 2), (8, 4), (4, 4, 4), (2, 2, 2), "SAME", _RELU6),
    "gaps": ((1, 2, 3, 2), (5, 5), (1, 2, 1), (2, 4, 3), "VALID", _UNIT),
    "atrous": ((1, 7, 8, 9), (1, 2), _CUBE, _POINT, "SAME", {"dilation": (5, 6, 7)}),
    "strided_and_dilated": ((1, 4, 3, 5), (2, 3), (4, 3, 5), (2, 4, 3), "SAME", {"dilation": (3, 6, 2)}),
    "4096_terms": ((1, 1, 2, 2), (4111, 5), _POINT, _POINT, "VALID"),
    "65536_rows": ((1, 1, 137, 241), (1, 1), (2, 1, 1), (2, 1, 1), "SAME"),
}


def _conv_3d_transpose(row: Row) -> Layer:
    """TFLite's verifier measures the bias against the input's channels, so only a square layer has one."""
    depth, width = row["channels"]
    weights, bias = (*row["filter"], width, depth), "given" if depth == width else "omitted"
    return Layer(CONV_3D_TRANSPOSE, _inputs(row, depth), weights, _options(row), bias, outputs=_outputs(row))


@cases_for(CONV_3D_TRANSPOSE)
def conv_3d_transpose(op: Operator) -> Iterator[Case]:
    usual = {
        **_USUAL,
        "images": (1, 3, 3, 5),
        "channels": (7, 7),
        "filter": (3, 1, 2),
        "stride": (2, 1, 1),
        "extra": False,
    }
    long = {"images": (1, 2, 1, 3), "channels": (701, 6)}
    large = {"images": (1, 7, 17, 19), "channels": (4, 17)}
    yield from table_cases(op, [FLOAT32], _conv_3d_transpose, _CONV_3D_TRANSPOSE)
    halves = {name: values[:2] for name, values in _CONV_3D_TRANSPOSE.items()}
    yield from table_cases(op, [FLOAT16], _conv_3d_transpose, halves)
    yield from shared_cases(_layers(_conv_3d_transpose, usual, long, large, _CONV_3D_TRANSPOSE_FORMS), ())
    biased = replace(_conv_3d_transpose({**usual, "channels": (5, 19)}), bias="given")
    yield from named({"bias-channels_5x19": layer_sample(biased, FLOAT32)})


def _sampled(
    op: Operator, layer_of: Callable[[Row], Layer], factors: Factors, *more: storages.Storage
) -> None:
    def as_in_a_table(row: Row) -> Row:
        *images, depth = row["shape"]
        return {**row, "images": images, "channels": (depth, row["units"]) if "units" in row else depth}

    def allowed(row: Row) -> bool:
        return "extra" in row or _fits(as_in_a_table(row))

    register_sampler(
        op, (FLOAT32, FLOAT16, *more), lambda row: layer_of(as_in_a_table(row)), factors, allowed
    )


def _without(name: str) -> Factors:
    return {each: values for each, values in _DRAWN.items() if each != name}


_sampled(CONV_2D, _conv_2d, _DRAWN, *_MAIN, INT8, storages.DYNAMIC, storages.INT4)
_sampled(DEPTHWISE_CONV_2D, _depthwise, {**_without("units"), "multiplier": (1, 1, 1, 2, 3)}, *_MAIN, INT8)
_sampled(TRANSPOSE_CONV, _transposed, {**_without("dilation"), **_TRANSPOSED}, *_MAIN)
_sampled(
    CONV_3D, _conv_3d, {**_CONV_3D, "shape": [(*each, 3) for each in _CONV_3D["images"]], "units": (1, 4, 9)}
)
_sampled(
    CONV_3D_TRANSPOSE,
    _conv_3d_transpose,
    {
        **_CONV_3D_TRANSPOSE,
        "shape": [(*each, 3) for each in _CONV_3D_TRANSPOSE["images"]],
        "units": (3, 3, 1, 8),
    },
)


def _is_a_gradient(node: Operation) -> bool:
    """Says whether a convolution of TRANSPOSE_CONV's output would have the shape of its input."""
    (_, weights, x, *_), options = node.inputs, node.options
    return all(
        slide(options["padding"], node.output.shape[axis], weights.shape[axis], options[stride]).outputs
        == x.shape[axis]
        for axis, stride in ((1, "stride_h"), (2, "stride_w"))
    )


CONVERTER_WRITES[TRANSPOSE_CONV.name] = _is_a_gradient
CONVERTER_WRITES[CONV_3D_TRANSPOSE.name] = lambda node: (
    len(node.inputs) < 4 or node.inputs[3].shape == node.inputs[2].shape[4:]
)
