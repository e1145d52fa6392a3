"""A missing C++ compiler skips the checks of CudaOnHost, and no others."""

import re

from running import ROOT, pytest_run

SOME_TESTS = {
    "tests/unit/cases/test_every_case.py": "LOGICAL_NOT",
    "tests/unit/ops/families/test_indexing.py": "(RANGE and any_shapes)",
    "tests/unit/ops/families/test_conversions.py": "(BITCAST and worked)",
    "tests/interop/families/test_pooling_on_litert.py": "(MAX_POOL_2D and pools_are and qint8)",
    "tests/interop/families/test_products_on_litert.py": "(last_bits and FULLY_CONNECTED and uint8)",
}


def test_the_processors_backends_are_still_checked():
    chosen = " or ".join(SOME_TESTS.values())
    done = pytest_run(*SOME_TESTS, "-vv", "-k", chosen, cwd=ROOT, CXX="absent", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0, done.stdout
    ended = re.findall(r"^(\S+)::(.*) (PASSED|SKIPPED)", done.stdout, re.MULTILINE)
    for file in SOME_TESTS:
        passed = [name for path, name, outcome in ended if (path, outcome) == (file, "PASSED")]
        skipped = [name for path, name, outcome in ended if (path, outcome) == (file, "SKIPPED")]
        assert any("CpuAcc" in name for name in passed), file
        assert any("CudaOnHost" in name for name in skipped), file
        assert [name for name in skipped if not re.search("CudaOnHost|GpuAcc", name)] == []
