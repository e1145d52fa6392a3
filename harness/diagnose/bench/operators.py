"""Models of one operator, with the values and the bounds that the suites would give them."""

import math
from collections.abc import Callable

from harness.accuracy.profiles import STANDARD
from harness.cases import Case, Sample, seeded
from harness.cases.drawn import DrawnCase
from harness.cases.graphs.net import Net
from harness.cases.ops import CASES, composite, subjects
from harness.cases.suite import all_cases
from harness.errors import InvalidModel, Unsupported, UsageError, resolve_name
from harness.model import Shape, Tensor
from harness.ops import find_operator
from harness.ops.composite import COMPOSITE
from harness.ops.shared.elementwise import Elementwise

LARGEST = 1 << 25  # values; their expectation takes about a hundred bytes for each
_VECTOR, _MATRIX, _IMAGE = (1 << 18,), (64, 512), (1, 56, 56, 32)
_Layer = Callable[[Net, Tensor], Tensor]
# With the default shape, whose rank any other must have.
_LAYERS: dict[str, tuple[Shape, _Layer]] = {
    "CONV_2D": (_IMAGE, lambda net, x: net.conv(x, x.shape[-1])),
    "DEPTHWISE_CONV_2D": (_IMAGE, Net.depthwise),
    "MAX_POOL_2D": (_IMAGE, lambda net, x: net.pool("MAX_POOL_2D", x, stride=2)),
    "AVERAGE_POOL_2D": (_IMAGE, lambda net, x: net.pool("AVERAGE_POOL_2D", x, stride=2)),
    "MEAN": (_IMAGE, lambda net, x: net.op("MEAN", x, net.integers(1, 2))),
    "FULLY_CONNECTED": (_MATRIX, lambda net, x: net.dense(x, x.shape[-1])),
    "SOFTMAX": (_MATRIX, lambda net, x: net.op("SOFTMAX", x, beta=1.0)),
}


def case_for(op: str, type_name: str | None = None, shape: Shape | None = None) -> Case:
    """Raises UsageError if there is no such model."""
    if "." in op and not shape:
        name = resolve_name("composite", op, composite.NAMES)
        return _largest_case(name, type_name, [c for c in CASES[COMPOSITE.name]() if name in c.ops])
    operator = COMPOSITE if "." in op else find_operator(op)
    op = operator.name
    if shape and math.prod(shape) > LARGEST:
        raise UsageError(f"bench checks every value, and takes at most {LARGEST:,} in an input")
    if isinstance(operator, Elementwise):
        by_type = {each.type: each for each in subjects(operator) if each.main and not each.lowered}
        type_name, shape = _chosen_type(op, type_name, list(by_type)), shape or _VECTOR
        sample = by_type[type_name].sample([shape] * operator.arity)
    elif op in _LAYERS:
        usual, layer = _LAYERS[op]
        type_name, shape = _chosen_type(op, type_name, ["float32", "qint8"]), shape or usual
        if len(shape) != len(usual):
            raise UsageError(f"the size for {op} is a shape of {len(usual)} axes, such as {_text(usual)}")
        if op in ("CONV_2D", "FULLY_CONNECTED") and shape[-1] ** 2 > LARGEST:
            raise UsageError(f"{shape[-1]:,} channels in and out make too many weights for {op}")
        sample = _layer(op, layer, type_name, shape)
    elif shape:
        raise UsageError(
            f"--size is for elementwise functions and {', '.join(_LAYERS)}; "
            f"for {op}, leave it out, or choose a case with --case '{op}-*'"
        )
    else:
        return _largest_case(op, type_name, all_cases([op]))
    return Case(f"{op} {type_name} {_text(shape)}", sample)


def _text(shape: Shape) -> str:
    return "x".join(map(str, shape))


def _chosen_type(op: str, given: str | None, types: list[str]) -> str:
    """int8 means qint8 where there is no plain one."""
    for name in (given.lower(), f"q{given.lower()}") if given else ("float32", *types):
        if name in types:
            return name
    raise UsageError(f"bench has {op} in {', '.join(types)}; not in {given!r}")


def _layer(op: str, layer: _Layer, type_name: str, shape: Shape) -> Sample:
    net = Net(type_name, seeded(op))
    try:
        return net.sample(layer(net, net.input(*shape)))
    except (InvalidModel, Unsupported) as error:
        raise UsageError(f"no model of the shape {_text(shape)}: {error}") from None


def _largest_case(op: str, type_name: str | None, cases: list[Case]) -> Case:
    by_type: dict[str, list[Case]] = {}
    for case in cases:
        if not isinstance(case, DrawnCase):
            by_type.setdefault(case.type, []).append(case)

    def rank(case: Case) -> tuple[bool, bool, int]:
        built = case.build(STANDARD)
        run = built.runs[0]
        sizes = [*(x.size for x in run.inputs), *(math.prod(y.shape) for y in run.expected)]
        return len(built.graph.nodes) == 1, not case.sample.tags, sum(sizes)

    return max(by_type[_chosen_type(op, type_name, list(by_type))], key=rank)
