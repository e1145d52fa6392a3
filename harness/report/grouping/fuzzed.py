"""Reads the cause that `fuzz` records for a graph, which is the name of its smallest failing part."""

import re
from typing import NamedTuple

from harness.runner.result import Result

_RECORDED = re.compile(r"^the cause: (\S+)$", re.MULTILINE)
_NAME = re.compile(r"(?P<op>[^-]+)(?:-(?P<type>[^-]+))?-fuzz_(?P<company>[^-]+)(?P<rest>.*)")


class SmallestPart(NamedTuple):
    op: str
    type: str
    condition: str


def recorded_cause(result: Result) -> str | None:
    return next(reversed(_RECORDED.findall(result.message)), None)


def smallest_part(cause: str) -> SmallestPart:
    """Puts a name such as `MUL-qint8-fuzz_with_ADD-two_readers` into words."""
    if not (found := _NAME.fullmatch(cause)):
        return SmallestPart(cause, "", "")
    company = found["company"]
    others = company.removeprefix("with_").replace("_and_", " and ")
    where = {"alone": "as a single node", "in_a_graph": "in a graph"}.get(
        company, f"in a graph with {others}"
    )
    details = ", ".join(word.replace("_", " ") for word in found["rest"].split("-") if word)
    return SmallestPart(found["op"], found["type"] or "", f"{where} ({details})" if details else where)
