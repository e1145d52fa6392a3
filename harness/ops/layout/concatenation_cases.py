"""The cases in which CONCATENATION computes."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial
from harness.cases.quantization import Scheme, binary_schemes, fused_schemes
from harness.model import Quantization
from harness.model.graph import dtype_of, is_quantized
from harness.ops.layout.suite import at
from harness.ops.layout.trial import trial
from harness.ops.trials import HAZARDS, NamedFeed, named_case, node_trial

if TYPE_CHECKING:
    from harness.ops.layout.mover import Mover

_UINT8 = np.dtype(np.uint8)
_ACTIVATIONS = {
    "float32": ("RELU", "RELU6", "RELU_N1_TO_1", "TANH"),
    "qint8": ("RELU", "RELU6", "RELU_N1_TO_1"),
    **dict.fromkeys(("float16", "quint8", "qint16"), ("RELU6",)),
}


def cases(op: "Mover") -> Iterator[Case]:
    for type_name, activations in _ACTIVATIONS.items():
        shared = (
            fused_schemes(dtype_of(type_name))["same_parameters"].output if is_quantized(type_name) else None
        )
        for name in activations:
            layout = at((2, 5, 7, 3), (2, 5, 7, 6), axis=3, fused_activation_function=name)
            recipe = partial(
                trial, op, type_name, [layout], quantization=dict.fromkeys(("x0", "x1", "y"), shared)
            )
            yield named_case(op.name, type_name, f"fused_{name}-values", recipe)
            for hazard in HAZARDS if (type_name, name) == ("float32", "RELU") else ():
                yield named_case(op.name, type_name, f"fused_{name}-{hazard}", partial(recipe, hazard=hazard))
    for type_name, axis in (("float32", 0), ("float32", 1), ("qint8", 1)):
        layout = at((2, 5, 7), (2, 5, 7), axis=axis, fused_activation_function="RELU6")
        recipe = partial(trial, op, type_name, [layout])
        yield named_case(op.name, type_name, f"fused_RELU6-axis_{axis}", recipe)
    schemes = binary_schemes(np.add, _UINT8)
    a, b = schemes.pop("same_parameters").output, schemes["calibrated"].inputs[1]
    schemes["second_only"] = Scheme((a, b), a)
    schemes["zero_point_only"] = Scheme(schemes["ties"].inputs, schemes["ties"].inputs[0])
    for topic, ratio in (("scale_only", 0.4), ("close_scales", 1.02)):
        schemes[topic] = Scheme((a, Quantization.per_tensor(a.scale * ratio, a.zero_point)), a)
    for topic, scheme in schemes.items():
        yield named_case(op.name, "quint8", f"rescaled-{topic}", partial(_rescaled, scheme, "NONE"))
    recipe = partial(_rescaled, fused_schemes(_UINT8)["limits_inside"], "RELU6")
    yield named_case(op.name, "quint8", "fused_RELU6-rescaled-limits_inside", recipe)


def _rescaled(scheme: Scheme, activation: str, rng: Rng, profile: Profile) -> Trial:
    """Each input has every value."""
    shapes = {"x0": (3, 9, 10), "x1": (3, 13, 10)}
    feeds: list[NamedFeed] = [
        {
            name: rng.permutation(np.prod(shape)).astype(_UINT8).reshape(shape)
            for name, shape in shapes.items()
        }
        for _ in range(2)
    ]
    parameters = dict(zip((*shapes, "y"), (*scheme.inputs, scheme.output), strict=True))
    options = {"axis": 1, "fused_activation_function": activation}
    return node_trial("CONCATENATION", feeds, profile, options, quantization=parameters)
