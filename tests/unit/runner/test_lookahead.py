"""Preparing cases in batches changes no result, and builds little that is not asked for."""

import json
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import pairwise

import pytest
from running import cases, command, handle

from harness.accuracy.profiles import FP16, STRICT
from harness.cases import Case
from harness.errors import LeftOut
from harness.runner import lookahead
from harness.runner.judge import judge, prepare_described
from harness.runner.lookahead import Lookahead


@dataclass(frozen=True, eq=False)
class Watched(Case):
    builds: list = field(default_factory=list)
    error: Exception | None = None

    def build(self, profile):
        self.builds.append(profile)
        if self.error:
            raise self.error
        return super().build(profile)


def watched(count, errors=None):
    sample = cases("NEG-float32-shape*")[0].sample
    return [Watched(f"NEG-float32-{n}", sample, error=(errors or {}).get(n)) for n in range(count)]


def in_its_test(ahead, case, profile=STRICT):
    ahead.reach(case)
    return ahead.prepare(case, profile)


@pytest.fixture(autouse=True)
def without_a_deadline(monkeypatch):
    monkeypatch.setattr(lookahead, "_MOST_SECONDS", 1e6)


def test_each_case_is_built_once_for_each_profile_and_gets_its_own_values():
    planned = watched(40)
    ahead, profiles = Lookahead(planned), (STRICT, FP16, STRICT)
    found = [(case, profile, in_its_test(ahead, case, profile)) for case in planned for profile in profiles]
    assert all(case.builds == [STRICT, FP16] for case in planned)
    for case, profile, (prepared, described) in found:
        alone, described_alone = prepare_described(case, profile)
        assert (prepared.digest, described) == (alone.digest, described_alone)


def test_a_batch_grows_while_the_cases_come_in_order():
    planned = watched(60)
    ahead = Lookahead(planned)
    in_its_test(ahead, planned[0])
    assert ahead.prepared_after(planned[0], STRICT) == []
    for case in planned[1:26]:
        in_its_test(ahead, case)
    following = ahead.prepared_after(planned[25], STRICT)
    assert following == [case for case in planned[26:] if case.builds] != []
    assert ahead.prepared_after(planned[25], FP16) == []


def test_a_worker_prepares_whole_stretches_and_none_of_another_workers():
    planned = watched(45)
    ahead, ours = Lookahead(planned), [*range(5, 10), *range(15, 25), *range(30, 35), *range(40, 45)]
    following = {}
    for place in ours:
        in_its_test(ahead, planned[place])
        following[place] = ahead.prepared_after(planned[place], STRICT)
    assert [place for place, case in enumerate(planned) if case.builds] == ours
    assert all(following[first] == planned[first + 1 : first + 5] for first in (15, 20, 30, 40))


def test_a_batch_ends_at_its_deadline(monkeypatch):
    monkeypatch.setattr(lookahead, "_MOST_SECONDS", -1)
    planned = watched(30)
    ahead = Lookahead(planned)
    for case, following in pairwise(planned):
        in_its_test(ahead, case)
        assert not following.builds


def test_a_case_that_cannot_be_built_costs_only_its_own_verdict():
    planned = watched(40, {25: KeyError("slip"), 26: KeyError("slip"), 33: LeftOut("too coarse")})
    backend, preparing = handle("CpuRef"), partial(in_its_test, Lookahead(planned))
    found = [judge(case, backend, STRICT, preparing=preparing) for case in planned]
    assert {n: each.verdict for n, each in enumerate(found) if each.verdict != "pass"} == {
        25: "not_judged",
        26: "not_judged",
        33: "left_out",
    }
    assert (found[25].is_internal_error, found[33].message) == (True, "too coarse")


def test_the_command_gives_each_backend_the_results_of_judging_case_by_case(tmp_path):
    backends = "CpuRef", "misbehaving:ReluForRelu6"
    options = [f"--backend={name}" for name in backends]
    command("run", *options, "--in-process", "--case=RELU6-float*", "--json=r.json", cwd=tmp_path)
    found = json.loads((tmp_path / "r.json").read_text())["results"]
    alone = [
        asdict(judge(case, backend))
        for backend in (handle(name, in_process=True) for name in backends)
        for case in cases("RELU6-float*")
        if not case.is_thorough_only
    ]
    keys = "backend", "case", "verdict", "hash", "bound_used"
    assert len(alone) > 60
    assert sorted([r.get(key) for key in keys] for r in found) == sorted([r[k] for k in keys] for r in alone)
