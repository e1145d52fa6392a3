"""Lists the cases of MAXIMUM and MINIMUM."""

from harness.cases.shared.elementwise.listing import sample
from harness.cases.shared.elementwise.sampling import OPTIMIZED, THREE_WAY
from harness.ops.maximum import MAXIMUM, MINIMUM

sample(MAXIMUM, common=OPTIMIZED, fast_paths=THREE_WAY)
sample(MINIMUM, common=OPTIMIZED, fast_paths=THREE_WAY)
