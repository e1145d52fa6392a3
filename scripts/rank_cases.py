"""Chooses the quick cases and the order of a run, and writes harness/cases/ranking.txt. It takes minutes.

A fault is in some *scope*, such as the int8 kernel of CONV_2D, and shows when up to four *conditions* hold
together, such as a stride of 2 and an odd width. This script builds every default case and lists the
conditions that it meets. It draws two million such *triggers*, and then takes one case after another: always
the one that meets the most of those still missed, for what it costs to compile. It runs no backend and no
mutant. The weights in `ranking/` say which scopes and conditions are likely.
"""

import gc
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ranking.cover import ranked
from ranking.sites import Scope, sites
from ranking.triggers import Sites, triggers
from ranking.weights import weighted_sites

from harness.accuracy.profiles import STANDARD
from harness.cases import BuiltCase, Case
from harness.cases.depth import RANKING
from harness.cases.suite import all_cases

QUICK_MODELS, RANKED_CASES = 2500, 10_000
USUAL_TYPES = ("float32", "qint8")
PROTOCOL = re.compile(r"-(session-\w+|twin_models-\w+?_of_)")  # or how two models differ in a tensor


def cost_of(built: BuiltCase) -> float:
    """In models of one small node. Further nodes must be compiled too, and data sent to a device."""
    arrays = [x for run in built.all_runs for x in (*run.inputs, *run.expected)]
    arrays += [x.data for each in built.sessions for x in each.graph.tensors if x.data is not None]
    size = sum(math.prod(x.shape) * x.dtype.itemsize for x in arrays)
    return sum(0.9 + 0.1 * len(session.graph.nodes) for session in built.sessions) + size / 2e6


def groups_of(case: Case) -> list[object]:
    """The quick depth has a case of each such group, however little it adds."""
    usual = [(case.op, case.type)] if case.type in USUAL_TYPES else []
    return [case.op, case.type, *usual, *case.sample.tags, *PROTOCOL.findall(case.name)]


def quick_among(order: Sequence[Case], models: dict[Case, int]) -> list[Case]:
    best = {group: case for case in reversed(order) for group in groups_of(case)}
    chosen = set(best.values())
    left = QUICK_MODELS - sum(models[case] for case in chosen)
    for case in order:
        if case not in chosen and models[case] <= left:
            chosen.add(case)
            left -= models[case]
    return [case for case in order if case in chosen]


def lines(cases: Iterable[Case]) -> str:
    return "".join(f"{case.name}\n" for case in cases)


def main() -> None:
    cases, scopes, costs, models = all_cases(), defaultdict[Scope, Sites](Sites), [], {}
    gc.freeze()
    for number, case in enumerate(cases):
        built = case.build(STANDARD)
        costs.append(cost_of(built))
        models[case] = len(built.sessions)
        for site in sites(case, built):
            scopes[site.scope].add(number, site)
    weighted = weighted_sites(scopes, [case.name for case in cases])
    order = [cases[number] for number in ranked([t for each in weighted for t in triggers(*each)], costs)]
    quick = dict.fromkeys(quick_among(order, models))
    following = [case for case in order if case not in quick][: RANKED_CASES - len(quick)]
    RANKING.write_text(f"{lines(quick)}\n{lines(following)}", encoding="utf-8")


if __name__ == "__main__":
    main()
