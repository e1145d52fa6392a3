"""--depth and --seed."""

import json

import pytest
from running import command

from harness.accuracy.profiles import STRICT
from harness.cases.suite import all_cases


def names(*arguments):
    return [case.name for case in all_cases(*arguments)]


def kinds(chosen):
    return {tuple(name.split("-")[:2]) for name in chosen}


def test_quick_is_about_a_tenth_and_has_every_operator_and_type():
    quick, default = names((), "quick"), names()
    assert len(default) >= 10_000
    assert 0.08 < len(quick) / len(default) < 0.13
    assert set(quick) < set(default)
    assert kinds(quick) == kinds(default)
    assert names(["ADD"], "quick") == [name for name in quick if name.startswith("ADD-")]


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
