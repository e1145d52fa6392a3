"""Each graph in its forms: as it is, with other uses of its intermediates, and through resizes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from harness.cases import Case, Draw, Fill, Sample, fixed, seeded
from harness.cases.case import name_for
from harness.cases.graphs import audio, folds, patterns, plumbing, rewrites
from harness.cases.graphs.blocks.cases import block_cases
from harness.cases.graphs.net import Net, note_for
from harness.cases.graphs.patterns import Pattern
from harness.model import Array, Graph, Shape, Tensor

_PATTERNS = (*patterns.PATTERNS, *folds.PATTERNS, *rewrites.PATTERNS, *plumbing.PATTERNS, *audio.PATTERNS)
# For each run, what is added to the first axes of every input. `turned` starts with 7x6, then 6x7.
_GROWTH: dict[str, list[Shape]] = {
    "resize": [(0,), (2,), (-1,), (0,)],
    "turned": [(0, 0, 0), (0, -1, 1), (0, 0, 0), (-1, 5, 2), (0, -3, -3)],
    "repeated": [()] * 10,
}


def graph_cases(op: str) -> Iterator[Case]:
    for pattern in (each for each in _PATTERNS if each.op == op):
        for type_name, form in product(pattern.types, pattern.forms):
            name = name_for(op, type_name, f"graph_{pattern.label}", form)
            yield Case(
                name,
                _sample(
                    pattern, Net(type_name, seeded(f"scales of {name}"), _GROWTH.get(form, [(), ()])), form
                ),
            )
    yield from block_cases(op)


def _sample(pattern: Pattern, net: Net, form: str) -> Sample:
    built = pattern.build(net, net.input(*pattern.shape))
    outputs = [built] if isinstance(built, Tensor) else list(built)
    inner = [each for each in net.activations if each not in outputs]
    if form == "tapped":
        outputs += inner
    elif form == "branched":
        outputs += [net.op("RESHAPE", each, net.integers(-1)) for each in inner]
    sample = net.sample(*outputs, op=pattern.op)
    if form == "twin_models":
        sample = _before_a_twin(sample)
    return replace(sample, note=note_for(sample.nodes), encode=_renumbered if form == "renumbered" else None)


def _before_a_twin(sample: Sample) -> Sample:
    """A second model follows, which has the same weights, and float scalars that are a quarter larger."""
    scalars = {}
    for name, spec in sample.inputs.items():
        if spec.constant and not spec.values:
            sample = sample.change(name, fill=partial(_always_the_same, name, spec.fill))
        elif spec.constant and spec.type == "float32" and not spec.shape:
            scalars[name] = fixed(spec.values[0] * 1.25, "float32")
    return replace(sample, others=(sample.with_tensors(**scalars),))


def _always_the_same(name: str, fill: Fill, draw: Draw) -> Array:
    return fill(replace(draw, rng=seeded(name)))


def _renumbered(graph: Graph) -> Graph:
    """Its tensors are listed backwards, and its constants have no names, as in a file that is stripped."""

    def backwards(indices: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(len(graph.tensors) - 1 - index for index in indices)

    return Graph(
        tuple(each if each.data is None else replace(each, name="") for each in graph.tensors[::-1]),
        tuple(replace(n, inputs=backwards(n.inputs), outputs=backwards(n.outputs)) for n in graph.nodes),
        backwards(graph.inputs),
        backwards(graph.outputs),
    )
