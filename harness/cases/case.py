"""A case is a sample with a permanent name, from which its values are seeded.

A name is `OPERATOR-type[-form][-option]-label`, as in `RELU6-float32-nan` or
`ADD-qint8-fused_RELU-limits_inside`. A q marks a quantized type. The form is `custom` or `lowered`, for an
operator that TFLite lacks. Names are the same on every backend and profile, and are kept in later releases.
`fixtures/case_names.txt` lists them all. Data is seeded from the name, so order, selection and workers do not
change it.

For most operators, options and shapes are *factors*, and the cases are rows in which every two values of any
two factors meet. The name lists the row, as in `stride_2x3-padding_SAME`. An operand that is `fed` is an
input of the model, and not a constant.

Every case runs at least twice in one session, with new values in every input, but for those labelled
`repeated_inputs`. Cases with fewer than four elements run up to eight times.

`--depth thorough` adds a random row for each row of factors, and new data for half of the other cases. Their
names end in `-seed_N`, and `--case` reruns one from that name alone.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases.build import build, graph_of
from harness.cases.built import BuiltCase
from harness.cases.rng import Rng, lot, seeded
from harness.cases.sample import Sample
from harness.cases.tags import Tag
from harness.model import read_model
from harness.model.graph import dtype_of, name_of

_MOST_DRAWS = 8


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    sample: Sample
    # For a case from a table of factors: makes another, of a combination chosen at random.
    sibling: "Callable[[Rng], Case] | None" = None

    @cached_property
    def op(self) -> str:
        return self.sample.op

    @cached_property
    def type(self) -> str:
        return self.sample.type

    @property
    def dtype(self) -> str:
        return name_of(dtype_of(self.type))

    @cached_property
    def ops(self) -> frozenset[str]:
        """Its own operator, and all that its model holds, in subgraphs and lowered forms too.

        A composite also counts under its name.
        """
        sample = self.sample
        found = {sample.op, *(node.op for node in sample.nodes)}
        found.update(n.options.get("name", n.op) for n in sample.nodes if n.op == "STABLEHLO_COMPOSITE")
        graphs = list(sample.subgraphs.values())
        if sample.model:
            graphs.append(read_model(sample.model))
        elif any(node.lowered for node in sample.nodes):
            graphs.append(graph_of(sample))
        return frozenset(found.union(node.op for graph in graphs for node in graph.nodes))

    @property
    def has_large_count(self) -> bool:
        return Tag.LARGE_COUNT in self.sample.hazards

    @property
    def is_thorough_only(self) -> bool:
        return bool(self.sample.unusual) or self.has_large_count

    def variation(self, seed: int) -> "Case | None":
        """Gives another combination of its table's factors, or else new data for half of the small cases."""
        label = f"{self.name}-seed_{seed}"
        if self.sibling:
            other = self.sibling(seeded(f"sibling of {label}"))
            return replace(other, name=f"{other.name}-seed_{seed}")
        return replace(self, name=label) if lot(label) % 2 and not self.has_large_count else None

    def build(self, profile: Profile) -> BuiltCase:
        """Draws again where the values happen to hide a gross error, such as a lone result next to 0.

        If every draw does, the first one is kept.
        """
        rng, blind = seeded(self.name), []
        with np.errstate(all="ignore"):
            for change in (None, *self.sample.fallbacks) * _MOST_DRAWS:
                built = build(change(self.sample) if change else self.sample, rng, profile)
                if not built.blind_spots:
                    return built
                blind.append(built)
        return blind[0]


def name_for(op: str, type_name: str, *words: str) -> str:
    """Joins the words of a case's name, and leaves out those that are empty."""
    return "-".join(filter(None, (op, type_name, *words)))


def case_of(label: str, sample: Sample) -> Case:
    """Names the sample `OPERATOR-type-label`."""
    return Case(name_for(sample.op, sample.type, label), sample)


def named(samples: Mapping[str, Sample], prefix: str = "") -> Iterator[Case]:
    """Makes a case of each sample, with its key for a label."""
    return (Case(name_for(each.op, each.type, prefix, label), each) for label, each in samples.items())


def form_label(lowered: bool) -> str:
    """Names the two forms of an operator that TFLite lacks."""
    return "lowered" if lowered else "custom"


def option_label(name: str, value: Any) -> str:
    if value is True:
        return name
    return f"{name.replace('fused_activation_function', 'fused')}_{value}".replace("-", "minus")


def value_label(value: Any) -> str:
    if isinstance(value, tuple):
        nested = any(isinstance(each, tuple) for each in value)
        return ("_" if nested else "x").join(map(value_label, value)) or "none"
    return "none" if value is None else str(value).replace("+", "")
