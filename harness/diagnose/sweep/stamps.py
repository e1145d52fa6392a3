"""Tells whether the code in a process is the same as in an earlier one."""

import hashlib
import os
import re
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

_LARGEST_READ = 1 << 22  # bytes; a larger file is known by its size and time
_KNOWN_BY_VERSION = {*sys.stdlib_module_names, "numpy", "numba", "llvmlite"}


def stamps(named: Iterable[str]) -> dict[str, str]:
    """For the loaded modules and libraries, and for those of `named` that are files."""
    modules = (m for name, m in list(sys.modules.items()) if name.partition(".")[0] not in _KNOWN_BY_VERSION)
    files = {*named, *(str(getattr(module, "__dict__", {}).get("__file__")) for module in modules)}
    with suppress(OSError):  # only Linux has it
        maps = Path("/proc/self/maps").read_text(errors="replace")
        libraries = re.findall(r" (/.*\.so[.\d]*)$", maps, re.MULTILINE)
        files.update(library for library in libraries if ".cpython-" not in library)
    found = {}
    for name in sorted(files):
        with suppress(OSError, ValueError):
            if stat.S_ISREG((facts := os.stat(name)).st_mode):  # noqa: PTH116 - there are thousands
                found[name] = _stamp(name, facts.st_size, facts.st_mtime_ns)
    return found


@cache
def _stamp(name: str, size: int, changed: int) -> str:
    content = Path(name).read_bytes() if size <= _LARGEST_READ else b"%d" % changed
    return f"{size}-{hashlib.sha256(content).hexdigest()[:16]}"
