"""Cases about values: the whole range of a type, one hazard at a time, and each quantization scheme."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from harness.accuracy.formats import FLOAT32, FloatFormat
from harness.accuracy.profiles import STRICT, Profile
from harness.cases import BuiltCase, Case, Rng, floats, integers, seeded, without_blind_spots
from harness.cases.building import option_label
from harness.cases.hazards import KINDS, ORDINARY, classify
from harness.cases.quantization import Scheme
from harness.cases.shared.elementwise.sampling import Effort
from harness.cases.shared.elementwise.subject import Feed, Subject
from harness.model import Array
from harness.model.graph import is_quantized
from harness.model.limits import limits_of
from harness.reference.shared.elementwise import exact_integers

_KINDS_WHEN_FUSED = (ORDINARY, "nan", "inf")
_KINDS_IN_OTHER_LAYOUTS = ("nan", "inf", "domain")


def value_cases(subject: Subject) -> Iterator[Case]:
    if is_quantized(subject.type):
        for name, scheme in subject.schemes.items():
            yield subject.case(name, partial(_quantized, subject, scheme))
    elif subject.dtype.kind == "f":
        yield from _float_cases(subject)
    else:
        for topic in _integer_topics(subject):
            yield subject.case(topic, partial(_integer, subject, topic))


def _take(pool: Feed, where: Array) -> Feed:
    if where.dtype == bool and where.ndim == 1:  # numpy gathers by indices several times faster
        where = np.flatnonzero(where)
    return tuple(values[where] for values in pool)


def _whole(
    subject: Subject, rng: Rng, profile: Profile, pool: Feed, scheme: Scheme | None = None
) -> BuiltCase:
    """The pool as it is, then shuffled."""
    built = subject.build([pool], profile, scheme)
    (first,) = built.runs
    return BuiltCase(built.graph, (first, first.take(rng.permutation(pool[0].size))))


def _scattered(subject: Subject, rng: Rng, profile: Profile, special: Feed) -> list[Feed]:
    """Among harmless values, so that a fault elsewhere in the range does not fail this case too."""
    fillers = subject.feeds(rng, profile, [(256,)] * subject.op.arity)
    return [floats.scatter(rng, special, filler, run) for run, filler in enumerate(fillers)]


def _float_cases(subject: Subject) -> Iterator[Case]:
    thorough = subject.main and subject.effort is not Effort.RARE
    for kind in (*float_kinds(subject), *subject.sampling.float_hazards):
        if not subject.fused or kind in _KINDS_WHEN_FUSED:
            yield subject.case(kind, partial(_float, subject, kind))
        if subject.op.broadcasting and thorough and kind in _KINDS_IN_OTHER_LAYOUTS:
            for side, name in list(enumerate("ab"))[not subject.op.broadcasts_a :]:
                yield subject.case(f"{kind}-broadcast_{name}", partial(_float_broadcast, subject, kind, side))
            yield subject.case(f"{kind}-constant_b", partial(_float_constant, subject, kind))
        if subject.op.broadcasting and thorough and kind == "overflow":
            yield subject.case("overflow-broadcast_b", partial(_float_broadcast, subject, kind, 1))
    if subject.op.arity == 1:
        yield subject.case("edges", partial(_edges, subject))
    for value in subject.sampling.scalars if thorough else ():
        yield subject.case(option_label("constant_b", f"{value:.4g}"), partial(_float_scalar, subject, value))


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
    for topic, applies in subject.sampling.float_hazards.items():
        own = applies(*pools[ORDINARY])
        pools[topic], pools[ORDINARY] = _take(pools[ORDINARY], own), _take(pools[ORDINARY], ~own)
    # Under fp16 a kind of float32 input may not exist: no half is large with a square that is not huge.
    return {kind: part if part[0].size else pools[ORDINARY] for kind, part in pools.items()}


def _float(subject: Subject, kind: str, rng: Rng, profile: Profile) -> BuiltCase:
    pool = float_pools(subject, profile.precision(subject.dtype))[kind]
    if kind == ORDINARY:
        return _whole(subject, rng, profile, pool)
    feeds = _scattered(subject, rng, profile, pool)
    if kind == "zero":  # also in whole blocks, which a kernel for sparse data skips
        order = np.argsort(np.abs(feeds[0][0]), kind="stable")
        feeds.append(_take(feeds[0], order))
    return subject.build(feeds, profile, None)


def _float_broadcast(subject: Subject, kind: str, side: int, rng: Rng, profile: Profile) -> BuiltCase:
    """The same pairs with one operand broadcast along rows, which most backends give a kernel of its own."""
    pool = float_pools(subject, profile.precision(subject.dtype))[kind]
    few = _take(pool, rng.permutation(pool[0].size)[:256])
    feeds = [
        tuple(np.repeat(x[:, None], 1 if i == side else 19, axis=1) for i, x in enumerate(feed))
        for feed in _scattered(subject, rng, profile, few)
    ]
    return subject.build(feeds, profile, None)


def _float_constant(subject: Subject, kind: str, rng: Rng, profile: Profile) -> BuiltCase:
    """The same pairs with b a constant, which a backend may fold or invert at load."""
    a, b = _scattered(subject, rng, profile, float_pools(subject, profile.precision(subject.dtype))[kind])[0]
    # The second run moves values of a only between places where b is the same.
    order, moved = np.argsort(b, kind="stable"), np.empty_like(a)
    moved[order] = a[np.lexsort((rng.rand(b.size), b))]
    return subject.build([(a, b), (moved, b)], profile, None, constant=[1])


def _float_scalar(subject: Subject, value: float, rng: Rng, profile: Profile) -> BuiltCase:
    b = profile.precision(subject.dtype).round(np.array(value))
    feeds = [(a, b) for a, _ in subject.feeds(rng, profile, [(3, 7, 11), ()])]
    return subject.build(feeds, profile, None, constant=[1])


def _edges(subject: Subject, rng: Rng, profile: Profile) -> BuiltCase:
    fmt = profile.precision(subject.dtype)
    x = floats.edges(subject.sampling.edges, fmt)
    ordinary = classify((x,), subject.function(x), fmt) == KINDS.index(ORDINARY)
    return _whole(subject, rng, profile, (x[ordinary & subject.covers((x,), fmt)],))


def defined(subject: Subject, pool: Feed, scheme: Scheme | None = None) -> Feed:
    centred = [
        x - (source.zero_point if source else 0)
        for x, source in zip(pool, subject.sources(scheme), strict=True)
    ]
    if subject.definition.positive:
        return _take(pool, centred[0] >= 0)
    return _take(pool, subject.op.requires[0](*centred)) if subject.op.requires else pool


def _integer_topics(subject: Subject) -> list[str]:
    limits = limits_of(subject.dtype)
    ends = np.array([limits.min, -1 if limits.min else 1, limits.max], np.int64)
    extremes = defined(subject, tuple(np.meshgrid(*[ends] * subject.op.arity)))
    found = set() if subject.fused else set(integer_kinds(subject, extremes).ravel().tolist())
    return [ORDINARY, *sorted(found - {ORDINARY})]


def integer_kinds(subject: Subject, pool: Feed) -> Array:
    """Each element's topic. An overflow is one before any fused activation, which would see it wrapped."""
    limits = limits_of(subject.dtype)
    result = exact_integers(subject.definition, {}, subject.dtype, pool)
    kinds = np.where((result < limits.min) | (result > limits.max), "overflow", ORDINARY)
    for topic, applies in subject.sampling.integer_hazards.items():
        kinds = np.where(applies(*pool, limits.bits), topic, kinds)
    return kinds


def _integer_pool(subject: Subject, rng: Rng) -> Feed:
    pool = integers.pool(rng, subject.dtype, subject.op.arity)
    if subject.dtype.itemsize * subject.op.arity <= 2:  # that is all there is
        return pool
    return tuple(map(np.append, pool, integers.around_powers(subject.dtype, subject.op.arity)))


def _integer(subject: Subject, topic: str, rng: Rng, profile: Profile) -> BuiltCase:
    pool = _integer_pool(subject, rng)
    if more := subject.sampling.integer_pairs:
        pairs = (x.astype(subject.dtype) for x in more(rng, 8 * subject.dtype.itemsize))
        pool = tuple(map(np.append, pool, pairs))
    pool = defined(subject, pool)
    chosen = _take(pool, integer_kinds(subject, pool) == topic)
    if topic == ORDINARY:
        return _whole(subject, rng, profile, chosen)
    return subject.build(_scattered(subject, rng, profile, chosen), profile, None)


def _quantized(subject: Subject, scheme: Scheme, rng: Rng, profile: Profile) -> BuiltCase:
    pool = defined(subject, _integer_pool(subject, rng), scheme)
    size = pool[0].size  # some come again, in a tail after whole vectors of any width
    pool = _take(pool, np.append(np.arange(size), rng.randint(size, size=(size | 63) - size)))
    if subject.narrow_b:
        pool = pool[0], pool[1] >> 8

    def candidates() -> Iterator[BuiltCase]:
        yield _whole(subject, rng, profile, pool, scheme)
        # At a pole a table may give anything, and in a coarse output no other result differs from 0.
        yield _whole(subject, rng, profile, _take(pool, pool[0] != scheme.inputs[0].zero_point), scheme)

    return without_blind_spots(candidates())
