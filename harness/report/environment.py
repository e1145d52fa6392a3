"""The versions and the hardware that every written result records."""

import os
import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import cast

import harness
from harness.report.stored.schema import Backend, Environment
from harness.runner.result import BackendInfo


def environment(backends: Iterable[BackendInfo]) -> Environment:
    return {
        "versions": {
            "harness": harness.__version__,
            "python": platform.python_version(),
            **{name: version(name) for name in ("ai-edge-litert", "numpy")},
        },
        "hardware": {
            "system": platform.platform(),
            "machine": platform.machine(),
            "cpu": _cpu(),
            "cores": os.cpu_count(),
        },
        "backends": {info.name: _fields(info) for info in sorted(backends, key=lambda info: info.name)},
    }


def _fields(info: BackendInfo) -> Backend:
    absent = ["name", *(key for key in ("flags", "by_default", "support") if not getattr(info, key))]
    return cast(Backend, {key: value for key, value in vars(info).items() if key not in absent})


def _cpu() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text(errors="replace").splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
