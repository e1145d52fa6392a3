"""TFLite Micro's wheel is a real build of the rounding `double`, which the harness computes itself."""

import platform
import sys
from contextlib import closing

import pytest
from running import cases, handle

from harness.runner.judge import judge
from harness.runner.reference_kernels import ReferenceKernels

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="tflite-micro has no wheel for this"
)


def test_it_rounds_twice_also_where_litert_scales_in_float64():
    chosen = [*cases("FULLY_CONNECTED-qint8-per_tensor-ties"), *cases("CONV_2D-qint8-per_channel-ties")]
    found = {}
    with closing(handle("TfliteMicro", in_process=True)) as micro, closing(ReferenceKernels()) as reference:
        for rounding in ("litert", "double", "single"):
            reference.rounding = rounding
            found[rounding] = [judge(case, micro, reference=reference).exactness for case in chosen]
    assert found == {"litert": ["differs", "equal"], "double": ["equal"] * 2, "single": ["differs"] * 2}
