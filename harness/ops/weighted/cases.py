"""The kinds of case that the six operators share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial
from harness.cases.pairwise import Factors, Row
from harness.ops.combined import combined_cases
from harness.ops.elementwise.definition import FUSED
from harness.ops.trials import named_case
from harness.ops.weighted.graph_cases import graph_cases
from harness.ops.weighted.layer import FLOAT16, FLOAT32, Layer, Scheme
from harness.ops.weighted.trial import trial

CLAMPS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")
_HAZARDS = ("nan_x", "inf_x", "nan_weights", "inf_weights", "large", "huge", "overflow", "subnormal")
_PARAMETERS = ("calibrated", "saturating", "fine_output", "ties")
_EXTREME_PARAMETERS = ("coarse_output", "finest_output", "coarsest_output")


def case(layer: Layer, scheme: Scheme, words: str, topic: str = "") -> Case:
    """`topic` chooses the data; `words` end the name."""
    name = "-".join(filter(None, (scheme.word, words)))
    return named_case(layer.op, scheme.type, name, partial(trial, layer, scheme, topic))


def table_cases(
    op: str,
    schemes: Iterable[Scheme],
    layer_of: Callable[[Row], Layer],
    table: Factors,
    allowed: Callable[[Row], bool] = lambda _: True,
    topic: str = "",
) -> Iterator[Case]:
    def recipe(scheme: Scheme, row: Row, rng: Rng, profile: Profile) -> Trial:
        layer = layer_of(row)
        return trial(
            layer.with_options(**{FUSED: row["fused"]}) if "fused" in row else layer, scheme, "", rng, profile
        )

    # Every scheme meets every clamp, though in a small table only some of them meet everything else.
    missing = [name for name in CLAMPS if name not in table.get("fused", CLAMPS)]
    usual = {name: values[0] for name, values in table.items()}
    for scheme in schemes:
        for name in missing:
            words = "-".join(filter(None, (scheme.word, topic, f"fused_{name}-values")))
            yield named_case(op, scheme.type, words, partial(recipe, scheme, {**usual, "fused": name}))
        words = "-".join(filter(None, (scheme.word, topic)))
        yield from combined_cases(
            op, scheme.type, partial(recipe, scheme), table, allowed=allowed, topic=words
        )


@dataclass(frozen=True)
class Layers:
    """An operator's geometry for the cases that are about something else."""

    usual: Layer  # with padding if it can have any, and of no form that Winograd's method takes
    long: Layer  # thousands of terms in each sum
    others: Mapping[str, Layer]  # by the words of their names
    extents: Mapping[str, Layer] = field(
        default_factory=dict
    )  # each beyond 128 on one axis, so past any tile


def shared_cases(layers: Layers, main: Sequence[Scheme], rare: Sequence[Scheme] = ()) -> Iterator[Case]:
    """The `main` schemes get every kind of case that applies to them, and the `rare` ones a few."""
    for scheme in (FLOAT32, FLOAT16, *main):
        yield case(layers.long, scheme, "long", "long")
        yield from (case(layer, scheme, words) for words, layer in layers.extents.items())
        yield from _values(layers.usual, scheme)
        yield from _operands(layers.usual, scheme)
    for scheme in rare:
        yield case(layers.usual, scheme, "calibrated")
    for scheme in (FLOAT32, *(each for each in main if each.type == "qint8")):
        yield from (case(layer, scheme, words) for words, layer in layers.others.items())
        yield from graph_cases(layers.usual, scheme)
    for scheme in main:
        if scheme.type != "qint8":
            yield case(layers.others["resize"], scheme, "resize")


def _values(layer: Layer, scheme: Scheme) -> Iterator[Case]:
    has_bias = layer.bias == "given"
    if scheme in (FLOAT32, FLOAT16):
        topics = ["values", *_HAZARDS, *["nan_bias", "inf_bias"] * has_bias]
    elif scheme.type == "float32":
        topics = ["values", "positive", "zeros"]
    elif scheme.type == "qint16":
        topics = [*_PARAMETERS, *["wide_bias"] * has_bias]
    else:
        topics = [*_PARAMETERS, *_EXTREME_PARAMETERS, "lowest_zero_point", "highest_zero_point"]
    yield from (case(layer, scheme, topic, topic) for topic in topics)
    if has_bias and scheme.type.startswith("float"):
        yield case(layer.with_options(**{FUSED: "TANH"}), scheme, "fused_TANH-values")
    if has_bias and scheme == FLOAT32:
        for topic in ("nan_x", "inf_x"):
            yield case(layer.with_options(**{FUSED: "RELU6"}), scheme, f"fused_RELU6-{topic}", topic)


def _operands(layer: Layer, scheme: Scheme) -> Iterator[Case]:
    """Apart from the tables, because many delegates take only constant weights with a bias."""
    yield case(replace(layer, fed=("x", "weights", "bias")), scheme, "fed_all")
    if scheme == FLOAT32 or scheme.type == "qint8":
        yield case(replace(layer, fed=("weights",)), scheme, "constant_x")
        yield case(replace(layer, fed=()), scheme, "constant")
    if layer.bias == "given":
        yield case(replace(layer, bias="absent"), scheme, "no_bias")
        if scheme == FLOAT32 or scheme.type == "qint8":
            yield case(replace(layer, bias="omitted"), scheme, "omitted_bias")
            yield case(replace(layer, fed=("x", "weights")), scheme, "fed_weights")
            yield case(replace(layer, fed=("x", "bias")), scheme, "fed_bias")
