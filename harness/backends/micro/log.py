"""Reads TFLite Micro's log, which is the only place where it says why it failed."""

import re
from collections.abc import Iterable

from harness.model.graph import CUSTOM

_LONGEST_REASON = 500
_FOLDERS = re.compile(r"(?:[\w.]+/)+(?=\w+\.(?:cc|h)\b)")
_FAILED_NODE = re.compile(r"Node (\S+) \(number (\d+)\) failed to \w+ with status -?\d+")
_NO_KERNEL = re.compile(r"Failed to get registration from op code (\w+)")
_NOT_SUPPORTED = re.compile(
    r"unsupported|not (?:currently |yet )?supported|n[o']t support|only\b.*\bsupport|supports? only"
    r"|type is \d+, requires|type != .* \([A-Z]\w+ != [A-Z]\w+\)",  # the last is TF_LITE_ENSURE_TYPES_EQ
    re.IGNORECASE,
)


def reason(log: str, ops: Iterable[str] = ()) -> str:
    """Returns the log as one line that starts with the operator. The model's `ops` name a custom one."""
    if missing := _NO_KERNEL.search(log):
        custom = sorted({op for op in ops if op.startswith(CUSTOM)}) if missing[1] == "CUSTOM" else []
        return f"{' or '.join(custom) or missing[1]}: TFLite Micro has no kernel for it"
    words = " ".join(_FOLDERS.sub("", _FAILED_NODE.sub("", log)).split())[:_LONGEST_REASON]
    words = words or "TFLite Micro gives no reason"
    node = _FAILED_NODE.search(log)  # the innermost, if a branch or a loop holds it
    return f"{node[1]} (node {node[2]}): {words}" if node else words


def is_refusal(log: str) -> bool:
    """Tells whether a failed `invoke` says that a kernel lacks a type or an option."""
    return bool(_NOT_SUPPORTED.search(log))


def missing_bytes(log: str) -> int:
    """Returns by how much the arena was too small, or 0 if it was not."""
    return max(map(int, re.findall(r"Requested: \d+, available \d+, missing: (\d+)", log)), default=0)


def used_bytes(log: str) -> int:
    """Returns the arena's use from what `print_allocations` prints."""
    (total,) = re.findall(r"Arena allocation total (\d+) bytes", log)
    return int(total)
