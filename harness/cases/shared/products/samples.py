"""Makes a sample from a layer, a storage and the name of its data."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
    TensorSpec,
    fed,
    fixed,
    named,
    one_node,
    sampler,
    table,
)
from harness.cases.fast_paths import FAST_PATH
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import Factor
from harness.cases.shared.index_width import (
    with_large_count,
)
from harness.cases.shared.products.arithmetic_data import ARITHMETIC_DATA
from harness.cases.shared.products.float_data import FLOAT_DATA, thinned
from harness.cases.shared.products.layer import CLAMPS, Layer, Storage
from harness.cases.shared.products.quantized_data import DYNAMIC_DATA, QUANTIZED_DATA
from harness.cases.shared.weights import in_blocks
from harness.cases.tags import BEYOND_THE_SPECIFICATION, UNUSUAL_ENCODING
from harness.model import Array, Sparsity
from harness.ops.record import FUSED, Operator

# Whole tiles of 8, 16 or 32 channels, and then half a tile or less, which kernels finish with other code.
PART_TILES = (12, 20, 24, 34)
_INTEGER_DATA = QUANTIZED_DATA | ARITHMETIC_DATA


def layer_sample(layer: Layer, storage: Storage, data: str = "values") -> Sample:
    """Raises KeyError for `data` that does not exist in this storage."""
    is_float = storage.type.startswith("float")
    by_name = _INTEGER_DATA if not is_float else DYNAMIC_DATA if storage.weights else FLOAT_DATA
    operands = by_name[data](layer, storage)
    weights = thinned(layer, storage, operands.weights) if is_float else operands.weights

    def spec(name: str, type_name: str, shapes: tuple[Any, ...], fill: Fill, **fields: Any) -> TensorSpec:
        return TensorSpec(type_name, shapes, fill, operands.scales.get(name), name not in layer.fed, **fields)

    inputs: dict[str, TensorSpec | None] = {"x": spec("x", storage.type, layer.inputs, operands.x)}
    weights = partial(_sparse, weights, layer.sparsity) if layer.sparsity else weights
    inputs["weights"] = spec(
        "weights", storage.weights_type, (layer.weights,), weights, sparsity=layer.sparsity
    )
    if layer.outputs:
        shape = fed(layer.outputs) if len(layer.outputs) > 1 else fixed(layer.outputs[0])
        inputs = {"output_shape": shape, "weights": inputs["weights"], "x": inputs["x"]}
    if layer.bias != "absent":
        bias = spec(
            "bias", storage.type if is_float else f"q{storage.bias}", ((layer.channels,),), operands.bias
        )
        inputs["bias"] = bias if layer.bias == "given" else None
    y = TensorSpec(storage.output or storage.type, quantization=operands.scales.get("y"))
    unusual = operands.unusual or _why_unusual(layer, storage)
    options = {**layer.options, **storage.options}
    sample = one_node(layer.op, inputs, options, {"y": y}, hazards=frozenset(operands.tags), unusual=unusual)
    if storage.block:
        return in_blocks(sample, "weights", storage.block, storage.fine_scales)
    if layer.outputs:  # x is drawn first
        return replace(sample, tensors={"x": sample.tensors["x"], **sample.tensors})
    return sample


def _why_unusual(layer: Layer, storage: Storage) -> str:
    if layer.bias != "given" and layer.op.name in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        return UNUSUAL_ENCODING + "a convolution without a bias"
    if layer.bias == "given" and layer.op.name == "CONV_3D_TRANSPOSE" and len(set(layer.weights[3:])) > 1:
        return UNUSUAL_ENCODING + "a bias, although the input and the output differ in their channels"
    if storage.type == "qint8" and storage.weights_zero_point and layer.op.name != "BATCH_MATMUL":
        return BEYOND_THE_SPECIFICATION + "int8 weights whose zero point is not 0"
    return ""


def _sparse(weights: Fill, sparsity: Sparsity, draw: Draw) -> Array:
    """Clears about half of the blocks, and all of one row."""
    values, width = weights(draw), sparsity.block_shape[-1] if sparsity.block_shape else 1
    kept = np.repeat(draw.rng.rand(len(values), values.shape[1] // width) < 0.5, width, 1)
    kept[1] = False
    return np.where(kept, values, 0)


def _of_row(layer_of: Callable[[Row], Layer], storage: Storage, *_: Any, **row: Any) -> Sample:
    layer = layer_of(row)
    return layer_sample(layer.with_options(**{FUSED: row["fused"]}) if "fused" in row else layer, storage)


def table_cases(
    op: Operator,
    storages: Iterable[Storage],
    layer_of: Callable[[Row], Layer],
    factors: Factors,
    allowed: Callable[[Row], bool] = lambda _: True,
    prefix: str = "",
    strength: int = 2,
) -> Iterator[Case]:
    """Every storage meets every clamp, though in a small table only some of them meet everything else."""
    missing = [name for name in CLAMPS if name not in factors.get("fused", CLAMPS)]
    usual = {name: values[0] for name, values in factors.items()}
    for storage in storages:
        make, words = partial(_of_row, layer_of, storage), "-".join(filter(None, (storage.word, prefix)))
        yield from named({f"fused_{name}-values": make(**usual | {"fused": name}) for name in missing}, words)
        yield from table(op, storage.type, make, factors, allowed=allowed, prefix=words, strength=strength)


def fast_path_cases(
    op: Operator,
    storages: Iterable[Storage],
    layer_of: Callable[[Row], Layer],
    factors: Factors,
    strength: int,
) -> Iterator[Case]:
    """Crosses ordinary values on which kernels choose their code, `strength` factors at a time."""
    for storage in storages:
        make, words = partial(_of_row, layer_of, storage), "-".join(filter(None, (storage.word, FAST_PATH)))
        yield from table(op, storage.type, make, factors, prefix=words, strength=strength)


def large_count_cases(storages: Iterable[Storage], layers: Mapping[str, Layer]) -> Iterator[Case]:
    for storage in storages:
        samples = {label: with_large_count(layer_sample(layer, storage)) for label, layer in layers.items()}
        yield from named(samples, storage.word)


def register_sampler(
    op: Operator,
    storages: Sequence[Storage],
    layer_of: Callable[[Row], Layer],
    factors: Mapping[str, Factor],
    allowed: Callable[[Row], bool] = lambda _: True,
) -> None:
    """The first storage of each type comes up half of the time, and more if there is no other."""

    def storage(rng: Rng, row: Row) -> Storage:
        among = [each for each in storages if each.type == row["type"]]
        return among[rng.randint(len(among)) if rng.rand() < 0.5 else 0]

    def make(_: Operator, __: str, storage: Storage, **row: Any) -> Sample:
        return _of_row(lambda own: layer_of({**own, "storage": storage}), storage, **row)

    sampler(op, dict.fromkeys(each.type for each in storages), {**factors, "storage": storage}, allowed)(make)
