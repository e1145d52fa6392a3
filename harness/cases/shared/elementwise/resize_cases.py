"""Lists the resize cases: every size on plain values, and a few sizes with each option, hazard or scale."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Sample, Tag, floats
from harness.cases.extras import INF, NAN
from harness.cases.hazards import ORDINARY
from harness.cases.shapes import MAIN_TYPES
from harness.cases.shared.elementwise.sampling import Effort
from harness.cases.shared.elementwise.subject import SHIFT_ONLY, Feed, Subject
from harness.cases.shared.elementwise.value_cases import defined, float_kinds, float_pools, integer_kinds
from harness.cases.size_sequences import (
    EVERY_PATH,
    EVERY_SIZE,
    LONG,
    LONGEST,
    Pools,
    every_path,
    every_size,
    through_sizes,
)
from harness.model import Array
from harness.model.limits import limits_of
from harness.ops.record import FUSED


def resize_cases(subject: Subject) -> Iterator[Case]:
    op, main_type = subject.op, subject.type in MAIN_TYPES
    if subject.lowered or SHIFT_ONLY in subject.variant:
        return
    broadcast = tuple(range(not op.broadcasts_a, 2)) if op.broadcasting else ()
    scalars = [()] * op.arity
    if not subject.main:
        clamped = subject.variant.get(FUSED) == "RELU6"
        if main_type or clamped:
            steps = every_path(op.arity, broadcast, main_type and clamped)
            yield subject.case(
                EVERY_PATH, through_sizes(subject.sample(scalars), steps, partial(_harmless, subject))
            )
        return
    further = [LONG] if subject.effort is Effort.RARE else []
    further += [LONGEST] if subject.type == "float32" and subject.sampling.longest else []
    steps = every_size(main_type, op.arity, broadcast, *further)
    yield subject.case(EVERY_SIZE, through_sizes(subject.sample(scalars), steps, partial(_varied, subject)))
    for name in ("a_finer", "fine_output", "opposite_zero_points") if subject.scheme and broadcast else ():
        if name in subject.schemes:
            sample = subject.sample(scalars, scheme=subject.schemes[name])
            pools: Pools | int = _near_zero if name == "fine_output" else 40
            yield subject.case(
                f"{name}-{EVERY_PATH}", through_sizes(sample, every_path(2, broadcast, False), pools)
            )
    if subject.type == "float32":
        kinds = float_kinds(subject)
        # With other operators, large values would leave the range.
        large = op.arity == 1 or (op.broadcasting and not subject.sampling.tame)
        for tag, wanted in {Tag.NAN: True, Tag.INF: op.broadcasting, Tag.LARGE: large}.items():
            if wanted and tag in kinds:
                steps = every_path(op.arity, broadcast, tag is Tag.NAN)
                sample = through_sizes(subject.sample(scalars), steps, partial(_with_hazard, subject, tag))
                yield subject.case(f"{tag}-{EVERY_PATH}", sample.tagged(tag))


def _harmless(subject: Subject, _: Sample, rng: Rng, profile: Profile) -> Feed:
    return subject.feeds(rng, profile, 1024 if subject.op.arity == 1 else 40)[0]


def _near_zero(sample: Sample, rng: Rng, profile: Profile) -> Feed:
    """In a fine output, all other codes would saturate."""
    zeros = (getattr(spec.quantization, "zero_point", 0) for spec in sample.inputs.values())
    return tuple(zero + np.resize([-5, -2, -1, 1, 3, 4], 40) for zero in zeros)


def _varied(subject: Subject, sample: Sample, rng: Rng, profile: Profile) -> Feed:
    pools = _harmless(subject, sample, rng, profile)
    if subject.dtype.kind == "f":
        return tuple(map(_with_halves, pools))
    return pools if subject.scheme else _widest(subject, rng, pools)


def _with_hazard(subject: Subject, tag: Tag, sample: Sample, rng: Rng, profile: Profile) -> Feed:
    """Sorting puts each of these hazards at an end of the values, where the short steps pick."""
    fmt, pools = profile.precision(subject.dtype), []
    for harmless in _harmless(subject, sample, rng, profile):
        count = harmless.size // 4
        if tag is not Tag.LARGE:
            special = np.resize((NAN if tag is Tag.NAN else INF).values(fmt), count)
        elif subject.op.arity == 1:
            (large,) = float_pools(subject, fmt)[tag]
            special = rng.choice(large[np.abs(large) < 2**20], count)  # further out, any sine passes
        else:  # no product of two overflows
            special = fmt.round(floats.typical(rng, (count,), fmt) * fmt.max**0.25)
        pools.append(np.append(harmless, special))
    return tuple(pools)


def _with_halves(values: Array) -> Array:
    """So that whole numbers, ties and equal operands reach every tail."""
    halves = np.rint(values * 2) / 2
    return np.where((np.arange(values.size) % 3 == 0) & (halves != 0), halves, values).astype(values.dtype)


def _widest(subject: Subject, rng: Rng, small: Feed) -> Feed:
    """Plain integers with as many bits as are harmless in every combination."""
    limits, tame = limits_of(subject.dtype), subject.sampling.tame
    drawn = [rng.randint(limits.min, limits.max + 1, x.size, np.int64) for x in small]
    for shift in (0, 1, limits.bits // 2 + 1):
        pools = [tame(x >> shift, place) if tame else x >> shift for place, x in enumerate(drawn)]
        # Half stay small, or every quotient would be near 0.
        pools = [np.where(np.arange(x.size) % 2, x, y) for x, y in zip(pools, small, strict=True)]
        grid = tuple(np.meshgrid(*pools))
        if (
            defined(subject, grid)[0].size == grid[0].size
            and (integer_kinds(subject, grid) == ORDINARY).all()
        ):
            return tuple(pools)
    return small
