"""Draws the values of a sample's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from harness.accuracy.formats import BFLOAT16
from harness.accuracy.profiles import Profile
from harness.cases.fills import Draw
from harness.cases.rng import Rng
from harness.cases.sample import Lookup, Sample, TensorSpec
from harness.model import Array, Quantization, Shape
from harness.model.graph import dtype_of
from harness.model.limits import limits_of

_Item = TypeVar("_Item")
_MOST_TRIES = 100


class FillRepeats(ValueError):
    """A fill cannot give a run new values, as with indices into an axis of length 1."""


@dataclass
class Inputs:
    """Holds what has been drawn for a model, by the tensors' names."""

    rng: Rng
    profile: Profile
    runs: int = 2
    scales: dict[str, Quantization] = field(default_factory=dict)
    drawn: dict[str, list[Array]] = field(default_factory=dict)  # an array for each run
    lookup: Lookup | None = None

    def parameters(self, spec: TensorSpec, shape: Shape) -> Quantization | None:
        if not callable(spec.quantization):
            return spec.quantization
        return spec.quantization(
            Draw(self.rng, self.profile, spec.type, shape, 0, None, self.scales, self.drawn)
        )

    def values(self, spec: TensorSpec, name: str = "") -> list[Array]:
        """Gives an array for each run. What is drawn differs from the run before, unless it is a constant."""
        parameters = (
            spec.quantization if isinstance(spec.quantization, Quantization) else self.scales.get(name)
        )
        if spec.variable:
            zero = parameters.zero_point if parameters else 0
            return [np.full(spec.shape, zero, dtype_of(spec.type))] * self.runs
        runs: list[Array] = []
        for run in range(1 if spec.constant else self.runs):
            shape = _of_run(spec.shapes, run)
            if spec.values:
                given = np.asarray(_of_run(spec.values, run), dtype_of(spec.type)).reshape(shape)
                runs.append(given if spec.constant else stored(given, spec.type, self.profile))
                continue
            draw = Draw(self.rng, self.profile, spec.type, shape, run, parameters, self.scales, self.drawn)
            runs.append(self._unlike(runs[-1] if runs else None, spec, draw))
        return runs * self.runs if spec.constant else runs

    def _unlike(self, before: Array | None, spec: TensorSpec, draw: Draw) -> Array:
        for _ in range(_MOST_TRIES):
            values = stored(spec.fill(draw), spec.type, self.profile).reshape(draw.shape)
            if before is None or not values.size or not same_array(values, before):
                return values
        raise FillRepeats(f"the fill of a {spec.type} tensor of shape {draw.shape} repeats its values")


def draw_inputs(sample: Sample, rng: Rng, profile: Profile) -> Inputs:
    """Draws all quantization parameters, then what the joint fill gives, and then the other values."""
    specs = sample.inputs
    listed = max((max(len(spec.shapes), len(spec.values)) for spec in specs.values()), default=1)
    inputs = Inputs(rng, profile, listed if listed > 1 else sample.runs)
    for name, spec in specs.items():
        if parameters := inputs.parameters(spec, spec.shape):
            inputs.scales[name] = parameters
    if sample.joint_fill:
        _take(inputs, specs, sample.joint_fill(sample, rng, profile))
    for name, spec in specs.items():
        if name not in inputs.drawn:
            inputs.drawn[name] = inputs.values(spec, name)
    return inputs


def _take(
    inputs: Inputs, specs: Mapping[str, TensorSpec], feeds: Sequence[Mapping[str, Array]] | Lookup
) -> None:
    if isinstance(feeds, Lookup):
        table = {name: stored(x, specs[name].type, inputs.profile) for name, x in feeds.table.items()}
        inputs.lookup = Lookup(table, feeds.runs)
        feeds = [{name: table[name][at] for name, at in zip(table, run, strict=False)} for run in feeds.runs]
    inputs.runs = len(feeds)
    for name in feeds[0]:
        spec = specs[name]
        runs = (feeds[0][name] if spec.constant else feed[name] for feed in feeds)
        inputs.drawn[name] = [
            stored(x, spec.type, inputs.profile).reshape(_of_run(spec.shapes, run))
            for run, x in enumerate(runs)
        ]


def draw_vector(spec: TensorSpec, size: int, rng: Rng, profile: Profile) -> Array:
    """Draws so many values as the tensor would get, for a joint fill to pick from."""
    return Inputs(rng, profile, 1).values(replace(spec, shapes=((size,),)))[0]


def stored(values: Any, type_name: str, profile: Profile) -> Array:
    """Converts what a fill returns. Floats are rounded to the profile's precision, or to the nearest code."""
    values, dtype = np.asarray(values), dtype_of(type_name)
    # Values of the tensor's own type are exact in half precision where that matters, but not in bfloat16.
    if values.dtype == dtype and (dtype.kind != "f" or profile.precision(dtype) != BFLOAT16):
        return np.asarray(values, order="C")
    if dtype.kind in "fc":
        values = profile.precision(dtype).cast(values)
    elif values.dtype.kind == "f" and dtype.kind != "b":
        values = np.rint(values).clip(limits_of(dtype).min, limits_of(dtype).max)
    return np.asarray(values).astype(dtype, order="C")


def same_array(a: Array, b: Array) -> bool:
    return a.shape == b.shape and a.tobytes() == b.tobytes()


def _of_run(items: Sequence[_Item], run: int) -> _Item:
    return items[run] if len(items) > 1 else items[0]
