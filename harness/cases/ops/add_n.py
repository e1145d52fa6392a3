"""Lists the cases of ADD_N."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, Run, shapes
from harness.cases.building import HAZARDS, NamedFeed, build_node, draw, hazard_runs, named_case, successive
from harness.cases.registry import register_cases
from harness.cases.shapes import label
from harness.cases.shared.elementwise import resize_sequence
from harness.model import Array, Shape, Tensor
from harness.ops.add_n import ADD_N, TYPES
from harness.ops.builder import GraphBuilder
from harness.reference.registry import expect_node

_PLAIN: Shape = (3, 7, 11)


def _term(rng: Rng, profile: Profile, type_name: str, shape: Shape) -> Array:
    """64 integers of this size cannot overflow, yet float32 cannot hold them."""
    values = draw(rng, profile, type_name, shape)
    return np.asarray(values // 64, np.int32) if type_name == "int32" else values


class AddNCases:
    name = ADD_N.name

    def cases(self) -> Iterator[Case]:
        def case(type_name: str, count: int, shape: Shape, *constant: int) -> Case:
            topic = f"inputs_{count}-shape_{label(shape)}" + "".join(f"-constant_{at}" for at in constant)
            build = partial(self._layout, type_name, count, [shape] * 2, constant)
            return named_case(self.name, type_name, topic, build)

        for type_name in TYPES:
            yield from (case(type_name, count, _PLAIN) for count in (2, 3, 4, 9, 33))
            yield named_case(
                self.name, type_name, resize_sequence.TOPIC, partial(self._resize_sequence, type_name)
            )
        yield from (case("float32", count, (2, 3, 5)) for count in (5, 6, 7, 8, 16, 17, 70))
        yield from (case("float32", 3, shape) for shape in shapes.SHAPES)
        for constant in ((0,), (2,), (0, 1, 2)):
            yield case("float32", 3, _PLAIN, *constant)
        resizes = [shape for shape, _ in shapes.RESIZES]
        yield named_case(self.name, "float32", "resize", partial(self._layout, "float32", 4, resizes, ()))
        yield named_case(self.name, "float32", "graph_same_tensor_twice", self._same_tensor)
        yield named_case(self.name, "int32", "overflow", self._overflow)
        for type_name in TYPES[:2]:
            for hazard in (*HAZARDS, "huge"):
                yield named_case(self.name, type_name, hazard, partial(self._hazard, type_name, hazard))

    def _build(
        self, columns: Sequence[Sequence[Array]], profile: Profile, constant: Sequence[int] = ()
    ) -> BuiltCase:
        """A column has one input's values in each run."""
        feeds: list[NamedFeed] = [
            {f"x{at}": x for at, x in enumerate(run)} for run in zip(*columns, strict=True)
        ]
        return build_node(self.name, feeds, profile, constant=[f"x{at}" for at in constant])

    def _layout(
        self,
        type_name: str,
        count: int,
        runs: Sequence[Shape],
        constant: Sequence[int],
        rng: Rng,
        profile: Profile,
    ) -> BuiltCase:
        def column() -> list[Array]:
            if len(set(runs)) == 1:
                return successive(partial(_term, rng, profile, type_name, runs[0]), len(runs))
            return [_term(rng, profile, type_name, shape) for shape in runs]

        return self._build([column() for _ in range(count)], profile, constant)

    def _resize_sequence(self, type_name: str, rng: Rng, profile: Profile) -> BuiltCase:
        pools = [_term(rng, profile, type_name, (12,)) for _ in range(3)]
        steps = resize_sequence.steps(type_name, 3, (), *[resize_sequence.LONG] * (type_name != "float32"))
        return resize_sequence.build(
            rng, steps, pools, lambda feed: self._build([[x] for x in feed], profile)
        )

    def _hazard(self, type_name: str, hazard: str, rng: Rng, profile: Profile) -> BuiltCase:
        if hazard in HAZARDS:
            runs = [hazard_runs(rng, profile, type_name, hazard) for _ in range(3)]
            # Thinned, so that each input also has the only hazard of some sums.
            return self._build(
                [
                    [
                        np.where((rng.rand(x.size) < 0.4) | np.isfinite(x), x, 1).astype(type_name)
                        for x in each
                    ]
                    for each in runs
                ],
                profile,
            )
        # Typical values are at most 8, so no order of three terms overflows.
        factor = 2.0 ** (np.frexp(profile.precision(np.dtype(type_name)).max)[1] - 5)
        terms = [[_term(rng, profile, type_name, (255,)) * factor for _ in range(2)] for _ in range(3)]
        return self._build([[x.astype(type_name) for x in each] for each in terms], profile)

    def _overflow(self, rng: Rng, profile: Profile) -> BuiltCase:
        """Of two terms only, as saturating sums of more would depend on their order."""
        return self._build([[draw(rng, profile, "int32", (255,)) for _ in range(2)] for _ in "ab"], profile)

    def _same_tensor(self, rng: Rng, profile: Profile) -> BuiltCase:
        a, b, y = (Tensor(name, np.dtype(np.float32), _PLAIN) for name in "aby")
        builder = GraphBuilder()
        node = builder.add(self.name, [a, b, a], y)
        feeds = [tuple(_term(rng, profile, "float32", _PLAIN) for _ in "ab") for _ in range(2)]
        runs = (Run(feed, expect_node(node, [*feed, feed[0]], profile), feed) for feed in feeds)
        return BuiltCase(builder.graph(y), tuple(runs))


register_cases(ADD_N, AddNCases().cases)
