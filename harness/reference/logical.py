"""Says what LOGICAL_AND, LOGICAL_OR and LOGICAL_NOT must give."""

import numpy as np

from harness.ops.logical import LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR
from harness.reference.shared.results import exact_reference

# These work on the numbers 0 and 1.
exact_reference(LOGICAL_AND)(lambda node, a, b: a.astype(int) * b.astype(int))
exact_reference(LOGICAL_OR)(lambda node, a, b: np.maximum(a.astype(int), b.astype(int)))
exact_reference(LOGICAL_NOT)(lambda node, x: 1 - x.astype(int))
