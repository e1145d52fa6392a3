"""Lists the resize cases: every size on plain values, and a few sizes with each option, hazard or scale."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, floats
from harness.cases.building import HAZARDS
from harness.cases.hazards import ORDINARY
from harness.cases.quantization import Scheme
from harness.cases.shared.elementwise import resize_sequence
from harness.cases.shared.elementwise.sampling import Effort
from harness.cases.shared.elementwise.subject import SHIFT_ONLY, Feed, Subject
from harness.cases.shared.elementwise.value_cases import defined, float_kinds, float_pools, integer_kinds
from harness.model import Array
from harness.model.limits import limits_of
from harness.ops.record import FUSED

_LONGEST = ("RELU", "ADD")  # one of each arity, since a million elements take long


def resize_cases(subject: Subject) -> Iterator[Case]:
    op, optimized = subject.op, subject.type in resize_sequence.MOST_OPTIMIZED
    if subject.lowered or SHIFT_ONLY in subject.variant:
        return
    if not subject.main:
        if optimized or subject.variant.get(FUSED) == "RELU6":
            yield subject.case(resize_sequence.PATHS, partial(_paths, subject, subject.scheme))
        return
    yield subject.case(resize_sequence.TOPIC, partial(_resize_sequence, subject))
    if subject.scheme and op.broadcasting:
        for name in ("a_finer", "fine_output", "opposite_zero_points"):
            if name in subject.schemes:
                yield subject.case(
                    f"{name}-{resize_sequence.PATHS}", partial(_paths, subject, subject.schemes[name])
                )
    if subject.type == "float32":
        kinds = float_kinds(subject)
        large = op.arity == 1 or (
            op.broadcasting and not subject.sampling.tame
        )  # others would leave the range
        for kind in ("nan", *["inf"] * op.broadcasting, *["large"] * large):
            if kind in kinds:
                yield subject.case(f"{kind}-{resize_sequence.PATHS}", partial(_hazard, subject, kind))


def _broadcast(subject: Subject) -> Sequence[int]:
    return range(not subject.op.broadcasts_a, 2) if subject.op.broadcasting else ()


def _build(
    subject: Subject,
    scheme: Scheme | None,
    steps: list[resize_sequence.Step],
    pools: Feed,
    rng: Rng,
    profile: Profile,
) -> BuiltCase:
    return resize_sequence.build(
        rng, steps, pools, lambda feed: subject.build([tuple(feed)], profile, scheme)
    )


def _harmless(subject: Subject, rng: Rng, profile: Profile) -> Feed:
    return subject.feeds(rng, profile, [(1024 if subject.op.arity == 1 else 40,)] * subject.op.arity)[0]


def _resize_sequence(subject: Subject, rng: Rng, profile: Profile) -> BuiltCase:
    op, pools = subject.op, _harmless(subject, rng, profile)
    if subject.dtype.kind == "f":
        pools = tuple(map(_with_halves, pools))
    elif subject.scheme is None:
        pools = _widest(subject, rng, pools)
    further = [resize_sequence.LONG] * (subject.effort is Effort.RARE)
    further += [resize_sequence.LONGEST] * (subject.type == "float32" and op.name in _LONGEST)
    steps = resize_sequence.steps(subject.type, op.arity, _broadcast(subject), *further)
    return _build(subject, subject.scheme, steps, pools, rng, profile)


def _paths(subject: Subject, scheme: Scheme | None, rng: Rng, profile: Profile) -> BuiltCase:
    pools = _harmless(subject, rng, profile)
    if subject.main:  # under other parameters, other codes are valid
        pools = tuple(subject.draw(rng, profile, (40,), source) for source in subject.sources(scheme))
    if scheme and scheme is subject.schemes.get("fine_output"):  # all others would saturate
        pools = tuple(source.zero_point + np.resize([-5, -2, -1, 1, 3, 4], 40) for source in scheme.inputs)
    long = subject.variant.get(FUSED) == "RELU6" and subject.type in resize_sequence.MOST_OPTIMIZED
    return _build(
        subject,
        scheme,
        resize_sequence.paths(subject.op.arity, _broadcast(subject), long),
        pools,
        rng,
        profile,
    )


def _hazard(subject: Subject, kind: str, rng: Rng, profile: Profile) -> BuiltCase:
    """Sorting puts each of these hazards at an end of the values, where the short steps pick."""
    op, fmt = subject.op, profile.precision(subject.dtype)
    pools = []
    for harmless in _harmless(subject, rng, profile):
        count = harmless.size // 4
        if kind in HAZARDS:
            special = np.resize(HAZARDS[kind], count)
        elif op.arity == 1:
            (large,) = float_pools(subject, fmt)[kind]
            special = rng.choice(large[np.abs(large) < 2**20], count)  # further out, any sine passes
        else:  # no product of two overflows
            special = fmt.round(floats.typical(rng, (count,), fmt) * fmt.max**0.25)
        pools.append(np.append(harmless, special))
    steps = resize_sequence.paths(op.arity, _broadcast(subject), long=kind == "nan")
    return _build(subject, None, steps, tuple(pools), rng, profile)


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
