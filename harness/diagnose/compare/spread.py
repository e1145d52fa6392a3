"""How far honest rounding can move the outputs of several nodes.

Intervals grow with every sum, and say nothing after a few layers. So this runs the reference again, with each
node's result moved as far as its own check allows, and allows a multiple of the largest change that it sees.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from harness.accuracy.expected import Expected, FloatRules, Interval, QuantizedRules, hull
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Rng, seeded
from harness.diagnose import oracle
from harness.diagnose.compare.checks import Check, around
from harness.diagnose.compare.findings import largest_gap
from harness.diagnose.compare.nearness import near
from harness.diagnose.compare.parts import PART, Part, grid, split_of
from harness.diagnose.compare.reference import BOUND, Reference
from harness.diagnose.model_with_inputs import ModelWithInputs, Values, every_node
from harness.diagnose.oracle import Evidence
from harness.errors import InvalidInput
from harness.model import Array, Graph, Node, Tensor
from harness.model.graph import subgraph_indices
from harness.model.parts import joined, parts
from harness.ops import operator_of
from harness.reference.propagation import stored
from harness.reference.registry import REFERENCES
from harness.reference.shared import results
from harness.runner.execution import Execution, same_bits
from harness.runner.result import WRONG, Verdict

_MARGIN = 3
_MOST_LEAN = 0.25  # in LSB. A quantized node whose results lean further one way fails its own check
# Each says which results move up. Errors of one sign add up where random ones cancel, so those are tried too.
_Lean = Callable[[Array], Array | bool]
_LEANS: tuple[_Lean | None, ...] = (
    None,  # at random
    lambda x: True,
    lambda x: False,
    lambda x: x > 0,
    lambda x: x < 0,
    *[None] * 7,
)
# The least error in an input can change these by any amount, like every operator that gives plain integers.
_STEPPED = (
    "FLOOR",
    "CEIL",
    "ROUND",
    "SIGN",
    "FLOOR_DIV",
    "FLOOR_MOD",
    "ATAN2",
    "SELU_GRAD",
    "BITCAST",
    "IF",
    "WHILE",
    "STABLEHLO_CASE",
)


@dataclass(frozen=True)
class _Reach:
    """How far each element of a tensor may move from the reference's value."""

    down: Array
    up: Array
    unrounded: Array | None = None  # for codes, the exact result; `down` and `up` are added before rounding

    def moved(self, x: Array, zero_point: int, lean: _Lean | None, rng: Rng) -> Array:
        if x.dtype.kind == "c":  # its reach is that of its parts
            return joined(self.moved(parts(x), zero_point, lean, rng))
        with np.errstate(all="ignore"):
            moved = x.astype(np.float64)
            upward = lean(moved - zero_point) if lean else rng.rand(*x.shape) < 0.5
            by = np.where(upward, self.up, self.down)
            if self.unrounded is not None:
                less = np.clip(by, _MOST_LEAN - 0.5, 0.5 - _MOST_LEAN) if lean else 0
                by = np.rint(self.unrounded + by - less)
            moved = moved + by
            if x.dtype.kind in "iu":
                moved = np.clip(moved, np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
            return np.asarray(moved).astype(x.dtype)


_Reaches: TypeAlias = dict[int, list[_Reach]]  # for each output of a node, and each run


class Spread:
    """The backend may have computed with more digits of the `rounded` inputs than the reference has."""

    def __init__(self, reference: Reference, rounded: Collection[int] = ()) -> None:
        self._reference = reference
        self._moving: set[int] = set()  # the tensors that their own node may give inexactly
        self._reaches: dict[int, _Reaches] = {}  # by node
        self._checks: dict[int, Check] = {}  # of the nodes whose reaches are too many to keep
        self._known: set[int] = set()
        tensors = reference.graph.tensors
        self._rounded = [i for i in rounded if tensors[i].dtype.kind in "fc" or tensors[i].quantization]

    def note(self, position: int, check: Check) -> None:
        """Keeps what it needs of a node's own check."""
        reference = self._reference
        node = reference.graph.nodes[position]
        if not operator_of(node):
            return  # for all that is known, rounding can tip it over
        if any(
            each and REFERENCES[each.name].follow for each in map(operator_of, every_node(check.model.graph))
        ):
            return  # a tie can tip it over, even on exact inputs
        self._known.add(position)
        part, built = next(check.cases())
        if part:
            self._moving.update(node.outputs if _is_inexact(built.runs[0].expected[0]) else ())
        else:
            reaches = self._reaches_of(position, None, built)
            self._moving.update(i for i in reaches if any(r.down.any() or r.up.any() for r in reaches[i]))
        if part or reference.is_large:
            self._checks[position] = replace(check, first=None)
        else:
            self._reaches[position] = reaches

    def _reaches_of(self, position: int, part: Part | None, built: BuiltCase) -> _Reaches:
        reference = self._reference
        outputs = reference.outputs(position)
        if is_wide(built):  # no kernel comes near the worst case of so many steps
            right = list(zip(*(reference.values[index] for index in outputs), strict=True))
            built = near(ModelWithInputs.of(built), right, reference.profile).build(None)
        return {
            index: [
                _reach(run.expected[place].parts(), parts(_region(y, part)))
                for run, y in zip(built.runs, reference.values[index], strict=True)
            ]
            for place, index in enumerate(outputs)
        }

    def predictable(self, nodes: Sequence[int]) -> list[int]:
        """Without those that have no bound, those that rounding can tip over, and all that depend on them."""
        reference = self._reference
        kept, inexact, lost = [], set(self._rounded), set[int]()
        for position in nodes:
            node, basis = reference.graph.nodes[position], reference.bases[position]
            shaken = bool(inexact.intersection(node.inputs)) and node.op not in ("SHAPE", "RANK")
            bounded = position in self._known and not basis.clipped
            if (
                not bounded
                or lost.intersection(node.inputs)
                or (shaken and _is_stepped(reference.graph, node))
            ):
                lost.update(node.outputs)
            else:
                kept.append(position)
                inexact.update(index for index in node.outputs if shaken or index in self._moving)
        return kept

    def weigh(
        self,
        nodes: Sequence[int],
        outputs: Sequence[int],
        fed_model: ModelWithInputs,
        execution: Execution,
        name: str,
    ) -> Evidence | None:
        """Judges a run of `predictable` nodes, which `fed_model` holds. Returns None if it cannot tell."""
        reference = self._reference
        right = [reference.known(index) or () for index in outputs]
        try:
            for check in self._checks_in_turn(nodes, outputs, fed_model):
                if (evidence := check.weigh(execution, name, reference.profile)).result.verdict not in WRONG:
                    break
        except InvalidInput:
            return None  # rounding can make an index or a divisor invalid
        if evidence.result.verdict == Verdict.NOT_JUDGED:
            check = near(fed_model, list(zip(*right, strict=True)), reference.profile)
            closer = check.weigh(execution, name, reference.profile)
            return closer if closer.result.verdict == Verdict.PASS else evidence
        return evidence

    def _checks_in_turn(
        self, nodes: Sequence[int], outputs: Sequence[int], fed_model: ModelWithInputs
    ) -> Iterator[Check]:
        """Each allows more than the last; only the last one may blame a backend."""
        reference = self._reference
        seen, inexact = dict.fromkeys(outputs, 0.0), self._inexact(nodes)
        right = {index: reference.known(index) or () for index in outputs}
        runs = [[right[index][run] for index in outputs] for run in range(len(fed_model.feeds))]
        for number, lean in enumerate(_LEANS):
            shaken = self._shaken(nodes, lean, seeded(f"spread {number}"))
            for index in inexact.intersection(outputs):
                seen[index] = max(seen[index], *map(largest_gap, shaken[index], right[index]))
            changes = [seen[index] if index in inexact else None for index in outputs]
            yield around(fed_model, runs, partial(self._around, outputs, changes))

    def _inexact(self, nodes: Sequence[int]) -> set[int]:
        inexact = set(self._rounded)
        for node in (self._reference.graph.nodes[position] for position in nodes):
            shaken = bool(inexact.intersection(node.inputs)) and node.op not in ("SHAPE", "RANK")
            inexact.update(index for index in node.outputs if shaken or index in self._moving)
        return inexact

    def _shaken(self, nodes: Sequence[int], lean: _Lean | None, rng: Rng) -> dict[int, list[Array]]:
        reference = self._reference
        values = dict(reference.values)
        keep = reference.keep if reference.is_large else dict
        for index in self._rounded:
            values |= keep({index: [_unrounded(x, reference.profile, rng) for x in values[index]]})
        for position in nodes:
            results = self._computed(position, values)
            values |= keep(results | self._moved(position, values | results, lean, rng))
        return values

    def _moved(self, position: int, values: Values, lean: _Lean | None, rng: Rng) -> dict[int, list[Array]]:
        """Returns the node's inexact outputs, moved as far as its own check allows."""
        reference = self._reference
        moved = {
            i: [np.array(y, order="C") for y in values[i]]
            for i in reference.outputs(position)
            if i in self._moving
        }
        for part, reaches in self._reaches_in_parts(position) if moved else ():
            for index, runs in moved.items():
                zero_point = _zero_point(reference.graph.tensors[index])
                for y, reach in zip(runs, reaches[index], strict=True):
                    _region(y, part)[...] = reach.moved(_region(y, part), zero_point, lean, rng)
        return moved

    def _reaches_in_parts(self, position: int) -> Iterator[tuple[Part | None, _Reaches]]:
        if position in self._reaches:
            yield None, self._reaches[position]
        else:
            for part, built in self._checks[position].cases():
                yield part, self._reaches_of(position, part, built)

    def _computed(self, position: int, values: dict[int, list[Array]]) -> dict[int, list[Array]]:
        """Returns the node's results on these values, or nothing if they are the reference's."""
        reference, node = self._reference, self._reference.graph.nodes[position]
        if all(same_bits(values[i], reference.values[i]) for i in node.inputs if i in values):
            return {}
        alone = reference.cut([position], values)
        if reference.bases[position].kind == BOUND:
            if split := split_of(alone):
                return {node.outputs[0]: split.computed()}
            computed = oracle.computed(alone)
            pairs = zip(reference.outputs(position), alone.graph.outputs, strict=True)
            return {index: computed[local] for index, local in pairs}
        if found := reference.on_litert(position, alone):
            return found
        raise InvalidInput(f"LiteRT's reference refuses the values of node {position}")

    def _around(
        self, outputs: Sequence[int], changes: Sequence[float | None], run: int, place: int, value: Array
    ) -> Expected:
        """The change is None for a tensor that nothing can move."""
        profile, change = self._reference.profile, changes[place]
        tensor = self._reference.graph.tensors[outputs[place]]
        if change is not None and np.isinf(change):  # rounding decides whether it is finite
            return unbounded(value, profile)
        if tensor.dtype.kind in "fc":
            value = parts(value)
            # A result that no run moved, such as a saturated one, may still be rounded the other way.
            least = profile.precision(tensor.dtype).ulp(value.astype(np.float64))
            width = 0 if change is None else _MARGIN * np.fmax(change, least)
            return results.within(value.astype(np.float64), width, tensor, replace(profile, strict=False))
        if change is None:
            return results.exact(value, tensor, profile)
        interval = Interval.around(value.astype(np.float64), _MARGIN * change if change else 1)
        return Expected(tensor.dtype, interval, QuantizedRules(_zero_point(tensor)))


def _is_stepped(graph: Graph, node: Node) -> bool:
    outputs = (graph.tensors[index] for index in node.outputs)
    if node.op in _STEPPED or any(each.dtype.kind not in "fc" and not each.quantization for each in outputs):
        return True
    for called in (graph.called[index] for index in subgraph_indices(node.options)):
        rounded = {i for i, t in enumerate(called.tensors) if t.dtype.kind in "fc" or t.quantization}
        if any(_is_stepped(called, step) for step in called.nodes if rounded.intersection(step.inputs)):
            return True
    return False


def is_wide(built: BuiltCase) -> bool:
    """Tells whether the bound of a loop or a recurrent node spans over a quarter of its results' range."""
    expected = built.runs[-1].expected[0].parts()
    loops = built.graph.called or any(tensor.variable for tensor in built.graph.tensors)
    if not loops or expected.rules is None or expected.interval.value.size < 2:
        return False
    with np.errstate(all="ignore"):
        interval = stored(expected)
        least = 4 if expected.dtype.kind != "f" else 0
        return bool(np.max(interval.high - interval.low) > max(np.ptp(interval.value) / 4, least) > 0)


def unbounded(value: Array, profile: Profile) -> Expected:
    """Any values of this shape and dtype are right."""
    if value.dtype.kind == "c":
        return unbounded(parts(value), profile).joined()
    centre = np.nan_to_num(value.astype(np.float64), posinf=0, neginf=0)
    interval = Interval.around(centre, np.inf)
    if value.dtype.kind != "f":
        return Expected(value.dtype, interval)
    rules = FloatRules(profile.precision(value.dtype), True, False)
    return Expected(value.dtype, interval, rules, (Interval.exactly(np.full(value.shape, np.nan)),))


def _zero_point(tensor: Tensor) -> int:
    return tensor.quantization.zero_points[0] if tensor.quantization and tensor.dtype.kind != "f" else 0


def _region(y: Array, part: Part | None) -> Array:
    return part.of(y) if part else y


def _unrounded(values: Array, profile: Profile, rng: Rng) -> Array:
    """Stands for the digits that storing values has lost. Half of the codes move by a whole step."""
    if values.dtype.kind == "c":
        return joined(_unrounded(parts(values), profile, rng))
    moved = np.array(values, order="C")
    for x in (part.of(moved) for part in grid(0, (moved.size,), (PART,))):
        if x.dtype.kind == "f":
            step = np.nan_to_num(profile.precision(x.dtype).ulp(x.astype(np.float64)), posinf=0)
        else:
            step = 1.0 * (rng.rand(x.size) < 0.5)
        x[:] = _Reach(-step, step).moved(x, 0, None, rng)
    return moved


def _is_inexact(expected: Expected) -> bool:
    return expected.rules is not None and any(each.low is not each.high for each in expected.intervals)


def _reach(expected: Expected, value: Array) -> _Reach:
    if not expected.rules or not _is_inexact(expected):
        return _Reach(np.zeros((), np.float32), np.zeros((), np.float32))
    with np.errstate(all="ignore"):
        if isinstance(expected.rules, QuantizedRules):
            return _reach_of_codes(hull(*expected.intervals), value)
        floats = expected.rules
        # Flushing in float32 moves nothing that could be seen, and this is the quick way.
        interval = stored(expected) if floats.format.is_narrow else hull(*expected.intervals)
        down, up = (np.asarray(side - value, np.float32) for side in (interval.low, interval.high))
        if expected.noise is not None:  # the worst case of a sum is far beyond what any kernel does
            noise = expected.noise.astype(np.float32)
            down, up = np.fmax(down, -noise), np.fmin(up, noise)
        # Half an ULP would be rounded away, yet a fused kernel that skips the rounding differs by that.
        ulp = np.where(up > down, np.abs(value, dtype=np.float32) * np.float32(floats.format.eps), 0)
        return _Reach(np.asarray(np.fmin(np.fmin(down, -ulp), 0)), np.asarray(np.fmax(np.fmax(up, ulp), 0)))


def _reach_of_codes(interval: Interval, value: Array) -> _Reach:
    """Rounding uses half a step of the bound. Within 1 LSB, a whole or saturated result stays where it is."""
    limits = np.iinfo(value.dtype)
    exact = interval.value.clip(limits.min, limits.max)
    down, up = (
        np.fmin(interval.low - interval.value + 0.5, 0),
        np.fmax(interval.high - interval.value - 0.5, 0),
    )
    down = np.fmin(down + np.fmax(interval.value - limits.max, 0), 0)
    up = np.fmax(up + np.fmin(interval.value - limits.min, 0), 0)
    unrounded = np.nan_to_num(exact - value)
    # Just short of a tie, so that a whole result is not rounded away from itself.
    return _Reach(*(np.asarray(each, np.float32) for each in (0.999 * down, 0.999 * up, unrounded)))
