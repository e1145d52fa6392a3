"""How long the page takes to write and to open, with 100,000 results.

PYTHONPATH=tests/support python benchmarks/report.py [RESULTS.json | --failing 0.1]

The results are those of the file, repeated under other backends' names. Without one they are made up, under
the names of real cases, and every failure has five worst elements and a plot.
It needs the extra `browser`, and Chromium.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from itertools import count, islice
from pathlib import Path

from stored import chromium, document, result, saved

from harness.report.contents import report_of
from harness.report.page.assembly import as_html
from harness.report.stored.reading import read

NAMES = Path(__file__).parent.parent / "fixtures" / "case_names.txt"
ROUNDS = 5
# The second frame begins when the first has been painted.
PAINTED = (
    "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"
)


def made_up(name, backend, failing, rng):
    if rng.random() >= failing:
        declined = {"verdict": "unsupported", "message": "fell back: node 0 is not delegated"}
        return result(
            name, backend=backend, **declined if rng.random() < 0.2 else {"bound_used": rng.random()}
        )
    worst = [
        {"index": [i], "inputs": [rng.random()], "expected": rng.random(), "got": rng.random(), "bound": 1e-7}
        for i in range(5)
    ]
    x, shares = ([round(rng.uniform(0, 9), digits) for _ in range(48)] for digits in (6, 2))
    message = f"{rng.randrange(4431)} of 4431 elements are outside the bound (output 0, run 1 of 2)"
    plot = {"against": "input", "x": sorted(x), "shares": shares}
    return result(name, "fail", backend, message=message, worst=worst, plot=plot)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", nargs="?", type=Path, help="one backend's results")
    parser.add_argument("--results", type=int, default=100_000)
    parser.add_argument("--failing", type=float, default=0.1, help="their share (default: 0.1)")
    arguments = parser.parse_args()
    rng, names = random.Random(0), NAMES.read_text().split()
    endless = (made_up(name, f"Backend{n}", arguments.failing, rng) for n in count(1) for name in names)
    if arguments.file:
        real = json.loads(arguments.file.read_bytes())["results"]
        endless = (each | {"backend": f"Backend{n}"} for n in count(1) for each in real)
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        source = saved(Path(folder, "results.json"), document(*islice(endless, arguments.results)))
        path, start = Path(folder, "report.html"), time.process_time()
        path.write_text(as_html(report_of([read(source)])), encoding="utf-8")
        print(f"{path.stat().st_size / 1e6:.1f} MB, written in {time.process_time() - start:.1f} s of CPU")
        walls, cpus = [], []
        for _ in range(ROUNDS):
            page = browser.new_page(viewport={"width": 1600, "height": 1000})
            probe = page.context.new_cdp_session(page)
            probe.send("Performance.enable")
            page.goto(path.as_uri(), timeout=0)
            walls.append(page.evaluate(PAINTED) / 1000)
            metrics = {
                each["name"]: each["value"] for each in probe.send("Performance.getMetrics")["metrics"]
            }
            cpus.append(metrics["ThreadTime"])
            assert page.get_by_role("status").inner_text() == f"{arguments.results:,} results"
            page.close()
    wall, cpu = map(statistics.median, (walls, cpus))
    print(f"loaded and painted after {wall:.2f} s, with {cpu:.2f} s of its main thread's CPU (medians)")


if __name__ == "__main__":
    main()
