"""Builds the weights, inputs and models of the cases of recurrent operators."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, Run
from harness.cases.building import draw_runs, named_case, successive
from harness.cases.combined import combined_cases
from harness.cases.pairwise import Factors, Row
from harness.cases.quantization import covering
from harness.model import Array, Options, Quantization, Shape, Tensor
from harness.model.graph import dtype_of, is_quantized
from harness.model.limits import limits_of
from harness.ops.builder import GraphBuilder
from harness.reference.sessions import expect_history

_X_RANGE = -1.7, 2.3
_X_RANGES = {"lowest_zero_point": (0, 2.3), "highest_zero_point": (-2.3, 0)}
_HAZARDS = {"nan": np.nan, "inf": np.inf, "large": 3e5}


@dataclass(frozen=True)
class Layer:
    """One node, and for each run the values of its inputs that are neither constant nor variable."""

    op: str
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: Options
    feeds: dict[Tensor, list[Array]]
    intermediates: Sequence[Tensor] = ()


class LayerSampler:
    """Draws the tensors of one layer. With `fed`, weights are inputs and change from run to run."""

    def __init__(self, rng: Rng, profile: Profile, type_name: str, runs: int, fed: bool = False) -> None:
        self.rng, self.type, self.integer = rng, type_name, is_quantized(type_name)
        self.feeds: dict[Tensor, list[Array]] = {}
        self.small = 1 / 16 if profile.half else 2.0**-20
        self._profile, self._runs, self._fed = profile, runs, fed

    def x(self, shapes: Sequence[Shape], values: str = "") -> Tensor:
        """`values` may name a hazard."""
        shape, dtype = shapes[0], dtype_of(self.type)
        signature = tuple(sizes[0] if len(set(sizes)) == 1 else -1 for sizes in zip(*shapes, strict=True))
        parameters = covering(_X_RANGES.get(values, _X_RANGE), dtype) if self.integer else None
        tensor = Tensor("x", dtype, shape, parameters, signature=signature if -1 in signature else None)
        if self.integer:
            runs = [draw_runs(self.rng, self._profile, self.type, each, 1)[0] for each in shapes]
        else:
            runs = [self._floats(self._real_x(each, values, run)) for run, each in enumerate(shapes)]
        self.feeds[tensor] = runs
        return tensor

    def _real_x(self, shape: Shape, values: str, run: int) -> Array:
        low, high = (0.1, 4) if values == "positive" else _X_RANGE
        x = self.rng.uniform(low, high, shape)
        rows = x.reshape(-1, shape[-1])
        rows[1::2] /= 16 if values == "uneven_rows" else 1
        if values == "two_levels":  # every grid of 8 bits holds these
            x = (x > -0.5) * self.rng.uniform(1, 2) * (-1) ** run
        elif values == "small":
            x *= self.small
        elif values == "zero":  # whole rows, which kernels skip, and for which dynamic range has no scale
            # In half precision the epsilon of layer normalization underflows, so a fresh state gets none.
            if run or not self._profile.half:
                rows[:: 1 if run == 1 else 2] = 0
        elif values in _HAZARDS and run == 1:  # in the last rows, so that the rest of the batch stays clean
            hazard = _HAZARDS[values] / (100 if self._profile.half else 1)
            rows[-2, 0], rows[-1, -1] = hazard, -hazard
        return np.asarray(x)

    def state(self, name: str, shape: Shape, type_name: str, parameters: Quantization | None) -> Tensor:
        if not self.integer:
            return Tensor(name, dtype_of(self.type), shape, variable=True)
        return Tensor(name, dtype_of(type_name), shape, parameters, variable=True)

    def matrix(self, name: str, shape: Shape, total: float, type_name: str = "", top: int = 127) -> Tensor:
        """Each row's absolute values add up to about `total`, and one of them holds half of that.

        A bound grows with the whole sum, while a fault shows by the largest terms.
        """
        rows, columns = shape
        gain = total * self.rng.uniform(0.8, 1.2)  # so that quantized matrices differ in scale

        def make() -> Array:
            sizes = self.rng.uniform(0.25, 0.75, shape) / columns
            sizes[np.arange(rows), -1 - self.rng.permutation(rows) % columns] += 0.5
            return np.asarray(gain * sizes * self.rng.choice([-1, 1], shape))

        return self._weights(name, make, type_name, gain * (0.5 + 0.75 / columns) / top)

    def vector(self, name: str, size: int, reach: float, type_name: str = "", step: float = 0) -> Tensor:
        """Of either sign, and no smaller than a third of `reach`. A `step` of 0 chooses one that fits."""

        def make() -> Array:
            return np.asarray(self.rng.uniform(reach / 3, reach, size) * self.rng.choice([-1, 1], size))

        top = limits_of(dtype_of(type_name)).max if is_quantized(type_name) else 1
        top_used = top * self.rng.uniform(0.6, 1)  # so that quantized vectors differ in scale
        return self._weights(name, make, type_name, step or reach / top_used)

    def _weights(self, name: str, make: Callable[[], Array], type_name: str, step: float) -> Tensor:
        parameters = Quantization.per_tensor(step) if is_quantized(type_name) else None

        def stored() -> Array:
            if parameters is None:
                return self._floats(make())
            return np.asarray(np.rint(make() / parameters.scale), dtype_of(type_name))

        runs = successive(stored, self._runs if self._fed else 1)
        tensor = Tensor(name, runs[0].dtype, runs[0].shape, parameters, None if self._fed else runs[0])
        if self._fed:
            self.feeds[tensor] = runs
        return tensor

    def _floats(self, values: Array) -> Array:
        return self._profile.precision(dtype_of(self.type)).round(values).astype(self.type)


def form_cases(
    op: str,
    type_name: str,
    dynamic_range: bool,
    build: Callable[[Row, Rng, Profile], BuiltCase],
    singles: Mapping[str, Row],
    factors: Factors | None,
) -> Iterator[Case]:
    """One for each of the `singles`, by its topic, and then those of the table."""
    prefix = "dynamic_range" * dynamic_range
    for topic, row in singles.items():
        yield named_case(op, type_name, f"{prefix}-{topic}".lstrip("-"), partial(build, row))
    if factors:
        yield from combined_cases(op, type_name, build, factors, topic=prefix)


def build_layers(layers: Sequence[Layer], profile: Profile) -> BuiltCase:
    """The layers side by side. Only the first two outputs of each are the model's; the rest is scratch."""
    feeds = {tensor: runs for layer in layers for tensor, runs in layer.feeds.items()}
    builder = GraphBuilder(list(feeds))
    expected = []
    for each in layers:
        node = builder.add(each.op, each.inputs, each.outputs, each.options, intermediates=each.intermediates)
        expected.append(expect_history(node, feeds, profile))
    runs = (
        Run(inputs, tuple(output for layer in outputs for output in layer[:2]))
        for inputs, *outputs in zip(zip(*feeds.values(), strict=True), *expected, strict=True)
    )
    graph = builder.graph(*(output for layer in layers for output in layer.outputs[:2]))
    return BuiltCase(
        graph, tuple(runs), "The state starts at zero, and carries over from each run to the next."
    )
