"""Finds gross errors that a check would let through. A check that could not have failed is not a pass.

A quantized output is tried both in its real values and in its codes. A change that the type cannot tell
from the right answer is excepted. The suites do not need that exception for zeroing, negating or halving,
and a test holds every case to that. A case whose values happen to hide such an error draws them again.
Under `bf16` a few hide one in every draw, and are left out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harness.accuracy.compare import compare, shares_of
from harness.accuracy.expected import Expected, FloatRules, QuantizedRules
from harness.accuracy.masks import every
from harness.model import Array
from harness.model.limits import limits_of
from harness.model.parts import parts

_FACTORS = {"zeroed": 0.0, "negated": -1.0, "halved": 0.5}
_SHIFTED = "shifted by one element"
_SAMPLE = 24  # elements. Nearly always one of so many shows each error, which saves comparing the rest
_FLOAT_STEPS = 4  # in ULP: what `strict` allows a function


@dataclass(frozen=True)
class BlindSpot:
    """A gross error that changes an output, and that the comparison accepts in every run."""

    output: int
    error: str
    # True if no element moves further than the output's own precision, such as 1 LSB. The changed output is
    # then as right as the type can tell, and no check on these values could do better.
    within_precision: bool

    def __str__(self) -> str:
        return f"the check of output {self.output} would also accept the right values {self.error}"


def blind_spots(runs: Sequence[Sequence[Expected]]) -> list[BlindSpot]:
    """`runs` has the expectation of each output in each run. One run that rejects an error is enough."""
    with np.errstate(all="ignore"):
        return [spot for at, each in enumerate(zip(*runs, strict=True)) for spot in _of_output(at, each)]


def right_output(expected: Expected) -> Array:
    """The exact result as the output's type stores it."""
    return _stored(expected.interval.value, expected)


def gross_errors(right: Array, expected: Expected) -> dict[str, Array]:
    """Returns the output after each gross error, by the error's name."""
    return _corrupted(right, np.roll(right, 1), expected)


def _of_output(output: int, runs: Sequence[Expected]) -> Iterator[BlindSpot]:
    runs = [run for run in runs if run.interval.value.size and not _is_exact(run)]
    rejected: set[str] = set()
    for run in runs:
        found = _rejected_in_a_sample(run.flattened())
        rejected.update(error for error in found if found[error])
        if rejected.issuperset(found):
            return
    accepted: dict[str, bool] = {}
    for run in map(Expected.flattened, runs):
        right = right_output(run)
        for error, wrong in gross_errors(right, run).items():
            if error in rejected or np.array_equal(wrong, right, equal_nan=True):
                continue
            if compare(wrong, run).ok:
                accepted[error] = accepted.get(error, True) and _is_within_precision(wrong, right, run)
            else:
                rejected.add(error)
    yield from (BlindSpot(output, error, near) for error, near in accepted.items() if error not in rejected)


def _is_exact(expected: Expected) -> bool:
    return expected.rules is None and not expected.others and expected.interval.low is expected.interval.high


def _rejected_in_a_sample(run: Expected) -> dict[str, bool]:
    value = run.interval.value
    places = np.arange(0, value.size, value.size // _SAMPLE + 1)
    wrong = _corrupted(_stored(value[places], run), _stored(value[places - 1], run), run)
    shares = shares_of(np.concatenate([*wrong.values()]), run.take(np.concatenate([places] * len(wrong))))
    return dict(zip(wrong, (shares.reshape(len(wrong), -1).max(1) > 1).tolist(), strict=True))


def _corrupted(right: Array, neighbours: Array, expected: Expected) -> dict[str, Array]:
    """The output after each gross error. A quantized one can suffer them in its real values or its codes."""
    zero = expected.rules.zero_point if isinstance(expected.rules, QuantizedRules) else 0
    values, wrong = right.astype(np.result_type(right, np.float64)), {_SHIFTED: neighbours}
    for centre, suffix in {0: " as codes", zero: ""}.items():
        for error, factor in _FACTORS.items():
            scaled = (values - centre) * factor if factor else np.zeros(values.shape)
            wrong[error + suffix] = _stored(scaled + centre, expected)
    return wrong | {"conjugated": right.conj()} if right.dtype.kind == "c" else wrong


def _stored(values: Array, expected: Expected) -> Array:
    if expected.dtype.kind in "iu" and values.dtype.kind == "f":
        limits = limits_of(expected.dtype)
        values = np.rint(values).clip(float(limits.min), float(limits.max))
    return np.asarray(values).astype(expected.dtype)


def _is_within_precision(wrong: Array, right: Array, expected: Expected) -> bool:
    wrong, right = parts(wrong).astype(np.float64), parts(right).astype(np.float64)
    if isinstance(rules := expected.rules, FloatRules):
        flushable = rules.may_flush & (np.maximum(np.abs(wrong), np.abs(right)) < rules.format.tiny)
        near = flushable | (np.abs(wrong - right) <= _FLOAT_STEPS * rules.format.ulp(right))
    else:
        near = np.abs(wrong - right) <= isinstance(rules, QuantizedRules)
    return every(near | (wrong == right) | (np.isnan(wrong) & np.isnan(right)))
