"""Makes a `-k` word that is the name of a backend or an operator select exactly that one.

pytest matches substrings, so `-k Npu` would select a backend called NpuV2 and every case with "input" in
its name. Each of our tests therefore carries its names between marks, and such a word becomes
"has the marked name, or is not one of ours and matches as usual".
"""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[\w:+\-.\[\]\\/]+")  # pytest's grammar for a word
_OPERATORS = ("and", "or", "not")
_COMMON_WORDS = ("shape",)  # this word is in many case names, so only SHAPE in capitals means the operator
BACKEND_MARK, OP_MARK = "\\+\\", "/+/"


def marked(mark: str, name: str) -> str:
    return f"{mark}{name}{mark}"


def words_of(expression: str) -> set[str]:
    return {word.casefold() for word in _WORD.findall(expression)}


def names_only(expression: str, names: Iterable[str]) -> bool:
    """Whether the expression has no word but these names and pytest's operators."""
    return words_of(expression) <= {*_OPERATORS, *(name.casefold() for name in names)}


def is_conjunction(expression: str) -> bool:
    return not {"or", "not"} & set(_WORD.findall(expression))


def _is_common_word(word: str) -> bool:
    return word.casefold() in _COMMON_WORDS and not word.isupper()


def narrowing(expression: str, backends: Iterable[str], ops: Iterable[str]) -> tuple[set[str], list[str]]:
    """What every selected case must have: these operators, and these hyphenated words in its test's id."""
    words = _WORD.findall(expression) if is_conjunction(expression) else []
    names, by_word = {name.casefold() for name in backends}, {op.casefold(): op for op in ops}
    folded = [word.casefold() for word in words if word.casefold() not in names and not _is_common_word(word)]
    return {by_word[word] for word in folded if word in by_word}, [word for word in folded if "-" in word]


def made_exact(expression: str, backends: Iterable[str], ops: Iterable[str]) -> str:
    marks = {name.casefold(): OP_MARK for name in ops} | {name.casefold(): BACKEND_MARK for name in backends}

    def rewrite(match: re.Match[str]) -> str:
        word = match.group()
        mark = None if _is_common_word(word) else marks.get(word.casefold())
        return (
            f"({marked(mark, word)} or ({word} and not {mark}))" if mark and word not in _OPERATORS else word
        )

    return _WORD.sub(rewrite, expression)
