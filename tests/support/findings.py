"""The rows of the findings pages, by the backends that their section or their notes name."""

import re
from collections import defaultdict, namedtuple

from running import ROOT

Row = namedtuple("Row", "title input gives right notes case")
_BACKEND = re.compile(r"`--(?:backend|compile) (\w+)`")


def _read():
    rows = defaultdict(list)
    pages = [ROOT / "docs" / "findings.md", *sorted(ROOT.glob("docs/findings/*.md"))]
    for section in re.split("^#+ ", "".join(page.read_text() for page in pages), flags=re.MULTILINE):
        introduction, _, table = section.partition("| Fault |")
        for line in re.findall(r"^\| (.*) \|$", table, re.MULTILINE):
            row = Row(*(cell.strip() for cell in line.split("|")))
            for backend in _BACKEND.findall(introduction + row.notes):
                rows[backend].append(row._replace(case=row.case.strip("`")))
    return dict(rows)


FINDINGS = _read()
