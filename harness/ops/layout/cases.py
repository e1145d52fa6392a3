"""From an operator's suite to its cases."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial
from harness.cases.pairwise import Factors, Row
from harness.cases.quantization import covering
from harness.model import Array, Quantization, Shape
from harness.model.graph import dtype_of
from harness.ops.combined import combined_cases
from harness.ops.layout import contexts
from harness.ops.layout.suite import Layout, numbers
from harness.ops.trials import HAZARDS, NamedFeed, draw, named_case, node_trial, one_scale

if TYPE_CHECKING:
    from harness.ops.layout.mover import Mover

_MAIN = ("float32", "qint8")
_FREQUENT = ("float16", "int32", "quint8", "qint16")
_ZERO_POINTS = {"lowest": (0.0, 7.9), "highest": (-5.3, 0.0)}


def cases_of(op: "Mover") -> Iterator[Case]:
    suite, first = op.suite, op.suite.layouts[0]

    def case(type_name: str, topic: str, *layouts: Layout, **keywords: Any) -> Case:
        return named_case(op.name, type_name, topic, partial(trial, op, type_name, layouts, **keywords))

    for type_name in suite.types:
        count = None if type_name in _MAIN else 1 + (type_name in _FREQUENT)
        for layout in (*suite.layouts[:count], *(suite.more if type_name == "float32" else ())):
            yield case(type_name, layout.label, layout, wide=op.operands if layout.topic == "int64" else ())
    yield case("float32", "resize", *suite.resizes)
    yield case("float32", "constant", first, constant=_names(op, first))
    for hazard in (*HAZARDS, "huge"):
        yield case("float32", hazard, first, hazard=hazard)
    if op.variadic:
        yield case("float32", "constant_second", first, constant=["x1"])
    if op.pads and "value" not in op.operands:
        for type_name, end in (("qint8", "lowest"), ("quint8", "highest")):
            shared = covering(_ZERO_POINTS[end], dtype_of(type_name))
            yield case(type_name, f"{end}_zero_point", first, quantization=dict.fromkeys("xy", shared))
    yield from contexts.cases(op, partial(trial, op, "float32", [first]))
    yield from _drawn_cases(op)


def _drawn_cases(op: "Mover") -> Iterator[Case]:
    switches = {"fed": op.constant_inputs, "int64": op.suite.wide}
    for type_name in ("float32", "qint8" if "qint8" in op.suite.types else "quint8"):
        ranks = [rank for rank in op.suite.ranks if type_name == "float32" or rank == 4]
        factors: Factors = {"rank": ranks, **{name: (False, True) for name in switches if switches[name]}}
        yield from combined_cases(op.name, type_name, partial(_drawn, op, type_name), factors, topic="random")


def _drawn(op: "Mover", type_name: str, row: Row, rng: Rng, profile: Profile) -> Trial:
    rank = row["rank"]
    lengths = (
        rng.permutation(np.arange(2, 8))[:rank]
        if rank <= 4
        else rng.permutation([2, 3, 2, 1, 3, 2, 2][:rank])
    )
    draws = op.suite.draws(rng, numbers(lengths))
    layouts, fed = [next(draws)], [op.operands[at] for at in op.constant_inputs] if row.get("fed") else []
    if fed:
        layouts.append(next(e for e in draws if all(e.given[name] != layouts[0].given[name] for name in fed)))
    made = trial(
        op, type_name, layouts, rng, profile, fed=fed, wide=op.suite.wide if row.get("int64") else ()
    )
    return replace(made, note=", then ".join(layout.label for layout in layouts))


def _names(op: "Mover", layout: Layout) -> list[str]:
    return [f"x{i}" for i in range(len(layout.shapes))] if op.variadic else ["x"]


def trial(
    op: "Mover",
    type_name: str,
    layouts: Sequence[Layout],
    rng: Rng,
    profile: Profile,
    *,
    fed: Collection[str] = (),
    wide: Collection[str] = (),
    constant: Collection[str] = (),
    hazard: str = "",
    quantization: Mapping[str, Quantization | None] | None = None,
) -> Trial:
    """Two runs for each layout, or one if operands are `fed`. The first layout has the options."""
    names, options = (
        _names(op, layouts[0]),
        {k: v for k, v in layouts[0].given.items() if k not in op.operands},
    )
    outputs = [f"y{i}" for i in range(options[op.outputs_option])] if op.outputs_option else ["y"]
    quantization = quantization or one_scale(type_name, *names, "value", *outputs)
    runs = [layout for layout in layouts for _ in range(1 if fed else 2)]

    def values(shape: Shape) -> Array:
        x = draw(rng, profile, type_name, shape)
        if x.dtype == np.float64 and not profile.half:  # with bits that float32 would lose
            x = x + np.ldexp(rng.rand(*shape), -30)
        return _with_hazard(np.asarray(x), hazard, rng, profile) if hazard else np.asarray(x)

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
        feeds.append(feed)
        last = {} if hazard else feed
    made = node_trial(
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
    while values.size and np.array_equal(values, before):
        values = make()
    return values


def _with_hazard(x: Array, hazard: str, rng: Rng, profile: Profile) -> Array:
    """First, last and at a third of the other places."""
    top = profile.precision(x.dtype).max
    special = np.array(HAZARDS.get(hazard, (top, top / 4, -top)), x.dtype)
    flat = np.where(rng.rand(x.size) < 1 / 3, rng.choice(special, x.size), x.ravel())
    flat[0], flat[-1] = special[0], special[-1]
    return flat.reshape(x.shape)


def _with_static_outputs(made: Trial) -> Trial:
    """As a converter declares those whose shapes do not depend on what is fed."""
    if len({tuple(each.shape for each in run.expected) for run in made.runs}) > 1:
        return made
    tensors = tuple(replace(tensor, signature=None) for tensor in made.graph.tensors)
    return replace(made, graph=replace(made.graph, tensors=tensors))
