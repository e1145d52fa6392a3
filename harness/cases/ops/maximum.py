"""Lists the cases of MAXIMUM and MINIMUM."""

from harness.cases.shared.elementwise.listing import sample
from harness.cases.shared.elementwise.sampling import OPTIMIZED
from harness.ops.maximum import MAXIMUM, MINIMUM

sample(MAXIMUM, common=OPTIMIZED)
sample(MINIMUM, common=OPTIMIZED)
