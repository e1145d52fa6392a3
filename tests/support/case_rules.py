"""Checks two rules on built cases of any operator: one hazard per case, and options change the answer."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import permutations

import numpy as np

from harness.accuracy.compare import compare
from harness.accuracy.profiles import STRICT
from harness.backends.cpu_ref import CpuRef
from harness.cases import Case, Tag
from harness.errors import InvalidInput, InvalidModel, Unsupported
from harness.ops import OPERATORS
from harness.ops.attributes import pack
from harness.ops.record import FUSED, operator_of

# In order of precedence, and named as their tags.
SPECIAL_VALUES = {
    "nan": np.isnan,
    "inf": np.isinf,
    "subnormal": lambda x: (x != 0) & (abs(x) < np.finfo(x.dtype).tiny),
}

# These options repeat what the tensors' types or shapes say, and kernels go by the tensors.
REDUNDANT_OPTIONS = {"depth_multiplier", "diagonal_recurrent_tensors", "quantized_bias_type"}
REDUNDANT_OPTIONS |= {"in_data_type", "out_data_type", "out_type"}
# These repeat what a composite's decomposition says, which CpuRef goes by. Its mutants misread them instead.
REDUNDANT_OPTIONS |= {"name", "composite_attributes"}
# These are promises about the indices, which a kernel need not use.
REDUNDANT_OPTIONS |= {"indices_are_sorted", "unique_indices"}

# The only misreadings that pass every case, as (type, option, value, what it is read as).
_BY_SHIFTS = {("qint16", "pot_scale_int16", value, not value) for value in (False, True)}
_ASYMMETRIC_ANYWAY = {("float32", "asymmetric_quantize_inputs", False, True)}
UNNOTICED = {
    # The option chooses between two ways to compute one result.
    **dict.fromkeys(("ADD", "SUB"), _BY_SHIFTS),
    # An asymmetric step is never the coarser one.
    **dict.fromkeys(
        ("FULLY_CONNECTED", "BATCH_MATMUL", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"), _ASYMMETRIC_ANYWAY
    ),
    # Either answer is right for the RELU of an integer SVDF: see harness/reference/svdf.py.
    "SVDF": {*_ASYMMETRIC_ANYWAY, ("qint8", FUSED, "RELU", "NONE")},
    **dict.fromkeys(
        ("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_LSTM"),
        _ASYMMETRIC_ANYWAY,
    ),
    # A container that is left out is the empty one.
    "VAR_HANDLE": {("resource", "container", "", None)},
    # A root mean square is never negative.
    "L2_POOL_2D": {
        (t, FUSED, *pair) for t in ("float16", "float32") for pair in permutations(("NONE", "RELU"))
    },
    # The shape operand overrides the option, and in these types every case has one.
    "RESHAPE": {(t, "new_shape", None, (1, -1, 3)) for t in ("int32", "qint8")},
}


def _parts(x):
    return [x.real, x.imag] if x.dtype.kind == "c" else [x]


def _kinds_in(operands):
    """Each element of these operands counts as the first kind of special value that any of them has there."""
    floats = [part for x in operands if x.dtype.kind in "fc" for part in _parts(x)]
    counted = np.False_
    for kind, test in SPECIAL_VALUES.items() if floats else ():
        found = reduce(np.logical_or, map(test, floats))
        if (found & ~counted).any():
            yield kind
        counted = counted | found


def untagged_hazards(tags, built):
    """Returns the kinds of special value that the case holds against the rule, though its tags omit them.

    A subnormal may go untagged while it is the only kind: everyday float16 data has some. The operands of
    an elementwise node are looked at together, since what NaN plus infinity gives is a question about NaN.
    """
    found = special_values_in(built)
    return set() if found == {"subnormal"} else found - tags


def special_values_in(built):
    constants = [tensor.data for tensor in built.graph.tensors if tensor.data is not None]
    found = set()
    for run in built.runs:
        for operands in [run.operands] if run.operands else ([x] for x in (*run.inputs, *constants)):
            found.update(_kinds_in(operands))
    return found


def tags_in_error(sample, built):
    """Returns the tags that the built case belies, or calls for and lacks."""
    shapes = [tuple(x.shape for x in run.inputs) for run in built.runs]
    empty = any(0 in each.shape for run in built.runs for each in run.expected)
    special = special_values_in(built)
    wrong = {tag for tag in (Tag.NAN, Tag.INF) if tag in sample.tags and tag not in special}
    wrong |= {Tag.RESIZE} if (len(set(shapes)) > 1) != (Tag.RESIZE in sample.tags) else set()
    wrong |= {Tag.EMPTY} if empty and Tag.EMPTY not in sample.tags else set()
    return wrong | untagged_hazards(sample.tags, built)


@dataclass(frozen=True)
class Use:
    """A node of a case's own operator. It leaves out the data, which is too much to keep for every case."""

    case: Case
    index: int
    type: str
    options: dict
    size: int


def uses_in(case, built):
    operator = OPERATORS[case.op]
    size = sum(x.size for run in built.runs for x in run.inputs)
    for index, node in enumerate(built.graph.nodes):
        if operator_of(node) is operator:
            operation = operator.read(built.graph, node)
            yield Use(case, index, operation.type, operation.options, size)


def unnoticed_misreadings(op, uses):
    """Returns (type, option, value, what it is read as) for each misreading that passes all these cases.

    Each option that the cases vary is read as its default, and as each value that it has with that type.
    Every name and flag is misread on its own. Numbers are all misread at once, with None for the value,
    because two of them can mean the same, as the axes 3 and -1 do.
    """
    uses = sorted(uses, key=lambda use: use.size)
    unnoticed = set()
    for option, default in OPERATORS[op].complete_options({}).items():
        if option in REDUNDANT_OPTIONS or len({use.options[option] for use in uses}) < 2:
            continue
        groups, readings = defaultdict(list), defaultdict(set)
        for use in uses:
            value = use.options[option]
            groups[use.type, value if isinstance(value, str | bool) else None].append(use)
            readings[use.type] |= {value, default}
        for (type_name, value), group in groups.items():
            for reading in readings[type_name]:
                affected = [use for use in group if use.options[option] != reading]
                if affected and all(_passes(use, {**use.options, option: reading}) for use in affected):
                    unnoticed.add((type_name, option, value, reading))
    return unnoticed


@lru_cache(maxsize=16)
def _built(case):
    return case.build(STRICT)


def _passes(use, options):
    """Says whether CpuRef passes the case if it takes these for the options of the node."""
    built = _built(use.case)
    nodes = list(built.graph.nodes)
    changes = {"custom_options": pack(options)} if OPERATORS[use.case.op].attributes else {"options": options}
    nodes[use.index] = replace(nodes[use.index], **changes)
    try:
        session = CpuRef().load_graph(replace(built.graph, nodes=tuple(nodes)))
        with np.errstate(all="ignore"):
            return all(
                got.shape == expected.shape and compare(got, expected).ok
                for run in built.runs
                for got, expected in zip(session.run(run.inputs), run.expected, strict=True)
            )
    except (InvalidModel, InvalidInput, Unsupported):  # the options no longer fit the tensors
        return False


def gross_errors_accepted(built):
    """Only a shift may pass, and only among results that are equal but for their last bits."""
    return [str(s) for s in built.blind_spots if not (s.within_precision and s.error.startswith("shifted"))]
