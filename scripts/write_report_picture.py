"""Writes docs/report.png: the page of XNNPACK's default suite, and beside it a case of its gravest fault.

PYTHONPATH=tests/support python scripts/write_report_picture.py [RESULTS.json]

It needs the extras `test` and `browser`, and Chromium. With a results file, it leaves out the run.
"""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image
from stored import chromium

from harness.cli import main

PICTURE = Path(__file__).parent.parent / "docs" / "report.png"
RUN = ["run", "--backend=Xnnpack", "-n", "auto"]
HEIGHT = 860

with tempfile.TemporaryDirectory() as folder, chromium() as browser:
    path = Path(folder, "report.html")
    main([*(["report", *sys.argv[1:]] if sys.argv[1:] else RUN), f"--html={path}"])
    page = browser.new_page(viewport={"width": 1000, "height": HEIGHT})
    page.goto(path.as_uri())
    overview = Image.open(io.BytesIO(page.screenshot()))
    page.set_viewport_size({"width": 760, "height": HEIGHT})
    page.locator("#faults a").first.click()
    page.locator(".arrow").first.wait_for(state="attached")
    page.mouse.move(0, 0)
    cases = Image.open(io.BytesIO(page.screenshot()))

both = Image.new("RGB", (overview.width + cases.width, HEIGHT))
both.paste(overview)
both.paste(cases, (overview.width, 0))
both.quantize(128, Image.Quantize.FASTOCTREE).save(PICTURE, optimize=True)
