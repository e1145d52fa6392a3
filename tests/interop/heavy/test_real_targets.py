"""TFLite Micro, Arm's TOSA path and Intel's NPU plugin, held to their shipped faults and support files.

Under `make test-full`, the two slow targets run the case of every fault and not of a sample.
"""

import platform
import sys
from contextlib import closing
from functools import cache

import pytest
from litert_runs import title
from running import ROOT, cases, handle
from sampling import IS_FULL

from harness.cases.depth import at_depth
from harness.cases.suite import named_cases
from harness.runner.judge import judge
from harness.runner.known.entry import EntryIndex
from harness.runner.known.findings import faults_of
from harness.runner.known.reading import shipped_entries
from harness.runner.support.files import SupportFiles

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="the faults were recorded on x86-64 Linux",
)
OPTIONS = {"TfliteMicro": {}, "Tosa": {}, "LiteRtNpu": {"vendor": "intel", "device": "cpu"}}
SAMPLED_FAULTS = {"Tosa": 8, "LiteRtNpu": 8}
# Each target takes some of these operators, and none takes all.
SAMPLED_OPERATORS = (
    "ADD",
    "CONV_2D",
    "FULLY_CONNECTED",
    "GATHER",
    "MAX_POOL_2D",
    "MEAN",
    "RESHAPE",
    "SOFTMAX",
)
SAMPLED_OPERATORS += ("MATRIX_DIAG", "SEGMENT_SUM", "STABLEHLO_SCATTER", "SVDF", "UNIQUE")


@pytest.fixture(scope="module", params=OPTIONS)
def target(request):
    with closing(handle(request.param, options=OPTIONS[request.param])) as backend:
        assert not backend.info.unavailable
        yield backend


def spread(items, count):
    return [items[index * len(items) // count] for index in range(count)]


@cache
def quick_cases():
    return spread(at_depth(named_cases(SAMPLED_OPERATORS), "quick"), 100)


def judged(target, chosen, support=None):
    index = EntryIndex(shipped_entries(target.info.name))
    return [judge(case, target, known=index.listing(case.name), support=support) for case in chosen]


def test_each_faults_case_is_excused_as_that_fault(target):
    name = target.info.name
    faults = faults_of(name)
    if name in SAMPLED_FAULTS and not IS_FULL:
        faults = spread([fault for fault in faults if not varies(fault)], SAMPLED_FAULTS[name])
    found = judged(target, [cases(fault.case)[0] for fault in faults])
    assert {
        fault.title: f"{result.case}: {result.verdict}: {result.reason or result.message}"
        for fault, result in zip(faults, found, strict=True)
        if title(result.reason or "") != fault.title and not (varies(fault) and result.verdict == "pass")
    } == {}


def varies(fault):
    """Such a fault, as a read of unset memory, can give the right result by chance."""
    return all(entry.get("varies") for entry in fault.known)


def test_quick_cases_are_right_known_or_out_of_scope(target):
    name = target.info.name
    found = judged(target, quick_cases(), SupportFiles({"support": [f"shipped:{name}"]}, ROOT).of(name))
    expected = ("pass", "known", "out_of_scope")
    assert [f"{r.case}: {r.verdict}: {r.message}" for r in found if r.verdict not in expected] == []
    verdicts = [result.verdict for result in found]
    assert min(verdicts.count("pass"), verdicts.count("out_of_scope")) >= 10
