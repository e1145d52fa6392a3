"""An operator at one type and one choice of options, and the samples made for it."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.accuracy.profiles import Profile
from harness.cases import Case, Draw, Rng, Sample, TensorSpec, floats, integers, one_node, quantization
from harness.cases.case import form_label, name_for, option_label
from harness.cases.drawing import Inputs
from harness.cases.quantization import Scheme
from harness.cases.sample import Lookup
from harness.cases.shared.elementwise.sampling import SAMPLINGS, Effort, Sampling
from harness.model import Array, Options, Quantization, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.model.limits import limits_of
from harness.ops.record import FUSED
from harness.ops.shared.elementwise import Elementwise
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

    @property
    def definition(self) -> Definition:
        return DEFINITIONS[self.op.name]

    @property
    def sampling(self) -> Sampling:
        return SAMPLINGS[self.op.name]

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.type)

    @property
    def names(self) -> str:
        """Has a letter for each operand."""
        return "x" if self.op.arity == 1 else "ab"

    @property
    def narrow_b(self) -> bool:
        """Whether b is qint8, and the rest qint16."""
        return self.op.weights_b and self.type == "qint16"

    @property
    def fused(self) -> bool:
        return FUSED in self.variant

    @property
    def effort(self) -> Effort:
        return self.sampling.effort(self.type)

    @cached_property
    def options(self) -> Options:
        options = self.op.complete_options(self.variant)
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
                narrow = quantization.binary_schemes(self.function, np.dtype(np.int8))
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
        form = form_label(self.lowered) if self.op.attributes else ""
        return name_for(self.op.name, self.type, form, *(option_label(*o) for o in self.variant.items()))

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

    def case(self, label: str, sample: Sample) -> Case:
        return Case(f"{self.prefix}-{label}", self.sampling.adjust(sample))

    def sample(
        self, shapes: Sequence[Shape], constant: Collection[int] = (), scheme: Scheme | None = None
    ) -> Sample:
        """Describes the operator alone on harmless values, with more runs if it has very few elements."""
        scheme = scheme or self.scheme
        types = (self.type, "qint8" if self.narrow_b else self.type)
        inputs = {
            name: TensorSpec(types[at], (shapes[at],), partial(self._harmless, at), source, at in constant)
            for at, (name, source) in enumerate(zip(self.names, self.sources(scheme), strict=True))
        }
        size = 0 if -1 in shapes[0] else math.prod(_broadcast(*shapes))
        outputs = {"y": TensorSpec(quantization=scheme.output if scheme else None)}
        runs = max(2, math.ceil(8 / size)) if size else 2
        return one_node(self.op, inputs, self.options, outputs, lowered=self.lowered, runs=runs)

    def drawn_together(self, sample: Sample, draw: Callable[[Rng, Profile], Sequence[Feed]]) -> Sample:
        """Has `draw` give the operands of every run."""

        def by_name(_: Sample, rng: Rng, profile: Profile) -> list[dict[str, Array]]:
            return [dict(zip(self.names, feed, strict=True)) for feed in draw(rng, profile)]

        return replace(sample, joint_fill=by_name)

    def lookup(self, table: Feed, rows: Sequence[Array]) -> Lookup:
        """Each run has the elements of the table at its `rows`."""
        runs = [[each] * (self.op.arity + 1) for each in rows]
        return Lookup(dict(zip(self.names, table, strict=True)), runs)

    def feeds(self, rng: Rng, profile: Profile, size: int) -> list[Feed]:
        """Draws two runs of harmless vectors, for a joint fill to pick from."""
        specs = self.sample([(size,)] * self.op.arity).inputs.values()
        return list(zip(*map(Inputs(rng, profile).values, specs), strict=True))

    def sources(self, scheme: Scheme | None) -> tuple[Quantization | None, ...]:
        return scheme.inputs if scheme else (None,) * self.op.arity

    def _harmless(self, place: int, draw: Draw) -> Array:
        """Draws one operand without hazards, which is valid whatever the other operand is."""
        rng, shape, positive = draw.rng, draw.shape, self.definition.positive
        if self.dtype.kind == "f":
            values = floats.typical(rng, shape, draw.format, positive)
            while self.lowered and not (covered := self.covers((values,) * self.op.arity, draw.format)).all():
                values = np.where(covered, values, floats.typical(rng, shape, draw.format, positive))
        elif draw.quantization is None:
            values = integers.typical(rng, shape)
            values = np.asarray(np.abs(values)) if self.dtype.kind == "u" else values
        else:
            limits, zero = limits_of(self.dtype), draw.quantization.zero_point
            values = np.asarray(rng.randint(zero + 1 if positive else limits.min, limits.max + 1, shape))
            if self.op.requires:
                values = np.where(values == zero, values + 1, values)
        values = values.astype(self.dtype)
        return self.sampling.tame(values, place) if self.sampling.tame else values


def subjects(op: Elementwise) -> Iterator[Subject]:
    variants = SAMPLINGS[op.name].variants
    for type_name in SAMPLINGS[op.name].types or op.types:
        for lowered, variant in product((False, True) if op.attributes else (False,), variants):
            if SHIFT_ONLY not in variant or type_name == "qint16":
                yield Subject(op, type_name, variant, variant is variants[0], lowered)
        for name in op.fusable(type_name):
            if not (name == "RELU" and type_name.startswith("uint")):  # it would change nothing
                yield Subject(op, type_name, {FUSED: name}, main=False)
