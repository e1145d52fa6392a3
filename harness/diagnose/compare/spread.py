"""How far honest rounding can move the outputs of several nodes.

Intervals grow with every sum, and say nothing after a few layers. So this runs the reference again, with each
node's result pushed to an end of its own bound, and allows a multiple of the largest change that it sees.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from harness.accuracy.expected import Expected, FloatRules, QuantizedRules, Window, hull
from harness.accuracy.formats import FLOAT16
from harness.accuracy.profiles import Profile
from harness.cases import Rng, Trial, seeded
from harness.diagnose import oracle
from harness.diagnose.compare.findings import largest_gap
from harness.diagnose.compare.reference import BOUND, Reference
from harness.diagnose.specimen import Specimen
from harness.model import Array, Node, Tensor
from harness.ops import results
from harness.ops.propagation import stored

_MARGIN = 3
# Errors of one sign add up where random ones cancel, so those are tried too.
_Pattern = Callable[[Array, Rng], Array | bool]
_PATTERNS: tuple[_Pattern, ...] = (
    lambda x, rng: np.asarray(rng.rand(*x.shape) < 0.5),
    lambda x, rng: True,
    lambda x, rng: False,
    lambda x, rng: x > 0,
    lambda x, rng: x < 0,
    *[lambda x, rng: np.asarray(rng.rand(*x.shape) < 0.5)] * 7,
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
)
_Reach = tuple[Array, Array]  # from the reference's value down and up to the ends of the bound


class Spread:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._reaches: dict[int, list[_Reach]] = {}  # for each tensor that may be inexact, and each run
        self._known: set[int] = set()

    def note(self, position: int, trial: Trial) -> None:
        """Keeps what it needs of a node's own bound."""
        reference = self._reference
        self._known.add(position)
        for place, index in enumerate(reference.whole.outputs_of([position])):
            pairs = zip(trial.runs, reference.values[index], strict=True)
            reaches = [_reach(run.expected[place], value) for run, value in pairs]
            if any(side.any() for reach in reaches for side in reach):
                self._reaches[index] = reaches

    def predictable(self, nodes: Sequence[int]) -> list[int]:
        """Without those that have no bound, those that rounding can tip over, and all that depend on them."""
        reference = self._reference
        kept, inexact, lost = [], set[int](), set[int]()
        for position in nodes:
            node, basis = reference.graph.nodes[position], reference.bases[position]
            shaken = bool(inexact.intersection(node.inputs)) and node.op not in ("SHAPE", "RANK")
            bounded = position in self._known and basis.kind == BOUND and not basis.clipped
            if not bounded or lost.intersection(node.inputs) or (shaken and self._is_stepped(node)):
                lost.update(node.outputs)
            else:
                kept.append(position)
                inexact.update(index for index in node.outputs if shaken or index in self._reaches)
        return kept

    def _is_stepped(self, node: Node) -> bool:
        outputs = (self._reference.graph.tensors[index] for index in node.outputs)
        return node.op in _STEPPED or any(
            each.dtype.kind != "f" and not each.quantization for each in outputs
        )

    def trials(self, nodes: Sequence[int], outputs: Sequence[int], specimen: Specimen) -> Iterator[Trial]:
        """For `predictable` nodes. Each allows more than the last; only the last one may blame a backend."""
        reference = self._reference
        seen = dict.fromkeys(outputs, 0.0)
        for number, pattern in enumerate(_PATTERNS):
            shaken = self._shaken(nodes, pattern, seeded(f"spread {number}"))
            for index in outputs:
                seen[index] = max(seen[index], *map(largest_gap, shaken[index], reference.values[index]))
            expected = [
                tuple(
                    self._around(reference.values[i][run], reference.graph.tensors[i], seen[i])
                    for i in outputs
                )
                for run in range(len(specimen.feeds))
            ]
            yield oracle.trial_of(specimen, expected)

    def _shaken(self, nodes: Sequence[int], upward: _Pattern, rng: Rng) -> dict[int, list[Array]]:
        reference = self._reference
        values = dict(reference.values)
        for position in nodes:
            alone = reference.cut([position], values)
            computed = oracle.computed(alone)
            for index, local in zip(reference.whole.outputs_of([position]), alone.graph.outputs, strict=True):
                values[index] = computed[local]
                if index in self._reaches:
                    pairs = zip(computed[local], self._reaches[index], strict=True)
                    values[index] = [_moved(x, np.where(upward(x, rng), up, down)) for x, (down, up) in pairs]
        return values

    def _around(self, value: Array, tensor: Tensor, change: float) -> Expected:
        profile = self._reference.profile
        if not change:
            exact = results.exact(value, tensor, profile)
            return (
                results.within(exact.window.value, 0, tensor, profile) if tensor.dtype.kind == "f" else exact
            )
        if np.isinf(change):  # rounding decides whether it is finite
            return unbounded(value, profile)
        window = Window.around(value.astype(np.float64), _MARGIN * change)
        if tensor.dtype.kind != "f":
            return Expected(tensor.dtype, window, QuantizedRules(0) if tensor.quantization else None)
        return Expected(tensor.dtype, window, FloatRules(profile.precision(tensor.dtype), True, False))


def unbounded(value: Array, profile: Profile) -> Expected:
    """Any values of this shape and dtype are right."""
    centre = np.nan_to_num(value.real.astype(np.float64), posinf=0, neginf=0)
    window = Window.around(centre, np.inf)
    if value.dtype.kind != "f":
        return Expected(value.dtype, window)
    rules = FloatRules(profile.precision(value.dtype), True, False)
    return Expected(value.dtype, window, rules, (Window.exactly(np.full(value.shape, np.nan)),))


def _reach(expected: Expected, value: Array) -> _Reach:
    if expected.rules is None or all(window.low is window.high for window in expected.windows):
        return np.zeros((), np.float32), np.zeros((), np.float32)
    floats = expected.rules if isinstance(expected.rules, FloatRules) else None
    with np.errstate(all="ignore"):
        # Flushing in float32 moves nothing that could be seen, and this is the quick way.
        window = hull(*expected.windows) if floats and floats.format is not FLOAT16 else stored(expected)
        down, up = (np.asarray(side - value, np.float32) for side in (window.low, window.high))
        if floats:
            if expected.noise is not None:  # the worst case of a sum is far beyond what any kernel does
                noise = expected.noise.astype(np.float32)
                down, up = np.fmax(down, -noise), np.fmin(up, noise)
            # Half an ULP would be rounded away, yet a fused kernel that skips the rounding differs by that.
            ulp = np.where(up > down, np.abs(value, dtype=np.float32) * np.float32(floats.format.eps), 0)
            down, up = np.fmin(down, -ulp), np.fmax(up, ulp)
        return np.asarray(np.fmin(down, 0)), np.asarray(np.fmax(up, 0))


def _moved(x: Array, by: Array) -> Array:
    with np.errstate(all="ignore"):
        moved = x.astype(np.float64) + by
        if x.dtype.kind in "iu":
            moved = np.clip(moved, np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        return np.asarray(moved).astype(x.dtype)
