"""The quantization parameters of a swept node: the user's, or else those of the operator's usual case."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from harness.cases.quantization import Scheme, calibrate, covering
from harness.errors import UsageError
from harness.model import Operation, Quantization, Tensor
from harness.model.graph import is_quantized
from harness.reference.shared.definition import DEFINITIONS
from harness.reference.shared.elementwise import real_function

Scale: TypeAlias = tuple[float, int]  # and its zero point
_INPUT_SPAN, _OUTPUT_SPAN = (-5.3, 7.9), (-7.1, 8.3)  # for operators that have no schemes


def with_scales(
    node: Operation,
    types: tuple[str, str],
    usual: Scheme | None,
    input_scales: Sequence[Scale],
    output_scale: Scale | None,
    recalibrate: bool,
) -> Operation:
    """`types` are those of the inputs and of the output. One input scale serves for both inputs."""
    for side, type_name, given in zip(("input", "output"), types, (input_scales, output_scale), strict=True):
        if given and not is_quantized(type_name):
            raise UsageError(f"--{side}-scale needs a quantized {side}, and this one is {type_name}")
    if len(input_scales) > len(node.inputs):
        raise UsageError(f"--input-scale is given {len(input_scales)} times, more than {node.op} has inputs")
    if is_quantized(types[0]):
        dtype = node.inputs[0].dtype
        sources = usual.inputs if usual else (covering(_INPUT_SPAN, dtype),) * 2
        sources = tuple(_parameters(each, node.inputs[0]) for each in input_scales) * 2 or sources
        inputs = (replace(x, quantization=source) for x, source in zip(node.inputs, sources, strict=False))
        node = replace(node, inputs=tuple(inputs))
    if not is_quantized(types[1]):
        return node
    if output_scale:
        output = _parameters(output_scale, node.output)
    elif usual:
        output = (_calibrated(node) if recalibrate else None) or usual.output
    else:
        output = covering(_OUTPUT_SPAN, node.output.dtype)
    return replace(node, outputs=(replace(node.output, quantization=output),))


def _parameters(given: Scale, tensor: Tensor) -> Quantization:
    (scale, zero_point), limits, floats = given, np.iinfo(tensor.dtype), np.finfo(np.float32)
    if not float(floats.tiny) <= scale <= float(floats.max):
        raise UsageError(f"a scale must be a positive float32, not {scale:g}")
    if limits.bits == 16 and zero_point:
        raise UsageError(f"TFLite's int16 tensors have the zero point 0, not {zero_point}")
    if not limits.min <= zero_point <= limits.max:
        raise UsageError(f"the zero point {zero_point} is outside {tensor.dtype}")
    return Quantization.per_tensor(scale, zero_point)


def _calibrated(node: Operation) -> Quantization | None:
    """What a converter would give the output, for these inputs and options."""
    definition, limits = DEFINITIONS[node.op], np.iinfo(node.output.dtype)
    if definition.op.chooses:
        return node.inputs[0].quantization
    if node.type in definition.op.fixed_output:
        return definition.op.fixed_output[node.type]
    spans = [
        ((limits.min - x.zero_point) * x.scale, (limits.max - x.zero_point) * x.scale) for x in node.inputs
    ]
    try:  # trimmed: a quotient has no limit
        span = calibrate(real_function(definition, node.options), *spans, trim=0.04 * (len(spans) - 1))
    except IndexError:  # no result is finite
        return None
    return covering(span, node.output.dtype) if 1e-30 < max(map(abs, span)) < 1e30 else None
