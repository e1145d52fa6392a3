"""Finds operators by the names that TFLite, WebNN, ONNX and Paddle give them.

`harness.find_activation(name)` gives the operator's name here for an activation's name in those frameworks:
`sigmoid` is LOGISTIC, `hardSwish` is HARD_SWISH, and `identity`, `NONE` and the empty string are IDENTITY.
Letter case and underscores do not count. It also takes Paddle's codes: 0 for identity, 1 for sigmoid, 2 for
tanh and 3 for relu. `--op`, `check_op` and the kernel decorators take the same names, and
`BatchNormalization`.
"""

from collections.abc import Iterable
from numbers import Integral

from harness.errors import UsageError, unknown
from harness.ops.record import OPERATORS, Operator

_PADDLE_CODES = {"0": "IDENTITY", "1": "LOGISTIC", "2": "TANH", "3": "RELU"}


def _folded(name: str) -> str:
    """HARD_SWISH, hardSwish and HardSwish are one name."""
    return name.replace("_", "").casefold() or name


def _find(name: str, among: Iterable[Operator]) -> Operator | None:
    wanted = _folded(_PADDLE_CODES.get(name, name))
    return next((each for each in among if wanted in map(_folded, (each.name, *each.aliases))), None)


def find_operator(name: str) -> Operator:
    operator = OPERATORS.get(name) or _find(name, OPERATORS.values())
    if operator is None:
        aliases = [alias for each in OPERATORS.values() for alias in each.aliases if alias]
        raise unknown("operator", name, [*aliases, *OPERATORS])
    return operator


def find_activation(name: str | int) -> str:
    """The operator's name here, such as LOGISTIC, for an activation's name or for Paddle's code.

    The empty string is IDENTITY. Raises UsageError, with the choices, for anything else.
    """
    activations = [operator for _, operator in sorted(OPERATORS.items()) if operator.is_activation]
    if isinstance(name, str | Integral) and (operator := _find(str(name), activations)):
        return operator.name
    names = (" or ".join(filter(None, (each.name, *each.aliases))) for each in activations)
    codes = (f"{code} for {op}" for code, op in _PADDLE_CODES.items())
    raise UsageError(
        f"unknown activation {name!r}; choose from {', '.join(names)}; or Paddle's {', '.join(codes)}"
    )
