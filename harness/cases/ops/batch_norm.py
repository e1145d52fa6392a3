"""Lists the cases of BATCH_NORM."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from harness.accuracy.formats import FLOAT16
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.block_boundaries import swallows_terms
from harness.cases.building import (
    CUSTOM_FORM,
    FOLDED_ACTIVATIONS,
    LOWERED_FORM,
    NamedFeed,
    build_node,
    followed_by,
    named_case,
    option_label,
)
from harness.cases.registry import cases_for
from harness.cases.shapes import label
from harness.cases.shared.batch_norm_data import TOPICS, Setting, Values, across_the_bends, thinned
from harness.model import Options, Shape
from harness.ops.batch_norm import ACTIVATIONS, ATTRIBUTES, BATCH_NORM, INPUTS, OUTPUTS, TYPES
from harness.ops.record import FUSED, Operator

_OP = "BATCH_NORM"
_STATISTICS = INPUTS[1:]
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


@dataclass(frozen=True)
class _Parameters:
    type: str
    lowered: bool
    options: Options = field(default_factory=dict)
    topic: str = "values"
    shapes: tuple[Shape, ...] = ((2, 11, 3, 3),) * 2  # one for each run
    constant: tuple[str, ...] = _STATISTICS
    without: tuple[str, ...] = ()
    consumer: str | None = None
    tapped: bool = False

    def case(self, *words: str) -> Case:
        form = LOWERED_FORM if self.lowered else CUSTOM_FORM
        options = (
            "per_activation" if o == ("spatial", False) else option_label(*o) for o in self.options.items()
        )
        return named_case(_OP, self.type, "-".join([form, *options, *words]), self.build)

    def build(self, rng: Rng, profile: Profile) -> BuiltCase:
        fmt = profile.precision(np.dtype(self.type))
        options = ATTRIBUTES.complete(_OP, self.options)
        of_one_sample = options["training"] and options["spatial"] and len(self.shapes[0]) == 1
        if fmt == FLOAT16 and ("variance" in self.topic or of_one_sample):
            options["epsilon"] = 1e-3  # as in Keras; the default is subnormal here, and may be flushed
        drawn: list[Values] = []
        for shape in self.shapes:
            others = tuple(axis for axis in range(len(shape)) if axis != options["axis"] % len(shape))
            setting = Setting(fmt, shape, others if options["spatial"] else (0,), options["epsilon"])
            drawn.append(TOPICS[self.topic](rng, setting))
            if options["training"] and swallows_terms(setting.samples, fmt):
                drawn[-1]["x"] = thinned(rng, setting, drawn[-1]["x"])
            if self.consumer or options[FUSED] != "NONE":
                drawn[-1]["x"] = across_the_bends(rng, setting, drawn[0])
            drawn[-1] |= {name: drawn[0][name] for name in self.constant}
        rounded = [
            {
                name: x.astype(fmt.dtype).astype(self.type)
                for name, x in values.items()
                if name not in self.without
            }
            for values in drawn
        ]
        feeds: list[NamedFeed] = [
            dict.fromkeys(INPUTS) | {n: x if n == "x" else x.squeeze(setting.over) for n, x in values.items()}
            for values in rounded
        ]
        built = build_node(
            _OP, feeds, profile, options, constant=self.constant, outputs=OUTPUTS, lowered=self.lowered
        )
        if self.consumer:
            built = followed_by(built, self.consumer, self.tapped, profile)
        if options["training"]:  # no one element of the inputs explains a result
            return built
        runs = (
            replace(run, operands=tuple(each.values())) for run, each in zip(built.runs, rounded, strict=True)
        )
        return replace(built, runs=tuple(runs))


@cases_for(BATCH_NORM)
def cases(_: Operator) -> Iterator[Case]:
    for type_name, lowered in product(TYPES, (False, True)):
        usual = _Parameters(type_name, lowered)
        yield from _value_cases(usual)
        yield from _option_cases(usual)
        yield from _layout_cases(usual)
        yield from _graph_cases(usual)


def _value_cases(usual: _Parameters) -> Iterator[Case]:
    """The statistics are inputs here, so that they fit the new x of the second run."""
    for options, topic in product(({}, _TRAINING), TOPICS):
        if not (usual.lowered and topic in ("nan", "inf")):
            # Few samples keep the bound on their sum tight.
            shape = (3, 37, 2) if topic == "large_mean" else (2, 37, 3, 3)
            yield replace(usual, options=options, topic=topic, shapes=(shape, shape), constant=()).case(topic)


def _option_cases(usual: _Parameters) -> Iterator[Case]:
    variants: list[Options] = [
        {"epsilon": 0.25},
        {"epsilon": 0},
        {"momentum": 0.3},  # it must change nothing outside training
        {**_TRAINING, "epsilon": 0.25},
        *({**_TRAINING, "momentum": momentum} for momentum in (0.3, 0, 1)),
        *({FUSED: name} for name in ACTIVATIONS),
        # The running statistics must not go through it.
        *({**_TRAINING, FUSED: name} for name in (("RELU",) if usual.lowered else ACTIVATIONS)),
        {**_TRAINING, **_PER_ACTIVATION, "epsilon": 0.25, "momentum": 0.3},
        {"axis": -1, "epsilon": 0.001, FUSED: "RELU6"},
        {**_PER_ACTIVATION, FUSED: "RELU6"},
    ]
    for options in variants:
        yield replace(usual, options=options).case("values")
    if usual.type == "float32":  # half precision has no such variance, and `build` then takes another epsilon
        yield replace(usual, options={"epsilon": 1e-12}, topic="tiny_variance", constant=()).case(
            "tiny_variance"
        )
    for options, without in product(({}, _TRAINING), (("scale",), ("bias",), ("scale", "bias"))):
        yield replace(usual, options=options, without=without).case(f"without_{'_and_'.join(without)}")


def _layout_cases(usual: _Parameters) -> Iterator[Case]:
    everything = usual.type == "float32"
    for mode in ({}, _TRAINING):
        for shape, axis in _LAYOUTS + _MORE_LAYOUTS * everything:
            yield replace(usual, options={**mode, "axis": axis}, shapes=(shape, shape)).case(
                f"shape_{label(shape)}"
            )
        for shape in _SAMPLES if everything else _SAMPLES[:1]:
            options = {**mode, **_PER_ACTIVATION}
            yield replace(usual, options=options, shapes=(shape, shape)).case(f"shape_{label(shape)}")
        resized = ((2, 5, 3, 3), (4, 5, 7, 2), (1, 5, 2, 3), (2, 5, 3, 3))
        yield replace(usual, options=mode, shapes=resized).case("resize")
    if everything and not usual.lowered:
        yield replace(usual, options=_TRAINING, shapes=((2, 2, 2111),) * 2).case("shape_2x2x2111")
    yield replace(usual, shapes=((0, 3, 5),) * 2).case("shape_0x3x5")
    yield replace(usual, constant=INPUTS).case("constant")
    for constant in (("scale", "bias"), ("mean", "variance")):
        yield replace(usual, constant=constant).case(f"constant_{'_and_'.join(constant)}")


def _graph_cases(usual: _Parameters) -> Iterator[Case]:
    if usual.lowered:  # its fused activations are such nodes already
        return
    for name in FOLDED_ACTIVATIONS:
        yield replace(usual, consumer=name).case(f"graph_then_{name}")
    yield replace(usual, consumer="RELU6", tapped=True).case("graph_output_and_then_RELU6")
    yield replace(usual, options=_TRAINING, consumer="RELU").case("graph_then_RELU")
    yield replace(usual, options={FUSED: "RELU"}, consumer="TANH").case("graph_then_TANH")
