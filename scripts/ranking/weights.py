"""Says how likely a fault is in each scope."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from harness.ops.record import OPERATORS
from ranking.conditions import Kind
from ranking.sites import Family, Scope
from ranking.triggers import Sites

# For each family: its share of all faults, and the power of its number of cases by which a subject counts.
FAMILIES = {
    Family.KERNEL: (0.42, 0.6),
    Family.FAST_PATH: (0.05, 1),
    Family.HAZARD: (0.05, 0.6),
    Family.PURPOSE: (0.22, 1),
    Family.TWINS: (0.04, 1),
    Family.NEIGHBOURS: (0.02, 0.5),
    Family.PAIR: (0.08, 0.5),
    Family.PATTERN: (0.09, 0.5),
    Family.RUNTIME: (0.03, 0),
}
TYPES = {"float32": 1, "qint8": 0.7, "int32": 0.25, "quint8": 0.2, "qint16": 0.2, "float16": 0.2}
OTHER_TYPE = 0.03
IN_REAL_NETWORKS = 2  # the factor for an operator that the blocks hold


def _weights(scopes: Mapping[Scope, Sites], names: Sequence[str]) -> dict[Scope, float]:
    """More can go wrong with more cases and options, and more is noticed in what real networks hold."""
    sizes, types = Counter[tuple[Family, str]](), Counter[tuple[Family, str]]()
    options, real = defaultdict(set), set()
    for (family, subject, type_name), sites in scopes.items():
        written = [names[case] for case in set(sites.cases) if "-generated_" not in names[case]]
        if family == Family.KERNEL:
            written = [name for name in written if name.startswith(f"{subject}-")]
            varied = sites.varied()
            options[family, subject] |= {*varied.get(Kind.OPTION, ()), *varied.get(Kind.OPERAND, ())}
        if family == Family.PAIR and any("-block_" in name for name in written):
            real.update(subject.split())
        sizes[family, subject] += len(written) + 0.1
        types[family, subject] += TYPES.get(type_name, OTHER_TYPE)
    weights, totals = {}, Counter[Family]()
    for scope in scopes:
        key = scope.family, scope.subject
        size = (sizes[key] * (len(options[key]) + 1)) ** FAMILIES[scope.family][1]
        share = TYPES.get(scope.type, OTHER_TYPE) / types[key]
        weights[scope] = size * share * (IN_REAL_NETWORKS if scope.subject in real else 1)
        totals[scope.family] += weights[scope]
    return {scope: each / totals[scope.family] * FAMILIES[scope.family][0] for scope, each in weights.items()}


def _related(name: str) -> str:
    """Names the operators that tend to share code with this one."""
    if operator := OPERATORS.get(name):
        return f"{type(operator).__name__} {operator.arity if operator.elementwise else ''}"
    return name


def weighted_sites(
    scopes: Mapping[Scope, Sites], names: Sequence[str]
) -> Iterator[tuple[Scope, Sites, float]]:
    """A fault is as likely to be in one operator and type as in all its types, or in related operators too.

    The weights add up to 1. `names` are those of the cases.
    """
    weights, members = _weights(scopes, names), defaultdict[Scope, Counter[Scope]](Counter)
    for scope in scopes:
        related = " ".join(map(_related, scope.subject.split()))
        for wider in (scope, scope._replace(type=""), scope._replace(subject=related)):
            members[wider][scope] += weights[scope] / 3
    for wider, own in members.items():
        yield wider, Sites.joined(scopes[scope] for scope in own), own.total()
