"""What must hold for each case. Building the cases takes most of the time, so these checks share one pass."""

from itertools import pairwise

import numpy as np
import pytest
from running import backend_or_skip, cases_of, handle, not_passed

import harness
from harness.accuracy.profiles import STRICT
from harness.ops import OPERATORS
from harness.runner.judge import judge, prepare

NOT_ON_A_GPU = {"IF", "WHILE", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF"}


def outputs(backend, job):
    session = backend.load(job.model)
    return [output for feed in job.feeds for output in session.run(list(feed))]


def check_new_values(name, feeds):
    assert len(feeds) >= 2, name
    for first, second in pairwise(feeds):
        for a, b in zip(first, second, strict=True):
            assert a.size == 0 or (a.shape, a.tobytes()) != (b.shape, b.tobytes()), name


def check_same_codes(name, prepared, backends):
    graph, job = prepared.trial.graph, prepared.job
    if any(graph.tensors[index].type.startswith("q") for index in (*graph.inputs, *graph.outputs)):
        reference, *others = (outputs(backend, job) for backend in backends)
        for other in others:
            for got, wanted in zip(other, reference, strict=True):
                assert got.dtype.kind == "f" or np.array_equal(got, wanted), name


@pytest.mark.parametrize("cuda", ["CudaOnHost", "GpuAcc"])
@pytest.mark.parametrize("op", OPERATORS)
def test_it_runs_again_passes_on_cuda_and_gives_the_references_codes_everywhere(op, cuda):
    backends = [harness.get_backend("CpuRef"), harness.get_backend("CpuAcc"), backend_or_skip(cuda)]
    under_test = handle(cuda)
    for case in cases_of(op):
        prepared, result = prepare(case, STRICT), judge(case, under_test, STRICT)
        check_new_values(case.name, prepared.job.feeds)
        if op in NOT_ON_A_GPU:
            assert result.verdict == "unsupported"
        else:
            assert not_passed([result]) == []
        check_same_codes(case.name, prepared, backends[: 2 if op in NOT_ON_A_GPU else 3])
