"""Session protocols: many runs, several sessions, and threads. Each applies to a sample of any operator.

Each protocol is one case, such as `GATHER-float32-session-12_runs`, so its failure shows again when it runs
alone. Convolutions, matrix products and recurrent layers get all that apply. Other operators get `12_runs`
and a large shape, and share out the rest within their family.

- `12_runs`, `40_runs`: so many runs at one shape. Every input is new in each, indices too.
- `fed_positions`: 12 runs in which a usual constant, such as SLICE's begin, is an input and changes. The
  shapes stay.
- `repeated_inputs`: runs repeat the last inputs or earlier ones, then change one input, and then only its
  last element.
- `large_repeated_inputs`: in an input of at least 2^13 elements, one in the inner half changes with each run.
- `loaded_again`: one model is loaded, run and closed three times. Each session starts with a new state.
- `beside_itself`, `beside_a_twin`, `beside_others`: session B is loaded between two runs of A, and they run
  in turn. A is closed while B goes on. C is loaded, runs in turn with B, and is closed first. In the first
  label the three models are the same, in the second B is A's twin, and in the third B is larger than A and C
  smaller.
- `odd_shape_16k`, `odd_shape_64k`, `odd_shape_256k`: an input has at least 2^14, 2^16 or 2^18 elements, and
  no axis that 2 or 3 divides.
- `one_row`: an input is one row of 1,031 elements, or else 263. Up to four models with other options and
  operands run in turn.
- `few_rows`: the same for about 2^12 elements, with 2 to 13 on each axis but one.

A failure names the session and lists the steps. A device that declines a model while it holds another gets
`unsupported`.

The last three kinds run on **3 or 4 threads**, in a further instance of the backend, if its constructor has
the keyword `threads` and you have not set that option. The result's message then says
`it ran with the option threads=3`, also for a pass. Without that message, a pass says that a large tensor is
right, and nothing about threads.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from harness.cases import twins
from harness.cases.built import BuiltCase, Run
from harness.cases.pinned import (
    Attempt,
    Unsuitable,
    apart,
    data_name,
    fed_inputs,
    is_plain,
    largest_input,
    shape_near,
    with_runs,
    with_values,
)
from harness.cases.sample import Sample
from harness.cases.steps import CLOSE, LOAD, RUN, Step
from harness.errors import InvalidInput, InvalidModel
from harness.model import Array, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.ops.record import OPERATORS

_SMALL = 1000  # elements in an input of a case with many runs
_MOST_MODELS = 4  # in a case on threads
_A, _B, _C = range(3)
# B is loaded between two runs of A, and outlives it. C is loaded and closed while B goes on.
_SIDE_BY_SIDE = tuple(
    Step(*step)
    for step in (
        *((LOAD, _A), (RUN, _A), (LOAD, _B), (RUN, _A), (RUN, _B), (RUN, _A), (RUN, _B), (CLOSE, _A)),
        *((RUN, _B), (LOAD, _C), (RUN, _C), (RUN, _B), (RUN, _C), (CLOSE, _C), (RUN, _B), (CLOSE, _B)),
    )
)
_RUNS = [_SIDE_BY_SIDE.count(Step(RUN, session)) for session in (_A, _B, _C)]


def _many_runs(count: int, attempt: Attempt) -> BuiltCase:
    """Every input is new in each run."""
    return _telling(attempt.build(attempt.pin(_with_fed_indices(attempt), count, 4 * _SMALL)))


def _with_fed_indices(attempt: Attempt) -> Sample:
    """Draws a sample whose indices and masks are inputs, unless they set a shape."""
    sample = attempt.draw(fed_inputs, _SMALL)
    for place, name in enumerate(sample.node.inputs):
        if name and place not in OPERATORS[attempt.op].constant_inputs:
            spec = sample.tensors[name]
            if _holds_integers(spec.type) and not spec.values:
                sample = sample.change(name, constant=False)
    return sample


def _holds_integers(type_name: str) -> bool:
    return dtype_of(type_name).kind in "iub" and not is_quantized(type_name)


def _fed_positions(attempt: Attempt) -> BuiltCase:
    """An operand that is usually constant, such as SLICE's begin, changes while the outputs' shapes stay."""
    drawn, shaping = attempt.draw(fed_inputs, _SMALL), OPERATORS[attempt.op].constant_inputs
    names = [
        name
        for place, name in enumerate(drawn.node.inputs)
        if name and (spec := drawn.tensors[name]).constant and spec.values and spec.type in ("int32", "int64")
        if place in shaping or not shaping
    ]
    name, sample = attempt.any(names), attempt.pin(drawn, 12, 4 * _SMALL)
    values, brief = list(sample.tensors[name].values), with_runs(sample, [0])
    while len(values) < sample.runs:
        values.append(_next_position(attempt, with_values(brief, name, values[-1]), name))
    return _telling(attempt.build(with_values(sample, name, *values).change(name, constant=False)))


def _next_position(attempt: Attempt, sample: Sample, name: str) -> Array:
    """Moves one element by 1, within the lengths of the data."""
    (old,), shapes = sample.tensors[name].values, [y.shape for y in attempt.node_of(sample).outputs]
    for move in attempt.rng.permutation(2 * old.size):
        new = old.copy()
        new.flat[move // 2] += 1 if move % 2 else -1
        if new.min() >= 0 and new.max() < max(sample.tensors[data_name(sample)].shape, default=0):
            with suppress(InvalidModel, InvalidInput, Unsuitable):
                if [y.shape for y in attempt.node_of(with_values(sample, name, new)).outputs] == shapes:
                    return np.asarray(new)
    raise Unsuitable


def _repeated_inputs(attempt: Attempt) -> BuiltCase:
    """Runs repeat earlier inputs. Then one input changes at a time, and at last only one element of it."""
    drawn = attempt.pin(_with_fed_indices(attempt), 4, 4 * _SMALL)
    names = fed_inputs(drawn)
    feeds = [{name: drawn.tensors[name].values[run] for name in names} for run in (0, 1, 0, 0, 2, 1, 1, 1, 0)]
    feeds += [feed := feeds[-1]]
    for name in names:
        feeds.append(feed := {**feed, name: drawn.tensors[name].values[3]})
    for name in (each for each in names if not _holds_integers(drawn.tensors[each].type)):
        nudged = feed[name].copy()
        nudged.flat[-1] = feeds[0][name].flat[-1]
        feeds.append(feed := {**feed, name: nudged})
    feeds.append(feeds[1])
    for name in names:
        drawn = with_values(drawn, name, *(each[name] for each in feeds))
    built = attempt.build(drawn)
    _check_apart([*built.runs[:2], *built.runs[4:6]])
    return built


def _large_repeated_inputs(attempt: Attempt) -> BuiltCase:
    """One inner element changes at a time, which a backend misses if it compares only a part of an input."""
    drawn = attempt.pin(_large_sample(2**13, attempt), 2, 2**15)
    names = fed_inputs(drawn)
    feeds = [feed := {name: drawn.tensors[name].values[0] for name in names}]
    for name in (each for each in names if not _holds_integers(drawn.tensors[each].type)):
        old, new = (each.ravel() for each in drawn.tensors[name].values)
        for inner in np.array_split(np.arange(old.size), 4)[1:3] if old.size >= 4 else ():
            changed, at = feed[name].copy(), inner[np.argmax(new[inner].astype(np.float64) - old[inner])]
            changed.flat[at] = new[at]
            feeds.append(feed := {**feed, name: changed})
    for name in names:
        drawn = with_values(drawn, name, *(each[name] for each in feeds))
    return _telling(attempt.build(drawn))


def _loaded_again(attempt: Attempt) -> BuiltCase:
    """The third session gets the inputs of the first, and must start from the same state."""
    sample = attempt.pin(attempt.draw(fed_inputs, _SMALL), 4, 4 * _SMALL)
    first, *others = (with_runs(sample, runs) for runs in ((0, 1), (2, 3), (0, 1)))
    return _telling(attempt.build(replace(first, others=tuple(others))))


def _beside_itself(attempt: Attempt) -> BuiltCase:
    return _side_by_side(attempt, [attempt.pin(attempt.draw(fed_inputs, _SMALL), sum(_RUNS), 4 * _SMALL)] * 3)


def _beside_a_twin(attempt: Attempt) -> BuiltCase:
    small = [each for each in twins.differences(attempt, 2) if not each.startswith("last_element")]
    first, second = twins.twins(attempt, attempt.any(small), sum(_RUNS))
    built = attempt.build(replace(with_runs(first, [0]), others=(with_runs(second, [0]),)))
    _check_apart(built.all_runs)
    return _side_by_side(attempt, [first, second, first])


def _beside_others(attempt: Attempt) -> BuiltCase:
    """The second model is larger than the first, and the third is smaller, so shared memory must adapt."""
    small, middle, large = sorted((attempt.draw(fed_inputs) for _ in range(3)), key=largest_input)
    if not largest_input(small) < largest_input(middle) < largest_input(large):
        raise Unsuitable
    return _side_by_side(attempt, [attempt.pin(each, sum(_RUNS)) for each in (middle, large, small)])


def _side_by_side(attempt: Attempt, models: Sequence[Sample]) -> BuiltCase:
    """Each model has values for the runs of all sessions, so that every run gets its own."""
    ends = pairwise(np.cumsum([0, *_RUNS]).tolist())
    first, *others = (with_runs(model, range(*end)) for model, end in zip(models, ends, strict=True))
    return _telling(attempt.build(replace(first, others=tuple(others), steps=_SIDE_BY_SIDE)))


def _large_sample(size: int, attempt: Attempt) -> Sample:
    """Neither 3 nor 4 threads divide any axis of the data."""
    shape = shape_near(size, attempt.rank(), (5, 7, 13, 19, 37), attempt)
    drawn = attempt.draw(fed_inputs, 2 * size, shape=shape)
    weights = (
        math.prod(spec.shape) for spec in drawn.inputs.values() if spec.constant and len(spec.shape) > 1
    )
    if drawn.tensors[data_name(drawn)].constant or max(weights, default=0) > 2**16:
        raise Unsuitable
    return drawn


def _large(size: int, attempt: Attempt) -> BuiltCase:
    sample = attempt.pin(_large_sample(size, attempt), 2, 2 * size)
    if max(math.prod(y.shape) for y in attempt.node_of(sample).outputs) < 32:
        raise Unsuitable
    return _telling(attempt.build(replace(sample, threads=attempt.any((3, 4)))))


def _one_row(attempt: Attempt) -> BuiltCase:
    """Threads can share out only the last axis, or the results."""
    ones = [1] * (attempt.rank() - 1)
    with suppress(Unsuitable):
        return _on_threads(attempt, (*ones, 1031))
    return _on_threads(attempt, (*ones, 263))


def _few_rows(attempt: Attempt) -> BuiltCase:
    """Each thread gets few rows, and some may get none."""
    return _on_threads(attempt, shape_near(2**12, attempt.rank(), (2, 5, 7, 13), attempt))


def _on_threads(attempt: Attempt, shape: Shape) -> BuiltCase:
    """Runs a few models of this shape in turn, chosen to differ in their options and kinds of operand."""

    def traits(sample: Sample) -> set[object]:
        specs = [sample.tensors[name] for name in sample.node.inputs if name]
        options = ((name, value) for name, value in sample.node.options.items() if not callable(value))
        return {tuple((spec.type, spec.constant) for spec in specs), *map(repr, options)}

    drawn = [
        each
        for each in attempt.draws(10, shape=shape)
        if data_name(each) in fed_inputs(each) and each.tensors[data_name(each)].shape == shape
        if is_plain(each, 2**16) and len(each.outputs) <= 16
    ]
    models: list[Sample] = []
    missing = set().union(*map(traits, drawn))
    while missing and drawn and len(models) < _MOST_MODELS:
        drawn.remove(best := max(drawn, key=lambda each: len(missing & traits(each))))
        if missing & traits(best):
            with suppress(Unsuitable):
                attempt.node_of(model := attempt.pin(best, 2, 2**15))
                models.append(model)
                missing -= traits(best)
    if not models:
        raise Unsuitable
    return _telling(attempt.build(replace(models[0], others=tuple(models[1:]), threads=attempt.any((3, 4)))))


def _telling(built: BuiltCase) -> BuiltCase:
    """Raises Unsuitable if a run could pass with the outputs of the run before."""
    _check_apart(built.all_runs)
    return built


def _check_apart(runs: Sequence[Run]) -> None:
    if not all(apart(*pair) for pair in pairwise(runs)):
        raise Unsuitable


PROTOCOLS: dict[str, Callable[[Attempt], BuiltCase]] = {
    "12_runs": partial(_many_runs, 12),
    "40_runs": partial(_many_runs, 40),
    "fed_positions": _fed_positions,
    "repeated_inputs": _repeated_inputs,
    "large_repeated_inputs": _large_repeated_inputs,
    "loaded_again": _loaded_again,
    "beside_itself": _beside_itself,
    "beside_a_twin": _beside_a_twin,
    "beside_others": _beside_others,
    "one_row": _one_row,
    "few_rows": _few_rows,
    "odd_shape_16k": partial(_large, 2**14),
    "odd_shape_64k": partial(_large, 2**16),
    "odd_shape_256k": partial(_large, 2**18),
}
