"""Lists the cases of the activation functions."""

from harness.cases.shared.elementwise.listing import sample
from harness.ops.activations import (
    ELU,
    GELU,
    HARD_SWISH,
    IDENTITY,
    LEAKY_RELU,
    LOGISTIC,
    RELU,
    RELU6,
    RELU_0_TO_1,
    RELU_N1_TO_1,
    SOFTSIGN,
    TANH,
)

sample(RELU, edges=(0,), longest=True)
sample(RELU6, edges=(0, 6))
sample(RELU_N1_TO_1, edges=(-1, 1))
sample(RELU_0_TO_1, edges=(0, 1))
sample(
    LEAKY_RELU,
    # Above 1, max(x, alpha * x) is wrong. 0 is the schema's default, which is not stored in the file.
    variants=({"alpha": 0.3}, {"alpha": 0}, {"alpha": 1.7}, {"alpha": -0.6}),
    options=tuple({"alpha": alpha} for alpha in (0.0001, 0.01, 0.5, 1, -1, 300)),
    edges=(0,),
)
sample(LOGISTIC)
sample(TANH, edges=(0,))
sample(ELU, edges=(0,))
sample(HARD_SWISH, edges=(-3, 0, 3))
sample(
    GELU,
    variants=({}, {"approximate": True}),
    edges=(0,),
    zoom=(-6, -2.6),  # the two forms differ by at most 0.0005, near -2.7
)
sample(SOFTSIGN, edges=(0,))
sample(IDENTITY, lowered_resizes=False)
