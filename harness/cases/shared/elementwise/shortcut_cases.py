"""Cases for the shortcuts that kernels take: for some constants, parameters and values of an option."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.cases import Case, Sample, Tag, quantization
from harness.cases.case import option_label
from harness.cases.fills import times
from harness.cases.hazards import ORDINARY
from harness.cases.quantization import Scheme
from harness.cases.shapes import MAIN_TYPES
from harness.cases.shared.elementwise.sampling import Effort
from harness.cases.shared.elementwise.subject import Subject
from harness.cases.shared.elementwise.value_cases import integer_kinds, with_scalar
from harness.reference.shared import bounds

# Constants for which a delegate drops the node or picks a cheaper one, and near misses of them.
_FLOAT_CONSTANTS = {"a": (0, 1), "b": (0, 1, -1, 2, 0.5, 6, 1 + 2.0**-10, 2.0**-13)}
_INTEGER_CONSTANTS = {"a": (0,), "b": (1, -1, 2, 3, 8)}
_LENGTH = 4159
_TINY = 2.0**-12


def shortcut_cases(subject: Subject) -> Iterator[Case]:
    op, main_type, vectors = subject.op, subject.type in MAIN_TYPES, [(_LENGTH,)] * subject.op.arity
    if subject.fused and main_type:
        yield subject.case("constant", subject.sample(vectors, constant=(0, 1)))
    if not subject.main or subject.lowered:
        return
    if subject.scheme and not op.chooses and subject.effort is not Effort.RARE:
        for name, scheme in _further_schemes(subject, subject.scheme):
            wider = tuple(partial(_with_wider_inputs, subject, scheme, factor) for factor in (2, 4))
            yield subject.case(name, replace(subject.sample(vectors, scheme=scheme), fallbacks=wider))
    for options in subject.sampling.options if subject.type in ("float32", "qint8", "qint16") else ():
        other = replace(subject, variant=options, main=False)
        yield other.case("sampled", other.sample(vectors))
    if op.broadcasting and main_type:
        yield subject.case(f"shape_{_LENGTH}-constant_b", subject.sample(vectors, constant=(1,)))
    if op.broadcasting and subject.type in ("float32", "int32"):
        yield from _scalar_cases(subject)


def _further_schemes(subject: Subject, usual: Scheme) -> Iterator[tuple[str, Scheme]]:
    op = subject.op
    schemes = quantization.further_schemes(usual, subject.dtype, subject.definition.positive)
    # The other operators have tables.
    rescales = subject.definition.bound in (bounds.EXACT, bounds.ROUNDED, bounds.LEAKY_RELU)
    if subject.type == "qint8":
        schemes |= quantization.far_schemes(subject.function, usual, subject.dtype)
        if rescales:
            schemes |= quantization.shifted_schemes(usual)
    if rescales and subject.dtype.itemsize == 1:
        first, other = quantization.nearest_scales(subject.dtype, subject.dtype)
        schemes["nearest_scales"] = Scheme((first, other)[: op.arity], other)
    fixed = op.fixed_output.get(subject.type)
    for name, scheme in schemes.items():
        if not fixed or name in ("symmetric", "tiny_scales", "huge_scales"):
            yield name, replace(scheme, output=fixed or scheme.output)


def _with_wider_inputs(subject: Subject, scheme: Scheme, factor: float, sample: Sample) -> Sample:
    """This is for results that would all be within a step or two of each other."""
    for name, parameters in zip(subject.names, scheme.inputs, strict=True):
        sample = sample.change(name, quantization=quantization.rescaled(parameters, factor))
    return sample


def _scalar_cases(subject: Subject) -> Iterator[Case]:
    is_float = subject.type == "float32"
    for name, other in ("ab", "ba") if subject.op.broadcasts_a else ("ba",):
        for value in (_FLOAT_CONSTANTS if is_float else _INTEGER_CONSTANTS)[name]:
            if not _takes(subject, name == "b", value):
                continue
            label, sample = (
                option_label(f"constant_{name}", f"{value:.4g}"),
                with_scalar(subject, name, value),
            )
            if is_float and value == 0:
                label, sample = f"zero-{label}", sample.tagged(Tag.ZERO)
            elif 0 < value < _TINY:
                # Half precision knows nothing of the remainder of an ordinary value by a tiny one.
                smaller = partial(_with_gain, other, 16 * value)
                label, sample = f"tiny-{label}", replace(sample.tagged(Tag.TINY), fallbacks=(smaller,))
            yield subject.case(label, sample)
    if is_float and subject.definition.bound in (bounds.EXACT, bounds.ROUNDED, bounds.DIVIDE):
        far = partial(_far_constant, subject)
        yield subject.case("constant_b_next_to_1", far(lambda _: 1, lambda fmt: 1 + 4 * fmt.eps))
        yield subject.case("tiny-constant_b_epsilon", far(_small, _small).tagged(Tag.TINY))
        yield subject.case("large-constant_b_1", far(_large, lambda _: 1).tagged(Tag.LARGE))
        if _takes(subject, 1, 0):
            yield subject.case(
                "zero-constant_b_0-large_a", far(_large, lambda _: 0).tagged(Tag.ZERO, Tag.LARGE)
            )


def _takes(subject: Subject, side: int, value: float) -> bool:
    """Whether the constant is harmless, and has no case yet."""
    op, others = subject.op, np.array([2, 3, -2], subject.dtype)
    others = subject.sampling.tame(others, 1 - side) if subject.sampling.tame else others
    pair = (others, np.full_like(others, value)) if side else (np.full_like(others, value), others)
    if (side and value in subject.sampling.scalars) or (op.requires and not op.requires[0](*pair).all()):
        return False
    if subject.dtype.kind != "f":
        return bool((integer_kinds(subject, pair) == ORDINARY).all())
    with np.errstate(all="ignore"):
        return bool(np.isfinite(subject.function(*pair)).all())


def _with_gain(name: str, gain: float, sample: Sample) -> Sample:
    return sample.change(name, fill=times(sample.tensors[name].fill, gain))


def _small(fmt: FloatFormat) -> float:
    return fmt.tiny**0.25


def _large(fmt: FloatFormat) -> float:
    return fmt.max**0.25


def _far_constant(
    subject: Subject, gain: Callable[[FloatFormat], float], value: Callable[[FloatFormat], float]
) -> Sample:
    """The constant b is neutral within a tolerance, or a is beyond the limits of a cheaper kernel."""
    sample = subject.sample([(231,), ()], constant=(1,))
    sample = sample.change("a", fill=times(sample.tensors["a"].fill, lambda draw: gain(draw.format)))
    return sample.change("b", fill=lambda draw: np.array(value(draw.format), np.float64))
