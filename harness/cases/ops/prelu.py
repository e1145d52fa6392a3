"""Lists the cases of PRELU."""

from harness.cases.shapes import OperandShapes
from harness.cases.shared.elementwise.listing import sample
from harness.cases.shared.elementwise.sampling import OPTIMIZED
from harness.ops.prelu import PRELU

sample(
    PRELU,
    common=OPTIMIZED,
    # The shared axes of Keras's layer. The sizes are equal, so that the wrong axis fits too.
    layouts=tuple(
        OperandShapes(((2, 5, 5, 5), alpha), (1,)) for alpha in ((1, 1, 5), (5, 1, 1), (1, 5, 5), (5, 5, 5))
    ),
)
