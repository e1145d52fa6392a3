"""Cases for the shortcuts that kernels take: for some constants, parameters and values of an option."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, quantization, without_blind_spots
from harness.cases.building import option_label
from harness.cases.hazards import ORDINARY
from harness.cases.quantization import Scheme
from harness.cases.shared.elementwise import resize_sequence
from harness.cases.shared.elementwise.sampling import Effort
from harness.cases.shared.elementwise.subject import Subject
from harness.cases.shared.elementwise.value_cases import integer_kinds
from harness.model import Quantization
from harness.model.limits import limits_of
from harness.reference.shared import bounds

# Constants for which a delegate drops the node or picks a cheaper one, and near misses of them.
_FLOAT_CONSTANTS = {"a": (0, 1), "b": (0, 1, -1, 2, 0.5, 6, 1 + 2.0**-10, 2.0**-13)}
_INTEGER_CONSTANTS = {"a": (0,), "b": (1, -1, 2, 3, 8)}
_SAMPLE = 4159
_TINY = 2.0**-12


def shortcut_cases(subject: Subject) -> Iterator[Case]:
    op, optimized = subject.op, subject.type in resize_sequence.MOST_OPTIMIZED
    if subject.fused and optimized:
        yield subject.case("constant", partial(_sampled, subject, subject.scheme, constant=(0, 1)))
    if not subject.main or subject.lowered:
        return
    if subject.scheme and not op.chooses and subject.effort is not Effort.RARE:
        for name, scheme in _further_schemes(subject, subject.scheme):
            yield subject.case(name, partial(_with_visible_results, subject, scheme))
    for options in subject.sampling.options if subject.type in ("float32", "qint8", "qint16") else ():
        other = replace(subject, variant=options, main=False)
        yield other.case("sampled", partial(_sampled, other, other.scheme))
    if op.broadcasting and optimized:
        yield subject.case(
            f"shape_{_SAMPLE}-constant_b", partial(_sampled, subject, subject.scheme, constant=(1,))
        )
    if op.broadcasting and subject.type in ("float32", "int32"):
        yield from _scalar_cases(subject)


def _further_schemes(subject: Subject, usual: Scheme) -> Iterator[tuple[str, Scheme]]:
    op = subject.op
    schemes = quantization.further_schemes(usual, subject.dtype, subject.definition.positive)
    rescales = subject.definition.bound in (
        bounds.EXACT,
        bounds.ROUNDED,
        bounds.LEAKY_RELU,
    )  # the others have tables
    if subject.type == "qint8":
        schemes |= quantization.far_schemes(subject.function, usual, subject.dtype)
        if rescales:
            schemes |= quantization.shifted_schemes(usual)
    if rescales and subject.dtype.itemsize == 1:
        first, other = nearest_scales(subject.dtype, subject.dtype)
        schemes["nearest_scales"] = Scheme((first, other)[: op.arity], other)
    fixed = op.fixed_output.get(subject.type)
    for name, scheme in schemes.items():
        if not fixed or name in ("symmetric", "tiny_scales", "huge_scales"):
            yield name, replace(scheme, output=fixed or scheme.output)


def nearest_scales(first: np.dtype[Any], second: np.dtype[Any]) -> tuple[Quantization, Quantization]:
    """Of two 8-bit tensors from 0 to just below 1, which differ by 1.25 steps at the top."""
    at = Quantization.per_tensor
    return at(0.97 / 255, limits_of(first).min), at(0.97 / 253.75, limits_of(second).min)


def _sampled(
    subject: Subject, scheme: Scheme | None, rng: Rng, profile: Profile, constant: Sequence[int] = ()
) -> BuiltCase:
    sources = subject.sources(scheme)
    if scheme:
        feeds = [
            tuple(subject.draw(rng, profile, (_SAMPLE,), source) for source in sources) for _ in range(2)
        ]
    else:
        feeds = subject.feeds(rng, profile, [(_SAMPLE,)] * subject.op.arity)
    return subject.build(feeds, profile, scheme, constant)


def _with_visible_results(subject: Subject, scheme: Scheme, rng: Rng, profile: Profile) -> BuiltCase:
    """Widens the inputs' range where the results would all be within a step or two of each other."""
    schemes = (quantization.with_wider_inputs(scheme, factor) for factor in (1, 2, 4))
    return without_blind_spots(_sampled(subject, each, rng, profile) for each in schemes)


def _scalar_cases(subject: Subject) -> Iterator[Case]:
    is_float = subject.type == "float32"
    for side, name in list(enumerate("ab"))[not subject.op.broadcasts_a :]:
        for value in (_FLOAT_CONSTANTS if is_float else _INTEGER_CONSTANTS)[name]:
            if _takes(subject, side, value):
                hazard = "zero-" if value == 0 else "tiny-" if 0 < value < _TINY else ""
                topic = hazard * is_float + option_label(f"constant_{name}", f"{value:.4g}")
                yield subject.case(topic, partial(_constant, subject, side, value))
    if is_float and subject.definition.bound in (bounds.EXACT, bounds.ROUNDED, bounds.DIVIDE):
        topics = ["constant_b_next_to_1", "tiny-constant_b_epsilon", "large-constant_b_1"]
        for topic in topics + ["zero-constant_b_0-large_a"] * _takes(subject, 1, 0):
            yield subject.case(topic, partial(_far_constant, subject, topic))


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


def _constant(subject: Subject, side: int, value: float, rng: Rng, profile: Profile) -> BuiltCase:
    constant = np.array(value, subject.dtype)
    feeds = subject.feeds(rng, profile, [(3, 7, 11)] * 2)

    def scaled(gain: float) -> BuiltCase:
        pairs = [(a * gain, constant) if side else (constant, b * gain) for a, b in feeds]
        return subject.build(pairs, profile, None, [side])

    # Half precision knows nothing of the remainder of an ordinary value by a tiny one.
    return without_blind_spots(map(scaled, (1, 16 * value) if 0 < value < _TINY else (1,)))


def _far_constant(subject: Subject, topic: str, rng: Rng, profile: Profile) -> BuiltCase:
    """Constants that are neutral within a tolerance, and values beyond the limits of a cheaper kernel."""
    fmt = profile.precision(subject.dtype)
    small, large = fmt.tiny**0.25, fmt.max**0.25
    factor, value = {
        "constant_b_next_to_1": (1, 1 + 4 * fmt.eps),
        "tiny-constant_b_epsilon": (small, small),
        "zero-constant_b_0-large_a": (large, 0),
        "large-constant_b_1": (large, 1),
    }[topic]
    b = fmt.round(np.array(value, np.float64))
    feeds = [
        (fmt.round(a.astype(np.float64) * factor), b) for a, _ in subject.feeds(rng, profile, [(231,)] * 2)
    ]
    return subject.build(feeds, profile, None, [1])
