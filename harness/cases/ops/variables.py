"""Lists the cases of the operators on resource variables. None shows anything alone, so each is a model.

Each case is a small streaming model, with five runs as a rule. Only the nodes of the case's own operator must
be delegated, and a failure may be another node's.

- `delay`: it returns the input of the run before. In `loaded_again` a second session starts anew.
- `before_and_after`, `twice`: it reads on both sides of an assignment, or twice.
- `used_after_the_assignment`: it uses a read only after the variable has changed.
- `ring_buffer`: it keeps its last frames through CONCATENATION and STRIDED_SLICE. `streaming_convolution` has
  two such layers, each with a convolution over time.
- `overwritten`, `constant`, `temporary`: it assigns twice, assigns a constant, or assigns a tensor whose
  memory is then free.
- `without_an_initializer`: it assigns before its first read.
- `swap`, `accumulator`: it exchanges two variables, or adds each input to one.
- `two_variables`, `two_containers`, `equal_when_joined`, `long_names`: variables differ only in the name, the
  container, where one of those ends and the other starts, or the last of 328 characters.
- `two_handles`: it reads and assigns through different handles.
- `filled`, `never_assigned`: FILL computes the first value, or that value is only read.
- `two_initializers`, `called_again`: each variable has its own initializer, or two nodes call one.
- `twin_models`: a model with another first value follows.
- `variable`: IF or WHILE adds to a variable in a subgraph.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from harness.cases import Case, Sample, cases_for, named, sampler, table
from harness.cases.extras import not_finite
from harness.cases.pairwise import Factors
from harness.cases.shared.streaming import Stream
from harness.model import Shape
from harness.ops.record import Operator
from harness.ops.variables import ASSIGN_VARIABLE, CALL_ONCE, READ_VARIABLE, VAR_HANDLE

_USUAL = ("float32", "qint8")
_OTHER = ("float16", "quint8", "qint16", "int32", "int64", "bool")
_Pattern = Callable[[Stream], Sequence[str]]  # it adds the nodes, and returns the model's outputs


def _delay(s: Stream) -> list[str]:
    return [s.exchange(s.variable(), s.input())]


def _before_and_after(s: Stream) -> list[str]:
    v = s.variable()
    return [s.exchange(v, s.input()), s.read(v)]


def _twice(s: Stream) -> list[str]:
    v = s.variable()
    return [s.read(v), s.exchange(v, s.input())]


def _used_after_the_assignment(s: Stream) -> list[str]:
    """A read that only points at the variable's memory has the new value by then."""
    return [s.joined(s.exchange(s.variable(), x := s.input()), x)]


def _ring_buffer(s: Stream) -> list[str]:
    return [s.window(s.input(), 3)]


def _streaming_convolution(s: Stream) -> list[str]:
    return [s.filtered(s.window(s.filtered(s.window(s.input(), 2)), 1))]


def _accumulator(s: Stream) -> list[str]:
    v = s.variable()
    s.assign(v, total := s.call("ADD", s.read(v), s.input()))
    return [total]


def _overwritten(s: Stream) -> list[str]:
    v = s.variable()
    old = s.exchange(v, s.input())
    s.assign(v, s.input())
    return [old]


def _without_an_initializer(s: Stream) -> list[str]:
    s.assign(v := s.handle("state"), s.input())
    return [s.read(v)]


def _constant(s: Stream) -> list[str]:
    v = s.variable()
    old = s.exchange(v, s.constant(s.values(s.shape)))
    return [s.joined(old, s.input())]


def _temporary(s: Stream) -> list[str]:
    """The memory of the assigned tensor is free for the last node, so the variable needs a copy."""
    v, a, b = s.variable(2), s.input(), s.input()
    old = s.exchange(v, s.joined(a, b))
    return [s.joined(old, s.joined(b, a))]


def _swap(s: Stream) -> list[str]:
    first, second = s.variable(), s.variable()
    a, b = s.read(first), s.read(second)
    s.assign(first, b)
    s.assign(second, a)
    return [s.joined(a, s.input())]


def _named(*names: tuple[str, str]) -> _Pattern:
    """Makes a delay line of variables with these containers and shared names."""

    def delay_line(s: Stream) -> list[str]:
        values = [s.input()]
        for container, name in names:
            values.append(s.exchange(s.variable(name=name, container=container), values[-1]))
        return values[1:]

    return delay_line


def _two_handles(s: Stream) -> list[str]:
    old = s.read(s.variable(name="state"))
    s.assign(s.handle("state"), s.input())
    return [old]


def _filled(s: Stream) -> list[str]:
    return [s.exchange(s.variable(filled=True), s.input())]


def _never_assigned(s: Stream) -> list[str]:
    return [s.joined(s.read(s.variable()), s.input())]


def _two_initializers(s: Stream) -> list[str]:
    return [s.exchange(s.variable(initializer=index), s.input()) for index in (2, 1)]


def _called_again(s: Stream) -> list[str]:
    """A second node names the same subgraph, which must not undo the assignment."""
    old = s.exchange(v := s.variable(), s.input())
    s.call_once(1)
    return [old, s.read(v)]


def _resized_beside(s: Stream) -> list[str]:
    """A resize makes a runtime prepare every node again. The variable keeps its shape and its value."""
    longer = [(s.shape[0] + more, *s.shape[1:]) for more in (0, 2, 2, 1)]
    return [s.exchange(s.variable(), s.input()), s.joined(z := s.input(*longer), z)]


_LONG = "streaming_model/" * 20
_PATTERNS: dict[Operator, dict[str, _Pattern]] = {
    READ_VARIABLE: {
        "delay": _delay,
        "before_and_after": _before_and_after,
        "twice": _twice,
        "used_after_the_assignment": _used_after_the_assignment,
        "ring_buffer": _ring_buffer,
    },
    ASSIGN_VARIABLE: {
        "delay": _delay,
        "overwritten": _overwritten,
        "without_an_initializer": _without_an_initializer,
        "constant": _constant,
        "temporary": _temporary,
        "swap": _swap,
    },
    VAR_HANDLE: {
        "two_variables": _named(("", "first"), ("", "second")),
        "two_handles": _two_handles,
        "two_containers": _named(("encoder", "state"), ("decoder", "state")),
        "equal_when_joined": _named(("ab", "c"), ("a", "bc")),
        "long_names": _named(("", f"{_LONG}states_1"), ("", f"{_LONG}states_2")),
    },
    CALL_ONCE: {
        "delay": _delay,
        "never_assigned": _never_assigned,
        "two_initializers": _two_initializers,
        "called_again": _called_again,
    },
}
# These are for float32 and qint8 alone, at one shape.
_FURTHER: dict[Operator, dict[str, _Pattern]] = {
    READ_VARIABLE: {"streaming_convolution": _streaming_convolution},
    ASSIGN_VARIABLE: {"accumulator": _accumulator},
    VAR_HANDLE: {"20_variables": _named(*(("", f"stream_{number}/states") for number in range(20)))},
    CALL_ONCE: {"filled": _filled, "resize": _resized_beside},
}
_SHAPES = ((1, 2, 1, 8), (3, 19))


def streaming(op: Operator, type_name: str, pattern: str, frame: Shape = _SHAPES[0], runs: int = 5) -> Sample:
    stream = Stream(op, type_name, frame)
    return stream.sample((_PATTERNS[op] | _FURTHER[op])[pattern](stream), runs)


for _op, _table in _PATTERNS.items():
    sampler(_op, _USUAL + _OTHER, {"pattern": tuple(_table), "frame": (*_SHAPES, (5,), (2, 3, 33))})(
        streaming
    )


@cases_for(VAR_HANDLE, READ_VARIABLE, ASSIGN_VARIABLE, CALL_ONCE)
def cases(op: Operator) -> Iterator[Case]:
    patterns, is_access = tuple(_PATTERNS[op]), op in (READ_VARIABLE, ASSIGN_VARIABLE)
    factors: Factors = {"pattern": patterns, "frame": _SHAPES if is_access else _SHAPES[1:]}
    for type_name in _USUAL:
        yield from table(op, type_name, streaming, factors)
        yield from named({name: streaming(op, type_name, name) for name in _FURTHER[op]})
    usual = streaming(op, "float32", "delay" if is_access else patterns[0])
    yield from named({"loaded_again": replace(usual, others=(usual,))})
    if op is CALL_ONCE:  # the two models differ only in a constant of their initializers
        other = Stream(op, "float32", _SHAPES[0], seed="twin")
        twin = other.sample(_delay(other), usual.runs)
        yield from named({"twin_models-initial_value": replace(usual, others=(twin,))})
    if not is_access:
        return
    for type_name in _OTHER:
        yield from table(op, type_name, streaming, {"pattern": (patterns[0], patterns[4])})
    for type_name in _USUAL:
        frames = ((), (1,), (2, 1, 3, 2, 3), (70_001,))
        yield from table(op, type_name, streaming, {"pattern": ("delay",), "frame": frames, "runs": (3,)})
    yield from named(not_finite(usual, "x0"))
    if op is ASSIGN_VARIABLE:
        yield from named({"empty": streaming(op, "float32", "without_an_initializer", (2, 0))})
