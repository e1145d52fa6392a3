"""Holds a run on LiteRT to the documented findings."""

import platform
from fnmatch import fnmatchcase
from importlib.metadata import version

from findings import FINDINGS
from litert_faults import DECLINED, FAULTS

import harness
from harness.runner.known.entry import names_a_cause
from harness.runner.known.reading import read_entries, shipped_file

# Several faults are undefined behaviour in C++, so another build may not show them.
AS_DOCUMENTED = (version("ai-edge-litert"), platform.machine()) == ("2.4.1", "x86_64")
SHIPPED = {name: read_entries(shipped_file(name), name) for name in ("LiteRtRef", "LiteRtCpu", "Xnnpack")}

# What the suites must report on x86-64 through their general cases, whichever its vector instructions are.
OWN_KERNELS = {
    "DIV-float32-domain": "fail",
    "ADD-float32-inf": "fail",
    "ADD-float32-fused_TANH-values": "fail",
    "ADD-qint8-finest_output": "crash",
    "QUANTIZE-float32-to_qint8-huge": "fail",
}
REPORTED = {
    "LiteRtRef": {**OWN_KERNELS, "LOGISTIC-float32-values": "fail"},
    "LiteRtCpu": {**OWN_KERNELS, "QUANTIZE-float32-to_qint8-ties": "fail"},
    "Xnnpack": {"EXP-float32-nan": "fail", "EXP-float32-huge": "fail", "COS-float32-large": "fail"},
}


def title(reason):
    return reason.partition(":")[0]


def check_faults(backend, found):
    """Returns the faults that excused a case. The smallest input of each must show it here too."""
    seen = {title(result["reason"]) for result in found.values() if result["verdict"] == "known"}
    runner = harness.get_backend(backend)
    assert seen - {fault.title for fault in FAULTS if fault.title in seen and fault.shows_on(runner)} == set()
    if AS_DOCUMENTED:
        assert {case: found[case].get("observed") for case in REPORTED[backend]} == REPORTED[backend]
        check_rows(
            [row for row in FINDINGS[backend] if row.title in seen and not names_a_cause(row.case)], found
        )
    return seen


def check_rows(rows, found):
    """Each row's case fails, and is excused as that very fault."""
    assert {row.case: title(found[row.case]["reason"] or "") for row in rows} == {
        row.case: row.title for row in rows
    }


def check_refusals(found):
    declined = {case: r["message"] for case, r in found.items() if r["verdict"] == "unsupported"}
    assert {case for case in found if "-custom-" in case} <= set(declined)
    assert {
        case: why
        for case, why in declined.items()
        if not any(fnmatchcase(case, pattern) and words in why for pattern, words in DECLINED)
    } == {}
    assert [why for why in declined.values() if "version" in why] == []


def check_full_run(runs):
    """Takes each backend's results by case, as a results file has them."""
    seen = {backend: check_faults(backend, found) for backend, found in runs.items()}
    for backend in ("LiteRtRef", "LiteRtCpu"):
        with_a_case = {row.title for row in FINDINGS[backend] if not names_a_cause(row.case)}
        assert not AS_DOCUMENTED or seen[backend] == with_a_case
        check_refusals(runs[backend])
    some = ("ADD-qint8-calibrated", "HARD_SWISH-qint8-calibrated", "SUB-float32-graph_partition")
    assert [runs["Xnnpack"][case]["verdict"] for case in some] == ["pass", "unsupported", "pass"]
