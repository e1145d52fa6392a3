"""Makes a `-k` word that is the name of a backend or an operator select exactly that one.

pytest matches substrings, so `-k Npu` would select a backend called NpuV2 and every case with "input" in
its name. Each of our tests therefore carries its names between marks, and such a word becomes
"has the marked name, or is not one of ours and matches as usual".
"""

import re
from collections.abc import Iterable

from harness.backends.registry import BackendSpec

_WORD = re.compile(r"[\w:+\-.\[\]\\/]+")  # pytest's grammar for a word
_OPERATORS = ("and", "or", "not")
BACKEND_MARK, OP_MARK = "\\+\\", "/+/"


def marked(mark: str, name: str) -> str:
    return f"{mark}{name}{mark}"


def backends_named(expression: str, specs: Iterable[BackendSpec]) -> list[BackendSpec]:
    words = {word.casefold() for word in _WORD.findall(expression)}
    return [spec for spec in specs if spec.name.casefold() in words]


def is_conjunction(expression: str) -> bool:
    return not {"or", "not"} & set(_WORD.findall(expression))


def made_exact(expression: str, backends: Iterable[str], ops: Iterable[str]) -> str:
    marks = {name.casefold(): OP_MARK for name in ops} | {name.casefold(): BACKEND_MARK for name in backends}

    def rewrite(match: re.Match[str]) -> str:
        word = match.group()
        mark = marks.get(word.casefold())
        return (
            f"({marked(mark, word)} or ({word} and not {mark}))" if mark and word not in _OPERATORS else word
        )

    return _WORD.sub(rewrite, expression)
