"""Works out a large FULLY_CONNECTED for some channels at a time, to hold few of its weights in float64."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.model import Array, Operation
from harness.model.blocks import take_rows

MOST_WEIGHTS = 1 << 20

_Rule = TypeVar("_Rule", bound=Callable[..., Expected | tuple[Expected, ...]])


def in_parts(rule: _Rule) -> _Rule:
    """Wraps a reference's `expect`, which takes arrays, or its `between`, which takes intervals."""

    def by_parts(node: Operation, inputs: Sequence[Any], profile: Profile) -> Any:
        x, weights, *bias = inputs
        shape = getattr(weights, "value", weights).shape
        if node.op != "FULLY_CONNECTED" or shape[0] * shape[1] <= MOST_WEIGHTS:
            return rule(node, inputs, profile)
        source, stored, count = node.inputs[0], replace(node.inputs[1], shape=shape), shape[0]
        step, parts = max(MOST_WEIGHTS // shape[1], 1), []
        for rows in (slice(first, first + step) for first in range(0, count, step)):
            offsets = (take_rows(replace(each, shape=(count,), data=None), rows) for each in node.inputs[2:])
            part = replace(node, inputs=(source, take_rows(stored, rows), *offsets))
            operands = [x, _rows(weights, shape, rows), *(_rows(each, (count,), rows) for each in bias)]
            found = rule(part, operands, profile)
            parts.append(found[0] if isinstance(found, tuple) else found)
        return (_joined(parts),)

    return cast(_Rule, by_parts)


def _rows(operand: Array | Interval, shape: tuple[int, ...], rows: slice) -> Array | Interval:
    if not isinstance(operand, Interval):
        return operand.reshape(shape)[rows]
    value, low, high = (each.reshape(shape)[rows] for each in (operand.value, operand.low, operand.high))
    return Interval.exactly(value) if operand.low is operand.high else Interval(value, low, high)


def _joined(parts: Sequence[Expected]) -> Expected:
    def interval(pieces: Sequence[Interval]) -> Interval:
        sides = zip(*(np.broadcast_arrays(each.value, each.low, each.high) for each in pieces), strict=True)
        return Interval(*(np.concatenate(side, -1) for side in sides))

    first, *others = map(interval, zip(*(each.intervals for each in parts), strict=True))
    noises = [np.broadcast_to(each.noise, each.shape) for each in parts if each.noise is not None]
    noise = np.concatenate(noises, -1) if len(noises) == len(parts) else None
    return replace(parts[0], interval=first, others=tuple(others), noise=noise)
