"""--depth and --seed."""

import json
import re
from itertools import chain

import pytest
from running import command

from harness.accuracy.profiles import STANDARD, STRICT
from harness.cases.depth import RANKING, at_depth
from harness.cases.drawn import DrawnCase
from harness.cases.suite import all_cases
from harness.runner.selection import Selection


def names(*arguments):
    return [case.name for case in all_cases(*arguments)]


@pytest.fixture(scope="module")
def default():
    return all_cases()


def test_the_ranking_names_default_cases_once_each(default):
    ranked = RANKING.read_text().split()
    assert len(ranked) == len(set(ranked))
    assert set(ranked) - {case.name for case in default} == set(), "run scripts/rank_cases.py"


@pytest.mark.parametrize(
    "sorts",
    [
        pytest.param(lambda case: [case.op, case.type], id="operators and types"),
        pytest.param(lambda case: [(case.op, t) for t in ("float32", "qint8") if t == case.type], id="usual"),
        pytest.param(lambda case: case.sample.tags, id="tags"),
        pytest.param(lambda case: re.findall(r"session-\w+|twin_models-\w+?_of_", case.name), id="protocols"),
    ],
)
def test_quick_has_a_case_of_each_sort(default, sorts):
    quick, whole = ({*chain(*map(sorts, cases))} for cases in (at_depth(default, "quick"), default))
    assert quick == whole, "run scripts/rank_cases.py"


def test_quick_loads_at_most_2500_models(default):
    def models(case):
        is_drawn = isinstance(case, DrawnCase) and case.form != "twin_nodes"
        return len(case.build(STANDARD).sessions) if is_drawn else 1 + len(case.sample.others)

    quick = at_depth(default, "quick")
    assert 2400 < sum(map(models, quick)) <= 2500
    assert names(["ADD"], "quick") == [case.name for case in quick if case.op == "ADD"]


@pytest.mark.parametrize("depth", ["default", "thorough"])
def test_a_deeper_run_starts_with_the_quick_cases(depth):
    def in_order(depth):
        return [case.name for case in Selection({"depth": depth, "case": ["TANH-*", "PAD-*"]}).cases]

    quick, deeper = in_order("quick"), in_order(depth)
    assert deeper[: len(quick)] == quick != sorted(quick, key=names(["PAD", "TANH"]).index)
    assert sorted(deeper) == sorted(names(["PAD", "TANH"], depth))
    by_keyword = Selection({"depth": depth}).cases_among({"PAD", "TANH"})
    assert [case.name for case in by_keyword] == deeper


def test_thorough_adds_combinations_and_data_that_depend_on_the_seed_alone():
    ops = ["CONV_2D", "TANH"]
    default, one, two = names(ops), names(ops, "thorough", 1), names(ops, "thorough", 2)
    assert one[: len(default)] == default
    assert len(set(one)) == len(one) > 1.4 * len(default)
    first, second = ({name.rpartition("-seed_")[0] for name in each[len(default) :]} for each in (one, two))
    assert first != second
    assert len(first - set(default)) > 50
    assert names(["TANH"], "thorough", 1) == [name for name in one if name.startswith("TANH-")]
    by_name = {case.name: case for case in all_cases(["TANH"], "thorough", 1)}
    again = next(name for name in by_name if "float32-shape_" in name and name.endswith("-seed_1"))
    old, new = (
        by_name[name].build(STRICT).runs[0].inputs[0] for name in (again.removesuffix("-seed_1"), again)
    )
    assert old.shape == new.shape
    assert old.size == 0 or (old != new).any()


def test_a_random_failure_reruns_from_its_name_and_is_known_by_its_plain_one(tmp_path):
    (tmp_path / "npu.py").write_text(
        "import harness\nclass Npu(harness.KernelBackend):\n    name = 'Npu'\n"
        "Npu.kernel('NEG')(lambda node, x: x)\n"
    )
    run = ["run", "--backend", "npu:Npu", "--in-process", "--json", "out.json"]
    deep = ["--case", "NEG-float32-shape_*", "--depth", "thorough", "--seed", "5"]

    def failures():
        document = json.loads((tmp_path / "out.json").read_text())
        return document, {r["case"]: r["hash"] for r in document["results"] if r["verdict"] == "fail"}

    assert command(*run, *deep, cwd=tmp_path).returncode == 1
    document, failed = failures()
    assert (document["depth"], document["seed"]) == ("thorough", 5)
    name = next(name for name in failed if name.endswith("-seed_5"))
    assert command(*run, "--case", name, cwd=tmp_path).returncode == 1
    assert failures()[1] == {name: failed[name]}
    plain = json.dumps([name for name in failed if "seed" not in name])
    (tmp_path / "known.toml").write_text(f'format = 1\n[[known]]\ncases = {plain}\nreason = "no sign"\n')
    assert (
        command(*run, *deep, "--known-failures", "known.toml", "--strict-known", cwd=tmp_path).returncode == 0
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--depth", "quik"], "did you mean quick"),
        (["--seed", "3"], "--seed needs --depth thorough"),
        (["--depth", "thorough", "--seed", "x"], "must be a whole number"),
    ],
)
def test_bad_usage(tmp_path, options, words):
    done = command("run", *options, cwd=tmp_path)
    assert (done.returncode, words in done.stderr, done.stderr.count("\n")) == (2, True, 1)
