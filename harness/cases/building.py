"""Models, data and names for the cases of operators that make their own."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy.masks import same_values
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, Run, Sample, floats, seeded
from harness.cases.quantization import covering
from harness.cases.unusual import why_unusual
from harness.cases.versions import with_versions
from harness.model import Array, Graph, Node, Options, Quantization, Shape, Tensor, schema
from harness.model.graph import dtype_of, is_quantized
from harness.model.limits import limits_of
from harness.ops.builder import GraphBuilder, outputs_for
from harness.ops.record import OPERATORS
from harness.reference.propagation import expect_graph, expect_lowered
from harness.reference.registry import expect_node

# Each input's values, by its name and in the operator's order. None leaves an optional input out.
NamedFeed: TypeAlias = dict[str, Array | None]

CUSTOM_FORM, LOWERED_FORM = "custom", "lowered"
HAZARDS = {"nan": (np.nan,), "inf": (np.inf, -np.inf)}
FOLDED_ACTIVATIONS = ("LOGISTIC", "TANH", "RELU", "RELU6", "HARD_SWISH")  # those that delegates fuse
RESIZED: tuple[Shape, ...] = ((2, 3, 5), (4, 7, 9), (1, 2, 3), (2, 3, 5))  # larger, smaller, and back


def option_label(name: str, value: Any) -> str:
    if value is True:
        return name
    return f"{name.replace('fused_activation_function', 'fused')}_{value}".replace("-", "minus")


def named_case(op: str, type_name: str, topic: str, build: Callable[[Rng, Profile], BuiltCase]) -> Case:
    name = f"{op}-{type_name}-{topic}"
    return Unported(name, Sample(op, type_name, {}, (), (), unusual=why_unusual(name) or ""), None, build)


@dataclass(frozen=True, eq=False)
class Unported(Case):
    """A case of a family that still builds its own models."""

    build_once: Any = None

    def build(self, profile: Profile) -> BuiltCase:
        rng, blind = seeded(self.name), []
        with np.errstate(all="ignore"):
            for _ in range(8):
                built = replace(with_versions(self.build_once(rng, profile)), unusual=self.sample.unusual)
                if not built.blind_spots:
                    return built
                blind.append(built)
        return blind[0]


def draw(rng: Rng, profile: Profile, type_name: str, shape: Shape) -> Array:
    """Values without hazards."""
    dtype = dtype_of(type_name)
    if dtype.kind == "f":
        return floats.typical(rng, shape, profile.precision(dtype)).astype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.rand(*shape) < 0.5)
    wide, limits = np.uint64 if dtype == np.uint64 else np.int64, limits_of(dtype)
    return np.asarray(rng.randint(limits.min, limits.max + 1, shape, wide), dtype)


def successive(make: Callable[[], Array], count: int) -> list[Array]:
    """An input for each run, each unlike the one before."""
    runs = [make()]
    while len(runs) < count:
        values = make()
        if values.size == 0 or not same_values(values, runs[-1]):
            runs.append(values)
    return runs


def draw_runs(rng: Rng, profile: Profile, type_name: str, shape: Shape, count: int = 2) -> list[Array]:
    return successive(lambda: draw(rng, profile, type_name, shape), count)


def hazard_runs(rng: Rng, profile: Profile, type_name: str, hazard: str) -> list[Array]:
    """Two vectors of one length, with one of HAZARDS at both ends and among harmless values."""
    runs = draw_runs(rng, profile, type_name, (256,))
    special = (np.array(HAZARDS[hazard], type_name),)
    return [floats.scatter(rng, special, (filler,), run)[0] for run, filler in enumerate(runs)]


def one_scale(type_name: str, *names: str) -> dict[str, Quantization | None]:
    """Returns `build_node`'s quantization for tensors that share their parameters."""
    shared = covering((-5.3, 7.9), dtype_of(type_name)) if is_quantized(type_name) else None
    return dict.fromkeys(names, shared)


def build_node(
    op: str,
    feeds: Sequence[NamedFeed],
    profile: Profile,
    options: Options | None = None,
    *,
    constant: Collection[str] = (),
    quantization: Mapping[str, Quantization | None] | None = None,
    outputs: Sequence[str] = ("y",),
    output_dtype: np.dtype[Any] | None = None,
    lowered: bool = False,
    fed: Collection[str] = (),
    int4: Collection[str] = (),
) -> BuiltCase:
    """One node. A `constant` input keeps its value from the first feed. `quantization` is by name.

    The operator's `constant_inputs` are constants too, unless they are named in `fed`.
    """
    operator, first, parameters = OPERATORS[op], feeds[0], quantization or {}
    shaping = {name for position, name in enumerate(first) if position in operator.constant_inputs}
    constant = {*constant, *shaping.difference(fed)}
    values = [
        {
            name: np.asarray(first[name] if name in constant else x)
            for name, x in feed.items()
            if x is not None
        }
        for feed in feeds
    ]

    def tensor(name: str) -> Tensor:
        x = values[0][name]
        resized = any(feed[name].shape != x.shape for feed in values)
        data, signature = x if name in constant else None, (-1,) * x.ndim if resized else None
        return Tensor(
            name, x.dtype, x.shape, parameters.get(name), data, signature, bits=4 if name in int4 else None
        )

    inputs = [tensor(name) if name in values[0] else None for name in first]
    at_first = [replace(t, data=values[0][t.name]) if t and t.name in fed else t for t in inputs]
    results = [
        Tensor(
            each.name, output_dtype or each.dtype, each.shape, parameters.get(each.name), None, each.signature
        )
        for each in outputs_for(op, at_first, options or {}, outputs)
    ]
    if shaping - constant:
        results = [replace(each, signature=(-1,) * len(each.shape) or None) for each in results]
    builder = GraphBuilder()
    node = builder.add(op, inputs, results, options, lowered)
    expect = expect_lowered if lowered else expect_node
    runs = []
    for feed in values:
        operands = tuple(feed.values())
        given = tuple(x for name, x in feed.items() if name not in constant)
        runs.append(Run(given, expect(node, operands, profile), operands if operator.elementwise else ()))
    return BuiltCase(builder.graph(*results), tuple(runs))


def build_graph(graph: Graph, feeds: Iterable[tuple[Array, ...]], profile: Profile) -> BuiltCase:
    """A run for each feed, judged by what the graph's own nodes say."""
    return BuiltCase(graph, tuple(Run(feed, expect_graph(graph, feed, profile)) for feed in feeds))


def with_options_table(built: BuiltCase, options: Options) -> BuiltCase:
    """Gives the only node a table with these options, even where the converter would leave it out."""
    (node,) = built.graph.nodes
    tag, table = schema.pack_options(node.op, options)
    node = replace(
        node, options=options, foreign_options={"builtinOptionsType": tag, "builtinOptions": table}
    )
    return replace(built, graph=replace(built.graph, nodes=(node,)))


def followed_by(built: BuiltCase, consumer: str, tapped: bool, profile: Profile) -> BuiltCase:
    """With an activation on the first output. If `tapped`, that stays an output too, behind the others."""
    graph, (y, *rest) = built.graph, built.graph.outputs
    z = len(graph.tensors)
    graph = Graph(
        (*graph.tensors, replace(graph.tensors[y], name="z")),
        (*graph.nodes, Node(consumer, (y,), (z,))),
        graph.inputs,
        (z, *rest, y) if tapped else (z, *rest),
    )
    return build_graph(graph, (run.inputs for run in built.runs), profile)
