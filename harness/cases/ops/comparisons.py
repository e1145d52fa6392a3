"""Lists the cases of the six comparisons."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, Run, floats, integers, quantization, shapes
from harness.cases.building import draw, hazard_runs, named_case, successive
from harness.cases.hazards import KINDS, ORDINARY, classify
from harness.cases.registry import cases_for
from harness.cases.shapes import OperandShapes
from harness.cases.shared.elementwise import resize_sequence
from harness.cases.shared.predicates import Parameters, PredicateCases, Sides
from harness.model import Array, Shape, Tensor
from harness.model.graph import dtype_of, is_quantized
from harness.ops.builder import GraphBuilder
from harness.ops.comparisons import EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, NOT_EQUAL
from harness.ops.shared.predicate import Predicate
from harness.reference.registry import expect_node

_KINDS = (ORDINARY, "nan", "inf", "zero", "subnormal")
_A, _B = (-5.3, 7.9), (-4.7, 2.9)
_SPANS = {
    "calibrated": (_A, _B),
    "same_parameters": (_A, _A),
    # These are for qint8 alone.
    "narrow_input": ((-0.069, 0.103), (-0.061, 0.038)),
    "wide_input": ((-530, 790), (-470, 290)),
    "opposite_zero_points": ((0, 7.9), (-4.7, 0)),
}


def _parameters(type_name: str, scheme: str) -> Parameters:
    if not is_quantized(type_name):
        return {}
    dtype = dtype_of(type_name)
    if scheme not in _SPANS:
        first = quantization.covering(_A, dtype)
        return {"a": first, "b": quantization.near_misses(first, dtype)[scheme]}
    return {name: quantization.covering(span, dtype) for name, span in zip("ab", _SPANS[scheme], strict=True)}


class ComparisonCases(PredicateCases):
    def __init__(self, op: Predicate) -> None:
        super().__init__(op)
        self._orders = op not in (EQUAL, NOT_EQUAL)

    def layouts(self, type_name: str) -> Sequence[OperandShapes]:
        if self.name != "GREATER":
            return super().layouts(type_name)
        # Lowered forms rest on GREATER, so it has more.
        pairs = shapes.BROADCASTS if type_name == "float32" else shapes.BROADCASTS[:1]
        return [
            *super().layouts(type_name),
            *(OperandShapes((shape, shape)) for shape in shapes.SHAPES if type_name == "qint8"),
            *(OperandShapes(each) for pair in pairs for each in (pair, pair[::-1])),
        ]

    def parameters(self, type_name: str) -> Parameters:
        differ = self._orders and type_name != "qint16"
        return _parameters(type_name, "calibrated" if differ else "same_parameters")

    def draw(self, rng: Rng, profile: Profile, type_name: str, layout: Sequence[Shape], runs: int) -> Sides:
        if self._orders:
            return super().draw(rng, profile, type_name, layout, runs)
        return _few_values(rng, profile, type_name, layout, runs)

    def value_cases(self, type_name: str) -> Iterator[Case]:
        case = partial(named_case, self.name, type_name)
        if type_name == "bool":
            return  # every layout has all four pairs
        if is_quantized(type_name):
            topics = list(_SPANS)[: None if type_name == "qint8" else 2]
            topics += ["near_scales", "same_scale"] * (type_name != "qint16")
        else:
            topics = list(_KINDS if "float" in type_name else _KINDS[:1])
        for topic in topics:
            yield case(topic, partial(self._values, type_name, topic))
        if type_name in ("float32", "int32", "int64", "qint8"):
            yield case("ties", partial(self._ties, type_name))
        for side, name in enumerate("ab" if type_name == "float32" else ""):
            yield case(f"ties-broadcast_{name}", partial(self._broadcast, side, False))
            yield case(f"nan-broadcast_{name}", partial(self._broadcast, side, True))
        if "float" in type_name:
            yield case(f"nan-{resize_sequence.PATHS}", partial(self._paths, type_name))
        if type_name == "float32":
            yield case("nan-graph_same_tensor_twice", self._same_tensor)

    def _values(self, type_name: str, topic: str, rng: Rng, profile: Profile) -> BuiltCase:
        dtype = dtype_of(type_name)
        if dtype.kind == "f":
            fmt = profile.precision(dtype)
            pool = floats.binary_pool(rng, fmt)
            chosen = classify(pool, np.ones_like(pool[0]), fmt, _KINDS) == KINDS.index(topic)
            pool = tuple(floats.other_nans(rng, side[chosen]) for side in pool)
        elif dtype.itemsize == 1:
            pool = integers.pool(rng, dtype, 2)
            again = rng.randint(pool[0].size, size=63)  # a tail after whole vectors of any width
            pool = tuple(np.append(side, side[again]) for side in pool)
            if topic not in (*_SPANS, ORDINARY):  # a near miss shows only between near codes
                pool = tuple(side[np.abs(pool[0] - pool[1]) < 32] for side in pool)
        else:  # with neighbours, which a detour through float32 would make equal
            a, b = integers.pool(rng, dtype, 2)
            c, d = integers.around_powers(dtype, 2)
            pool = np.concatenate([a, a | 1, c]), np.concatenate([b, a & ~1, d])
        order = rng.permutation(pool[0].size)
        sides = [[side, side[order]] for side in pool]
        return self.build(type_name, sides, profile, _parameters(type_name, topic))

    def _ties(self, type_name: str, rng: Rng, profile: Profile) -> BuiltCase:
        """Equal values, and those that differ in one bit."""
        dtype, a = dtype_of(type_name), [draw(rng, profile, type_name, (1023,)) for _ in range(2)]
        if dtype.kind == "f":
            fmt = profile.precision(dtype)
            b = [fmt.round(x + rng.randint(-1, 2, x.size) * fmt.ulp(x)) for x in a]
        else:
            bits = rng.randint(8 * dtype.itemsize, size=(2, 1023), dtype=np.int64)
            b = list(np.array(a, np.int64) ^ (rng.randint(2, size=bits.shape, dtype=np.int64) << bits))
        return self.build(type_name, [a, b], profile, _parameters(type_name, "same_parameters"))

    def _broadcast(self, side: int, nan: bool, rng: Rng, profile: Profile) -> BuiltCase:
        """A kernel for a broadcast often swaps or negates another comparison, which these would show."""
        layout = [(37, 1) if place == side else (37, 19) for place in range(2)]
        sides = _few_values(rng, profile, "float32", layout, 2)
        if nan:
            sides = [[np.where(rng.rand(*x.shape) < 0.3, np.nan, x) for x in runs] for runs in sides]
        return self.build("float32", sides, profile, {})

    def _paths(self, type_name: str, rng: Rng, profile: Profile) -> BuiltCase:
        values = np.append(draw(rng, profile, type_name, (3,)), np.nan)
        return resize_sequence.build(
            rng,
            resize_sequence.paths(2, (0, 1), long=False),
            [values] * 2,
            lambda feed: self.build(type_name, [[x] for x in feed], profile, {}),
        )

    def _same_tensor(self, rng: Rng, profile: Profile) -> BuiltCase:
        """Only NaN shows whether a backend knows the answer without looking."""
        runs = hazard_runs(rng, profile, "float32", "nan")
        x, builder = Tensor("x", runs[0].dtype, runs[0].shape), GraphBuilder()
        node = builder.add(self.name, [x, x], Tensor("y", np.dtype(bool), x.shape))
        graph = builder.graph(node.output)
        return BuiltCase(graph, tuple(Run((a,), expect_node(node, [a, a], profile), (a, a)) for a in runs))


def _few_values(rng: Rng, profile: Profile, type_name: str, layout: Sequence[Shape], runs: int) -> Sides:
    """So that a third of the pairs are equal."""
    few = rng.permutation(np.unique(draw(rng, profile, type_name, (64,))))[:3]
    return [successive(partial(_pick, rng, few, shape), runs) for shape in layout]


def _pick(rng: Rng, values: Array, shape: Shape) -> Array:
    return np.asarray(values[rng.randint(values.size, size=shape, dtype=np.int64)])


@cases_for(LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL, NOT_EQUAL)
def comparison_cases(op: Predicate) -> Iterator[Case]:
    return ComparisonCases(op).cases()
