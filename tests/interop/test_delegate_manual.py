"""The commands of docs/qualifying.md, and the job of docs/ci.md, do what the pages say."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from manual import sample, samples
from running import ROOT


def test_from_the_library_to_a_green_job(tmp_path):
    blocks = [text for text in samples("docs/qualifying.md", "sh") if re.search("libtiny|libstable", text)]
    lines = "".join(blocks).splitlines()
    job = re.findall(r"- run: (?!pip )(.*)", sample("docs/ci.md", "yaml", "libtiny.so"))
    lines += [*job[:-1], f"{job[-1]} --case '*-float32-nan'"]
    wanted = [int(said[1]) if (said := re.search(r"# exit status (\d)", line)) else 0 for line in lines]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    script = "".join(f"{line}\necho $? >> statuses\n" for line in lines)
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert list(map(int, (tmp_path / "statuses").read_text().split())) == wanted, done.stdout + done.stderr
    results = json.loads((tmp_path / "results.json").read_text())["results"]
    assert "libtiny.so" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert {"ADD", "NEG", "RELU", "RELU6"} == {r["op"] for r in results if r["verdict"] == "pass"}
