"""Lists the complex64 cases of the operators that are mainly for real numbers."""

from collections.abc import Iterator

from harness.cases import Case, Sample, fixed, named, one_node, tensor
from harness.cases.extras import constant, not_finite, resized
from harness.cases.shapes import BROADCASTS, RESIZED, label
from harness.model import Shape
from harness.ops.record import OPERATORS

_SPECTRA = tensor("complex64", (2, 3, 1, 17))
# Those that the converter writes for complex64 and LiteRT runs, with their other operands and their options.
_MOVERS = {
    "RESHAPE": ({"to": fixed([6, 17])}, {}),
    "SQUEEZE": ({"x": tensor("complex64", (1, 6, 1, 17))}, {"squeeze_dims": (2,)}),
    "EXPAND_DIMS": ({"axis": fixed(1)}, {}),
    "BROADCAST_TO": ({"to": fixed([2, 3, 4, 17])}, {}),
}


def complex_cases(op: str) -> Iterator[Case]:
    if op in _MOVERS:
        operands, options = _MOVERS[op]
        yield from named({"spectra": one_node(OPERATORS[op], {"x": _SPECTRA, **operands}, options)})
    elif op == "CAST":
        for source, target in ("float32", "complex64"), ("complex64", "float32"):
            usual = one_node(OPERATORS[op], {"x": tensor(source, (3, 67))}, {"out_data_type": target.upper()})
            samples = {"values": usual, "resize": resized(usual, x=RESIZED), **not_finite(usual, "x")}
            yield from named(samples, f"to_{target}")
    elif op == "MUL":
        usual = _product((3, 67), (3, 67))
        yield from named({"values": usual, "constant_b": constant(usual, "b"), **not_finite(usual, "a")})
        yield from named({f"shapes_{label(a)}_and_{label(b)}": _product(a, b) for a, b in BROADCASTS})


def _product(a: Shape, b: Shape) -> Sample:
    return one_node(OPERATORS["MUL"], {"a": tensor("complex64", a), "b": tensor("complex64", b)})
