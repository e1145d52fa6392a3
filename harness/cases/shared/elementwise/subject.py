"""An operator at one type and one choice of options, and the models and data made for it."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.formats import FloatFormat
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, Run, floats, integers, quantization
from harness.cases.building import CUSTOM_FORM, LOWERED_FORM, option_label, successive
from harness.cases.quantization import Scheme
from harness.cases.shared.elementwise.prelu_ranks import with_prelu_ranks
from harness.cases.shared.elementwise.sampling import SAMPLINGS, Effort, Sampling
from harness.model import Array, Graph, Operation, Options, Quantization, Shape, Tensor
from harness.model.graph import dtype_of, is_quantized, name_of
from harness.model.limits import limits_of
from harness.ops.builder import GraphBuilder
from harness.ops.record import FUSED, OPERATORS
from harness.ops.shared.elementwise import Elementwise
from harness.reference.propagation import expect_lowered
from harness.reference.registry import expect_node
from harness.reference.shared.definition import DEFINITIONS, Definition
from harness.reference.shared.elementwise import real_function

Feed: TypeAlias = tuple[Array, ...]  # one value for each operand
SHIFT_ONLY = "pot_scale_int16"
_RARE_SCHEMES = ("calibrated", "same_parameters", "saturating", "ties")
_broadcast = lru_cache(maxsize=256)(np.broadcast_shapes)  # it makes an array for each shape


@dataclass(frozen=True, eq=False)
class Subject:
    op: Elementwise
    type: str
    variant: Options
    main: bool = True  # the first variant, which gets every shape and graph
    lowered: bool = False
    narrow_b: bool = False  # b is qint8, and the rest qint16

    @property
    def definition(self) -> Definition:
        return DEFINITIONS[self.op.name]

    @property
    def sampling(self) -> Sampling:
        return SAMPLINGS[self.op.name]

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.type)

    @cached_property
    def dtypes(self) -> tuple[np.dtype[Any], ...]:
        """Of the operands."""
        return (self.dtype, np.dtype(np.int8)) if self.narrow_b else (self.dtype,) * self.op.arity

    @property
    def fused(self) -> bool:
        return FUSED in self.variant

    @property
    def effort(self) -> Effort:
        return self.sampling.effort(self.type)

    @cached_property
    def options(self) -> Options:
        options = OPERATORS[self.op.name].complete_options(self.variant)
        if SHIFT_ONLY in options and self.type == "qint16":  # as the converter writes int16x8 models
            options[SHIFT_ONLY] = self.variant.get(SHIFT_ONLY, False)
        return options

    @cached_property
    def function(self) -> Callable[..., Array]:
        return real_function(
            self.definition, self.options, self.type.startswith(("int", "uint")), 8 * self.dtype.itemsize
        )

    @cached_property
    def schemes(self) -> dict[str, Scheme]:
        """By name; the first is the one for cases that are about something else."""
        if self.variant.get(SHIFT_ONLY):
            return quantization.shift_only_schemes()
        if self.fused:
            return quantization.fused_schemes(self.dtype)
        if self.op.arity == 2:
            schemes = quantization.binary_schemes(self.function, self.dtype)
            if self.narrow_b:
                narrow = quantization.binary_schemes(self.function, self.dtypes[1])
                schemes = {
                    name: replace(s, inputs=(s.inputs[0], narrow[name].inputs[1]))
                    for name, s in schemes.items()
                }
            if self.op.chooses:
                return {"same_parameters": schemes["same_parameters"]}
            return {name: schemes[name] for name in _RARE_SCHEMES} if self.effort is Effort.RARE else schemes
        # Calibrated on every variant together, so that a misread option is not hidden by saturation.
        variants = [replace(self, variant=variant).function for variant in self.sampling.variants]
        schemes = quantization.unary_schemes(
            lambda x: np.array([f(x) for f in variants]),
            self.dtype,
            self.definition.positive,
            self.sampling.zoom,
        )
        if not self.definition.plateaus:
            del schemes["limits_inside"]
        if fixed := self.op.fixed_output.get(self.type):
            distinct: dict[Scheme, str] = {}
            for name, scheme in schemes.items():
                distinct.setdefault(replace(scheme, output=fixed), name)
            return {name: scheme for scheme, name in distinct.items()}
        return schemes

    @cached_property
    def scheme(self) -> Scheme | None:
        return next(iter(self.schemes.values())) if is_quantized(self.type) else None

    @cached_property
    def prefix(self) -> str:
        form = [LOWERED_FORM if self.lowered else CUSTOM_FORM] if self.op.attributes else []
        return "-".join([self.op.name, self.type, *form, *(option_label(*o) for o in self.variant.items())])

    def covers(self, operands: Feed, fmt: FloatFormat) -> Array:
        """Which float inputs this form is meant for. A lowering's steps would overflow before its result."""
        if self.op.requires and self.op.requires_of_floats:
            return self.op.requires[0](*operands)
        if not self.lowered:
            return np.ones(operands[0].shape, bool)
        sizes = np.abs([*operands, self.function(*operands)])
        return np.asarray(
            (sizes <= fmt.max / 16).all(axis=0) & self.sampling.lowered_inputs(operands[-1], fmt)
        )

    def add_to(self, builder: GraphBuilder, operands: Sequence[Tensor], output: Tensor) -> Operation:
        return builder.add(self.op.name, operands, output, self.options, self.lowered)

    def expect(self, node: Operation, feed: Feed, profile: Profile) -> Expected:
        return (expect_lowered if self.lowered else expect_node)(node, feed, profile)[0]

    def case(self, topic: str, build: Callable[[Rng, Profile], BuiltCase]) -> Case:
        if self.op.name == "PRELU":
            build = partial(with_prelu_ranks, build)
        return Case(f"{self.prefix}-{topic}", self.op.name, name_of(self.dtype), build)

    def draw(self, rng: Rng, profile: Profile, shape: Shape, source: Quantization | None) -> Array:
        """One operand without hazards, and valid whatever the other operand is."""
        if self.dtype.kind == "f":
            fmt = profile.precision(self.dtype)
            values = floats.typical(rng, shape, fmt, self.definition.positive)
            while self.lowered and not (covered := self.covers((values,) * self.op.arity, fmt)).all():
                values = np.where(covered, values, floats.typical(rng, shape, fmt, self.definition.positive))
        elif source is None:
            values = integers.typical(rng, shape)
            values = np.asarray(np.abs(values)) if self.dtype.kind == "u" else values
        else:
            limits = limits_of(self.dtype)
            lowest = source.zero_point + 1 if self.definition.positive else limits.min
            values = np.asarray(rng.randint(lowest, limits.max + 1, shape))
            if self.op.requires:
                values = np.where(values == source.zero_point, values + 1, values)
        return values.astype(self.dtype)

    def feeds(self, rng: Rng, profile: Profile, shapes: Sequence[Shape]) -> list[Feed]:
        """Two runs with new values in every operand; more if there are too few elements to show a fault."""
        size = math.prod(_broadcast(*shapes))
        count = max(2, math.ceil(8 / size)) if size else 2
        tame = self.sampling.tame

        def operand(place: int) -> Array:
            values = self.draw(rng, profile, shapes[place], self.sources(self.scheme)[place])
            return np.asarray(tame(values, place) if tame else values).astype(self.dtypes[place])

        columns = [successive(partial(operand, place), count) for place in range(len(shapes))]
        return list(zip(*columns, strict=True))

    def sources(self, scheme: Scheme | None) -> tuple[Quantization | None, ...]:
        return scheme.inputs if scheme else (None,) * self.op.arity

    def tensors(self, feed: Feed, scheme: Scheme | None) -> tuple[list[Tensor], Tensor]:
        names = ["x"] if self.op.arity == 1 else ["a", "b"]
        operands = [
            Tensor(name, dtype, values.shape, source)
            for name, dtype, values, source in zip(
                names, self.dtypes, feed, self.sources(scheme), strict=True
            )
        ]
        shape = _broadcast(*(values.shape for values in feed))
        return operands, Tensor("y", self.dtype, shape, scheme.output if scheme else None)

    def model(
        self, feed: Feed, scheme: Scheme | None, constant: Collection[int] = (), resizable: bool = False
    ) -> tuple[Graph, Operation]:
        operands, output = self.tensors(feed, scheme)
        operands = [replace(t, data=feed[i]) if i in constant else t for i, t in enumerate(operands)]
        if resizable:
            *operands, output = (replace(t, signature=(-1,) * len(t.shape)) for t in (*operands, output))
        builder = GraphBuilder()
        node = self.add_to(builder, operands, output)
        return builder.graph(output), node

    def build(
        self, feeds: Sequence[Feed], profile: Profile, scheme: Scheme | None, constant: Collection[int] = ()
    ) -> BuiltCase:
        """The operator alone. A `constant` operand keeps its value from the first feed."""
        feeds = [
            tuple(np.asarray(feeds[0][i] if i in constant else x, self.dtypes[i]) for i, x in enumerate(feed))
            for feed in feeds
        ]
        resizable = any(feed[0].shape != feeds[0][0].shape for feed in feeds)
        graph, node = self.model(feeds[0], scheme, constant, resizable)
        runs = (
            Run(
                tuple(x for i, x in enumerate(feed) if i not in constant),
                (self.expect(node, feed, profile),),
                feed,
            )
            for feed in feeds
        )
        return BuiltCase(graph, tuple(runs))


def subjects(op: Elementwise) -> Iterator[Subject]:
    variants = SAMPLINGS[op.name].variants
    for type_name in op.types:
        for lowered, variant in product((False, True) if op.attributes else (False,), variants):
            if SHIFT_ONLY not in variant or type_name == "qint16":
                narrow_b = op.weights_b and type_name == "qint16"
                yield Subject(op, type_name, variant, variant is variants[0], lowered, narrow_b)
        for name in op.fusable(type_name):
            if not (name == "RELU" and type_name.startswith("uint")):  # it would change nothing
                yield Subject(op, type_name, {FUSED: name}, main=False)
