"""Lists the cases of SELU and SELU_GRAD."""

from harness.cases.shared.elementwise.listing import sample
from harness.model import Options
from harness.ops.selu import SELU, SELU_GRAD

# With a negative alpha, max(0, x) + min(0, alpha * (exp(x) - 1)) is wrong.
_SELU_VARIANTS: tuple[Options, ...] = ({}, {"alpha": 0.4}, {"gamma": 3}, {"alpha": -1.3})
# The first has the defaults of ONNX's opset 1, which differ in the fifth digit.
_SELU_OPTIONS: tuple[Options, ...] = (
    {"alpha": 1.6732, "gamma": 1.0507},
    {"alpha": 1, "gamma": -0.7},
    {"alpha": 0},
)
sample(SELU, edges=(0,), variants=_SELU_VARIANTS, options=_SELU_OPTIONS)
sample(
    SELU_GRAD,
    huge_alone=True,  # (gradient * alpha * gamma) * exp(x) overflows on the way
    variants=_SELU_VARIANTS,
    options=_SELU_OPTIONS,
)
