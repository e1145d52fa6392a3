"""Which cases each scheme gets, given an operator's layers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from harness.cases import Case
from harness.cases.shared.products.arithmetic_data import ARITHMETIC, MULTIPLIERS
from harness.cases.shared.products.cases import case
from harness.cases.shared.products.graph_cases import graph_cases
from harness.cases.shared.products.layer import FLOAT16, FLOAT32, Layer, Scheme
from harness.ops.record import FUSED

_HAZARDS = ("nan_x", "inf_x", "nan_weights", "inf_weights", "large", "huge", "overflow", "subnormal")
_PARAMETERS = (
    "calibrated",
    "saturating",
    "fine_output",
    "ties",
    "extremes",
    "input_ends",
    "round_down",
    "round_up",
)
_EXTREME_PARAMETERS = ("coarse_output", "finest_output", "coarsest_output", "weight_ends")
_ZERO_POINTS = ("lowest_zero_point", "highest_zero_point")
# Every main scheme gets these. The others are only for float32 and int8, which have most special paths.
_CORE_FORMS = (
    *("blocks_and_tails", "whole_blocks", "strided_and_dilated", "one_row", "rank_5", "4096_terms"),
    *("remainders", "long_row", "groups_3"),
)
# These topics take turns with four layers, so that every scheme meets more shapes in no more cases.
_TURNS = (
    ("saturating", "positive", "large"),
    ("fine_output", "two_levels", "huge", "lowest_zero_point"),
    ("ties", "small_x", "subnormal"),
    ("fused_RELU6-saturating", "one_term", "middle_zero_point"),
)


@dataclass(frozen=True)
class Layers:
    """An operator's geometry for the cases that are about something else."""

    usual: Layer  # with padding if it can have any, and of no form that Winograd's method takes
    long: Layer  # thousands of terms in each sum
    others: Mapping[str, Layer]  # by the words of their names
    extents: Mapping[str, Layer]  # each beyond 128 on one axis, so past any tile
    plain: Layer  # 64 or more results in each channel, none of them over padding
    turns: Sequence[Layer]  # as small as the usual one, and unlike it in every size
    forms: Mapping[str, Layer]  # those of real networks, and sizes around the blocks of kernels

    def about(self, scheme: Scheme, *topics: str) -> Iterator[Case]:
        """A topic may start with a fused activation, as in `fused_RELU6-nan_x`."""
        for words in topics:
            turn = (layer for layer, each in zip(self.turns, _TURNS, strict=True) if words in each)
            usual = self.plain if words in (*ARITHMETIC, "similar_scales", "pruned-nan_x") else self.usual
            layer, topic = next(turn, usual), words
            if words.startswith("fused_"):
                activation, _, topic = words.removeprefix("fused_").partition("-")
                layer = layer.with_options(**{FUSED: activation})
            yield case(layer, scheme, words, topic)

    def shaped(self, scheme: Scheme, names: Iterable[str]) -> Iterator[Case]:
        return (
            case(self.forms[name], scheme, f"form_{name}", "varied") for name in names if name in self.forms
        )


def shared_cases(layers: Layers, main: Sequence[Scheme], rare: Sequence[Scheme] = ()) -> Iterator[Case]:
    """The `main` schemes get every kind of case that applies to them, and the `rare` ones a few."""
    for scheme in (FLOAT32, FLOAT16, *main):
        yield from layers.about(scheme, *_topics(scheme))
        if layers.usual.bias == "given":
            yield from layers.about(scheme, *_topics_with_a_bias(scheme))
        yield from layers.shaped(scheme, layers.forms if _is_common(scheme) else _CORE_FORMS)
        yield case(layers.long, scheme, "long", "long")
        yield from (case(layer, scheme, words) for words, layer in layers.extents.items())
        yield from _operands(layers.usual, scheme)
        if scheme.type in ("qint8", "quint8"):
            yield from _weights_zero_points(layers, scheme)
            for name in _CORE_FORMS[:2]:  # the fast paths meet the zero points that networks have most
                yield case(layers.forms[name], scheme, f"form_{name}-positive_ranges", "positive_ranges")
        if _is_common(scheme):
            yield from (case(layer, scheme, words) for words, layer in layers.others.items())
            yield from graph_cases(layers.usual, scheme)
        elif scheme != FLOAT16:
            yield case(layers.others["resize"], scheme, "resize")
    for scheme in rare:
        yield case(layers.usual, scheme, "calibrated")


def extra_cases(layers: Layers, schemes: Iterable[Scheme]) -> Iterator[Case]:
    """For schemes that have kernels of their own, and are not among the main ones."""
    for scheme in schemes:
        yield from layers.shaped(scheme, _CORE_FORMS[:1])
        if scheme.type == "float32":
            yield from layers.about(scheme, "two_levels", "one_term")
        elif scheme.weights == "qint4":
            yield from layers.about(scheme, "weight_ends")


def _is_common(scheme: Scheme) -> bool:
    return scheme == FLOAT32 or scheme.type == "qint8"


def _topics(scheme: Scheme) -> list[str]:
    if scheme == FLOAT32:
        return ["values", *_HAZARDS, "small_x", "uneven_channels", "pruned", "pruned-nan_x"]
    if scheme == FLOAT16:
        return ["values", *_HAZARDS, "one_term"]
    if scheme.type == "float32":
        return ["values", "positive", "zeros", "two_levels", "one_term", "small_x", "large_x"]
    topics = [*_PARAMETERS, *(["every_shift"] if scheme.per_channel else MULTIPLIERS)]
    if scheme.type != "qint16":
        topics += [*_EXTREME_PARAMETERS, *_ZERO_POINTS, *["similar_scales"] * scheme.per_channel]
    return topics + ["pruned"] * _is_common(scheme)


def _topics_with_a_bias(scheme: Scheme) -> list[str]:
    """The operators that have one also have a fused activation."""
    if scheme in (FLOAT32, FLOAT16):
        clamped = ["fused_RELU6-nan_x", "fused_RELU6-inf_x", "fused_RELU-nan_x", "fused_RELU-huge"]
        return ["nan_bias", "inf_bias", "fused_TANH-values", *clamped * (scheme == FLOAT32)]
    if scheme.type == "float32":
        return ["fused_TANH-values", "fused_RELU-zeros"]
    if scheme.type == "qint16":
        return ["wide_bias", "fused_RELU6-saturating"]
    return ["fused_RELU6-saturating", "fused_RELU6-positive_ranges", "fused_RELU-same_parameters"]


def _weights_zero_points(layers: Layers, scheme: Scheme) -> Iterator[Case]:
    unsigned = scheme.type == "quint8"
    yield from layers.about(replace(scheme, weights_zero_point=128 * unsigned), "middle_zero_point")
    for zero in (0, 255) if unsigned else (-128, 127) if scheme.weights_zero_point else ():
        words = f"weights_zero_point_{zero}".replace("-", "minus")
        yield case(layers.usual, replace(scheme, weights_zero_point=zero), words, "coarse_output")


def _operands(layer: Layer, scheme: Scheme) -> Iterator[Case]:
    """Apart from the tables, because many delegates take only constant weights with a bias."""
    yield case(replace(layer, fed=("x", "weights", "bias")), scheme, "fed_all")
    if _is_common(scheme):
        yield case(replace(layer, fed=("weights",)), scheme, "constant_x")
        yield case(replace(layer, fed=()), scheme, "constant")
    if layer.bias == "given":
        yield case(replace(layer, bias="absent"), scheme, "no_bias")
        if scheme != FLOAT16:
            bare = replace(layer, bias="absent").with_options(**{FUSED: "RELU_N1_TO_1"})
            yield case(bare, scheme, "fused_RELU_N1_TO_1-no_bias")
        if _is_common(scheme):
            yield case(replace(layer, bias="omitted"), scheme, "omitted_bias")
            yield case(replace(layer, fed=("x", "weights")), scheme, "fed_weights")
            yield case(replace(layer, fed=("x", "bias")), scheme, "fed_bias")
