"""A few patterns that match some case names and none of the others."""

import glob
import heapq
import re
from collections.abc import Iterable, Iterator

_Pieces = tuple[str, ...]  # the literal parts of a pattern; a * stands between each two


def compact(wanted: Iterable[str], others: Iterable[str]) -> list[str]:
    """Greedy: the pattern that takes the most of the remaining names, and among equals the most literal."""
    left = set(wanted)
    heads = tuple({f"{name.partition('-')[0]}-" for name in left})  # every pattern starts with one of these
    forbidden = {pieces for name in others if name.startswith(heads) for pieces in _matching(name)}
    takes: dict[_Pieces, set[str]] = {}
    for name in left:
        for pieces in set(_matching(name)) - forbidden:
            takes.setdefault(pieces, set()).add(name)
    shared = (pieces for pieces, names in takes.items() if len(names) > 1)
    ranked = sorted(shared, key=lambda pieces: (len("".join(pieces)), -len(pieces), pieces), reverse=True)
    # A pattern only loses names, so the first in the queue is the best once its count is up to date.
    queue, chosen = sorted((-len(takes[pieces]), rank) for rank, pieces in enumerate(ranked)), []
    while queue:
        count, rank = heapq.heappop(queue)
        names = takes[ranked[rank]] = takes[ranked[rank]] & left
        if len(names) == -count:
            chosen.append(ranked[rank])
            left -= names
        elif len(names) > 1:
            heapq.heappush(queue, (-len(names), rank))
    return sorted("*".join(map(glob.escape, pieces)) for pieces in [*chosen, *((name,) for name in left)])


def _matching(name: str) -> Iterator[_Pieces]:
    """All patterns of the forms `head*`, `head*tail` and `head*-field-*` that match the name.

    A head ends with a separator or inside the type, as in `ADD-float*`, and a tail starts with a separator.
    So one of these patterns matches another name only if that name yields it too.
    """
    op, _, rest = name.partition("-")
    in_type = range(len(op) + 1, len(op) + 2 + len(rest.partition("-")[0]))
    cuts = [match.start() for match in re.finditer("[-_]", name) if match.start() > len(op)]
    fields = [(match.start(), match[1]) for match in re.finditer("(?=(-[^-]*-))", name)]
    for end in {*in_type, *(cut + 1 for cut in cuts)}:
        head = name[:end]
        yield head, ""
        yield from ((head, name[cut:]) for cut in cuts if cut >= end)
        yield from ((head, field, "") for start, field in fields if start >= end)
