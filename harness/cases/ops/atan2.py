"""Lists the cases of ATAN2."""

from harness.cases.shared.elementwise.listing import sample
from harness.ops.atan2 import ATAN2

sample(ATAN2, common=("float32",))
