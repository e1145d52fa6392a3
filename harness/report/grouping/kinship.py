"""Joins the causes that seem to be one fault: in several types of one operator, and in several operators."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache

from harness.ops import OPERATORS
from harness.ops.record import Operator
from harness.report.grouping.causes import FEWEST_ALIKE, Cause
from harness.report.grouping.clauses import Rule
from harness.report.grouping.search import entropy
from harness.report.grouping.symptoms import NOT_BIT_EXACT, has_wrong_numbers, symptom
from harness.report.grouping.traits import special_tags, type_of

_SMALL_FAMILY = 8  # operators. Those of a larger one have less in common
_MANY = 4  # so many operators of a large family hardly fail alike by chance
_MANY_FAMILIES = 5  # nor do so many families give one message
_WIDESPREAD = 20  # nor do so many operators, or a third of those judged, get numbers wrong alike
_BEYOND_CHANCE = 8.0  # nats


def join(causes: Sequence[Cause], judged: int) -> Iterator[list[Cause]]:
    """Each cause is in exactly one of the lists. `judged` counts the operators that were judged."""
    yield from _by(lambda cause: cause.manner, (cause for cause in causes if not cause.is_blamed))
    for same in _by(lambda cause: cause.manner, (cause for cause in causes if cause.is_blamed)):
        whole = [
            alike[0].joined(alike[1:])
            for own in _by(lambda cause: cause.table.op, same)
            for alike in _clusters(own, _agree)
        ]
        if scattered := _scattered(whole, judged):
            yield scattered
        for alike in _clusters((each for each in whole if each not in scattered), _agree):
            families = _by(lambda cause: _family(cause.table.op), alike)
            if _is_widespread(alike, len(families), judged):
                yield alike
            else:
                yield from (kin for family in families for kin in _within_family(family))


def _by(key: Callable[[Cause], Hashable], causes: Iterable[Cause]) -> list[list[Cause]]:
    found: dict[Hashable, list[Cause]] = {}
    for cause in causes:
        found.setdefault(key(cause), []).append(cause)
    return list(found.values())


def _clusters(causes: Iterable[Cause], agree: Callable[[Cause, Cause], bool]) -> list[list[Cause]]:
    """Each cause joins the first cluster with whose largest cause it agrees."""
    found: list[list[Cause]] = []
    for cause in sorted(causes, key=lambda cause: (-len(cause.cases), cause.table.op)):
        if own := next((each for each in found if agree(each[0], cause)), None):
            own.append(cause)
        else:
            found.append([cause])
    return found


def _agree(first: Cause, second: Cause) -> bool:
    """Whether their conditions are much the same."""
    if first.manner == NOT_BIT_EXACT:  # the rounding decides, and no feature of a node
        return True
    if first.hazards or second.hazards:
        return bool(first.hazards & second.hazards)
    if not first.rule and not second.rule:
        return first.table is second.table or (first.rate == 1) == (second.rate == 1)
    return _serves(first.rule, second) or _serves(second.rule, first)


def _serves(rule: Rule, cause: Cause) -> bool:
    """Whether another cause's rule describes this one about as well as its own does."""
    evidence = cause.own_evidence
    if evidence.meeting(rule) & evidence.wrong != evidence.wrong:
        return False
    return evidence.passes(rule) <= 2 * evidence.passes(cause.rule) + len(cause.cases) // 4


def _is_vague(cause: Cause) -> bool:
    """Whether it shows now and then, in no pattern. That is little for two causes to have in common."""
    return not cause.rule and cause.rate < 1


def _scattered(causes: Sequence[Cause], judged: int) -> list[Cause]:
    """Finds failures that many operators have at one rate. Some of them meet a condition by chance."""
    vague = [cause for cause in causes if _is_vague(cause) and len(cause.cases) >= FEWEST_ALIKE]
    wrong, right = sum(len(each.cases) for each in vague), sum(each.own_evidence.passes(()) for each in vague)

    def is_chance(cause: Cause) -> bool:
        theirs = len(cause.cases), cause.own_evidence.passes(cause.rule)
        gain = entropy(wrong + theirs[0], right + theirs[1]) - entropy(wrong, right) - entropy(*theirs)
        return gain < _BEYOND_CHANCE

    if not _are_many(list(filter(is_chance, vague)), judged):
        return []
    return [cause for cause in causes if _is_vague(cause) or is_chance(cause)]


def _are_many(causes: Sequence[Cause], judged: int) -> bool:
    return len({cause.table.op for cause in causes}) >= max(_MANY, min(_WIDESPREAD, judged / 3))


def _is_widespread(causes: Sequence[Cause], families: int, judged: int) -> bool:
    """Whether the fault seems to lie in what all operators share, such as the compiler or the memory."""
    if causes[0].manner == NOT_BIT_EXACT:
        return True
    if families >= _MANY_FAMILIES and not has_wrong_numbers(causes[0].members[0]):
        return True
    return not _is_vague(causes[0]) and _are_many(causes, judged)


@cache
def _family(op: str) -> str:
    """Operators whose records share a class do the same kind of work, and tend to share their code."""
    if op not in OPERATORS:
        return op
    modules = [kind.__module__ for kind in type(OPERATORS[op]).__mro__ if kind not in Operator.__mro__]
    is_alone = sum(type(each).__module__ == modules[0] for each in OPERATORS.values()) == 1
    return modules[-1] if is_alone else modules[0]


@cache
def _family_sizes() -> Counter[str]:
    return Counter(map(_family, OPERATORS))


def _within_family(causes: list[Cause]) -> Iterator[list[Cause]]:
    """A few operators of a large family must fail in just the same cases to count as one fault."""
    size = _family_sizes()[_family(causes[0].table.op)]
    if size <= _SMALL_FAMILY:
        for alike in _clusters(causes, _agree):
            yield from _by(id, alike) if all(map(_is_vague, alike)) and len(alike) <= size / 2 else [alike]
        return
    for alike in _clusters(causes, lambda a, b: _agree(a, b) and not _spares(a, b) and not _spares(b, a)):
        yield from [alike] if len({cause.table.op for cause in alike}) >= _MANY else _by(_fingerprint, alike)


def _spares(cause: Cause, other: Cause) -> bool:
    """Whether it shows without fail in its own types, and yet not in one in which the other does."""
    elsewhere = cause.own_evidence._replace(types=other.types - cause.types)
    return cause.rate == 1 and elsewhere.passes(cause.rule) > 0


def _fingerprint(cause: Cause) -> Hashable:
    return frozenset((type_of(result), special_tags(result), symptom(result)) for result in cause.members)
