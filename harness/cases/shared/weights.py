"""Stores a sample's weights as a language model does: in blocks, or in few bits behind DEQUANTIZE.

- `blockwise`, `blockwise_int4`: blocks as the quantizer writes them, with float16 scales and no zero points.
  Codes use the whole range, and neighbouring scales differ by 1.2 to 5 times.
- `block_64-blocks_3`: the length of a block, and how many a row has.
- `fine_scales`: the scales use all 11 bits. FULLY_CONNECTED's other scales have 8, as the quantizer rounds
  them.
- `block_shape`: that encoding, with int8, int2, uint4, zero points, float32 scales, or blocks of 4x16.
- `dynamic_int2`, `int2`: int2 weights with a float or a quantized input.
- `version_1`, `version_5`: the node keeps the version of the float model, since the quantizer does not raise
  it.
- `weight_only_int4`: the weights are behind DEQUANTIZE, with a scale for each row, and with `zero_points`
  also a zero point.
- `graph_tied_weights`: EMBEDDING_LOOKUP and FULLY_CONNECTED read one table.
- `scale_of_last_block`, `scale_of_inner_block`: twins have the same codes, and one scale that differs.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.cases import Case, Draw, Fill, Sample, TensorSpec, named, seeded
from harness.cases.extras import preceded_by, with_node
from harness.cases.fills import ordinary
from harness.model import Array, Graph, Quantization, Shape
from harness.model.limits import limits_of_type

BLOCK = 32  # the shortest block that the quantizer writes
_BLOCK_FACTORS = (1.0, 0.41, 1.9, 0.63, 1.37)
# For the label of each weight-only format, the type and whether each channel has a zero point.
WEIGHT_ONLY = {
    "int8": ("qint8", False),
    "int4": ("qint4", False),
    "int4-zero_points": ("qint4", True),
    "uint4-zero_points": ("quint4", True),
    "int2": ("qint2", False),
}


def to_8_bits(scales: Array) -> Array:
    """Rounds block scales as the quantizer does, so that bfloat16 holds them as well as float16."""
    fraction, exponent = np.frexp(scales)
    return np.ldexp(np.rint(fraction * 256), exponent - 8)


def with_block_scales(sample: Sample, name: str, size: int, scales: Fill) -> Sample:
    """Gives the named constant a float16 scale for each block of `size`, in place of its quantization."""
    *rows, length = sample.tensors[name].shape
    spec = TensorSpec("float16", ((*rows, length // size),), scales, constant=True)
    sample = sample.change(name, quantization=None, block_scales=f"{name}_scales")
    return replace(sample, tensors={f"{name}_scales": spec, **sample.tensors})


def in_blocks(sample: Sample, name: str, size: int, fine: bool = False) -> Sample:
    """Varies each row's scale from block to block. `fine` scales use all 11 bits of a float16."""
    spec = sample.tensors[name]

    def scales(draw: Draw) -> Array:
        assert callable(spec.quantization)
        rows = spec.quantization(replace(draw, type=spec.type, shape=spec.shape)).scales
        # Neighbours in a row never get the same factor.
        turns = draw.rng.randint(1, len(_BLOCK_FACTORS), draw.shape).cumsum(-1) % len(_BLOCK_FACTORS)
        values = np.reshape(rows, (-1, 1)) * np.take(_BLOCK_FACTORS, turns)
        values *= draw.rng.uniform(0.95, 1.05, draw.shape)
        return values if fine else to_8_bits(values)

    return with_block_scales(sample, name, size, scales)


def in_shaped_blocks(sample: Sample, name: str) -> dict[str, Sample]:
    """Turns blockwise int4 weights into the formats that LiteRT takes only with a `block_shape`."""
    spec, (rows, length) = sample.tensors[name], sample.tensors[name].shape

    def shaped(
        type_name: str, block: Shape = (1, BLOCK), scale: str = "float16", zeros: bool = False
    ) -> Sample:
        limits, grid = limits_of_type(type_name), (-(-rows // block[0]), length // block[1])
        middle, size = (limits.min + limits.max + 1) // 2, 2 ** (1 - limits.bits) / math.sqrt(length)

        def scales(draw: Draw) -> Array:
            return np.asarray(size * draw.rng.uniform(1, 6, draw.shape))

        def zero_points(draw: Draw) -> Array:
            return middle + draw.rng.randint(-3, 4, draw.shape)

        tensors = {**sample.tensors, spec.block_scales: TensorSpec(scale, (grid,), scales, constant=True)}
        if zeros:
            tensors = {"zero_points": TensorSpec("int32", (grid,), zero_points, constant=True), **tensors}
        tensors[name] = replace(
            spec, type=type_name, fill=_codes, block_shape=block, block_zero_points="zero_points" * zeros
        )
        return replace(sample, tensors=tensors, type=type_name if sample.type == spec.type else sample.type)

    return {
        "int8": shaped("qint8"),
        "int2": shaped("qint2"),
        "int4-float32_scales": shaped("qint4", scale="float32"),
        "int4-zero_points": shaped("qint4", zeros=True),
        "uint4-zero_points": shaped("quint4", zeros=True),
        "int4-tiles_4x16": shaped("qint4", (4, 16)),
    }


def _codes(draw: Draw) -> Array:
    """Draws from the whole range of the type, except that int8 weights leave out -128."""
    return np.maximum(ordinary(draw).astype(np.int64), -127)


def weight_only(sample: Sample, name: str, label: str, size: float = 1) -> Sample:
    """Puts codes with a scale for each row behind a DEQUANTIZE. The real values reach about `size`."""
    type_name, asymmetric = WEIGHT_ONLY[label]
    limits = limits_of_type(type_name)

    def parameters(draw: Draw) -> Quantization:
        count, middle = draw.shape[0], (limits.min + limits.max + 1) // 2
        scales = np.float32(size / 2 ** (limits.bits - 1)) * draw.rng.uniform(0.3, 1.7, count)
        zero_points = middle + draw.rng.randint(-3, 4, count) * asymmetric
        return Quantization(tuple(scales.astype(np.float32).tolist()), tuple(zero_points.tolist()))

    stored = sample.change(name, type=type_name, fill=_codes, quantization=parameters, constant=True)
    return preceded_by(stored, name, "DEQUANTIZE")


def with_float_version(sample: Sample, version: int) -> Sample:
    """The quantizer for language models leaves a node the version that it had with float weights."""

    def encode(graph: Graph) -> Graph:
        return replace(graph, nodes=tuple(replace(node, version=version) for node in graph.nodes))

    return replace(sample, encode=encode)


def block_scale_twins(sample: Sample, name: str, prefix: str) -> Iterator[Case]:
    """Gives two nodes, and two models, that have the same codes and differ in one block's scale."""
    scales = sample.tensors[name].block_scales
    for each, spec in sample.inputs.items():  # both models must draw the same values
        sample = sample.change(each, fill=_repeatable(spec.fill, each))
    spec, own = sample.tensors[scales], {name: f"twin_{name}"}
    for label, share in (("last", 1.0), ("inner", 0.6)):

        def changed(draw: Draw, share: float = share) -> Array:
            values = spec.fill(draw).ravel()
            values[int(share * (values.size - 1))] = 2 * values.max()
            return values

        node = replace(sample.node, inputs=tuple(each and own.get(each, each) for each in sample.node.inputs))
        tensors = {
            f"twin_{scales}": replace(spec, fill=changed),
            own[name]: replace(sample.tensors[name], block_scales=f"twin_{scales}"),
            "twin_y": sample.tensors["y"],
        }
        twins = {
            "nodes": with_node(sample, replace(node, outputs=("twin_y",)), **tensors),
            "models": replace(sample, others=(sample.change(scales, fill=changed),)),
        }
        for form, pair in twins.items():
            note = f"the two {form} differ only in one block's scale; a cache may take one for the other"
            yield from named({f"twin_{form}-scale_of_{label}_block": replace(pair, note=note)}, prefix)


def _repeatable(fill: Fill, name: str) -> Fill:
    return lambda draw: fill(replace(draw, rng=seeded(f"{name} of block twins in run {draw.run}")))
