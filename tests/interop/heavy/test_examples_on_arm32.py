"""The example delegates hand nodes to a runtime on 32-bit Arm, where a wrong struct shifts the arguments.

It needs Debian's gcc-arm-linux-gnueabihf, libc6-dev-armhf-cross and qemu-user.
"""

import subprocess

import pytest
from delegate_checks import SOURCE, STABLE_SOURCES
from running import ROOT


@pytest.mark.parametrize(("name", "sources"), [("Tiny", [SOURCE]), ("Stable", STABLE_SOURCES)])
def test_the_runtime_gets_the_kernel_the_nodes_and_the_delegate(tmp_path, name, sources):
    program, runtime = tmp_path / "runtime", ROOT / "tests" / "support" / "arm32_runtime.c"
    flags = ["-static", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["arm-linux-gnueabihf-gcc", *flags, "-o", program, runtime, *sources], check=True)
    done = subprocess.run(["qemu-arm", program], capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, f"{name} takes node 7 of 1\n"), done.stderr
