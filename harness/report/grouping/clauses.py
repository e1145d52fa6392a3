"""The parts of a condition, what each costs to believe, and their plain words."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, TypeAlias

from harness.ops.record import FUSED
from harness.report.grouping.traits import WINDOW
from harness.runner.features import SOURCES, TAGS, Value
from harness.runner.support.limits import shown
from harness.runner.wording import listed

IS, IS_NOT, AT_LEAST, AT_MOST = "=", "!=", ">=", "<="
TAGGED, BESIDE, ALONE = "tagged", "beside", "alone"  # these are about the case, and the others about a node
SIZES = ("dimension", "channels", "batch", "elements")


class Clause(NamedTuple):
    relation: str
    feature: str = ""  # for BESIDE, another operator
    value: Value = ""
    tags: tuple[str, ...] = ()  # for TAGGED: the case has one of these


Rule: TypeAlias = tuple[Clause, ...]  # a case meets it if one of its nodes meets every clause

_OPERAND = re.compile(r"(weights|bias|input\d+)(?:_(type|rank|value))?")
_ORDINALS = ("first", "second", "third", "fourth")
_SOURCES = dict(
    zip(SOURCES, ("non-constant", "constant", "constant-derived", "sparse", "variable", "no"), strict=True)
)
_FLAGS = {  # the words for true and for false
    "broadcast": ("broadcasting", "no broadcasting"),
    "repeated_input": ("one tensor as two inputs", "distinct inputs"),
    "rescales": (
        "an output that is quantized unlike the input",
        "an output that is quantized like the input",
    ),
    **{
        f"{name}_differs": (f"a {noun} that differs by axis", f"the same {noun} on both axes")
        for name in WINDOW
        for noun in [name.replace("_", " ")]
    },
}
_QUANTITIES = {
    "rank": "rank {}",
    "output_rank": "an output of rank {}",
    "elements": "a tensor of {} elements",
    "dimension": "a longest axis of {}",
    "batch": "a first axis of {}",
    "channels": "a last axis of {}",
    "inputs": "an input count of {}",
    "output_type": "{} output",
    **{name: f"a {name.replace('_', ' ')} of {{}}" for name in WINDOW},
}


@cache
def cost(clause: Clause) -> float:
    """The evidence that it takes, in nats. Of two clauses that fit as well, the likelier cause is cheaper."""
    relation, feature = clause[:2]
    if relation in (TAGGED, ALONE, BESIDE):
        return {TAGGED: 3.0, ALONE: 3.5, BESIDE: 4.5}[relation]
    if feature in SIZES:
        return 4.5 + SIZES.index(feature) / 10 + 2 * (feature == "elements") + 2 * (relation == AT_MOST)
    if feature in ("rank", "broadcast", "repeated_input", FUSED, *WINDOW):
        return 2.8 + (relation != IS) / 10
    operand = _OPERAND.fullmatch(feature)
    indirect = feature in ("inputs", "output_rank", "rescales") or (
        operand and operand[2] in ("rank", "value")
    )
    return (4.0 if indirect else 3.2) + (relation != IS) / 10


def is_indirect(clause: Clause) -> bool:
    """Whether it also follows from other causes, so that it must leave hardly a pass to be named.

    Any fault shows more often among more elements, and in no graph if none meets its real condition.
    """
    return clause.relation == ALONE or clause.feature == "elements"


def rule_words(rule: Rule) -> str:
    """Gives "with non-constant qint8 weights and rank 3", or nothing for the empty rule."""
    operands: dict[str, list[Clause]] = {}
    phrases = []
    for clause in sorted(rule, key=lambda clause: (clause.relation != TAGGED, clause.feature)):
        if clause.relation != BESIDE and (found := _OPERAND.fullmatch(clause.feature)):
            operands.setdefault(found[1], []).append(clause)
        else:
            phrases.append(_phrase(clause))
    phrases += (" ".join(_operand_words(name, own)) for name, own in operands.items())
    return f"with {listed(phrases)}" if phrases else ""


def _amount(clause: Clause) -> str:
    text = f"{clause.value:,}" if type(clause.value) is int else shown(clause.value)
    if clause.relation == IS_NOT:
        return f"other than {text}"
    return text + {AT_LEAST: " or more", AT_MOST: " or less"}.get(clause.relation, "")


def _phrase(clause: Clause) -> str:
    relation, feature, value, tags = clause
    if relation == TAGGED:
        return re.sub(
            r" values(?=(,| or) \w+ values)", "", listed([TAGS.get(tag, tag) for tag in tags], "or")
        )
    if relation in (BESIDE, ALONE):
        return f"{feature or 'no other operator'} in the graph"
    if isinstance(value, bool):
        return _FLAGS.get(feature, (f"{feature}=true", f"{feature}=false"))[not value]
    if feature == FUSED:
        if value == "NONE":
            return "no fused activation" if relation == IS else "a fused activation"
        return f"a fused {value}"
    if feature == "quantization":
        return f"{str(value).replace('_', '-')} quantization"
    if (feature, relation, value) == ("rank", IS, 0):
        return "scalars"
    if feature in _QUANTITIES:
        return _QUANTITIES[feature].format(_amount(clause))
    return f"{feature}={shown(value)}" if relation == IS else f"{feature} {_amount(clause)}"


def _operand_words(name: str, clauses: list[Clause]) -> Iterator[str]:
    about = {clause.feature.removeprefix(name): clause for clause in clauses}
    source = about.get("")
    if source and source.relation == IS and source.value == "absent":
        yield "no"
        source = None
    elif name != "weights":
        yield "an" if not source and "_type" in about and str(about["_type"].value)[0] == "i" else "a"
    if source and source.relation == IS:
        yield _SOURCES.get(str(source.value), str(source.value))
    if "_type" in about:
        yield str(about["_type"].value)
    if name.startswith("input"):
        position = int(name.removeprefix("input"))
        name = f"{_ORDINALS[position]} input" if position < len(_ORDINALS) else f"tensor at input {position}"
    yield name
    for clause in clauses:
        if clause.feature.endswith(("_rank", "_value")):
            yield f"of {clause.feature.rpartition('_')[2]} {_amount(clause)}"
