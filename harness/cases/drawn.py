"""Lists the twins and the session protocols, whose models are drawn from the samplers when they are built.

Only a search can tell which twins an operator has. `scripts/list_drawn_cases.py` keeps them in `drawn.txt`.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from harness.accuracy.profiles import BF16, FP16, Profile
from harness.cases import twins
from harness.cases.built import BuiltCase
from harness.cases.case import Case, form_label, name_for
from harness.cases.depth import without_seed
from harness.cases.drawing import FillRepeats
from harness.cases.pinned import Attempt, Unsuitable, tags_of
from harness.cases.protocols import PROTOCOLS
from harness.cases.rng import seeded
from harness.cases.sample import NodeSpec, Sample
from harness.errors import InvalidInput, InvalidModel, LeftOut, Unsupported
from harness.ops.builder import LOWERINGS
from harness.ops.record import OPERATORS

LIST = Path(__file__).with_name(
    "drawn.txt"
)  # on each line an operator, a type, and protocols and differences
_FORMS = {"twin_nodes": twins.as_nodes, "twin_models": twins.as_models}
_MOST_ATTEMPTS = 2000
# Twins may agree after so many attempts. Some, as GELU's two forms, differ by less than 16 bits can tell.
_ENOUGH = {FP16: 200, BF16: 40}
_MOST_IN_BFLOAT16 = 200


@dataclass(frozen=True, eq=False)
class DrawnCase(Case):
    """Its `sample` has only the operator, the type and the tags, so that listing it costs nothing."""

    form: str = "session"
    subject: str = ""  # the protocol, or what the twins differ in

    def build(self, profile: Profile, attempts: int = _MOST_ATTEMPTS) -> BuiltCase:
        """Raises Unsuitable if no attempt gives a case. A name with a seed changes only the values."""
        name = without_seed(self.name)
        models, values = seeded(f"models of {name}"), seeded(name)
        for number in range(attempts):
            if profile == BF16 and number == _MOST_IN_BFLOAT16:
                raise LeftOut(
                    "bfloat16 is too coarse for this case: no model was found whose runs differ enough"
                )
            may_agree = number >= _ENOUGH.get(profile, attempts)
            attempt = Attempt(self.op, self.sample.type, models, values, profile, may_agree)
            before = models if name == self.name else deepcopy(models)
            if built := self._tried(attempt):
                if name == self.name:
                    return built
                return self._tried(replace(attempt, rng=before, data_rng=seeded(self.name))) or built
        raise Unsuitable(f"the sampler of {self.op} gives no model for {self.name}")

    def _tried(self, attempt: Attempt) -> BuiltCase | None:
        try:
            with np.errstate(all="ignore"):
                if self.form in _FORMS:
                    return _FORMS[self.form](attempt, self.subject)
                return PROTOCOLS[self.subject](attempt)
        except (Unsuitable, FillRepeats, InvalidModel, InvalidInput, Unsupported):
            return None


def cases_about(op: str, type_name: str, subject: str) -> list[DrawnCase]:
    """Gives the case of a protocol, or the two cases of twins with this difference."""
    operator = OPERATORS[op]
    node = NodeSpec(op, (None,) * (operator.data_input + 1), ())
    outline = Sample(op, type_name, {}, (node,), (), tags_of(op, fed_shape=subject == "fed_positions"))
    custom = form_label(lowered=False) if op in LOWERINGS else ""
    return [
        DrawnCase(name_for(op, type_name, custom, form, subject), outline, form=form, subject=subject)
        for form in (["session"] if subject in PROTOCOLS else _FORMS)
    ]


@cache
def listed() -> dict[str, dict[str, list[str]]]:
    """Reads the subjects of each operator and type."""
    found: dict[str, dict[str, list[str]]] = {}
    for op, type_name, *subjects in map(str.split, LIST.read_text().splitlines()):
        found.setdefault(op, {})[type_name] = subjects
    return found


def drawn_cases(op: str) -> Iterator[Case]:
    for type_name, subjects in listed().get(op, {}).items():
        for subject in subjects:
            yield from cases_about(op, type_name, subject)
