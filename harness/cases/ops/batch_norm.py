"""Lists the cases of BATCH_NORM.

The statistics are inputs in these cases, and constants in the others. Each also comes in `training`.

- `values`: channels differ in their centre and spread. In `large` they differ in scale, up to where the
  variance nears overflow.
- `zero_variance`, `tiny_variance`: a channel is dead, or its variance is near epsilon. In half precision
  epsilon is 0.001 here, as the default is subnormal.
- `large_mean`: the mean is so far above the spread that E[x²] - E[x]² has no correct bits.
- `zeros_and_ones`: scales, biases and means are 0, 1 or near 0.
- `nan`, `inf`: some channels of x hold these, in the custom form only.
"""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy.formats import FLOAT16
from harness.accuracy.profiles import Profile
from harness.cases import (
    Case,
    Draw,
    Fill,
    Rng,
    Sample,
    Tag,
    TensorSpec,
    case_of,
    cases_for,
    floats,
    one_node,
    sampler,
    tensor,
)
from harness.cases.block_boundaries import swallows_terms
from harness.cases.case import form_label, option_label
from harness.cases.extras import FOLDED_ACTIVATIONS, INF, NAN, Special, followed_by, resized
from harness.cases.fills import planted
from harness.cases.shapes import EVERY_RANK, label
from harness.model import Array, Options, Shape
from harness.ops.batch_norm import ACTIVATIONS, ATTRIBUTES, BATCH_NORM, INPUTS, OUTPUTS, TYPES, sample_axes
from harness.ops.record import FUSED, Operator

_Values: TypeAlias = dict[str, Array]  # by input; the statistics have the rank of x
_TRAINING: Options = {"training": True}
_PER_ACTIVATION: Options = {"spatial": False}

# A shape and its channel axis.
_LAYOUTS: tuple[tuple[Shape, int], ...] = (((2, 3, 5, 7), 1), ((2, 3, 5, 19), -1))
_MORE_LAYOUTS: tuple[tuple[Shape, int], ...] = (
    ((19,), 0),
    ((7, 33), 1),
    ((33, 7), 0),
    *(((4, 4, 4), axis) for axis in (0, 1, 2, -2)),  # equal sizes, so that the wrong axis fits too
    ((2, 3, 5, 7), 2),
    ((3, 1, 2, 5), 1),
    ((2, 3, 2, 4, 5), 1),
    ((2, 3, 2, 4, 5), 4),
    ((2, 0, 3), 1),
    ((2, 3, 3, 16), 3),  # whole vectors of channels, and of pixels
    ((2, 8, 4, 8), 1),
    ((5, 7, 1, 1), 1),
    ((1, 6, 3, 5), 1),
    ((3, 131, 173), 1),  # above 2^16 elements, in long sums
    ((2, 3001, 11), 1),  # and in short ones, whose bound is tight in half precision too
)
_SAMPLES: tuple[Shape, ...] = ((4, 3, 5, 7), (9,), (5, 19), (4, 4, 4), (3, 2, 3, 2, 5))


@dataclass(frozen=True, kw_only=True)
class _Batch(Draw):
    """Asks for one run's x together with its statistics."""

    over: tuple[int, ...]  # the axes that one statistic covers
    epsilon: float

    @property
    def each(self) -> Shape:
        return tuple(1 if axis in self.over else size for axis, size in enumerate(self.shape))


def _signed(low: float, high: float) -> Fill:
    return lambda draw: np.asarray(
        draw.rng.uniform(low, high, draw.shape) * draw.rng.choice([-1, 1], draw.shape)
    )


_STATISTICS: dict[str, Fill] = {
    "scale": _signed(0.4, 3.2),
    "bias": _signed(0.3, 2),
    "mean": _signed(0.3, 1),
    "variance": lambda draw: draw.rng.uniform(0.3, 0.8, draw.shape),
}


def _around(draw: _Batch, centre: Array, deviation: Array) -> _Values:
    """The given statistics fit x but are not the batch's own, so that the two modes differ."""
    x = centre + deviation * draw.rng.uniform(-2, 2, draw.shape)
    unit = {name: fill(draw.of_shape(draw.each)) for name, fill in _STATISTICS.items()}
    return unit | {
        "x": x,
        "mean": centre + deviation * unit["mean"],
        "variance": deviation**2 * unit["variance"],
    }


def _ordinary(draw: _Batch) -> _Values:
    """The channels clearly differ in centre and in spread."""
    return _around(draw, draw.rng.uniform(-1, 1, draw.each), 2.0 ** draw.rng.uniform(-1, 1.5, draw.each))


def _zero_variance(draw: _Batch) -> _Values:
    """In a dead channel, epsilon alone is under the root."""
    values, level = _ordinary(draw), draw.rng.uniform(-0.1, 0.1, draw.each)
    mean = level + np.sqrt(draw.epsilon) * draw.rng.uniform(0.5, 2, draw.each)
    return values | {"x": level + 0 * values["x"], "mean": mean, "variance": 0 * level}


def _tiny_variance(draw: _Batch) -> _Values:
    """Near epsilon it matters whether that is added under the root, outside it, or as a floor."""
    deviation = np.sqrt(draw.epsilon) * 2.0 ** draw.rng.uniform(-1, 1, draw.each)
    return _around(draw, deviation * draw.rng.uniform(-1, 1, draw.each), deviation)


def _pruned(draw: _Batch) -> _Values:
    """Some scales, biases and means are 0 or 1, which a kernel may take for unset, and some are near 0."""
    values = _ordinary(draw)
    for name in ("scale", "bias", "mean"):
        lot = draw.rng.randint(5, size=draw.each)
        values[name] = np.select([lot < 2, lot == 2], [lot, values[name] * 2.0**-12], values[name])
    return values


def _large_mean(draw: _Batch) -> _Values:
    """The mean is so large that x^2 has no bits left for the variance."""
    deviation = draw.rng.uniform(0.25, 0.5, draw.each)
    ratio = _signed(1, 2)(draw.of_shape(draw.each)) / np.sqrt(draw.format.eps)
    return _around(draw, deviation * ratio, deviation)


def _wide(draw: _Batch) -> _Values:
    """Every channel has a scale of its own, as far as its variance stays well within the format."""
    deviation = 2.0 ** draw.rng.uniform(0, np.log2(draw.format.max) / 2 - 6, draw.each)
    return _around(draw, deviation * floats.typical(draw.rng, draw.each, draw.format) / 8, deviation)


def _among_ordinary(special: Special, draw: _Batch) -> _Values:
    """The first and the last channel get special values, and some between. The others must not change."""
    values, touched = _ordinary(draw), draw.rng.rand(*draw.each) < 0.3
    touched.flat[[0, -1]] = True
    chosen = touched & (draw.rng.rand(*draw.shape) < 0.3)
    chosen.flat[[0, -1]] = True
    return values | {
        "x": planted(lambda _: values["x"], special.values, lambda _: np.flatnonzero(chosen))(draw)
    }


def _thinned(draw: _Batch, x: Array) -> Array:
    """With more samples than the precision can add up, all become 0 but the first, the last and about 20."""
    samples = math.prod(draw.shape[axis] for axis in draw.over)
    if not swallows_terms(samples, draw.format):
        return x
    kept = draw.rng.rand(*draw.shape) < 20 / samples
    for end in (0, -1):
        kept[tuple(end if axis in draw.over else slice(None) for axis in range(x.ndim))] = True
    return np.where(kept, 4 * x, 0)


def _feeds(data: Callable[[_Batch], _Values], sample: Sample, rng: Rng, profile: Profile) -> list[_Values]:
    fmt, x = profile.precision(np.dtype(sample.type)), sample.tensors["x"]
    options = sample.node.options
    epsilon = options["epsilon"](fmt) if callable(options["epsilon"]) else options["epsilon"]
    feeds: list[_Values] = []
    for shape in x.shapes if x.is_resized else x.shapes * sample.runs:
        draw = _Batch(
            rng, profile, sample.type, shape, over=sample_axes(options, len(shape)), epsilon=epsilon
        )
        feeds.append(values := data(draw))
        if options["training"]:
            values["x"] = _thinned(draw, values["x"])
        if len(sample.nodes) > 1 or options[FUSED] != "NONE":
            # The results reach every bend of an activation, but not its tails, which have their own cases.
            y, first = floats.typical(rng, shape, fmt), feeds[0]
            values["x"] = first["mean"] + (y - first["bias"]) / first["scale"] * np.sqrt(first["variance"])
    return [{name: values[name] for name in sample.inputs} for values in feeds]


@sampler(
    BATCH_NORM,
    TYPES,
    {
        "shape": EVERY_RANK[1:],
        "axis": lambda rng, row: int(rng.randint(-len(row["shape"]), len(row["shape"]))),
        **dict.fromkeys(("lowered", "training", "spatial"), (False, True)),
        "epsilon": (1e-3, 0.25),
        FUSED: ("NONE", *ACTIVATIONS),
        "without": ((), ("scale",), ("bias",)),
    },
)
def batch_norm(
    op: Operator,
    type_name: str,
    lowered: bool,
    shape: Shape = (2, 11, 3, 3),
    constant: Collection[str] = INPUTS[1:],
    without: Collection[str] = (),
    **given: Any,
) -> Sample:
    options = ATTRIBUTES.complete(op.name, given)
    each = (shape[options["axis"]],) if options["spatial"] else shape[1:]
    statistics = {
        name: None if name in without else tensor(type_name, each, fill=fill, constant=name in constant)
        for name, fill in _STATISTICS.items()
    }
    outputs = dict.fromkeys(OUTPUTS if options["training"] else OUTPUTS[:1], TensorSpec())
    x = tensor(type_name, shape, constant="x" in constant)
    return one_node(op, {"x": x, **statistics}, options, outputs, lowered=lowered)


def _with_normal_epsilon(sample: Sample) -> Sample:
    """In half precision the default is subnormal, and may be flushed. There it becomes that of Keras."""
    epsilon = sample.node.options["epsilon"]
    return sample.with_options(epsilon=lambda fmt: 1e-3 if fmt == FLOAT16 else epsilon)


@cases_for(BATCH_NORM)
def cases(op: Operator) -> Iterator[Case]:
    for type_name, lowered in product(TYPES, (False, True)):
        make = partial(_case, op, type_name, lowered)
        yield from _value_cases(make, type_name, lowered)
        yield from _option_cases(make, lowered)
        yield from _layout_cases(make, type_name, lowered)
        if not lowered:  # there the fused activations are such nodes already
            yield from _graph_cases(make)


def _case(
    op: Operator,
    type_name: str,
    lowered: bool,
    name: str,
    options: Options,
    change: Callable[[Sample], Sample] = lambda sample: sample,
    data: Callable[[_Batch], _Values] = _ordinary,
    tags: Collection[Tag] = (),
    **more: Any,
) -> Case:
    words = ("per_activation" if o == ("spatial", False) else option_label(*o) for o in options.items())
    sample = change(batch_norm(op, type_name, lowered, **more, **options))
    sample = replace(sample, joint_fill=partial(_feeds, data), hazards=frozenset(tags))
    return case_of("-".join([form_label(lowered), *words, name]), sample)


def _value_cases(make: Callable[..., Case], type_name: str, lowered: bool) -> Iterator[Case]:
    """The statistics are inputs here, so that they fit the new x of the second run."""
    for mode in ({}, _TRAINING):
        case = partial(make, options=mode, shape=(2, 37, 3, 3), constant=())
        yield case("values")
        yield case("zero_variance", change=_with_normal_epsilon, data=_zero_variance, tags=[Tag.ZERO])
        yield case("tiny_variance", change=_with_normal_epsilon, data=_tiny_variance, tags=[Tag.TINY])
        # Few samples keep the bound on their sum tight.
        yield case("large_mean", data=_large_mean, tags=[Tag.LARGE], shape=(3, 37, 2))
        yield case("large", data=_wide, tags=[Tag.LARGE])
        yield case("zeros_and_ones", data=_pruned, tags=[Tag.ZERO])
        for special in () if lowered else (NAN, INF):
            yield case(special.tag, data=partial(_among_ordinary, special), tags=[special.tag])
    if type_name == "float32":  # half precision has no such variance
        yield make(
            "tiny_variance", {"epsilon": 1e-12}, _with_normal_epsilon, _tiny_variance, [Tag.TINY], constant=()
        )


def _option_cases(make: Callable[..., Case], lowered: bool) -> Iterator[Case]:
    variants: list[Options] = [
        {"epsilon": 0.25},
        {"epsilon": 0},
        {"momentum": 0.3},  # it must change nothing outside training
        {**_TRAINING, "epsilon": 0.25},
        *({**_TRAINING, "momentum": momentum} for momentum in (0.3, 0, 1)),
        *({FUSED: name} for name in ACTIVATIONS),
        # The running statistics must not go through it.
        *({**_TRAINING, FUSED: name} for name in (("RELU",) if lowered else ACTIVATIONS)),
        {**_TRAINING, **_PER_ACTIVATION, "epsilon": 0.25, "momentum": 0.3},
        {"axis": -1, "epsilon": 0.001, FUSED: "RELU6"},
        {**_PER_ACTIVATION, FUSED: "RELU6"},
    ]
    yield from (make("values", options) for options in variants)
    for mode, without in product(({}, _TRAINING), (("scale",), ("bias",), ("scale", "bias"))):
        yield make(f"without_{'_and_'.join(without)}", mode, without=without)


def _layout_cases(make: Callable[..., Case], type_name: str, lowered: bool) -> Iterator[Case]:
    everything, shapes = type_name == "float32", ((2, 5, 3, 3), (4, 5, 7, 2), (1, 5, 2, 3), (2, 5, 3, 3))
    for mode in ({}, _TRAINING):
        for shape, axis in _LAYOUTS + _MORE_LAYOUTS if everything else _LAYOUTS:
            # A channel of one sample has no variance.
            alone = {"change": _with_normal_epsilon} if mode and len(shape) == 1 else {}
            yield make(f"shape_{label(shape)}", {**mode, "axis": axis}, shape=shape, **alone)
        for shape in _SAMPLES if everything else _SAMPLES[:1]:
            yield make(f"shape_{label(shape)}", {**mode, **_PER_ACTIVATION}, shape=shape)
        yield make("resize", mode, partial(resized, x=shapes), shape=shapes[0])
    if everything and not lowered:
        yield make("shape_2x2x2111", _TRAINING, shape=(2, 2, 2111))
    yield make("shape_0x3x5", {}, shape=(0, 3, 5))
    yield make("constant", {}, constant=INPUTS)
    for constant in (("scale", "bias"), ("mean", "variance")):
        yield make(f"constant_{'_and_'.join(constant)}", {}, constant=constant)


def _graph_cases(make: Callable[..., Case]) -> Iterator[Case]:
    pairs = [*product([{}], FOLDED_ACTIVATIONS), (_TRAINING, "RELU"), ({FUSED: "RELU"}, "TANH")]
    for options, name in pairs:
        yield make(f"graph_then_{name}", options, partial(followed_by, consumer=name))
    yield make("graph_output_and_then_RELU6", {}, partial(followed_by, consumer="RELU6", tapped=True))
