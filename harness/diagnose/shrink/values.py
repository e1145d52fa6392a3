"""Simpler values: zero, then one, then fewer digits."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from harness.accuracy import FLOAT64, Profile
from harness.diagnose.model_with_inputs import ModelWithInputs, parameters
from harness.diagnose.shrink.moves import Moves, Stage
from harness.model import Array
from harness.model.limits import limits_of_type

_FEW = 32  # elements of a tensor that are worth simplifying one by one
_MOST_PARTS = 16


def smaller_parameters(stage: Stage) -> Moves:
    """Paddings, multiples, sizes and the like."""
    fed_model, wanted = stage.fed_model, parameters(stage.fed_model.graph)
    for index, runs in fed_model.sources().items():
        if index in wanted and runs[0].dtype.kind in "iu" and runs[0].size <= _FEW:
            for run, values in enumerate(runs):
                for at, value in enumerate(values.ravel().tolist()):
                    for new in _nearer_zero(value, 0):
                        yield (
                            (index, run, at, new),
                            partial(_set, fed_model, index, run, slice(at, at + 1), new),
                        )


def simpler_values(stage: Stage) -> Moves:
    fed_model, skipped = stage.fed_model, parameters(stage.fed_model.graph)
    for index, runs in fed_model.sources().items():
        tensor = fed_model.graph.tensors[index]
        zero = tensor.quantization.zero_points[0] if tensor.quantization else 0
        for run, values in enumerate(runs if index not in skipped else ()):
            flat, change = values.ravel(), partial(_set, fed_model, index, run)
            for part in _parts(flat.size):
                for new in _constants(flat[part], zero):
                    yield (index, run, part.start, part.stop, new), partial(change, part, new)
            for at in np.flatnonzero(flat != zero)[:_FEW].tolist() if (flat != zero).sum() <= _FEW else ():
                for new in _shorter(flat[at], tensor.dtype, zero, stage.profile):
                    yield (index, run, at, new), partial(change, slice(at, at + 1), new)


def _parts(size: int) -> Iterator[slice]:
    count = 1
    while count <= _MOST_PARTS and size >= 2 * count:
        yield from (slice(size * at // count, size * (at + 1) // count) for at in range(count))
        count *= 2


def _constants(values: Array, zero: int) -> list[int]:
    if (values == zero).all():
        return []
    return [zero] if ((values == zero) | (values == zero + 1)).all() else [zero, zero + 1]


def _shorter(value: Any, dtype: np.dtype[Any], zero: int, profile: Profile) -> list[Any]:
    if dtype.kind in "biu":
        return _nearer_zero(int(value), zero)
    if dtype.kind == "c" and value != 1:
        return [each for each in (0, 1, 1j, complex(np.round(value))) if each != value and np.isfinite(each)]
    if dtype.kind != "f" or value == 1:
        return [0]
    choices = [0.0, 1.0] if value == -1 else [0.0, 1.0, -1.0]
    if np.isfinite(value):
        fmt = FLOAT64 if dtype == np.float64 else profile.precision(dtype)
        shortened = fmt.round(np.array([float(f"{value:.{count}e}") for count in range(17)]))
        choices += takewhile(lambda each: each != fmt.round(value), shortened.tolist())
    return [each for each in dict.fromkeys(choices) if each != value and np.isfinite(each)]


def _nearer_zero(value: int, zero: int) -> list[int]:
    distance, sign = abs(value - zero), 1 if value > zero else -1
    text = str(distance)
    rounded = (int(text[:count].ljust(len(text), "0")) for count in range(1, len(text)))
    sizes = dict.fromkeys([0, 1, distance // 2, *rounded, distance - 1 if distance < 10 else 0])
    return [zero + sign * size for size in sizes if 0 <= size < distance]


def _set(fed_model: ModelWithInputs, index: int, run: int, part: slice, new: Any) -> ModelWithInputs:
    runs = fed_model.sources()[index]
    flat = runs[run].flatten()
    if (tensor := fed_model.graph.tensors[index]).bits:  # its array holds more than the file would
        new = min(new, limits_of_type(tensor.type).max)
    flat[part] = np.array(new).astype(flat.dtype) if flat.dtype.kind != "u" else new
    return fed_model.with_values({index: [*runs[:run], flat.reshape(runs[run].shape), *runs[run + 1 :]]})
