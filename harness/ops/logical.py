"""Defines LOGICAL_AND, LOGICAL_OR and LOGICAL_NOT: types, valid nodes and output shapes."""

from harness.ops.record import register
from harness.ops.shared.predicate import Predicate

LOGICAL_AND = register(Predicate("LOGICAL_AND", {"bool": 1}))
LOGICAL_OR = register(Predicate("LOGICAL_OR", {"bool": 1}))
LOGICAL_NOT = register(Predicate("LOGICAL_NOT", {"bool": 1}, arity=1))
