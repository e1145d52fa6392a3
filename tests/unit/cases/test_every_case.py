"""Every case on each of our backends. Building a case takes longest, so all the checks share one pass.

Outside `make test-full` it takes a quarter of the cases, which cannot show that every option matters.
"""

from functools import cache
from itertools import chain, pairwise

import numpy as np
import pytest
from case_rules import UNNOTICED, gross_errors_accepted, tags_in_error, unnoticed_misreadings, uses_in
from running import backend_or_skip, can_run, cases_of, not_passed
from sampling import IS_FULL, sampled
from specification import breaches

import harness
from harness.accuracy.profiles import STRICT
from harness.backends import registry
from harness.backends.cpu_acc.runtime import thread_pool
from harness.backends.cpu_acc.runtime.session import RECORDED_RUN
from harness.cases.drawn import DrawnCase
from harness.ops import OPERATORS
from harness.runner.handle import BackendHandle
from harness.runner.judge import judge, prepare

NOT_ON_A_GPU = {"IF", "STABLEHLO_CASE", "WHILE", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF", "UNIQUE"}
NOT_ON_A_GPU |= {"NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "TFLite_Detection_PostProcess"}
NOT_ON_A_GPU |= {
    "RNN",
    "UNIDIRECTIONAL_SEQUENCE_RNN",
    "BIDIRECTIONAL_SEQUENCE_RNN",
    "BIDIRECTIONAL_SEQUENCE_LSTM",
}
# The backends of each pass, beside CpuRef. One that may be missing must not take another's checks with it.
SHARED = [("CpuAcc", "CudaOnHost")] if can_run("CudaOnHost") else [("CpuAcc",), ("CudaOnHost",)]
PASSES = [
    pytest.param(op, names, id="-".join([op, *names]))
    for op in OPERATORS
    for names in ([("CpuAcc",)] if op in NOT_ON_A_GPU else [*SHARED, ("GpuAcc",)])
]


class Recording(BackendHandle):
    def execute(self, job):
        execution = super().execute(job)
        self.outputs = list(chain(*execution.outputs))
        return execution


@cache
def recording(name):
    return Recording(registry.find(name))


@pytest.fixture
def in_parts(monkeypatch):
    """A CpuAcc that cuts even the smallest launch up. No worker comes, so the caller runs the parts out of
    order.
    """
    monkeypatch.setattr(thread_pool, "MIN_PARALLEL_COST", 0)
    monkeypatch.setattr(thread_pool, "_MIN_PART_COST", 1)
    backend = harness.get_backend("CpuAcc", threads=2)
    monkeypatch.setattr(backend._pool, "wake", lambda cost: None)
    return backend


def check_replay(name, backend, job, wanted):
    """A case's own runs are too few to reach the recording."""
    session = backend.load(job.model)
    if session.can_replay:
        for _ in range(RECORDED_RUN):
            session.run(job.feeds[0])
        assert session.replay or not session.can_replay, name  # one with state may find that out now
        session.reset()
        for got, ordinary in zip(chain(*map(session.run, job.feeds)), wanted, strict=True):
            assert np.array_equal(got, ordinary, equal_nan=True), name


def check_new_values(name, feeds):
    assert len(feeds) >= 2, name
    for first, second in pairwise(feeds):
        for a, b in zip(first, second, strict=True):
            assert a.size == 0 or (a.shape, a.tobytes()) != (b.shape, b.tobytes()), name


@pytest.mark.parametrize(("op", "names"), PASSES)
def test_it_keeps_the_rules_passes_strict_and_gives_the_same_codes_everywhere(op, names, in_parts):
    for name in names:
        backend_or_skip(name)
    reference, *others = map(recording, ["CpuRef", *names])
    uses = []
    for case in sampled(cases_of(op), 4):
        prepared = prepare(case, STRICT)
        assert gross_errors_accepted(prepared.built) == [], case.name
        for session in prepared.built.sessions:
            if not case.name.endswith("repeated_inputs"):
                check_new_values(case.name, [run.inputs for run in session.runs])
            assert case.sample.unusual or breaches(session) == [], case.name
            assert tags_in_error(case.sample, session) == set(), case.name
        uses += uses_in(case, prepared.built) if IS_FULL and not isinstance(case, DrawnCase) else []
        assert not_passed(judge(case, backend, STRICT) for backend in (reference, *others)) == []
        if "CpuAcc" in names and not prepared.job.others:
            check_replay(case.name, in_parts, prepared.job, recording("CpuAcc").outputs)
        if any(tensor.quantization for tensor in prepared.built.graph.tensors):
            for other in others:
                for got, wanted in zip(other.outputs, reference.outputs, strict=True):
                    assert got.dtype.kind == "f" or np.array_equal(got, wanted), (case.name, other.info.name)
    if IS_FULL:
        assert unnoticed_misreadings(op, uses) == UNNOTICED.get(op, set())
