"""Rewrites the table at the end of docs/operators.md."""

import subprocess
import sys
from pathlib import Path

page = Path(__file__).parent.parent / "docs" / "operators.md"
backends = [f"--backend={name}" for name in ("CpuRef", "CpuAcc", "GpuAcc")]
table = subprocess.check_output([sys.executable, "-m", "harness", "ops", "--markdown", *backends], text=True)
page.write_text(page.read_text().partition("| operator |")[0] + table)
