"""Small pieces of sentences."""

from collections.abc import Iterable, Sequence

from harness.errors import cause_in
from harness.runner.result import LARGEST_SHARE


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def few(names: Iterable[str], most: int = 4) -> str:
    listed = list(dict.fromkeys(names))
    if len(listed) <= most + 1:
        return ", ".join(listed)
    return f"{', '.join(listed[:most])} and {len(listed) - most:,} more"


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def first_line(message: str, longest: int = 160) -> str:
    line = " ".join(cause_in(message.strip()).split())
    return line if len(line) <= longest else f"{line[:longest]}..."


def share_text(share: float | None) -> str:
    """One that is just over 1 must not look like 1."""
    if share is None or share >= LARGEST_SHARE:
        return "" if share is None else "inf"
    return f"{max(share, 1.01) if share > 1 else share:.3g}"
