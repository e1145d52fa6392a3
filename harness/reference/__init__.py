"""Says what each operator must give, and within which bound. The files are named as in `harness.ops`."""

from harness.discovery import import_all

import_all(__name__)
