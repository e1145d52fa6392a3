"""Stores a float32 sample in each format that the converter offers, as it does after training.

Listing a case draws nothing. The constants and the ranges are worked out when a case is first built.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from harness.accuracy.formats import FLOAT16
from harness.accuracy.profiles import FP16, Profile
from harness.cases import Draw, Sample, TensorSpec, seeded
from harness.cases.build import build
from harness.cases.drawing import draw_inputs
from harness.cases.graphs.scales import fixed_output, rescales
from harness.cases.ops import SAMPLERS
from harness.cases.quantization import covering
from harness.cases.sample import NodeSpec
from harness.cases.shared.weights import BLOCK, to_8_bits, with_block_scales
from harness.model import Array, Quantization
from harness.model.limits import limits_of_type
from harness.ops.shared.product_operands import CONVOLUTIONS, channel_axis, roles

_LAYERS = (*CONVOLUTIONS, "FULLY_CONNECTED")
_SEED = "the constants and the calibration data of a block"


def in_each_format(sample: Sample) -> Iterator[tuple[str, Sample]]:
    """Gives the formats that the sample's constants and operators allow, each with its label."""
    layers = [node for node in sample.nodes if node.op in _LAYERS or _is_a_constant_product(sample, node)]
    if halves := [name for name, spec in sample.tensors.items() if _suits_half(spec)]:
        yield (
            "half_weights",
            _unpacked(sample, {n: replace(sample.tensors[n], type="float16") for n in halves}),
        )
    if layers:
        for label, per_channel in (("per_tensor", False), ("per_channel", True)):
            yield f"weight_only_{label}", _unpacked(sample, _integer_weights(sample, layers, per_channel))
        products = {"FULLY_CONNECTED", "BATCH_MATMUL"} & {node.op for node in layers}
        nodes = _with_options(sample, tuple(products), asymmetric_quantize_inputs=True)
        weights = _kernel_weights(sample, layers)
        yield "dynamic", replace(sample, tensors={**sample.tensors, **weights}, nodes=nodes)
    for type_name in ("qint8", "qint16"):
        if all(type_name in SAMPLERS[node.op].types for node in sample.nodes):
            yield "", _quantized(sample, layers, type_name)


def in_fewer_bits(sample: Sample) -> Iterator[tuple[str, Sample]]:
    """Gives the formats with weights of 4 and 2 bits. Those for kernels need layers that all take them."""
    layers = [node for node in sample.nodes if node.op in _LAYERS or _is_a_constant_product(sample, node)]
    yield "weight_only_int4", _unpacked(sample, _integer_weights(sample, layers, True, type_name="qint4"))
    if any(node.op != "FULLY_CONNECTED" for node in layers):
        return
    yield "dynamic_int2", sample.with_tensors(**_integer_weights(sample, layers, True, FP16, "qint2"))
    blockwise = sample
    for name in (node.inputs[1] or "" for node in layers):
        blockwise = blockwise.change(name, type="qint4", fill=partial(_block_codes, sample, name))
        blockwise = with_block_scales(blockwise, name, BLOCK, partial(_block_scales, sample, name))
    yield "blockwise_int4", blockwise


def _block_scales(sample: Sample, name: str, _: Draw) -> Array:
    weights = _trained(sample, FP16)[name][0].astype(np.float64)
    reach = np.abs(weights).reshape(len(weights), -1, BLOCK).max(-1)
    return to_8_bits(np.where(reach > 0, reach, reach.max()) / 7)


def _block_codes(sample: Sample, name: str, draw: Draw) -> Array:
    return np.asarray(_trained(sample, FP16)[name][0] / _block_scales(sample, name, draw).repeat(BLOCK, 1))


def _is_a_constant_product(sample: Sample, node: NodeSpec) -> bool:
    return node.op == "BATCH_MATMUL" and sample.tensors[node.inputs[1] or ""].constant


def _with_options(sample: Sample, ops: tuple[str, ...], **options: bool) -> tuple[NodeSpec, ...]:
    return tuple(replace(n, options={**n.options, **options}) if n.op in ops else n for n in sample.nodes)


def _suits_half(spec: TensorSpec) -> bool:
    """An epsilon stays in float32: as a subnormal half, a backend could take it for 0."""
    return (
        spec.constant and spec.type == "float32" and not (spec.values and abs(spec.values[0]) < FLOAT16.tiny)
    )


def _unpacked(sample: Sample, packed: dict[str, TensorSpec]) -> Sample:
    """Puts these constants, each behind a DEQUANTIZE, in place of the float32 ones of their names."""
    tensors = {**sample.tensors, **dict.fromkeys(packed, TensorSpec())}
    tensors.update((f"stored_{name}", spec) for name, spec in packed.items())
    unpacking = (NodeSpec("DEQUANTIZE", (f"stored_{name}",), (name,)) for name in packed)
    return replace(sample, tensors=tensors, nodes=(*unpacking, *sample.nodes))


@lru_cache(maxsize=2)
def _trained(sample: Sample, profile: Profile) -> dict[str, list[Array]]:
    return draw_inputs(sample, seeded(_SEED), profile).drawn


def _integer_weights(
    sample: Sample,
    layers: list[NodeSpec],
    per_channel: bool,
    profile: Profile | None = None,
    type_name: str = "qint8",
) -> dict[str, TensorSpec]:
    """With a `profile`, the weights are those that suit it, under whichever one the case is built."""
    top = limits_of_type(type_name).max

    def real(name: str, draw: Draw) -> Array:
        return _trained(sample, profile or draw.profile)[name][0].astype(np.float64)

    def reach(name: str, axis: int, draw: Draw) -> Array:
        others = tuple(each for each in range(len(draw.shape)) if each != axis or not per_channel)
        return np.asarray(np.abs(real(name, draw)).max(others, keepdims=True))

    def parameters(name: str, axis: int, draw: Draw) -> Quantization:
        scales = (reach(name, axis, draw).ravel() / top).astype(np.float32).tolist()
        return Quantization(tuple(scales), (0,) * len(scales), axis * per_channel)

    def codes(name: str, axis: int, draw: Draw) -> Array:
        return np.asarray(top * real(name, draw) / reach(name, axis, draw))

    specs = {}
    for node in layers:
        name = node.inputs[1] or ""
        shape = sample.tensors[name].shape
        place = name, channel_axis(node.op, len(shape))
        specs[name] = TensorSpec(
            type_name, (shape,), partial(codes, *place), partial(parameters, *place), True
        )
    return specs


def _kernel_weights(sample: Sample, layers: list[NodeSpec]) -> dict[str, TensorSpec]:
    """Gives the weights for integer kernels, of which BATCH_MATMUL's takes only one scale."""
    return _integer_weights(sample, layers, all(node.op in _LAYERS for node in layers), FP16)


@lru_cache(maxsize=2)
def _ranges(sample: Sample) -> dict[str, tuple[float, float]]:
    """Runs the float sample, and gives each tensor the range of all that must share its parameters."""
    names = tuple(name for name, spec in sample.tensors.items() if spec.type == "float32")
    runs = build(replace(sample, outputs=names), seeded(_SEED), FP16).runs
    values = {name: [run.expected[at].interval.value for run in runs] for at, name in enumerate(names)}
    ranges = {}
    for name, group in _sharing(sample).items():
        ends = (
            np.min([np.min(values[each]) for each in group]),
            np.max([np.max(values[each]) for each in group]),
        )
        # Three digits, so that the last bits of a processor's exp do not change the model.
        ranges[name] = float(f"{ends[0]:.3g}"), float(f"{ends[1]:.3g}")
    return ranges


@lru_cache(maxsize=2)
def _sharing(sample: Sample) -> dict[str, set[str]]:
    """For each float tensor, gives those that nodes move its values to or from, and itself."""
    groups = {name: {name} for name, spec in sample.tensors.items() if spec.type == "float32"}
    for node in sample.nodes:
        if not rescales(node.op):
            merged = set().union(*(groups[name] for name in (*node.inputs, *node.outputs) if name in groups))
            groups.update(dict.fromkeys(merged, merged))
    return groups


def _calibrated(sample: Sample, name: str, draw: Draw) -> Quantization:
    for node in sample.nodes:
        if node.outputs[0] in _sharing(sample)[name] and (fixed := fixed_output(node.op, draw.type)):
            return fixed
    return covering(_ranges(sample)[name], draw.dtype)


def _codes(sample: Sample, name: str, draw: Draw) -> Array:
    """Gives the constant that the ranges were measured with, or new values for an input."""
    spec, parameters = sample.tensors[name], draw.quantization
    assert parameters
    if spec.constant:
        real = _trained(sample, FP16)[name][0]
    else:
        real = spec.fill(replace(draw, profile=FP16, type="float32", quantization=None))
    return np.asarray(real.astype(np.float64) / np.squeeze(parameters.scales) + parameters.zero_points[0])


def _bias_parameters(sample: Sample, x: str, weights: str, type_name: str, draw: Draw) -> Quantization:
    step = _calibrated(sample, x, replace(draw, type=type_name)).scale
    scales = np.float32(step) * np.array(draw.scales[weights].scales, np.float32)
    return Quantization(tuple(scales.tolist()), (0,) * len(scales))


def _quantized(sample: Sample, layers: list[NodeSpec], type_name: str) -> Sample:
    tensors = {
        name: TensorSpec(
            type_name,
            spec.shapes,
            partial(_codes, sample, name),
            partial(_calibrated, sample, name),
            spec.constant,
        )
        if spec.type == "float32"
        else spec
        for name, spec in sample.tensors.items()
    }
    tensors |= _kernel_weights(sample, layers)
    for x, weights, bias in (roles(node.op, node.inputs) for node in layers):
        if x and weights and bias:
            parameters = partial(_bias_parameters, sample, x, weights, type_name)
            wide = "qint64" if type_name == "qint16" else "qint32"
            tensors[bias] = replace(tensors[bias], type=wide, quantization=parameters)
    nodes = _with_options(sample, ("ADD", "SUB"), pot_scale_int16=False)
    return replace(sample, type=type_name, tensors=tensors, nodes=nodes)
