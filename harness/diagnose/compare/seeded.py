"""Inputs for a model whose user gave none.

What an input gets depends on how the graph uses it, through reshapes, casts, clamps, constant offsets and
composites.

- The index of a lookup or gather: Token ids from all over the table, with its first row, its last and its
  last odd one, which half precision would round.
- The place where a cache is written or a table is sliced, or a sine or cosine: Consecutive positions: from
  0 in the first run, and up to the cache's end in the second. A lone position starts in the middle.
- The softmax of an attention, by being added to the scores: A mask of 0 and -0.7 times the profile's
  largest number.
- That softmax in another way: A mask of 0 and 1, or of booleans. The graph tells which value hides a token.
- Anything else, such as a cache: Floats from -1 to 1, any code of an 8- or 16-bit type, and 0 or 1 for
  wider integers.

A mask with a row for each token is causal and follows the positions, the user's too. A single row has
padding at its end. Names settle only what the graph leaves open: `position_ids` that index a table are
positions, and an integer input with `mask` in its name is a mask, as is a float one beside positions.

A free dimension gets 1, or 16 in a model that takes tokens. If a tensor is then empty or a node has no
result, `compare` tries 1, 32 and 64, the values 3 to 0 in small inputs that decide a shape, and larger
values in the others that do. Each try costs a reference run; a model with fixed shapes needs none.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from harness.accuracy.profiles import STANDARD, Profile
from harness.cases import Rng, seeded
from harness.diagnose import limits
from harness.diagnose.compare.operands import plausible
from harness.diagnose.compare.reference import Reference
from harness.diagnose.compare.roles import Ids, Positions, Role, inlined, roles_of
from harness.diagnose.compare.tokens import with_tokens
from harness.diagnose.model_with_inputs import ModelWithInputs, parameters
from harness.model import Array, Graph, Tensor
from harness.ops import operator_of
from harness.process.spill import Spill
from harness.runner.handle import DEFAULT_TIMEOUT

_TOKENS = 16  # tried first for a free dimension, if the model takes a sequence of tokens
_LENGTHS = (1, 32, 64)  # tried in turn for a free dimension
_COUNTS = (3, 2, 1, 0)  # tried in turn for an input that may be a size or a position
_LARGEST_COUNTS = 8  # elements of such an input
_SCALES = (16, 1024)  # tried in turn for an input that may have to pass a threshold
_MOST_TRIES = 40
# For these, the operand that holds the shape of the output.
_SHAPE_OPERAND = {"TRANSPOSE_CONV": 0, "CONV_3D_TRANSPOSE": 0, "FILL": 0, "RESHAPE": 1, "BROADCAST_TO": 1}


@dataclass(frozen=True)
class _Choice:
    """How the inputs are drawn."""

    length: int = 1  # of each free dimension
    counts: Mapping[int, int] = field(default_factory=dict)  # by input: the value of all its elements
    scale: int = 1  # of the other inputs that steer a shape


def with_inputs(
    graph: Graph,
    given: Mapping[int, Array],
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
    profile: Profile = STANDARD,
) -> ModelWithInputs:
    """Two runs, because a backend can be right only the first time. Inputs that are not `given` are drawn.

    Where inputs can change a shape, it looks for some on which every node has a result that is not empty.
    Raises OverLimit.
    """
    limits.check_declared(graph)
    shapes, fixed = _declared_shapes(graph), parameters(graph)
    roles = {index: role for index, role in roles_of(graph).items() if index not in shapes}
    shifted = {index: x if index in fixed else _shifted(x, roles.get(index)) for index, x in given.items()}
    free = [index for index in graph.inputs if index not in given and index not in shapes]
    steering = sorted(_steering(inlined(graph)).intersection(free) - roles.keys())

    def fed_model(choice: _Choice) -> ModelWithInputs:
        def feed(run: int) -> tuple[Array, ...]:
            rng = seeded(f"compare {seed} {run}")
            tensors = {i: _stretched(graph.tensors[i], choice.length, roles.get(i)) for i in graph.inputs}
            drawn = {i: _drawn(tensor, i, i in steering, choice, rng) for i, tensor in tensors.items()}
            drawn |= {**shapes, **(shifted if run else given)}
            drawn = with_tokens(graph, roles, drawn, given, run, profile, rng)
            return tuple(spill.keep(drawn[index]) for index in graph.inputs)

        spill = Spill()
        return ModelWithInputs(graph, (feed(0), feed(1)))

    stretches = {
        i for i in free if _stretched(graph.tensors[i], 2, roles.get(i)).shape != graph.tensors[i].shape
    }
    best = _Choice(_TOKENS if stretches & roles.keys() else 1)
    if not stretches and not steering:
        return fed_model(best)
    small = [index for index in steering if np.prod(graph.tensors[index].shape) <= _LARGEST_COUNTS]

    def choices() -> Iterator[_Choice]:
        """Each one differs from the best so far."""
        yield from (
            replace(best, length=length) for length in _LENGTHS if stretches and length != best.length
        )
        yield from (replace(best, counts=dict.fromkeys(small, count)) for count in _COUNTS if small)
        for index in small if len(small) > 1 else ():
            yield from (replace(best, counts={**best.counts, index: count}) for count in _COUNTS)
        yield from (replace(best, counts={}, scale=scale) for scale in _SCALES if steering)
        yield from (
            _Choice(length, dict.fromkeys(small, 3)) for length in _LENGTHS[1:] if stretches and small
        )

    fewest = _flaws(fed_model(best), timeout)
    with suppress(limits.OverLimit):
        for choice, _ in zip(choices(), range(_MOST_TRIES), strict=False):
            if not any(fewest):
                break
            if (flaws := _flaws(fed_model(choice), timeout)) < fewest:
                best, fewest = choice, flaws
    return fed_model(best)


def _drawn(tensor: Tensor, index: int, steers: bool, choice: _Choice, rng: Rng) -> Array:
    x = plausible(tensor, rng)
    if index in choice.counts:
        return np.full(x.shape, choice.counts[index]).astype(x.dtype)
    scalable = steers and (x.dtype.kind == "f" or (x.dtype.kind in "iu" and x.dtype.itemsize > 2))
    return np.asarray(x * x.dtype.type(choice.scale)) if scalable else x


def _flaws(fed_model: ModelWithInputs, timeout: float) -> tuple[int, int]:
    """Counts the nodes that have no result on these inputs, and the results that are empty."""
    reference = Reference(fed_model, STANDARD, timeout)
    positions = range(len(fed_model.graph.nodes))
    return sum(basis.undefined for basis in reference.bases), sum(map(reference.empty_runs, positions))


def _steering(graph: Graph) -> set[int]:
    """Returns the tensors whose values can decide a shape."""
    found = parameters(graph)
    for node in reversed(graph.nodes):
        operator = operator_of(node)
        if operator:
            sets_shape = operator.calls_subgraphs or node.op in ("WHERE", "UNIQUE")
        else:
            outputs = (graph.tensors[index] for index in node.outputs)
            sets_shape = any(-1 in (each.signature or ()) or not each.shape for each in outputs)
        if sets_shape or (found.intersection(node.outputs) and node.op not in ("SHAPE", "RANK")):
            found.update(node.inputs)
    return found


def _shifted(x: Array, role: Role | None) -> Array:
    """The user's values in other places. Masks and wide integers but ids stay, since their order matters."""
    axes = [axis for axis, size in enumerate(x.shape) if size > 1]
    movable = isinstance(role, Ids) if role else x.dtype.kind == "f" or x.dtype.itemsize <= 2
    return np.roll(x, 1, axes[0]) if axes and movable else x


def _stretched(tensor: Tensor, length: int, role: Role | None) -> Tensor:
    """Converters write 1 for a dimension that is free. The batch stays at that."""
    has_batch = len(tensor.shape) > 1 or not isinstance(role, Positions)
    free = (axis for axis, size in enumerate(tensor.signature or ()) if size < 0 and (axis or not has_batch))
    stretched = {axis for axis in free if tensor.shape[axis : axis + 1] == (1,)}
    return replace(tensor, shape=tuple(length if a in stretched else n for a, n in enumerate(tensor.shape)))


def _declared_shapes(graph: Graph) -> dict[int, Array]:
    found = {}
    for node in graph.nodes:
        if (at := _SHAPE_OPERAND.get(node.op, len(node.inputs))) < len(node.inputs) and node.outputs:
            operand, shape = graph.tensors[node.inputs[at]], graph.tensors[node.outputs[0]].shape
            if operand.shape == (len(shape),) and operand.dtype.kind == "i":
                found[node.inputs[at]] = np.array(shape).astype(operand.dtype)
    return found
