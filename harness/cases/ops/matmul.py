"""Lists the cases of FULLY_CONNECTED and BATCH_MATMUL."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from harness.cases import Case, Rng, Sample, cases_for, named, table
from harness.cases.extras import beside_a_twin
from harness.cases.pairwise import Factors, Row
from harness.cases.shapes import broadcast_of
from harness.cases.shared.index_width import (
    BEYOND_24_BITS,
    BEYOND_31_BITS,
    PLANE_24,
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
from harness.cases.shared.weights import (
    WEIGHT_ONLY,
    block_scale_twins,
    in_shaped_blocks,
    weight_only,
    with_float_version,
)
from harness.model import Shape
from harness.model.graph import Sparsity
from harness.ops.matmul import BATCH_MATMUL, FULLY_CONNECTED
from harness.ops.record import FUSED, Operator

_BOTH = (False, True)
# Rows, depth and columns.
_SIZES = {
    "blocks_and_tails": (19, 150, 43),
    "whole_blocks": (16, 64, 128),
    "small_blocks": (8, 8, 4),
    "one_row": (1, 256, 38),
    "long_row": (1, 2053, 9),
    "one_column": (33, 128, 1),
    "outer_product": (6, 1, 12),
    "square": (24, 24, 24),
    "65_rows": (65, 12, 65),
    "1024_channels": (2, 6, 1030),
    "4096_terms": (4, 4111, 17),  # and more than 65,536 weights
    "65536_terms": (1, 65541, 2),
    "65536_rows": (65539, 1, 1),
}
_FUSED = {"whole_blocks": "RELU", "square": "RELU6", "65_rows": "RELU_N1_TO_1", "one_row": "RELU"}
# The batches of both sides, the sizes, and which sides are transposed.
_BATCHES = {
    "attention_scores": ((1, 4), (1, 4), (16, 32, 16), "y"),
    "gram": ((2,), (2,), (12, 35, 20), "x"),
    "both_transposed": ((2,), (), (17, 68, 33), "xy"),
    "many_batches": ((67,), (67,), (2, 3, 2), ""),
    "rank_5": ((2, 3, 2), (2, 3, 2), (3, 4, 5), ""),
    "rank_5_broadcast": ((2, 1, 3), (3, 1), (1, 5, 4), "y"),
    "left_broadcast": ((1,), (5,), (4, 4, 4), "x"),
}
# The values on which kernels choose their code.
_DENSE_PATHS: Factors = {
    "rows": ((1,), (4,), (9,)),
    "depth": (3, 4, 16, 17, 64),
    "units": (1, 4, 15, 16),
    "bias": _BOTH,
    "fused": ("NONE", "RELU6"),
    "keep_num_dims": _BOTH,
}
_DENSE_FEWER_PATHS: Factors = {**_DENSE_PATHS, "depth": (8, 31, 32), "units": (3, 8)}
_DENSE_TILES: Factors = {
    **_DENSE_PATHS,
    "rows": ((1,), (6,), (8,)),
    "depth": (8, 12, 32),
    "units": PART_TILES,
}
_PRODUCT_PATHS: Factors = {
    "batches": (((1,), (1,)), ((3,), (3,)), ((2,), ())),
    "rows": (1, 4, 9),
    "depth": (3, 16, 17),
    "columns": (1, 4, 16, 17),
    **dict.fromkeys(("adj_x", "adj_y", "constant_y"), _BOTH),
}
_PRODUCT_FEWER_PATHS: Factors = {**_PRODUCT_PATHS, "depth": (7, 32), "columns": (3, 8)}
_PRODUCT_TILES: Factors = {**_PRODUCT_PATHS, "rows": (1, 6, 8), "depth": (8, 12), "columns": PART_TILES}


def _asymmetric(storage: storages.Storage) -> storages.Storage:
    return replace(storage, word=f"{storage.word}-asymmetric", options={"asymmetric_quantize_inputs": True})


def _dense(*inputs: Shape, weights: Shape) -> Layer:
    return Layer(FULLY_CONNECTED, inputs, weights)


def _fully_connected(row: Row) -> Layer:
    layer = _dense((*row["rows"], row["depth"]), weights=(row["units"], row["depth"]))
    return replace(
        layer, options={"keep_num_dims": row["keep_num_dims"]}, bias="given" if row["bias"] else "omitted"
    )


def _sparse() -> Iterator[Case]:
    """The layouts that TFLite's kernels read."""
    for storage, width in (
        (FLOAT32, 1),
        (FLOAT32, 4),
        (INT8, 16),
        (INT8_PER_CHANNEL, 16),
        (storages.DYNAMIC, 16),
        (_asymmetric(storages.DYNAMIC), 16),
        (storages.DYNAMIC_PER_CHANNEL, 16),
    ):
        layout = Sparsity((0, 1, 2), (False, True, False), (1,), (width,))
        layer = replace(
            _dense((5, 96), weights=(19, 96)),
            sparsity=layout if width > 1 else Sparsity((0, 1), (False, True)),
        )
        bare = replace(_dense((3, 304), weights=(7, 304)), sparsity=layer.sparsity, bias="omitted")
        bare = bare.with_options(fused_activation_function="RELU6")
        layers = {f"sparse_1x{width}": layer, f"sparse_1x{width}-omitted_bias-fused_RELU6": bare}
        yield from named({label: layer_sample(each, storage) for label, each in layers.items()}, storage.word)


def _blockwise(_: Operator, __: str, block: int, blocks: int, asymmetric: bool, **row: Any) -> Sample:
    layer = _fully_connected({**row, "depth": block * blocks})
    layer = layer.with_options(asymmetric_quantize_inputs=asymmetric)
    return layer_sample(layer, replace(storages.BLOCKWISE, block=block))


def _language_model_cases(op: Operator) -> Iterator[Case]:
    """Weights in blocks, in 2 bits, and behind DEQUANTIZE."""
    blockwise, int2 = storages.BLOCKWISE, storages.DYNAMIC_INT2
    common: Factors = {"rows": [(1,), (7,), (1, 16)], "keep_num_dims": _BOTH, "bias": _BOTH}
    sizes: Factors = {"block": (32, 64, 128, 256), "blocks": (1, 2, 3, 5), "units": (8, 5, 17, 64)}
    factors = {**sizes, **common, "asymmetric": _BOTH}
    yield from table(op, "float32", _blockwise, factors, prefix=blockwise.word)
    factors = {**common, "depth": (64, 36, 37), "units": (19, 32), "fused": ("NONE", "RELU6")}
    yield from table_cases(op, [int2, storages.INT2], _fully_connected, factors)
    usual = replace(_dense((1, 9, 96), weights=(19, 96)), bias="omitted").with_options(keep_num_dims=True)
    biased = replace(usual, bias="given")
    forms = {
        "long_row": _dense((1, 2080), weights=(9, 2080)),
        "many_channels": _dense((2, 64), weights=(1031, 64)),  # and more than 65,536 weights
        "one_column": _dense((33, 128), weights=(1, 128)),
        "remainders": _dense(*((rows, 64) for rows in storages.REMAINDERS), weights=(9, 64)),
    }
    for storage in (blockwise, int2):
        kinds = "values", "positive", "zeros", "two_levels", "one_term", "small_x", "large_x"
        samples = {data: layer_sample(usual, storage, data) for data in kinds}
        samples |= {f"form_{name}": layer_sample(layer, storage, "varied") for name, layer in forms.items()}
        samples["graph_two_layers"] = beside_a_twin(
            samples["values"], "weights", lambda draw: np.flip(draw.drawn["weights"][0])
        )
        yield from named(samples, storage.word)
    fine = replace(blockwise, fine_scales=True)
    samples = {f"fine_scales-{data}": layer_sample(usual, fine, data) for data in ("values", "two_levels")}
    samples["block_16"] = layer_sample(usual, replace(blockwise, block=16))
    for name in CLAMPS[1:]:
        samples[f"fused_{name}"] = layer_sample(biased.with_options(**{FUSED: name}), blockwise)
    yield from named(samples, blockwise.word)
    yield from named(in_shaped_blocks(layer_sample(biased, blockwise), "weights"), "block_shape")
    yield from block_scale_twins(layer_sample(usual, blockwise, "two_levels"), "weights", blockwise.word)
    yield from named({"version_5": with_float_version(layer_sample(usual, int2), 5)}, int2.word)
    for storage in (
        _asymmetric(int2),
        replace(int2, word="dynamic_int2_per_tensor", per_channel=False),
        replace(storages.INT2, word="int2_per_tensor", per_channel=False),
        replace(storages.INT16_INT4, word="int2", weights="qint2"),
    ):
        yield from named({"values": layer_sample(biased, storage)}, storage.word)
    short = replace(usual, inputs=((1, 9, 32),), weights=(19, 32))
    forms = {"tokens": short, "odd": _dense((3, 21), weights=(7, 21))}
    for label, (form, layer) in product(WEIGHT_ONLY, forms.items()):
        sample = weight_only(layer_sample(layer, FLOAT32), "weights", label, layer.terms**-0.5)
        yield from named({f"form_{form}": sample}, f"weight_only_{label}")


@cases_for(FULLY_CONNECTED)
def fully_connected(op: Operator) -> Iterator[Case]:
    dynamic = storages.DYNAMIC_PER_CHANNEL
    many: Factors = {
        "rows": [(1,), (7,), (), (2, 3), (2, 1, 5), (2, 1, 2, 3)],
        "depth": (16, 1, 7, 33, 130),
        "units": (8, 1, 3, 17, 64),
        "keep_num_dims": _BOTH,
        "bias": (True, False),
        "fused": CLAMPS,
    }
    few = {**many, "rows": [(1,), (2, 7)], "depth": (64, 37), "units": (19, 32), "fused": ("NONE", "RELU6")}
    main = INT8, UINT8, storages.INT16_PER_CHANNEL, _asymmetric(dynamic)
    others = INT8_PER_CHANNEL, storages.INT4, storages.INT32_SUMS, storages.DYNAMIC, storages.DYNAMIC_INT4
    rare = (
        *(storages.INT16, storages.INT64_SUMS, storages.INT32_BIAS, storages.INT16_INT4, dynamic),
        *map(_asymmetric, (storages.DYNAMIC, storages.DYNAMIC_INT4)),
        replace(storages.INT16_BY_INT16, options={"quantized_bias_type": "INT64"}),
        replace(storages.INT4, word="int4_per_tensor", per_channel=False),
        replace(INT8, word="weights_zero_point", weights_zero_point=-23),
        replace(UINT8, word="to_qint16", output="qint16"),
    )
    rank_7 = _dense((2, 1, 2, 1, 3, 2, 5), weights=(9, 5))
    shapes = {
        "large_tensor": _dense((261, 67), weights=(269, 67)),
        "empty": _dense((0, 5), weights=(3, 5)),
        "no_depth": _dense((3, 0), weights=(5, 0)),
        "resize": _dense((2, 21), (13, 21), (1, 21), (2, 21), weights=(19, 21)),
        "rank_0": _dense((), weights=(9, 1)),
        "rank_6": _dense((2, 1, 2, 3, 2, 5), weights=(9, 5)).with_options(keep_num_dims=True),
        "rank_7": rank_7,
        "rank_7-keep_num_dims": rank_7.with_options(keep_num_dims=True),
        "flattened": _dense((2, 3, 4, 5), weights=(9, 60)),  # a row spans several axes
        "regrouped": _dense((3, 10), weights=(9, 6)),  # or ends within one
    }
    extents = {"many_channels": _dense((3, 5), weights=(261, 5)), "tall": _dense((263, 5), weights=(7, 5))}
    forms = {
        name: _dense((rows, depth), weights=(units, depth)).with_options(
            fused_activation_function=_FUSED.get(name, "NONE")
        )
        for name, (rows, depth, units) in _SIZES.items()
    }
    forms["fed_weights"] = replace(forms["whole_blocks"], fed=("x", "weights"))
    forms["remainders"] = _dense(*((rows, 8) for rows in storages.REMAINDERS), weights=(9, 8))
    forms["tokens"] = _dense((2, 9, 48), weights=(20, 48)).with_options(keep_num_dims=True)
    usual, plain, long = (
        _dense((m, k), weights=(n, k)) for m, k, n in ((23, 21, 19), (67, 10, 35), (5, 4099, 9))
    )
    turns = [
        _dense((5, 2, 3, 5), weights=(15, 30)),
        _dense((2, 3, 18), weights=(12, 18)).with_options(keep_num_dims=True),
        _dense((37, 11), weights=(10, 11)),
        _dense((12, 20), weights=(21, 20)),
    ]
    layers = Layers(usual, long, shapes, extents, plain, turns, forms)
    yield from table_cases(op, [FLOAT32, INT8], _fully_connected, many)
    yield from table_cases(op, [FLOAT16, *main[1:], *others], _fully_connected, few)
    yield from shared_cases(layers, main, rare)
    yield from extra_cases(layers, others)
    per_channel = layers.with_data(INT8_PER_CHANNEL, "every_shift", "similar_scales")
    per_channel["many_channels"] = layer_sample(extents["many_channels"], INT8_PER_CHANNEL)
    yield from named(per_channel, INT8_PER_CHANNEL.word)
    yield from _sparse()
    yield from _language_model_cases(op)
    yield from fast_path_cases(op, [FLOAT32, INT8], _fully_connected, _DENSE_PATHS, 4)
    fewer = INT8_PER_CHANNEL, *main[1:], storages.DYNAMIC
    yield from fast_path_cases(op, fewer, _fully_connected, _DENSE_FEWER_PATHS, 3)
    yield from fast_path_cases(op, [FLOAT32, INT8_PER_CHANNEL, main[3]], _fully_connected, _DENSE_TILES, 3)
    # So many weights, and so many products.
    yield from large_count_cases([INT8], {BEYOND_24_BITS: _dense((3, PLANE_24[1]), weights=PLANE_24)})
    yield from large_count_cases([INT8], {BEYOND_31_BITS: _dense((1031, 2053), weights=(1033, 2053))})


def _product(*inputs: Shape, weights: Shape) -> Layer:
    return replace(_dense(*inputs, weights=weights), op=BATCH_MATMUL, bias="absent")


def _batch_matmul(row: Row) -> Layer:
    (left, right), (rows, depth, columns) = row["batches"], row["sizes"]
    x = (*left, *((depth, rows) if row["adj_x"] else (rows, depth)))
    weights = (*right, *((columns, depth) if row["adj_y"] else (depth, columns)))
    layer = _product(x, weights=weights).with_options(adj_x=row["adj_x"], adj_y=row["adj_y"])
    return layer if row["constant_y"] else replace(layer, fed=("x", "weights"))


def _with_sizes(row: Row) -> Layer:
    return _batch_matmul({**row, "sizes": (row["rows"], row["depth"], row["columns"])})


def _unrolled() -> Iterator[Case]:
    """Small square matrices get a kernel for each size and each way of transposing them."""
    for size, adj_x, adj_y in product((2, 3, 4, 8), _BOTH, _BOTH):
        row = {"batches": ((5,), (5,)), "sizes": (size,) * 3, "adj_x": adj_x, "adj_y": adj_y}
        label = "-".join([f"square_{size}", *(name for name in ("adj_x", "adj_y") if row[name])])
        yield from named({label: layer_sample(_batch_matmul(row | {"constant_y": False}), FLOAT32)})


@cases_for(BATCH_MATMUL)
def batch_matmul(op: Operator) -> Iterator[Case]:
    dynamic = _asymmetric(storages.DYNAMIC_PER_CHANNEL)
    many: Factors = {
        "batches": [
            *(((), ()), ((3,), (3,)), ((2,), ()), ((), (2,)), ((2, 3), (2, 3))),
            *(((2, 1), (1, 3)), ((2, 3), (2, 1)), ((2, 1, 3), (2, 1))),
        ],
        # Rows, depth and columns. Only square matrices let a kernel misread `adj_x` or `adj_y` and go on.
        "sizes": [(7, 9, 17), (5, 5, 5), (1, 33, 8), (13, 2, 1)],
        "adj_x": _BOTH,
        "adj_y": _BOTH,
        "constant_y": _BOTH,
    }
    few = {**many, "batches": [((2,), ()), ((3,), (3,)), ((2, 3), (2, 3))], "sizes": [(7, 9, 17), (5, 5, 5)]}
    int8 = storages.Storage("qint8", weights_zero_point=-23)  # both operands are activations as a rule
    main = int8, storages.INT16_BY_INT16, dynamic
    others = storages.INT16, storages.DYNAMIC, storages.Storage("int8", "to_int32", output="int32")
    rare = (
        INT8,
        INT8_PER_CHANNEL,
        storages.INT16_PER_CHANNEL,
        storages.DYNAMIC_PER_CHANNEL,
        _asymmetric(storages.DYNAMIC),
    )
    shapes = {
        "large_tensor": _product((3, 131, 67), weights=(3, 67, 179)),
        "empty": _product((2, 0, 5), weights=(2, 5, 3)),
        "no_depth": replace(_product((2, 3, 0), weights=(2, 0, 5)), fed=("x", "weights")),
        "resize": _product((2, 3, 21), (5, 13, 21), (1, 1, 21), (2, 3, 21), weights=(21, 19)),
    }
    extents = {
        "many_channels": _product((2, 3, 5), weights=(5, 261)),
        "tall": _product((2, 263, 5), weights=(5, 7)),
    }
    forms = {name: _product((m, k), weights=(k, n)) for name, (m, k, n) in _SIZES.items()}
    forms["remainders"] = _product(*((rows, 8) for rows in storages.REMAINDERS), weights=(8, 9))
    for name, (left, right, sizes, turned) in _BATCHES.items():
        row = {"batches": (left, right), "sizes": sizes, "adj_x": "x" in turned, "adj_y": "y" in turned}
        forms[name] = _batch_matmul(row | {"constant_y": not right})
    usual, long = _product((3, 7, 21), weights=(21, 19)), _product((2, 3, 4099), weights=(4099, 9))
    turns = [
        _product((6, 7), weights=(5, 7, 15)),
        _product((2, 18, 6), weights=(18, 12)).with_options(adj_x=True),
        _product((2, 17, 11), weights=(2, 10, 11)).with_options(adj_y=True),
        _product((20, 12), weights=(21, 20)).with_options(adj_x=True, adj_y=True),
    ]
    layers = Layers(usual, long, shapes, extents, _product((67, 10), weights=(10, 35)), turns, forms)
    yield from table_cases(op, [FLOAT32, int8], _batch_matmul, many)
    yield from table_cases(op, [FLOAT16, *main[1:], *others], _batch_matmul, few)
    yield from _unrolled()
    yield from shared_cases(layers, main, rare)
    yield from extra_cases(layers, others[:2])
    for storage in others[::2]:
        yield from named({"long": layer_sample(long, storage, "long")}, storage.word)
    yield from named(layers.with_data(int8, "same_parameters"))
    yield from fast_path_cases(op, [FLOAT32, int8], _with_sizes, _PRODUCT_PATHS, 4)
    yield from fast_path_cases(op, [storages.INT16_BY_INT16], _with_sizes, _PRODUCT_FEWER_PATHS, 3)
    yield from fast_path_cases(op, [FLOAT32, int8], _with_sizes, _PRODUCT_TILES, 3)
    yield from large_count_cases([int8], {BEYOND_31_BITS: _product((1031, 2053), weights=(2053, 1033))})


def _drawn_dense(row: Row) -> Layer:
    return _fully_connected({**row, "rows": row["shape"][:-1], "depth": row["shape"][-1]})


def _drawn_product(row: Row) -> Layer:
    *batches, rows, depth = row["shape"]
    sizes = (depth, rows, row["units"]) if row["adj_x"] else (rows, depth, row["units"])
    constant_y = row["constant_y"] or row["storage"].weights == "qint8"  # those are weights
    return _batch_matmul(
        {**row, "batches": (batches, row["right"]), "sizes": sizes, "constant_y": constant_y}
    )


def _units(rng: Rng, row: Row) -> int:
    """They often equal a length of the input, so that one tensor can serve as both operands."""
    return int(rng.choice([1, 3, 8, 17, *row["shape"][-2:]]))


_SHAPES = [(7, 16), (1, 33), (2, 5, 5), (2, 3, 7), (2, 1, 4, 9), (1, 3, 2, 2)]
_DYNAMIC = _asymmetric(storages.DYNAMIC_PER_CHANNEL), storages.DYNAMIC
register_sampler(
    FULLY_CONNECTED,
    (FLOAT32, FLOAT16, INT8, INT8_PER_CHANNEL, UINT8, storages.INT16_PER_CHANNEL, storages.INT4, *_DYNAMIC),
    _drawn_dense,
    {
        "shape": [(19,), *_SHAPES],
        "units": _units,
        "keep_num_dims": _BOTH,
        "bias": _BOTH,
        "fused": ("NONE", *CLAMPS),
    },
)
register_sampler(
    BATCH_MATMUL,
    (FLOAT32, FLOAT16, storages.Storage("qint8", weights_zero_point=-23), storages.INT16_BY_INT16, *_DYNAMIC),
    _drawn_product,
    {
        "shape": _SHAPES,
        "right": lambda rng, row: broadcast_of(rng, row["shape"][:-2]),
        "units": _units,
        **dict.fromkeys(("adj_x", "adj_y", "constant_y"), _BOTH),
    },
)
