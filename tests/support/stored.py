"""Results files for the tests of `report` and `diff`."""

import json
import os
import shutil
from contextlib import contextmanager

from harness.cli import main
from harness.report.contents import report_of
from harness.report.stored.reading import parse, read

HOSTILE = (
    "</script><script>window.attacked=1</script><img src=x onerror=window.attacked=1><!-- ]]> "
    "\x1b[2J\x00\u202e\ud800 [bold]x[/nothing] | ``` *a* _b_ [c](http://example.invalid) "
    "@someone :smile: $(touch x); 'q\" ${style}"
)


def result(case="RELU-float32-values", verdict="pass", backend="Npu", **fields):
    op, type_name = case.split("-")[:2]
    usual = {"op": op, "dtype": type_name.removeprefix("q"), "profile": "standard", "hash": "0" * 16}
    shares = {"pass": 0.1, "fail": 5.0}
    return {
        "case": case,
        "backend": backend,
        "verdict": verdict,
        "bound_used": shares.get(fields.get("observed", verdict)),
        **usual,
        **fields,
    }


def document(*results, **fields):
    return {"schema": 1, "complete": True, "results": list(results), **fields}


def shard(index, count, selection="a"):
    return {"index": index, "count": count, "cases": 10, "selection": selection}


def stored(*documents):
    return [parse(json.dumps(each).encode(), f"{number}.json") for number, each in enumerate(documents, 1)]


def reported(*documents):
    return report_of(stored(*documents))


def saved(path, content):
    path.write_text(json.dumps(content))
    return path


def fields_in(value, place=""):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return {place, *(each for key, child in children for each in fields_in(child, f"{place}.{key}"))}


def check_opens_whole(path):
    """Checks that a file of `sweep` or `compare` fits its schema, and has no field beyond it."""
    assert fields_in(read(path).document) == fields_in(json.loads(path.read_text()))


def run_main(capture, *arguments):
    """The command in this process: its exit status, its output and its errors."""
    status = main(list(map(str, arguments)))
    return status, *capture.readouterr()


def hostile_results():
    """With HOSTILE in every field that holds text."""
    names = dict.fromkeys(("backend", "op", "dtype", "profile", "message"), HOSTILE)
    worst = [{"index": [0], "inputs": [float("nan")], "expected": 1e999, "got": 2**63 - 1, "bound": "inf"}]
    return document(
        result(f"A-b-{HOSTILE}", "fail", **names, worst=worst, bound_used=float("inf")),
        result(f"A-b-1{HOSTILE}", "crash", **names),
        result(f"A-b-2{HOSTILE}", "known", **names, observed="fail", reason=HOSTILE),
        result(
            "__proto__-b-c", **names | {"op": "__proto__", "dtype": "constructor"}, bound_used=float("nan")
        ),
        backends={HOSTILE: {"options": {HOSTILE: [HOSTILE]}, "versions": {HOSTILE: HOSTILE}}},
        hardware={"cpu": HOSTILE, "cores": float("nan")},
        stale=[{"file": HOSTILE, "pattern": HOSTILE, "cause": HOSTILE}],
    )


def browser_path():
    names = (os.environ.get("HARNESS_BROWSER"), "chromium", "google-chrome", "chromium-browser")
    return next(filter(None, (shutil.which(name) for name in names if name)), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    if not (path := browser_path()):
        raise SystemExit("install Chromium or Chrome, or name it in HARNESS_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
