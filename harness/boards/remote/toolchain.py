"""Builds the runner in C for a device, if this machine has a compiler for it."""

import hashlib
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from harness.boards import c_build
from harness.boards.remote.workspace import DeviceFacts
from harness.errors import UsageError
from harness.files import cache_folder, writing

_NDK_VARIABLES = ("ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK")
_32_BIT_ARM = ("armv7l", "armv8l")


def system_of(device: DeviceFacts) -> str:
    return f"{'Android' if device.android else 'Linux'} on {device.machine}"


def is_like_this_machine(device: DeviceFacts) -> bool:
    return sys.platform == "linux" and not device.android and device.machine == platform.machine()


def runner_built_for(device: DeviceFacts) -> Path:
    """Returns the program, which stays in the cache folder. Raises UsageError if there is no compiler."""
    compiler = _compiler_for(device)
    key = hashlib.sha256(f"{compiler} {os.stat(compiler).st_mtime_ns}".encode())  # noqa: PTH116
    for source in sorted(c_build.SOURCES.rglob("*.[ch]")):
        key.update(source.read_bytes())
    program = cache_folder("runners") / key.hexdigest()[:16] / c_build.PROGRAM
    if not (program.is_file() and program.stat().st_size):
        with writing(program, "the runner"):
            program.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=program.parent) as scratch:
                c_build.build([compiler], Path(scratch, program.name)).replace(program)
    return program


def _compiler_for(device: DeviceFacts) -> str:
    is_arm32 = device.machine in _32_BIT_ARM
    if device.android:
        target = "armv7a-linux-androideabi" if is_arm32 else f"{device.machine}-linux-android"
        name, way_out = f"{target}26-clang", f"set {_NDK_VARIABLES[0]} to the folder of Android's NDK"
        ndks = [Path(os.environ[variable]) for variable in _NDK_VARIABLES if os.environ.get(variable)]
        names = [str(folder / name) for ndk in ndks for folder in ndk.glob("toolchains/llvm/prebuilt/*/bin")]
        names.append(name)
    elif is_like_this_machine(device):
        names, way_out = ["cc", "gcc", "clang"], "install cc"
    else:
        name = "arm-linux-gnueabihf-gcc" if is_arm32 else f"{device.machine}-linux-gnu-gcc"
        names, way_out = [name], f"install {name}"
    for found in filter(None, map(shutil.which, names)):
        return found
    raise UsageError(
        f"there is no C compiler here for {system_of(device)}; {way_out}, "
        "or build the runner with tflite-harness c-runner and pass --runner FILE"
    )
