"""Cases about values: the whole range of a type, one hazard at a time, and each quantization scheme."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from harness.accuracy.formats import FLOAT32, FloatFormat
from harness.accuracy.profiles import STRICT, Profile
from harness.cases import Case, Rng, Sample, fixed, floats, integers, seeded
from harness.cases.case import option_label
from harness.cases.hazards import KINDS, ORDINARY, classify, tags_for
from harness.cases.quantization import Scheme
from harness.cases.sample import ANY_LENGTH, Lookup
from harness.cases.shared.elementwise.sampling import Effort
from harness.cases.shared.elementwise.subject import Feed, Subject
from harness.model import Array
from harness.model.graph import is_quantized
from harness.model.limits import limits_of
from harness.reference.shared.elementwise import exact_integers

_KINDS_WHEN_FUSED = (ORDINARY, "nan", "inf")
_KINDS_IN_OTHER_LAYOUTS = ("nan", "inf", "domain")
_Pool = Callable[[Rng, Profile], Feed]


def value_cases(subject: Subject) -> Iterator[Case]:
    if is_quantized(subject.type):
        for name, scheme in subject.schemes.items():
            yield subject.case(name, _quantized(subject, scheme))
    elif subject.dtype.kind == "f":
        yield from _float_cases(subject)
    else:
        for kind in _kinds_at_the_ends(subject):
            yield subject.case(kind, _of_kind(subject, kind, partial(_integers, subject, kind)))


def _take(pool: Feed, where: Array) -> Feed:
    if where.dtype == bool and where.ndim == 1:  # numpy gathers by indices several times faster
        where = np.flatnonzero(where)
    return tuple(values[where] for values in pool)


def _whole(subject: Subject, pool: _Pool, scheme: Scheme | None = None) -> Sample:
    """The first run has the pool as it is, and the second has it shuffled."""

    def fill(_: Sample, rng: Rng, profile: Profile) -> Lookup:
        table = pool(rng, profile)
        return subject.lookup(table, [np.arange(table[0].size), rng.permutation(table[0].size)])

    return replace(subject.sample([ANY_LENGTH] * subject.op.arity, scheme=scheme), joint_fill=fill)


def _scattered(subject: Subject, special: Feed, rng: Rng, profile: Profile) -> list[Feed]:
    """Puts them among harmless values, so that a fault elsewhere in the range does not fail this case too."""
    fillers = subject.feeds(rng, profile, 256)
    return [floats.scatter(rng, special, filler, run) for run, filler in enumerate(fillers)]


def _of_kind(subject: Subject, kind: str, pool: _Pool) -> Sample:
    if kind == ORDINARY:
        return _whole(subject, pool)

    def feeds(rng: Rng, profile: Profile) -> list[Feed]:
        runs = _scattered(subject, pool(rng, profile), rng, profile)
        if kind == "zero":  # also in whole blocks, which a kernel for sparse data skips
            runs.append(_take(runs[0], np.argsort(np.abs(runs[0][0]), kind="stable")))
        return runs

    return subject.drawn_together(subject.sample([ANY_LENGTH] * subject.op.arity), feeds).tagged(
        *tags_for(kind)
    )


def _float_cases(subject: Subject) -> Iterator[Case]:
    thorough = subject.main and subject.effort is not Effort.RARE
    for kind in (*float_kinds(subject), *subject.sampling.float_hazards):
        pool, layouts = partial(_floats, subject, kind), {}
        if not subject.fused or kind in _KINDS_WHEN_FUSED:
            yield subject.case(kind, _of_kind(subject, kind, pool))
        if subject.op.broadcasting and thorough and kind in _KINDS_IN_OTHER_LAYOUTS:
            layouts = {"broadcast_a": _along_rows(subject, pool, 0)} if subject.op.broadcasts_a else {}
            layouts |= {
                "broadcast_b": _along_rows(subject, pool, 1),
                "constant_b": _constant_b(subject, pool),
            }
        if subject.op.broadcasting and thorough and kind == "overflow":
            layouts = {"broadcast_b": _along_rows(subject, pool, 1)}
        for label, sample in layouts.items():
            yield subject.case(f"{kind}-{label}", sample.tagged(*tags_for(kind)))
    if subject.op.arity == 1:
        yield subject.case("edges", _whole(subject, partial(_edges, subject)))
    for value in subject.sampling.scalars if thorough else ():
        yield subject.case(option_label("constant_b", f"{value:.4g}"), with_scalar(subject, "b", value))


def with_scalar(subject: Subject, name: str, value: float) -> Sample:
    """Makes the named operand a constant scalar with this value."""
    return subject.sample([(3, 7, 11)] * 2).with_tensors(**{name: fixed(value, subject.type)})


def float_kinds(subject: Subject) -> list[str]:
    """The kinds of input that exist for this operator, found by trying a few values of each."""
    fmt = STRICT.precision(subject.dtype)
    operands = tuple(
        np.meshgrid(*[np.append(floats.landmarks(fmt), subject.sampling.landmarks)] * subject.op.arity)
    )
    with np.errstate(all="ignore"):
        found = classify(operands, subject.function(*operands), fmt)[subject.covers(operands, fmt)]
    return [KINDS[index] for index in np.unique(found)]


@lru_cache(maxsize=4)
def float_pools(subject: Subject, fmt: FloatFormat) -> dict[str, Feed]:
    """One large sample, divided among the cases so that each value is in exactly one."""
    kinds, rng = float_kinds(subject), seeded(subject.prefix)

    def kind_of(*operands: Array) -> Array:
        found = classify(operands, subject.function(*operands), fmt, kinds)
        kept = subject.covers(operands, fmt)
        if subject.sampling.huge_alone:
            is_huge = (np.isfinite(operands) & (np.abs(operands) > fmt.max / 16)).any(axis=0)
            kept = kept & (~is_huge | np.isin(found, [KINDS.index("huge"), KINDS.index("overflow")]))
        return np.where(kept, found, -1)

    pool = (floats.unary_pool(rng, fmt, kind_of),) if subject.op.arity == 1 else floats.binary_pool(rng, fmt)
    if subject.op.arity == 1 and fmt == FLOAT32 and not subject.lowered:
        pool = (np.concatenate([*pool, floats.strata(rng), np.full(16, np.nan)]),)
    if more := subject.sampling.float_pairs:
        pool = tuple(map(np.append, pool, map(fmt.round, more(rng))))
    if subject.dtype == np.float64:
        pool = tuple(floats.with_doubles(rng, values) for values in pool)
    if subject.op.arity == 2 or fmt == FLOAT32:  # otherwise it has every NaN already
        pool = tuple(floats.other_nans(rng, values) for values in pool)
    found = kind_of(*pool)
    pools = {kind: _take(pool, found == KINDS.index(kind)) for kind in kinds}
    for label, applies in subject.sampling.float_hazards.items():
        own = applies(*pools[ORDINARY])
        pools[label], pools[ORDINARY] = _take(pools[ORDINARY], own), _take(pools[ORDINARY], ~own)
    # Under fp16 a kind of float32 input may not exist: no half is large with a square that is not huge.
    return {kind: part if part[0].size else pools[ORDINARY] for kind, part in pools.items()}


def _floats(subject: Subject, kind: str, _: Rng, profile: Profile) -> Feed:
    fmt = profile.precision(subject.dtype)
    pool = float_pools(subject, fmt)[kind]
    if profile.strict or not subject.op.requires_of_floats:
        return pool
    # A backend may flush a subnormal divisor, and then rightly refuses it as a zero.
    return _take(pool, subject.covers(tuple(np.where(fmt.is_subnormal(x), 0, x) for x in pool), fmt))


def _along_rows(subject: Subject, pool: _Pool, side: int) -> Sample:
    """Broadcasts one operand of each pair along a row, which most backends give a kernel of its own."""
    widths = (19, 1) if side else (1, 19)

    def feeds(rng: Rng, profile: Profile) -> list[Feed]:
        pairs = pool(rng, profile)
        few = _take(pairs, rng.permutation(pairs[0].size)[:256])
        return [tuple(map(np.repeat, feed, widths)) for feed in _scattered(subject, few, rng, profile)]

    return subject.drawn_together(subject.sample([(-1, width) for width in widths]), feeds)


def _constant_b(subject: Subject, pool: _Pool) -> Sample:
    """Makes b a constant, which a backend may fold or invert at load."""

    def feeds(rng: Rng, profile: Profile) -> list[Feed]:
        a, b = _scattered(subject, pool(rng, profile), rng, profile)[0]
        # The second run moves values of a only between places where b is the same.
        order, moved = np.argsort(b, kind="stable"), np.empty_like(a)
        moved[order] = a[np.lexsort((rng.rand(b.size), b))]
        return [(a, b), (moved, b)]

    return subject.drawn_together(subject.sample([ANY_LENGTH] * 2, constant=[1]), feeds)


def _edges(subject: Subject, _: Rng, profile: Profile) -> Feed:
    fmt = profile.precision(subject.dtype)
    x = floats.edges(subject.sampling.edges, fmt)
    ordinary = classify((x,), subject.function(x), fmt) == KINDS.index(ORDINARY)
    return (x[ordinary & subject.covers((x,), fmt)],)


def defined(subject: Subject, pool: Feed, scheme: Scheme | None = None) -> Feed:
    centred = [
        x - (source.zero_point if source else 0)
        for x, source in zip(pool, subject.sources(scheme), strict=True)
    ]
    if subject.definition.positive:
        return _take(pool, centred[0] >= 0)
    return _take(pool, subject.op.requires[0](*centred)) if subject.op.requires else pool


def _kinds_at_the_ends(subject: Subject) -> list[str]:
    limits = limits_of(subject.dtype)
    ends = np.array([limits.min, -1 if limits.min else 1, limits.max], np.int64)
    extremes = defined(subject, tuple(np.meshgrid(*[ends] * subject.op.arity)))
    found = set() if subject.fused else set(integer_kinds(subject, extremes).ravel().tolist())
    return [ORDINARY, *sorted(found - {ORDINARY})]


def integer_kinds(subject: Subject, pool: Feed) -> Array:
    """Gives each element's kind. An overflow counts before a fused activation, which sees it wrapped."""
    limits = limits_of(subject.dtype)
    result = exact_integers(subject.definition, {}, subject.dtype, pool)
    kinds = np.where((result < limits.min) | (result > limits.max), "overflow", ORDINARY)
    for label, applies in subject.sampling.integer_hazards.items():
        kinds = np.where(applies(*pool, limits.bits), label, kinds)
    return kinds


def _integer_pool(subject: Subject, rng: Rng) -> Feed:
    pool = integers.pool(rng, subject.dtype, subject.op.arity)
    if subject.dtype.itemsize * subject.op.arity <= 2:  # that is all there is
        return pool
    return tuple(map(np.append, pool, integers.around_powers(subject.dtype, subject.op.arity)))


def _integers(subject: Subject, kind: str, rng: Rng, _: Profile) -> Feed:
    pool = _integer_pool(subject, rng)
    if more := subject.sampling.integer_pairs:
        pairs = (x.astype(subject.dtype) for x in more(rng, 8 * subject.dtype.itemsize))
        pool = tuple(map(np.append, pool, pairs))
    pool = defined(subject, pool)
    return _take(pool, integer_kinds(subject, pool) == kind)


def _quantized(subject: Subject, scheme: Scheme) -> Sample:
    def codes(rng: Rng, _: Profile) -> Feed:
        pool = defined(subject, _integer_pool(subject, rng), scheme)
        size = pool[0].size  # some come again, in a tail after whole vectors of any width
        pool = _take(pool, np.append(np.arange(size), rng.randint(size, size=(size | 63) - size)))
        return (pool[0], pool[1] >> 8) if subject.narrow_b else pool

    def away_from_zero(rng: Rng, profile: Profile) -> Feed:
        """At a pole a table may give anything, and in a coarse output no other result differs from 0."""
        pool = codes(rng, profile)
        return _take(pool, pool[0] != scheme.inputs[0].zero_point)

    def without_the_pole(sample: Sample) -> Sample:
        return replace(sample, joint_fill=_whole(subject, away_from_zero, scheme).joint_fill)

    return replace(_whole(subject, codes, scheme), fallbacks=(without_the_pole,))
