"""Shorter axes and lower ranks.

Nothing here knows an operator. Axes of equal length are tried together and apart, and integers in shape
operands that equal that length may follow it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product

import numpy as np

from harness.diagnose.model_with_inputs import ModelWithInputs, parameters, zeros
from harness.diagnose.shrink.moves import Moves, Stage, halvings
from harness.model import Array, Quantization, Tensor
from harness.model.blocks import block_length, take_along
from harness.ops.composite import COMPOSITE

_Axis = tuple[int, int]  # a tensor, and one of its axes
_MOST_FOR_PAIRS = 6
_LONGEST_TO_PICK_FROM = 12


def _data(fed_model: ModelWithInputs) -> dict[int, list[Array]]:
    graph = fed_model.graph
    state = {index: [zeros(tensor)] for index, tensor in enumerate(graph.tensors) if tensor.variable}
    skipped = parameters(graph)
    if any(node.op == COMPOSITE.name for node in graph.nodes):
        return {}  # at other shapes, its attributes and its decomposition may no longer say the same
    return {index: runs for index, runs in (fed_model.sources() | state).items() if index not in skipped}


def shorter_axes(stage: Stage) -> Moves:
    fed_model = stage.fed_model
    by_length: dict[int, list[_Axis]] = {}
    for index, runs in _data(fed_model).items():
        for axis in range(min(value.ndim for value in runs)):
            by_length.setdefault(max(value.shape[axis] for value in runs), []).append((index, axis))
    for length, axes in sorted(by_length.items(), reverse=True):
        follows = any(length in runs[0] for runs in _parameter_values(fed_model).values())
        blockwise = (fed_model.graph.tensors[index] for index, _ in axes)
        block = math.lcm(*(block_length(t) for t in blockwise if t.blocks and t.shape[-1] == length))
        whole_blocks = [
            ((f"blocks: {name}", count), (block * kept[:, None] + np.arange(block)).ravel())
            for (name, count), kept in (_selections(length // block) if block > 1 else ())
        ]
        for group, follow in product(_groups(axes), (True, False) if follows else (False,)):
            for name, kept in (*whole_blocks, *_selections(length)):
                yield (group, follow, length, name), partial(_taken, fed_model, group, length, kept, follow)
        # Channels in groups, or with a multiplier.
        for longer, across in product(
            (n for n in by_length if n > length > 1 and n % length == 0), (True, False)
        ):
            for name, kept in _selections(length):
                blocks = np.arange(longer).reshape((-1, length) if across else (length, -1))
                both = (
                    (axes, length, kept),
                    (by_length[longer], longer, blocks.take(kept, int(across)).ravel()),
                )
                yield (longer, across, length, name), partial(_both_taken, fed_model, *both)


def _both_taken(
    fed_model: ModelWithInputs, *selections: tuple[Sequence[_Axis], int, Array]
) -> ModelWithInputs:
    for group, length, kept in selections:
        fed_model = _taken(fed_model, group, length, kept, follow=False)
    return fed_model


def _groups(axes: list[_Axis]) -> list[tuple[_Axis, ...]]:
    groups = [tuple(axes), *((axis,) for axis in axes)]
    groups += (tuple(each for each in axes if each[1] == axis) for _, axis in axes)
    groups += (tuple(each for each in axes if each != axis) for axis in axes)
    groups += combinations(axes, 2) if len(axes) <= _MOST_FOR_PAIRS else ()
    return [group for group in dict.fromkeys(groups) if group]


def _selections(length: int) -> Iterator[tuple[tuple[str, int], Array]]:
    every = np.arange(length)
    for count in (1, 2, 3):
        if count < length:
            yield ("first", count), every[:count]
            yield ("last", count), every[-count:]
    for count in halvings(length) if length > 1 else ():
        yield ("without last", count), every[:-count]
        yield ("without first", count), every[count:]
    for at in range(1, length - 1) if length <= _LONGEST_TO_PICK_FROM else ():
        yield ("without", at), np.delete(every, at)


def _parameter_values(fed_model: ModelWithInputs) -> dict[int, list[Array]]:
    wanted = parameters(fed_model.graph)
    return {index: runs for index, runs in fed_model.sources().items() if index in wanted}


def _taken(
    fed_model: ModelWithInputs, group: Sequence[_Axis], length: int, kept: Array, follow: bool
) -> ModelWithInputs:
    data, tensors = _data(fed_model), list(fed_model.graph.tensors)
    values = {}
    for index, axis in group:
        # In a run where the axis is shorter, one element stays at least.
        values[index] = data[index] = [
            x.take(kept[kept < x.shape[axis]] if kept[0] < x.shape[axis] else range(x.shape[axis])[:1], axis)
            for x in data[index]
        ]
        tensors[index] = _with_channels(tensors[index], kept, axis)
    for index, tensor in enumerate(tensors):
        if index not in data and tensor.quantization and len(tensor.quantization.scales) == length:
            tensors[index] = _with_channels(tensor, kept, tensor.quantization.axis)
    for index, runs in _parameter_values(fed_model).items() if follow else ():
        values[index] = [np.where(x == length, len(kept), x).astype(x.dtype) for x in runs]
    return fed_model.with_graph(tensors=tuple(tensors)).with_values(values)


def _with_channels(tensor: Tensor, kept: Array, axis: int) -> Tensor:
    if tensor.blocks:
        return take_along(tensor, axis, kept)
    old = tensor.quantization
    if not old or len(old.scales) == 1 or (axis != old.axis and len(tensor.shape) > 1):
        return tensor
    scales, zero_points = (tuple(each[at] for at in kept) for each in (old.scales, old.zero_points))
    return replace(tensor, quantization=Quantization(scales, zero_points, old.axis))


def lower_ranks(stage: Stage) -> Moves:
    fed_model, data = stage.fed_model, _data(stage.fed_model)
    rank = max((runs[0].ndim for runs in data.values()), default=0)
    # Many runtimes have no scalars, or separate code for them, and a bias without an axis is no TFLite.
    lowest = 2 if any(node.op == "FULLY_CONNECTED" for node in fed_model.graph.nodes) else 1
    if rank > 1 and lowest == 1:
        flat = {index: [x.reshape(-1) if x.ndim else x for x in runs] for index, runs in data.items()}
        yield ("flat", rank), partial(fed_model.with_values, flat)
    for back in range(rank, 0, -1):
        unit = [
            i
            for i, runs in data.items()
            if all(x.ndim >= max(back, lowest + 1) and x.shape[-back] == 1 for x in runs)
        ]
        for group in dict.fromkeys([tuple(unit), *((index,) for index in unit)]) if unit else ():
            for way in _WAYS if parameters(fed_model.graph) else _WAYS[:1]:
                yield (rank, back, group, way), partial(_squeezed, fed_model, group, back, way)


def _as_it_is(parameter: Array, axis: int, rank: int) -> Array:
    return parameter


def _without_its_entry(parameter: Array, axis: int, rank: int) -> Array:
    """As for a shape or paddings."""
    return np.delete(parameter, axis, 0) if parameter.ndim and len(parameter) == rank else parameter


def _renumbered(parameter: Array, axis: int, rank: int) -> Array:
    """As for a permutation or a list of axes."""
    axes = parameter % rank
    axes = axes[axes != axis] if axes.ndim else axes
    return np.asarray(axes - (axes > axis), parameter.dtype)


_WAYS: tuple[Callable[[Array, int, int], Array], ...] = (_as_it_is, _without_its_entry, _renumbered)


def _squeezed(
    fed_model: ModelWithInputs, group: Sequence[int], back: int, way: Callable[[Array, int, int], Array]
) -> ModelWithInputs:
    data = _data(fed_model)
    rank = max(data[index][0].ndim for index in group)
    axis = rank - back
    values = {index: [x.squeeze(-back) for x in data[index]] for index in group}
    values |= {i: [way(x, axis, rank) for x in runs] for i, runs in _parameter_values(fed_model).items()}
    nodes = (
        replace(node, options={**node.options, "axis": node.options["axis"] - 1}, foreign_options={})
        if node.options.get("axis", 0) > axis
        else node
        for node in fed_model.graph.nodes
    )
    return fed_model.with_graph(nodes=tuple(nodes)).with_values(values)
