"""Lists the cases of each operator, in a file of the same name as in `harness.ops`.

Every module here is loaded. What they register is complete for whoever imports it from this package.
"""

from harness.cases.registry import CASES, SAMPLERS
from harness.cases.shared.elementwise.sampling import SAMPLINGS
from harness.cases.shared.elementwise.subject import Subject, subjects
from harness.discovery import import_all

__all__ = ["CASES", "SAMPLERS", "SAMPLINGS", "Subject", "subjects"]

import_all(__name__)
