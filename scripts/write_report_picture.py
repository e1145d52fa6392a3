"""Writes docs/report.png, from a run of a backend with planted faults beside two real ones.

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
RUN = [
    *("run", "--backend=CpuRef", "--backend=planted:MyNpu", "--backend=Xnnpack"),
    *(f"--op={op}" for op in ("ABS", "ELU", "EXP", "GELU", "LOGISTIC", "MAXIMUM", "RELU6", "TANH")),
]

with tempfile.TemporaryDirectory() as folder, chromium() as browser:
    path = Path(folder, "report.html")
    main([*(["report", *sys.argv[1:]] if sys.argv[1:] else RUN), f"--html={path}"])
    page = browser.new_page(viewport={"width": 1000, "height": 600})
    page.goto(path.as_uri())
    height = round(page.locator("footer").bounding_box()["y"])
    page.set_viewport_size({"width": 1000, "height": height})
    overview = Image.open(io.BytesIO(page.screenshot()))
    page.set_viewport_size({"width": 680, "height": height})
    page.get_by_role("gridcell", name="GELU float32 on MyNpu").click()
    page.evaluate("document.activeElement.blur()")
    page.mouse.move(0, 0)
    cases = Image.open(io.BytesIO(page.screenshot()))

both = Image.new("RGB", (overview.width + cases.width, height))
both.paste(overview)
both.paste(cases, (overview.width, 0))
both.quantize(128, Image.Quantize.FASTOCTREE).save(PICTURE, optimize=True)
