"""Names the vector instructions that a benchmark runs on, and can hide the newest."""

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from llvmlite.binding import get_host_cpu_features


def instruction_set():
    """Names the newest vector instructions that CPUID shows to this process."""
    features = get_host_cpu_features()
    names = {"avx512bw": "AVX-512", "avx2": "AVX2", "neon": "NEON"}
    name = next((name for feature, name in names.items() if features.get(feature)), platform.machine())
    return name + " with VNNI" * bool(features.get("avx512vnni") or features.get("avxvnni"))


def without_avx512(script, argv):
    """Runs a script with hide_avx512.c preloaded, and returns its exit status."""
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, "hide_avx512.so"), Path(__file__).with_name("hide_avx512.c")
        try:
            subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"--avx2 needs Linux on x86-64 and a C compiler named cc: {error}", file=sys.stderr)
            return 2
        preloaded = f"{library} {os.environ.get('LD_PRELOAD', '')}".strip()
        command = [sys.executable, script, *(each for each in argv if each != "--avx2")]
        return subprocess.run(command, env={**os.environ, "LD_PRELOAD": preloaded}).returncode
