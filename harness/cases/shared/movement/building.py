"""From layouts to a model and its runs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.accuracy.masks import same_values
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Rng
from harness.cases.building import HAZARDS, NamedFeed, build_node, one_scale
from harness.cases.shared.movement.suite import Layout
from harness.cases.shared.movement.values import moved_values
from harness.model import Array, Quantization, Shape
from harness.ops.shared.movement import DataMovement


def data_names(op: DataMovement, layout: Layout) -> list[str]:
    return [f"x{i}" for i in range(len(layout.shapes))] if op.variadic else ["x"]


def build_movement(
    op: DataMovement,
    type_name: str,
    layouts: Sequence[Layout],
    rng: Rng,
    profile: Profile,
    *,
    fed: Collection[str] = (),
    wide: Collection[str] = (),
    constant: Collection[str] = (),
    hazard: str = "",
    repeats: int = 2,
    fill: Array | None = None,
    quantization: Mapping[str, Quantization | None] | None = None,
) -> BuiltCase:
    """Two runs for each layout, or one if operands are `fed`. The first layout has the options.

    `fill` has PADV2's value for each run.
    """
    names, options = (
        data_names(op, layouts[0]),
        {k: v for k, v in layouts[0].given.items() if k not in op.operands},
    )
    outputs = [f"y{i}" for i in range(options[op.outputs_option])] if op.outputs_option else ["y"]
    quantization = quantization or one_scale(type_name, *names, "value", *outputs)
    runs = [layout for layout in layouts for _ in range(1 if fed else repeats)]

    def values(shape: Shape) -> Array:
        x = moved_values(rng, profile, type_name, shape)
        return _with_hazard(x, hazard, rng, profile) if hazard else x

    # The first value to pad with must not be the one that PAD takes.
    last: dict[str, Any] = {"value": getattr(quantization.get("value"), "zero_point", 0)}
    feeds: list[NamedFeed] = []
    for layout in runs:
        shapes = dict(zip(names, layout.shapes, strict=True)) | {"value": ()}
        feed: NamedFeed = {}
        for name in names if op.variadic else op.operands:
            if name in shapes:
                feed[name] = _unlike(last.get(name), partial(values, shapes[name]))
            elif name in layout.given:
                index = np.array(layout.given[name], np.int64 if name in wide else np.int32)
                feed[name] = index.reshape(-1, 2) if name in ("paddings", "crops") else index
        feeds.append(feed if fill is None else feed | {"value": np.asarray(fill[len(feeds)])})
        last = {} if hazard else feed
    made = build_node(
        op.name,
        feeds,
        profile,
        options,
        constant=[*constant, *(["value"] if not fed else [])],
        quantization=quantization,
        outputs=outputs,
        fed=fed,
    )
    return _with_static_outputs(made) if fed else made


def _unlike(before: Any, make: Callable[[], Array]) -> Array:
    values = make()
    while values.size and before is not None and same_values(values, np.asarray(before)):
        values = make()
    return values


def _with_hazard(x: Array, hazard: str, rng: Rng, profile: Profile) -> Array:
    """First, last and at a third of the other places."""
    fmt = profile.precision(x.dtype)
    ends = {"huge": (fmt.max, fmt.max / 4, -fmt.max), "tiny": (fmt.tiny, 1.5 * fmt.tiny, -fmt.tiny)}
    special = np.array({**HAZARDS, **ends}[hazard], x.dtype)
    flat = np.where(rng.rand(x.size) < 1 / 3, rng.choice(special, x.size), x.ravel())
    flat[0], flat[-1] = special[0], special[-1]
    return flat.reshape(x.shape)


def _with_static_outputs(made: BuiltCase) -> BuiltCase:
    """As a converter declares those whose shapes do not depend on what is fed."""
    if len({tuple(each.shape for each in run.expected) for run in made.runs}) > 1:
        return made
    tensors = tuple(
        replace(tensor, signature=None) if index in made.graph.outputs else tensor
        for index, tensor in enumerate(made.graph.tensors)
    )
    return replace(made, graph=replace(made.graph, tensors=tensors))
