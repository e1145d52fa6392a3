"""Checks GpuAcc on this machine's GPU, without a network: python scripts/check_gpu.py FOLDER

It runs every case in every profile, the project's own tests of GpuAcc, and the benchmark. FOLDER gets
results.json, report.html and log.txt. The libraries must be there already; the project need not be installed.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_PROCESSES = 8  # they take turns on the one GPU, so more gain nothing
RESULTS, PAGE, LOG = "results.json", "report.html", "log.txt"
# Without a GPU the tests would be skipped and the benchmark would measure nothing, both with status 0.
PROBE = """
try:
    import harness
    print(harness.get_backend("GpuAcc").versions())
except Exception as error:
    raise SystemExit(f"nothing was checked, because GpuAcc cannot run here: {' '.join(str(error).split())}")
"""
TESTS = (
    "tests/unit",
    "tests/interop/families",
    "tests/interop/test_on_a_gpu.py",
    "tests/interop/test_outside_vectors.py",
    "tests/interop/test_real_models.py",
)


def steps(folder: Path, processes: int) -> dict[str, list[str]]:
    """The arguments of Python for each step, by its name."""
    suites = ["-m", "harness", "run", "--backend=GpuAcc", "--require-backend=GpuAcc", f"-n{processes}"]
    plugins = ["--disable-plugin-autoload", "-p", "xdist.plugin", "-p", "pytest_tflite_harness.hooks"]
    tests = [*TESTS, "-k", "GpuAcc or test_on_a_gpu", "--dist=worksteal", f"-n{processes}"]
    return {
        "strict": [*suites, "--profile=strict", f"--json={folder / RESULTS}", f"--html={folder / PAGE}"],
        "standard": [*suites, "--profile=standard"],
        "fp16": [*suites, "--profile=fp16"],
        "tests": ["-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider", *plugins, *tests],
        "benchmark": ["benchmarks/targets.py", "gpu"],
    }


def run(arguments: list[str], log: Path) -> int:
    """Runs Python in the checkout, and sends what it prints to the terminal and to the log."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "PYTHONUNBUFFERED": "1", "OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with (
        subprocess.Popen([sys.executable, *arguments], cwd=ROOT, env=environment, **pipes) as process,
        log.open("a", buffering=1) as file,
    ):
        print("$ python", *arguments, file=file)
        for line in process.stdout:
            print(line, end="", flush=True)
            file.write(line)
    return process.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the results")
    parser.add_argument("--step", action="append", choices=steps(Path(), 1), help="only this one; repeatable")
    parser.add_argument("-n", type=int, default=min(os.cpu_count() or 1, MOST_PROCESSES), help="processes")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    log = folder / LOG
    try:
        folder.mkdir(parents=True, exist_ok=True)
        log.write_text("")
        for name in (RESULTS, PAGE):  # an earlier run's must not pass for this one's
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        parser.error(f"cannot write to {arguments.folder}: {error.strerror}")
    if run(["-c", PROBE], log):
        return 2
    statuses = {
        name: run(step, log)
        for name, step in steps(folder, arguments.n).items()
        if not arguments.step or name in arguments.step
    }
    for name, status in statuses.items():
        print(f"{name}: {f'FAILED with status {status}' if status else 'passed'}")
    return 1 if 1 in statuses.values() else 2 * any(statuses.values())


if __name__ == "__main__":
    sys.exit(main())
