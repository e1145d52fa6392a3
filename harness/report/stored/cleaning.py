"""Makes the values of a decoded JSON file fit to be shown, before they are checked against its schema."""

import math
import re
from typing import Any

from harness.report.printing import visible
from harness.runner.result import LARGEST_SHARE

_PROSE = {"message", "reason", "unavailable", "note", "caveat", "support"}  # they keep line breaks and tabs
_SHARES = {"bound_used", "mean_error", "shares"}
# The two rules above do not apply inside these: their keys are free, or their numbers are shown uncapped.
_VERBATIM = {"options", "versions", "hardware", "workers", "worst", "worst_share", "worst_inside"}
_OTHER_SPACES = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")  # ordinary in prose, but not printable
_LARGEST_INTEGER = 1 << 64


def cleaned(value: Any, key: str = "") -> Any:
    """Escapes text, caps the shares of a bound, and writes other numbers that are not finite as text.

    `key` is the field that holds the value. A backend's flags stay as they are, for `shell_line` to escape.
    """
    if isinstance(value, dict):
        return {visible(k): cleaned(each, key if key in _VERBATIM else k) for k, each in value.items()}
    if isinstance(value, list):
        return value if key == "flags" else [cleaned(each, key) for each in value]
    if isinstance(value, int) and abs(value) > _LARGEST_INTEGER:
        return str(value)  # so a field that wants a number refuses it
    if key in _SHARES and (type(value) in (int, float) or value in ("nan", "inf", "-inf")):
        return None if math.isnan(share := float(value)) else min(share, LARGEST_SHARE)
    if isinstance(value, str) and key in _PROSE:
        return visible(_OTHER_SPACES.sub(" ", value.replace("\r\n", "\n")), "\n\t")
    if isinstance(value, str):
        return visible(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
