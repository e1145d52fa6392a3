"""Says which cases each storage gets, given an operator's layers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.cases import Case, Sample, named
from harness.cases.extras import FOLDED_ACTIVATIONS, beside_a_twin, followed_by, read_twice, resized
from harness.cases.shared.products.arithmetic_data import ARITHMETIC_DATA, MULTIPLIERS
from harness.cases.shared.products.layer import FLOAT16, FLOAT32, Layer, Storage
from harness.cases.shared.products.samples import layer_sample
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
# Every main storage gets these. The others are only for float32 and int8, which have most special paths.
_CORE_FORMS = (
    *("blocks_and_tails", "whole_blocks", "strided_and_dilated", "one_row", "rank_5", "4096_terms"),
    *("remainders", "long_row", "groups_3"),
)
# Kernels work through so many weights in parts, and must not round or clamp the sum of a part.
_LARGE_FORMS = ("4096_terms", "long_row")
# These kinds of data take turns with four layers, so that a storage meets more shapes in no more cases.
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

    def with_data(self, storage: Storage, *labels: str) -> dict[str, Sample]:
        """A label names the data, perhaps behind a fused activation, as in `fused_RELU6-nan_x`."""
        samples = {}
        for label in labels:
            turn = (layer for layer, each in zip(self.turns, _TURNS, strict=True) if label in each)
            unpadded = label in (*ARITHMETIC_DATA, "similar_scales", "pruned-nan_x")
            layer, data = next(turn, self.plain if unpadded else self.usual), label
            if label.startswith("fused_"):
                activation, _, data = label.removeprefix("fused_").partition("-")
                layer = layer.with_options(**{FUSED: activation})
            samples[label] = layer_sample(layer, storage, data)
        return samples

    def in_forms(self, storage: Storage, names: Iterable[str]) -> dict[str, Sample]:
        return {f"form_{n}": layer_sample(self.forms[n], storage, "varied") for n in names if n in self.forms}


def shared_cases(layers: Layers, main: Sequence[Storage], rare: Sequence[Storage] = ()) -> Iterator[Case]:
    """The `main` storages get every kind of case that applies to them, and the `rare` ones a few."""
    for storage in (FLOAT32, FLOAT16, *main):
        common = _is_common(storage)
        samples = layers.with_data(storage, *_data(storage))
        if layers.usual.bias == "given":
            samples |= layers.with_data(storage, *_data_with_a_bias(storage))
        samples |= layers.in_forms(storage, layers.forms if common else _CORE_FORMS)
        samples["long"] = layer_sample(layers.long, storage, "long")
        plain = {
            **layers.extents,
            **_operand_forms(layers.usual, storage),
            **(layers.others if common else {}),
        }
        if not common and storage != FLOAT16:
            plain["resize"] = layers.others["resize"]
        samples |= {label: layer_sample(layer, storage) for label, layer in plain.items()}
        if storage.type in ("qint8", "quint8"):
            samples |= _zero_points(layers, storage)
        if storage.type.startswith("q"):
            large = (name for name in _LARGE_FORMS if name in layers.forms)
            samples |= {
                f"form_{n}-saturating": layer_sample(layers.forms[n], storage, "saturating") for n in large
            }
        if common:
            samples |= {f"graph_{label}": each for label, each in _in_graphs(layers.usual, storage).items()}
        yield from named(samples, storage.word)
    for storage in rare:
        yield from named({"calibrated": layer_sample(layers.usual, storage)}, storage.word)


def extra_cases(layers: Layers, storages: Iterable[Storage]) -> Iterator[Case]:
    """These are for storages that have kernels of their own, and are not among the main ones."""
    for storage in storages:
        samples = layers.in_forms(storage, _CORE_FORMS[:1])
        if storage.type == "float32":
            samples |= layers.with_data(storage, "two_levels", "one_term")
        elif storage.weights == "qint4":
            samples |= layers.with_data(storage, "weight_ends")
        yield from named(samples, storage.word)


def _is_common(storage: Storage) -> bool:
    return storage == FLOAT32 or storage.type == "qint8"


def _data(storage: Storage) -> list[str]:
    if storage == FLOAT32:
        return ["values", *_HAZARDS, "small_x", "uneven_channels", "pruned", "pruned-nan_x"]
    if storage == FLOAT16:
        return ["values", *_HAZARDS, "one_term"]
    if storage.type == "float32":
        return ["values", "positive", "zeros", "two_levels", "one_term", "small_x", "large_x"]
    labels = [*_PARAMETERS, *(["every_shift"] if storage.per_channel else MULTIPLIERS)]
    if storage.type != "qint16":
        labels += [*_EXTREME_PARAMETERS, *_ZERO_POINTS, *(["similar_scales"] if storage.per_channel else [])]
    return [*labels, "pruned"] if _is_common(storage) else labels


def _data_with_a_bias(storage: Storage) -> list[str]:
    """The operators that have one also have a fused activation."""
    if storage in (FLOAT32, FLOAT16):
        clamped = ["fused_RELU6-nan_x", "fused_RELU6-inf_x", "fused_RELU-nan_x", "fused_RELU-huge"]
        return ["nan_bias", "inf_bias", "fused_TANH-values", *(clamped if storage == FLOAT32 else [])]
    if storage.type == "float32":
        return ["fused_TANH-values", "fused_RELU-zeros"]
    if storage.type == "qint16":
        return ["wide_bias", "fused_RELU6-saturating"]
    return ["fused_RELU6-saturating", "fused_RELU6-positive_ranges", "fused_RELU-same_parameters"]


def _zero_points(layers: Layers, storage: Storage) -> dict[str, Sample]:
    unsigned = storage.type == "quint8"
    samples = layers.with_data(
        replace(storage, weights_zero_point=128 if unsigned else 0), "middle_zero_point"
    )
    for zero in (0, 255) if unsigned else (-128, 127) if storage.weights_zero_point else ():
        label = f"weights_zero_point_{zero}".replace("-", "minus")
        samples[label] = layer_sample(
            layers.usual, replace(storage, weights_zero_point=zero), "coarse_output"
        )
    for name in _CORE_FORMS[:2]:  # the fast paths meet the zero points that networks have most
        samples[f"form_{name}-positive_ranges"] = layer_sample(layers.forms[name], storage, "positive_ranges")
    return samples


def _operand_forms(layer: Layer, storage: Storage) -> dict[str, Layer]:
    """These are apart from the tables, because many delegates take only constant weights with a bias."""
    forms = {"fed_all": replace(layer, fed=("x", "weights", "bias"))}
    if _is_common(storage):
        forms |= {"constant_x": replace(layer, fed=("weights",)), "constant": replace(layer, fed=())}
    if layer.bias == "given":
        forms["no_bias"] = replace(layer, bias="absent")
        if storage != FLOAT16:
            forms["fused_RELU_N1_TO_1-no_bias"] = forms["no_bias"].with_options(**{FUSED: "RELU_N1_TO_1"})
        if _is_common(storage):
            forms["omitted_bias"] = replace(layer, bias="omitted")
            forms |= {f"fed_{name}": replace(layer, fed=("x", name)) for name in ("weights", "bias")}
    return forms


def _in_graphs(layer: Layer, storage: Storage) -> dict[str, Sample]:
    """Gives the node neighbours, or has it share a tensor."""
    alone = layer_sample(layer, storage)
    # A quantized curve would need an output range of its own.
    consumers = FOLDED_ACTIVATIONS if storage == FLOAT32 else ("RELU", "RELU6")
    samples = {f"then_{each}": followed_by(alone, each) for each in consumers}
    samples["output_and_then_RELU6"] = followed_by(alone, "RELU6", tapped=True)
    # A cache of packed weights mixes two nodes up if it goes by their shapes, or by their weights alone.
    samples["two_layers"] = beside_a_twin(alone, "weights", lambda draw: np.flip(draw.drawn["weights"][0]))
    if layer.bias == "given":
        return samples | {"shared_weights": beside_a_twin(alone, "bias", lambda draw: -draw.drawn["bias"][0])}
    # A matrix times its own transpose, or times itself.
    for label, shape, turned in (("same_tensor_twice", layer.inputs[0], True), ("squared", (2, 9, 9), False)):
        square = replace(layer, inputs=(shape,), weights=shape).with_options(adj_y=turned)
        data = "values" if storage == FLOAT32 else "coarse_output"
        samples[label] = read_twice(layer_sample(square, storage, data), "x", "weights")
    # As with the cache of an attention layer.
    return samples | {"both_resized": resized(samples["same_tensor_twice"], x=[(2, 4, 9), layer.inputs[0]])}
