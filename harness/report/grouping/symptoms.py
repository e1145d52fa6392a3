"""In what way a result is wrong: whether two are alike, how grave it is, and its words."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from harness.report.grouping.traits import type_of
from harness.runner.result import LARGEST_SHARE, Exactness, Result, Verdict
from harness.runner.symptom import Symptom, symptom_of_elements
from harness.runner.wording import first_line

NOT_BIT_EXACT, SLIGHT, GROSS = "not_bit_exact", "slight", "gross"
_NOT_FINITE, _WRONG_SHAPE, _OVERRUN = "not_finite", "wrong_shape", "overrun"
_QUOTED = 60  # characters of a message in a title
# Operators' and tensors' names, addresses, shapes and numbers, in which the messages of one fault differ.
_PARTICULARS = re.compile(r"\b(?!SIG[A-Z]{3,}\b)[A-Z][A-Z\d_]+\b|'\w*'|0x\w+|\[[^\]]*\]|\([^)]*\)|-?\d+")
# What stands around the cause in most messages.
_FRAME = re.compile(r"^(the delegate failed|\w+Error): |(?<=.) Node number \d+ .*")


class Kind(NamedTuple):
    words: str  # a verb in the singular, and what follows it
    gravity: float  # a wrong result that nothing announces is graver than an error
    likeness: str = ""  # one fault can show as any of the kinds that share this


_KINDS = {
    Symptom.UNWRITTEN: Kind("leaves its output unwritten", 5, GROSS),
    Symptom.ALL_ZEROS: Kind("returns all zeros", 5, GROSS),
    Symptom.ONE_VALUE: Kind("returns one value throughout", 5, GROSS),
    Symptom.WRONG_VALUES: Kind("returns wrong values", 4, GROSS),
    Symptom.FALSE_NAN: Kind("returns NaN in place of a number", 4, _NOT_FINITE),
    Symptom.FALSE_INFINITY: Kind("returns an infinity in place of a number", 4, _NOT_FINITE),
    Symptom.NAN_LOST: Kind("loses NaN", 2),
    Symptom.INFINITY_LOST: Kind("returns a number in place of an infinity", 2),
    Symptom.SIGN_OF_ZERO: Kind("returns a zero of the wrong sign", 0.5),
    Symptom.INACCURATE: Kind("loses a little accuracy", 2, SLIGHT),
    Symptom.ONE_STEP: Kind("errs by one step", 1.5, SLIGHT),
    Symptom.BIASED: Kind("errs systematically within the bound", 1, SLIGHT),
    NOT_BIT_EXACT: Kind("stays within the bound but not bit-exact", 0.5),
    _WRONG_SHAPE: Kind("returns the wrong shape", 4),
    _OVERRUN: Kind("writes outside a tensor", 5),
}
_BY_VERDICT = {
    Verdict.FAIL.value: Kind("misbehaves", 4),
    Verdict.CRASH.value: Kind("crashes", 4),
    Verdict.TIMEOUT.value: Kind("times out", 3),
    Verdict.ERROR.value: Kind("fails", 1.5),
    Verdict.DECLINED.value: Kind("gets declined against the support file", 1),
}


def has_wrong_numbers(result: Result) -> bool:
    return result.actual == Verdict.FAIL and (result.bound_used is not None or bool(result.worst))


def symptom(result: Result) -> str:
    """A key of `_KINDS`, or else the verdict."""
    if result.exactness == Exactness.DIFFERS:
        return NOT_BIT_EXACT
    if has_wrong_numbers(result):
        return result.symptom if result.symptom in _KINDS and result.symptom else _from_worst(result)
    if result.actual == Verdict.FAIL and "has the wrong shape" in result.message:
        return _WRONG_SHAPE
    return _OVERRUN if result.message.startswith("a kernel wrote") else result.actual


def with_symptom(result: Result) -> Result:
    """Fills in what an older file lacks, so that it is worked out only once."""
    return (
        replace(result, symptom=symptom(result))
        if not result.symptom and has_wrong_numbers(result)
        else result
    )


def _from_worst(result: Result) -> str:
    """An older file has only the worst elements to go by."""
    share = LARGEST_SHARE if result.bound_used is None else result.bound_used
    if share <= 1 or not result.worst:
        return Symptom.BIASED if share <= 1 else Symptom.WRONG_VALUES
    got, expected = np.array([(float(each["got"]), float(each["expected"])) for each in result.worst]).T
    is_float = any(not isinstance(each["got"], int) for each in result.worst)
    dtype = np.dtype("int64" if not is_float else "float16" if result.dtype == "float16" else "float32")
    # An exact result of a quantized input, such as a comparison's or an index, has a bound of 0.
    quantized = not is_float and type_of(result).startswith("q") and share < LARGEST_SHARE
    return symptom_of_elements(got, expected, np.full(got.shape, share), dtype, quantized, np.inf)


def _kind(name: str) -> Kind:
    return _KINDS.get(name) or _BY_VERDICT.get(name) or Kind(f"is {name}", 1)


def manner_of(result: Result) -> str:
    """Gives equal words for results that are wrong in a like manner."""
    name = symptom(result)
    if name in _KINDS:
        return _KINDS[name].likeness or name
    return f"{name}: {_PARTICULARS.sub('#', first_line(result.message))}"


def is_slight(result: Result) -> bool:
    return manner_of(result) in (SLIGHT, NOT_BIT_EXACT)


def gravity(results: Sequence[Result]) -> float:
    return sum(_kind(symptom(result)).gravity for result in results) / len(results)


class Words(NamedTuple):
    name: str  # of the symptom
    verb: str
    rest: str  # follows the verb
    message: str = ""
    holds_for: int = 0  # so many of the results, if not for all

    def predicate(self, plural: bool = False) -> str:
        verb = re.sub("(?<=sh)es$|s$", "", self.verb) if plural else self.verb
        return f"{verb} {self.rest.replace('its ', 'their ') if plural else self.rest}".strip()

    def quotation(self, longest: int = _QUOTED) -> str:
        return f" ({first_line(self.message, longest)})" if self.message else ""


def words_for(results: Sequence[Result], example: Result) -> Words:
    """Names the commonest symptom, or plain wrong values where the numbers are wrong in many ways."""
    counts = Counter(map(symptom, results))
    name, count = max(counts.items(), key=lambda each: (each[1], _kind(each[0]).gravity, each[0]))
    if name == Symptom.WRONG_VALUES or (count <= len(results) / 2 and has_wrong_numbers(example)):
        slight = all(map(is_slight, results))
        name = Symptom.INACCURATE if slight else Symptom.WRONG_VALUES
        count = sum(map(has_wrong_numbers, results))
    verb, _, rest = _kind(name).words.partition(" ")
    message = ""
    if name not in _KINDS:
        message = next(each.message for each in (example, *results) if symptom(each) == name)
        signal = re.search(r"\bSIG[A-Z]{3,}\b", first_line(message)) if name == Verdict.CRASH else None
        message = signal[0] if signal else _FRAME.sub("", first_line(message, 400))
    return Words(name, verb, rest, message, count if count < len(results) else 0)
