"""Judges non-maximum suppression. An operator's answer is a function that asks `choose` wherever a tie or a
rounding leaves a kernel several defensible choices.

These operators take boxes by falling score, and drop those whose intersection over union (IoU) with a taken
box is too high. Indices, classes and counts are exact, and so are float scores that do not decay. An IoU may
be off by 10e of itself, beyond what its corners' bounds allow: the intersection has 3 roundings of e/2, the
union up to 12, and the division 5.

One choice that goes the other way can change every later selection. These choices are open in every profile:

- the order of scores that are equal or whose bounds overlap, among boxes and among a box's classes;
- whether a box is suppressed, if its IoU is within its bound of the threshold;
- whether a dequantized or decayed score passes a threshold that lies within its bound.

A case has few such choices, and accepts each element of every answer that they lead to. With more than 32
answers it is `not_judged`, which none of the suite's cases is.

A real detector has far more, because its quantized scores tie. So `compare` and `repro` follow the backend:
at each open choice they take the box that it took, and hold the rest to that. Any order of ties passes, while
a box that should have been suppressed, or a better one that is missing, still fails. This needs the node's
first output. A reproducer's script accepts only the order of ties that the backend had when the script was
written.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from harness.accuracy import FloatFormat, Interval, Profile, hull
from harness.model import Array, Operation
from harness.ops.record import Operator
from harness.reference.registry import Outputs, register_reference
from harness.reference.shared.results import open_where

STOP = -1  # the choice to select no more
_MOST_ANSWERS = 32
Got: TypeAlias = Sequence[Array]  # a backend's outputs. Any but the first is all NaN if the model hides it
# It gets the options, with the exact one first, and a function that says how far outputs are from each.
Choose: TypeAlias = Callable[[Array, Callable[[Got], Array]], int]
Answer: TypeAlias = Callable[[Operation, Sequence[Array], Profile, Choose], Outputs]


@dataclass(frozen=True)
class Suppression:
    """Holds a node's boxes and thresholds, each as the interval that a kernel may take it for."""

    boxes: Interval  # rows of ymin, xmin, ymax, xmax
    score_threshold: Interval  # a score must be above it
    iou_threshold: Interval
    fmt: FloatFormat
    sigma: float = 0
    most_of_a_class: float = np.inf

    def select(
        self, scores: Interval, choose: Choose, distance: Callable[[int, Array, Got], Array]
    ) -> Iterator[tuple[int, Interval]]:
        """Yields each selection's index in the flattened `scores`, and its score by then.

        `scores` has a row for each box and a column for each class. Boxes suppress only their own class.
        `distance` gets the number of the selection, the options and a backend's outputs.
        """
        value, low, high = (np.array(each, np.float64) for each in (scores.value, scores.low, scores.high))
        # Which candidates are left in exact arithmetic, in every arithmetic, and in some.
        left, surely, maybe = np.ones((3, *value.shape), bool)
        taken = np.zeros(value.shape[1], int)
        while True:
            left &= value > self.score_threshold.value
            surely &= low > self.score_threshold.high
            maybe &= high > self.score_threshold.low
            options = np.flatnonzero(maybe & (high >= low[surely].max(initial=-np.inf)))
            options = options[np.lexsort((-value.flat[options], ~left.flat[options]))]
            if not surely.any():
                options = np.insert(options, np.count_nonzero(left.flat[options]), STOP)
            if (chosen := choose(options, partial(distance, taken.sum(), options))) == STOP:
                return
            yield chosen, Interval(*(np.array(each.flat[chosen]) for each in (value, low, high)))
            maybe &= low <= high.flat[chosen]  # a better one that it passed over must have been suppressed
            box, column = divmod(chosen, value.shape[1])
            taken[column] += 1
            iou, limit = self._overlaps(box), self.iou_threshold
            others = (np.arange(len(value)) != box) & (taken[column] < self.most_of_a_class)
            left[:, column] &= others & ~(iou.value > limit.value)
            surely[:, column] &= others & (iou.high < limit.low)
            maybe[:, column] &= others & ~(iou.low > limit.high)
            if self.sigma > 0:
                weight, negative = self._weights(iou), value[:, column] < 0
                value[:, column] *= weight.value
                # Decay raises a negative score, which a kernel may notice late or never.
                low[:, column] *= np.where(negative, 1, weight.low)
                high[:, column] *= np.where(negative, weight.low, weight.high)

    def _overlaps(self, box: int) -> Interval:
        """The intersection over union of one box with each. Its roundings add up to 10 epsilons."""
        (value, low, high), fmt = (self.boxes.value, self.boxes.low, self.boxes.high), self.fmt

        def areas(starts: Array, ends: Array) -> tuple[Array, Array]:
            """Returns each pair's intersection, and the sum of its two areas."""
            own = _area(starts[:, :2], ends[:, 2:])
            corners = np.maximum(starts[:, :2], starts[box, :2]), np.minimum(ends[:, 2:], ends[box, 2:])
            return _area(*corners), own + own[box]

        (shared, both), (least, smaller), (most, larger) = (
            areas(value, value),
            areas(high, low),
            areas(low, high),
        )
        # An area may be flushed to 0, or overflow, or be NaN.
        lowest = np.where((least > fmt.tiny) & (larger < fmt.max), least / (larger - least), 0)
        highest = np.where(most == 0, 0, np.fmin(most / np.maximum(smaller - most, most), 1))
        highest = np.where((most > 0) & (least < fmt.tiny) & (smaller < 4 * fmt.tiny), 1, highest)
        exact = np.where(shared > 0, shared / (both - shared), 0)
        return Interval(exact, lowest * (1 - 10 * fmt.eps), highest * (1 + 10 * fmt.eps))

    def _weights(self, iou: Interval) -> Interval:
        """The exponent has a quotient and two products, EXP has its bound, and the score is multiplied."""
        exact, least, most = (np.square(each) / (2 * self.sigma) for each in (iou.value, iou.low, iou.high))
        error = self.fmt.eps * (3.5 + 5.5 * most) * (most > 0)
        return Interval(np.exp(-exact), np.exp(-most - error), np.exp(error - least))


def as_read(x: Array, profile: Profile) -> Interval:
    """A kernel may round a float32 number to the profile's precision, and flush a subnormal one."""
    fmt, x = profile.precision(np.dtype(np.float32)), x.astype(np.float64)
    flushed = x if profile.strict else np.where(fmt.is_subnormal(x), 0, x)
    return hull(*map(Interval.exactly, (x, fmt.round(x), flushed)))


def _area(starts: Array, ends: Array) -> Array:
    sides = np.maximum(ends - starts, 0)
    return np.asarray(sides[:, 0] * sides[:, 1])


def selects(*ops: Operator) -> Callable[[Answer], Answer]:
    """Registers `function(node, inputs, profile, choose)` as the reference of these operators."""

    def add(answer: Answer) -> Answer:
        for op in ops:
            register_reference(op, partial(_every_answer, answer), follow=partial(_follow, answer))
        return answer

    return add


def _follow(answer: Answer, node: Operation, inputs: Sequence[Array], profile: Profile, got: Got) -> Outputs:
    def nearest(options: Array, distance: Callable[[Got], Array]) -> int:
        return int(options[np.argmin(np.nan_to_num(distance(got), nan=np.inf))])

    return answer(node, inputs, profile, nearest)


def _every_answer(answer: Answer, node: Operation, inputs: Sequence[Array], profile: Profile) -> Outputs:
    """Tries each path through the choices. If there are too many, any result is accepted."""
    paths: list[list[int]] = [[]]  # each has the choices up to the one in which it leaves another path

    def walk(path: list[int]) -> Outputs:
        made: list[int] = []

        def choose(options: Array, _: object) -> int:
            first, *rest = (
                [path[len(made)]] if len(made) < len(path) else options[: _MOST_ANSWERS + 1].tolist()
            )
            paths.extend([*made, each] for each in rest)
            made.append(first)
            return first

        return answer(node, inputs, profile, choose)

    answers: list[Outputs] = []
    while len(answers) < len(paths) <= _MOST_ANSWERS:
        answers.append(walk(paths[len(answers)]))
    if len(answers) < len(paths):
        return tuple(open_where(np.True_, each) for each in answers[0])
    return tuple(
        replace(first, others=(*first.others, *(interval for each in rest for interval in each.intervals)))
        for first, *rest in zip(*answers, strict=True)
    )
