"""Graphs about buffers: how long each lives, which share memory, and how they meet the caller's."""

from typing import Any

from harness.cases.graphs.net import Net
from harness.cases.graphs.patterns import BOTH, FLOAT, PLAIN, Pattern
from harness.model import Tensor

_SMALL = (2, 3, 5)
_ACTIVATIONS = (
    "RELU",
    "RELU6",
    "RELU_N1_TO_1",
    "LEAKY_RELU",
    "ELU",
    "GELU",
    "HARD_SWISH",
    "LOGISTIC",
    "TANH",
)


def _long_skip(g: Net, x: Tensor) -> Tensor:
    """Its first result waits while twenty others of its size come and go."""
    first = y = g.op("ABS", x)
    for step in range(20):
        y = g.op("NEG", y) if step % 2 else g.op("MAXIMUM", y, g.values(5))
    return g.op("ADD", y, first)


def _all_alive(g: Net, x: Tensor) -> Tensor:
    """Twelve inputs and as many intermediates, which a name's digits put into another order."""
    return g.op(
        "CONCATENATION", *(g.op("NEG", each) for each in (x, *(g.input(*x.shape) for _ in range(11))))
    )


def _views(g: Net, x: Tensor) -> list[Tensor]:
    """A kernel that works in place on a view overwrites an output, or the caller's input."""
    y = g.op("ADD", x, g.values(5))
    return [*(g.op("RELU", g.op("RESHAPE", each, g.integers(-1))) for each in (y, x)), y]


def _joined_twice(g: Net, x: Tensor) -> list[Tensor]:
    """A producer can write straight into one place of one join only."""
    a, b = g.op("RELU", x), g.op("RELU_N1_TO_1", x)
    return [g.op("CONCATENATION", a, b, a, axis=0), g.op("RELU", g.op("CONCATENATION", b, x, axis=0)), b]


def _in_place(op: str) -> Pattern:
    """A part of a tensor, or a join of several, may share their memory. Each is read after the activation."""

    def build(g: Net, x: Tensor) -> list[Tensor]:
        first, second, third, fourth = sources = [g.op("MUL", x, g.values(5)) for _ in range(4)]
        views = [
            g.op("SLICE", first, g.integers(1, 0, 0), g.integers(1, 3, 5)),
            g.outputs("SPLIT", g.constant(0, "int32"), second, count=2, num_splits=2)[1],
            g.op("RESHAPE", third, g.integers(-1)),
            g.op("CONCATENATION", fourth, x, axis=0),
        ]
        options: dict[str, Any] = {"alpha": 0.25} if op == "LEAKY_RELU" else {}
        return [*(g.op(op, each, **options) for each in views), *(g.op("NEG", each) for each in sources)]

    return Pattern(op, "on_shared_memory", build, _SMALL, FLOAT, PLAIN)


def _unused_input(g: Net, x: Tensor) -> Tensor:
    return g.op("ADD", g.input(*x.shape), g.input(*x.shape))


def _dead_end(g: Net, x: Tensor) -> Tensor:
    y = g.op("ADD", x, g.values(5))
    g.op("NEG", y)
    return g.op("ABS", y)


def _constant_output(g: Net, x: Tensor) -> list[Tensor]:
    folded = g.op("ADD", g.values(5), g.values(5))
    return [g.op("ADD", x, folded), folded]


def _by_its_batch(g: Net, x: Tensor) -> Tensor:
    batch = g.op("SLICE", g.op("SHAPE", x, out_type="INT32"), g.integers(0), g.integers(1))
    return g.op("MUL", x, g.converted("CAST", batch, "float32"))


def _two_layers(g: Net, x: Tensor) -> list[Tensor]:
    """Every input, constant and output has one of the same shape to be taken for."""
    first, second = (g.conv(each, 3, 1) for each in (x, g.input(*x.shape)))
    return [g.op("SUB", first, second), g.op("ADD", first, second)]


PATTERNS = (
    Pattern("ADD", "long_skip", _long_skip, _SMALL, FLOAT, PLAIN),
    Pattern("CONCATENATION", "many_inputs", _all_alive, _SMALL, FLOAT, ("", "renumbered")),
    Pattern("RESHAPE", "views", _views, _SMALL, BOTH, PLAIN),
    *map(_in_place, _ACTIVATIONS),
    Pattern("CONCATENATION", "joined_twice", _joined_twice, _SMALL, BOTH, PLAIN),
    Pattern(
        "ADD", "output_listed_twice", lambda g, x: [g.op("ADD", x, g.values(5))] * 2, _SMALL, FLOAT, PLAIN
    ),
    Pattern("ADD", "unused_input", _unused_input, _SMALL, FLOAT, PLAIN),
    Pattern("ADD", "constant_output", _constant_output, _SMALL, FLOAT, PLAIN),
    Pattern(
        "ADD", "intermediate_twice", lambda g, x: g.op("ADD", y := g.op("RELU", x), y), _SMALL, BOTH, PLAIN
    ),
    Pattern("ADD", "dead_end", _dead_end, _SMALL, FLOAT, PLAIN),
    Pattern("SHAPE", "as_a_factor", _by_its_batch, _SMALL, FLOAT, ("resize",)),
    Pattern("CONV_2D", "two_of_everything", _two_layers, (1, 2, 3, 3), BOTH, ("renumbered", "repeated")),
    Pattern(
        "TRANSPOSE",
        "of_an_image",
        lambda g, x: g.op("TRANSPOSE", x, g.integers(0, 2, 1, 3)),
        forms=("turned",),
    ),
    Pattern("PAD", "of_an_image", lambda g, x: g.pad(x, (1, 2), (0, 1), (0, 0)), forms=("turned",)),
)
