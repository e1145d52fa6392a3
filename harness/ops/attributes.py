"""The attributes of a CUSTOM operator or a composite, which a file holds as a FlexBuffers map.

Models from ONNX, WebNN and Paddle have operators with no TFLite builtin. Such an operator reaches a delegate
in one of two forms, and each has its cases:

- In the *custom* form it is one CUSTOM node, whose custom code is the operator's name and whose options are a
  FlexBuffers map. A delegate that does not know it gets `unsupported`.
- In the *lowered* form it is spelled with builtins, as `check_op(..., lowered=True)` builds it. It keeps the
  operator's expectation, with the wider of its own bound and that of the graph. It also fails where one of
  those builtins is wrong.

Numbers are float32. The defaults apply when a model is built. A file must hold every attribute that is not
optional, because frameworks differ on the defaults. One that lacks or misspells an attribute raises
`harness.InvalidModel`.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from flatbuffers import flexbuffers

from harness.errors import InvalidModel, UsageError, unknown
from harness.model import Options

_MOST_ENTRIES = 64  # a damaged length would have the decoder run for hours


class Attribute(NamedTuple):
    default: Any
    expected: str  # in words
    convert: Callable[[Any], Any]  # to the value that a file holds, or to None if it is not what is expected
    optional: bool = False  # a file may leave it out


def real(default: float, low: float = -math.inf, high: float = math.inf) -> Attribute:
    def convert(value: Any) -> float | None:
        if isinstance(value, bool) or not isinstance(value, Real):
            return None
        number = float(value)
        fits = abs(number) <= float(np.finfo(np.float32).max) and low <= number <= high
        return float(np.float32(number)) if fits else None

    limits = f" from {low:g} up" if high == math.inf else f" from {low:g} to {high:g}"
    return Attribute(convert(default), "a finite number" + (limits if low > -math.inf else ""), convert)


def whole(default: int) -> Attribute:
    def convert(value: Any) -> int | None:
        fits = isinstance(value, Integral) and not isinstance(value, bool) and abs(int(value)) < 2**31
        return int(value) if fits else None

    return Attribute(default, "a whole number", convert)


def flag(default: bool) -> Attribute:
    def convert(value: Any) -> bool | None:
        return bool(value) if isinstance(value, Integral | np.bool_) and value in (0, 1) else None

    return Attribute(default, "true or false", convert)


class Attributes:
    def __init__(self, **attributes: Attribute) -> None:
        self.by_name = attributes

    def complete(self, op: str, given: Options) -> dict[str, Any]:
        """For building a node: what is left out gets its default."""
        defaults = {name: attribute.default for name, attribute in self.by_name.items()}
        try:
            return self._checked({**defaults, **given})
        except InvalidModel as error:
            raise UsageError(f"{op}: {error}") from None

    def unpack(self, content: bytes) -> dict[str, Any]:
        """For reading a node. Frameworks differ on defaults, so a file may omit only optional ones."""
        defaults = {name: each.default for name, each in self.by_name.items() if each.optional}
        return self._checked(defaults | unpack(content))

    def _checked(self, given: Options) -> dict[str, Any]:
        for name in given.keys() - self.by_name.keys():
            raise InvalidModel(str(unknown("attribute", name, self.by_name)))
        options = {}
        for name, attribute in self.by_name.items():
            if name not in given:
                raise InvalidModel(f"the attribute {name} is missing; it must be {attribute.expected}")
            options[name] = attribute.convert(given[name])
            if options[name] is None:
                raise InvalidModel(f"the attribute {name} must be {attribute.expected}, not {given[name]!r}")
        return options


class LenientAttributes(Attributes):
    """Ignores the entries that it does not know, for an operator whose exporters add their own."""

    def unpack(self, content: bytes) -> dict[str, Any]:
        known = {name: value for name, value in unpack(content).items() if name in self.by_name}
        return super().unpack(pack(known))


def pack(options: Options) -> bytes:
    return bytes(flexbuffers.Dumps(dict(options)))


def unpack(content: bytes) -> dict[str, Any]:
    return dict(_decoded(content)) if content else {}


@lru_cache(maxsize=64)
def _decoded(content: bytes) -> tuple[tuple[str, Any], ...]:
    with suppress(Exception):  # the decoder checks nothing, so damage can raise anything
        entries = flexbuffers.GetRoot(content).AsMap
        if len(entries) <= _MOST_ENTRIES:
            return tuple((entries.Keys[i].AsKey, _scalar(entries.Values[i])) for i in range(len(entries)))
    raise InvalidModel("its custom options are not a FlexBuffers map")


def _scalar(value: Any) -> Any:
    """No attribute is a container, so those are not opened."""
    is_scalar = value.IsBool or value.IsNumeric or value.IsString or value.IsNull
    return value.Value if is_scalar else "<a list or a map>"
