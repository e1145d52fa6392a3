"""`tflite-harness diff`"""

import pytest
from running import ROOT
from stored import document, hostile_results, result, run_main, saved, shard

STEADY = result("ABS-float32-values")


def known(observed):
    return {"verdict": "known", "observed": observed, "reason": "why"}


def sized(share, mean):
    return {"verdict": "fail", "bound_used": share, "mean_error": mean}


@pytest.fixture
def diff(tmp_path, capsys):
    def run(old, new, *flags):
        status, out, err = run_main(
            capsys, "diff", saved(tmp_path / "old", old), saved(tmp_path / "new", new), *flags
        )
        return status, out + err

    return run


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        *(("pass", wrong, 1, "new failures") for wrong in ("fail", "error", "crash", "timeout")),
        ("unsupported", "fail", 1, "new failures"),
        ("pass", "unsupported", 1, "support lost"),
        ({"bound_used": 0.1}, {"bound_used": 0.9}, 1, "pass at 0.1 of the bound -> pass at 0.9 of the bound"),
        ({"bound_used": 0}, {"bound_used": 0.5}, 1, "accuracy clearly worse"),
        ({"bound_used": 0.9}, {"bound_used": 0.1}, 0, "accuracy clearly better"),
        ({"bound_used": 0}, {"bound_used": 0.2}, 0, None),
        ({"bound_used": 0.55}, {"bound_used": 1.0}, 0, None),
        ({"bound_used": None}, {"bound_used": 1.0}, 0, None),
        ("fail", "pass", 0, "fixed"),
        (known("crash"), "pass", 0, "fixed"),
        ("unsupported", "pass", 0, "support gained"),
        ("fail", "unsupported", 0, "no longer wrong"),
        ("fail", "crash", 0, "still wrong"),
        ("fail", {"verdict": "fail", "bound_used": 1e9}, 1, "wrong before, and clearly worse now"),
        ("fail", {"verdict": "fail", "bound_used": 9}, 0, None),
        ("fail", {"verdict": "fail", "bound_used": 2}, 0, "still wrong"),
        (known("fail"), known("fail") | {"bound_used": 1e9}, 1, "clearly worse now"),
        (known("fail"), "crash", 1, "clearly worse now"),
        (sized(1e9, 1e-7), sized(1e9, 0.9), 1, "(mean error 0.9)"),
        (sized(1e6, 0.02), sized(1e9, 0.021), 0, None),
        ("fail", {"verdict": "fail", "hash": "1"}, 0, None),
        ("fail", {"verdict": "fail", "hash": "1", "bound_used": 1e9}, 2, "could not be compared"),
        ({"bound_used": 0.1}, {"bound_used": 0.9, "hash": "1"}, 0, None),
        ("pass", "not_judged", 2, "did not judge it"),
        ("not_judged", "pass", 0, "added"),
        ("pass", {"verdict": "error", "missing": True}, 2, "did not judge it"),
        ("fail", "fail", 0, None),
        (known("fail"), "fail", 0, None),
        ("fail", known("fail"), 0, None),
        (known("unsupported"), "fail", 1, "new failures"),
        ("pass", known("fail"), 0, "worse, but listed as known"),
        ("pass", {"verdict": "fail", "hash": "1" * 16}, 1, "verdicts were compared by name"),
        ("pass", None, 2, "the new run has no case of RELU"),
        (None, "pass", 0, "added"),
        (None, "fail", 2, "wrong, with no earlier result"),
        ("unavailable", "fail", 2, "wrong, with no earlier result"),
        ("pass", "unavailable", 2, "is unavailable now"),
    ],
    ids=str,
)
def test_one_case(diff, old, new, status, words):
    def run(state):
        fields = {"verdict": state} if isinstance(state, str) else state
        return document(STEADY, *([result(**fields)] if state else []))

    got, text = diff(run(old), run(new))
    assert (got, "REGRESSION" in text) == (status, status == 1)
    if words:
        assert words in text
        assert "RELU-float32-values" in text
    else:
        *notes, last = text.splitlines()
        assert ["compared by name" in note for note in notes] == [True] * ("hash" in new)
        assert last == "No regression among 2 results compared"


def test_a_run_does_not_differ_from_itself(capsys):
    path = ROOT / "fixtures" / "stored" / "results_1.json"
    assert run_main(capsys, "diff", path, path)[:2] == (0, "No regression among 7 results compared\n")


def test_another_profile_is_not_compared(diff):
    status, text = diff(document(result()), document(result(verdict="fail", profile="strict")))
    assert status == 2
    assert "pass under standard -> fail under strict" in text


def test_a_release_that_may_have_other_bounds_does_not_blame_the_backend(diff):
    old, new = (document(result(bound_used=x), versions={"harness": str(x)}) for x in (0.1, 0.9))
    status, text = diff(old, new)
    assert status == 0
    assert "harness 0.1 became harness 0.9" in text


def test_backends_are_compared_only_with_themselves_unless_renamed(diff):
    old, new = document(result(backend="v1.so")), document(result(backend="v2.so", verdict="fail"))
    status, text = diff(old, new)
    assert (status, "--rename" in text) == (2, True)
    status, text = diff(old, new, "--rename", "v1.so=v2.so")
    assert status == 1
    assert "rerun: tflite-harness run --backend v2.so --profile standard --case RELU-float32-values" in text
    assert diff(old, new, "--rename", "v1=v2.so")[0] == 2


def test_an_incomplete_new_run_is_no_pass_and_no_regression(diff):
    whole, partial = document(STEADY, result()), document(STEADY, complete=False)
    assert (diff(whole, partial)[0], diff(partial, whole)[0]) == (2, 0)


def test_an_output_that_a_board_did_not_return_is_no_regression(diff):
    error, wrong = (
        document(STEADY, result(verdict=verdict), complete=False) for verdict in ("error", "fail")
    )
    assert [diff(document(STEADY, result()), new)[0] for new in (error, wrong)] == [2, 1]


def test_folders_of_shards(tmp_path, capsys):
    (tmp_path / "new").mkdir()
    old = saved(tmp_path / "old.json", document(STEADY, result()))
    saved(tmp_path / "new" / "1.json", document(STEADY, shard=shard(1, 2)))
    assert run_main(capsys, "diff", old, tmp_path / "new")[0] == 2
    saved(tmp_path / "new" / "2.json", document(result(), shard=shard(2, 2)))
    assert run_main(capsys, "diff", old, tmp_path / "new")[0] == 0


def test_long_lists_are_cut_unless_all_is_asked_for(diff):
    old, new = (
        document(*(result(f"A-int8-{i}", verdict) for i in range(70))) for verdict in ("pass", "fail")
    )
    assert "and 20 more" in diff(old, new)[1]
    assert diff(old, new, "--all")[1].count("pass -> fail") == 70


def test_text_stays_text(diff):
    old = hostile_results()
    old["results"] = [each | {"verdict": "pass", "observed": None} for each in old["results"]]
    status, text = diff(old, hostile_results())
    assert status == 1
    assert text.replace("\n", "").isprintable()
    assert "[bold]x[/nothing]" in text


def test_a_sweep_is_refused(capsys):
    path = ROOT / "fixtures" / "stored" / "sweep_1.json"
    status, _, err = run_main(capsys, "diff", path, path)
    assert (status, "is from sweep" in err) == (2, True)


def test_the_last_lines_say_what_was_not_compared(diff):
    old = document(result(), result(backend="Gone"))
    status, text = diff(old, document(result(), result("A-b-c", "fail"), result("A-b-d", "crash")))
    assert status == 2
    assert text.splitlines()[-3:] == [
        "missing: Gone is not in the new run",
        "missing: Npu: 2 wrong results of the new run could not be compared",
        "Not everything could be compared, so this is not a pass; nothing is worse among 1 result compared",
    ]


@pytest.mark.parametrize(("case", "status"), [("ABS-float32-nan", 2), ("ABS-float32-retired", 0)])
def test_a_vanished_case_is_missing_if_the_suites_still_have_it(diff, case, status):
    assert diff(document(STEADY, result(case)), document(STEADY))[0] == status
