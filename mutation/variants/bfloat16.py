"""The kernels of the other variants, with every step rounded to bfloat16, partial sums included."""

from functools import partial

from ml_dtypes import bfloat16

from mutation.entries import variant
from mutation.shared.layers import CONV, DENSE, DEPTHWISE, LSTM, MATMUL, SVDF, TRANSPOSED
from mutation.shared.textbook import TEXTBOOK, folded_batch_norm, textbook
from mutation.variants import elementwise, layout, pooling, products, recurrent, reductions
from mutation.variants.everywhere import StoresBfloat16


@variant(profile="bf16")
@products.with_kernels((CONV, DEPTHWISE, DENSE), products.one_by_one, precision=bfloat16)
@products.with_kernels((TRANSPOSED, MATMUL), products.fused_lanes, precision=bfloat16)
class StepByStep(StoresBfloat16):
    """Other operators are computed in float32, and stored in bfloat16."""


_narrowed = partial(elementwise.narrowed, bfloat16)
StepByStep.kernel(TEXTBOOK)(_narrowed(textbook))
StepByStep.kernel("BATCH_NORM")(_narrowed(folded_batch_norm))
StepByStep.kernel(pooling.KERNELS)(_narrowed(pooling.in_their_type))
StepByStep.kernel(reductions.KERNELS)(_narrowed(reductions.in_their_type))
StepByStep.kernel("SCATTER_ND")(lambda node, *inputs: layout.scattered(bfloat16, *inputs))
StepByStep.kernel("RANGE")(partial(layout.counted, bfloat16, True))
StepByStep.kernel(SVDF)(partial(recurrent.svdf, bfloat16))
StepByStep.kernel(LSTM)(partial(recurrent.lstm, bfloat16))
elementwise.convert_in(StepByStep, bfloat16)
