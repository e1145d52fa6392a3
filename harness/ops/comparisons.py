"""Defines the six comparisons: types, valid nodes and output shapes."""

from harness.ops.record import register
from harness.ops.shared.predicate import Predicate

_TYPES = {
    "float32": 1,
    "float16": 1,
    "int16": 1,
    "int32": 1,
    "int64": 1,
    "qint8": 2,
    "quint8": 1,
    "qint16": 1,
}


LESS = register(Predicate("LESS", _TYPES | {"int16": 3, "qint16": 3}))
LESS_EQUAL = register(Predicate("LESS_EQUAL", _TYPES))
GREATER = register(Predicate("GREATER", _TYPES))
GREATER_EQUAL = register(Predicate("GREATER_EQUAL", _TYPES | {"int16": 3, "qint16": 3}))
EQUAL = register(Predicate("EQUAL", _TYPES | {"int16": 5, "qint16": 5, "bool": 1, "uint8": 1}))
NOT_EQUAL = register(Predicate("NOT_EQUAL", _TYPES | {"int16": 4, "qint16": 4, "bool": 1}))
