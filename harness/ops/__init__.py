"""Defines what each operator is. Every module here is loaded, and its operators register themselves."""

from harness.discovery import import_all
from harness.ops.names import find_activation, find_operator
from harness.ops.record import OPERATORS, Operator, operator_of

__all__ = ["OPERATORS", "Operator", "find_activation", "find_operator", "operator_of"]

import_all(__name__)
