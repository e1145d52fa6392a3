"""Lists the cases of STABLEHLO_COMPOSITE: the common `odml` ones, and some that no delegate knows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from harness.cases import Case, Sample, cases_for, named, sampler, table
from harness.cases.extras import constant, followed_by, not_finite, preceded_by, with_node
from harness.cases.fills import ends_and
from harness.cases.pairwise import Factors, Row
from harness.cases.shapes import EVERY_RANK
from harness.cases.shared import odml
from harness.cases.shared.subgraphs import COMPUTED, MOVED, Builder, Function, operand
from harness.model import Shape, Tensor
from harness.ops.composite import COMPOSITE
from harness.ops.record import Operator


def _nested(g: Builder, a: Tensor, b: Tensor) -> list[Tensor]:
    (inner,) = g.composite("test.inner", {}, _DECOMPOSITIONS["arithmetic"], b, a)
    return [g.call("ADD", inner, b)]


_DECOMPOSITIONS: dict[str, Function] = {
    "joining": lambda g, a, b: [g.joined(b, a)],
    "arithmetic": lambda g, a, b: [g.call("SUB", a, g.call("MUL", b, g.constant(3, a.dtype)))],
    "two_outputs": lambda g, a, b: [g.call("SUB", b, a), g.call("ADD", a, b)],
    "output_read_inside": lambda g, a, b: [y := g.call("SUB", a, b), g.call("ADD", y, y)],
    "input_passed_on": lambda g, a, b: [g.call("SUB", a, b), a],
    "input_unused": lambda g, a, b: [g.call("ADD", b, b)],
    "nested": _nested,
}
_FACTORS: Factors = {
    "steps": tuple(_DECOMPOSITIONS),
    "shape": ((2, 3, 5), (), (127,)),
    "form": ("fed", "constant_b", "resize"),
}


def _allowed(row: Row) -> bool:
    if row["steps"] == "input_unused" and row["form"] == "constant_b":
        return False  # every run would have the same answer
    return bool(row["shape"]) or (row["form"] != "resize" and row["steps"] != "joining")


def unknown(op: Operator, type_name: str, shape: Shape, steps: str, form: str = "fed") -> Sample:
    """The name says nothing about the steps, so a backend must go by the decomposition."""
    x = operand(type_name, shape, (0, 2, 0) if form == "resize" else (0,), False)
    sample = odml.composite("test.function", {}, {"a": x, "b": x}, _DECOMPOSITIONS[steps])
    return constant(sample, "b") if form == "constant_b" else sample


_DRAWN: Factors = {
    "operand_shape": EVERY_RANK[1:],
    "steps": ("joining", "arithmetic", "two_outputs", "nested"),
    "form": ("fed", "constant_b"),
}


@sampler(
    COMPOSITE, COMPUTED + MOVED, _DRAWN, lambda row: row["type"] in COMPUTED or row["steps"] == "joining"
)
def _drawn(op: Operator, type_name: str, operand_shape: Shape, **row: Any) -> Sample:
    return unknown(op, type_name, operand_shape, **row)


_EPSILONS = (1e-5, 1e-3, 0.25)
_ODML: dict[str, tuple[Callable[..., Sample], Factors]] = {
    "rms_norm": (
        odml.rms_norm,
        {
            "shape": ((1, 5, 64), (3, 19), (2, 3, 2, 8), (1, 1, 260)),
            "epsilon": _EPSILONS,
            "constant_scale": (True, False),
        },
    ),
    "l2_norm": (odml.l2_norm, {"shape": ((3, 19), (2, 5, 8)), "epsilon": _EPSILONS, "axis": (-1, 1, 0)}),
    "group_norm": (
        odml.group_norm,
        {
            "shape": ((1, 2, 3, 12), (2, 3, 1, 24)),
            "epsilon": _EPSILONS,
            "groups": (1, 3, 6),
            "form": ("channels_last", "channels_first", "layer"),
        },
    ),
    "scaled_dot_product_attention": (
        odml.attention,
        {
            "batch": (1, 2),
            "tokens": ((5, 7), (1, 19)),
            "heads": ((3, 3), (4, 2), (3, 1)),
            "scale": (0.125, 0.6, None),
            "logit_cap": (None, 1.5),
            "mask": ("causal", "bias", "bias_by_head"),
        },
    ),
    "update_kv_cache": (odml.update_kv_cache, {"kv_cache_max": (8, 37), "tokens": (1, 3), "heads": (1, 3)}),
    "runtime_bmm": (
        odml.runtime_bmm,
        {"batches": ((1, 2), (2, 1)), "rows": (1, 5), "is_src": (False, True), "is_global": (True, False)},
    ),
    # Half precision holds no odd id above 2,048.
    "embedding_lookup": (odml.embedding_lookup, {"table": ((11, 19), (4100, 4)), "tokens": (1, 24)}),
}
NAMES = tuple(f"odml.{name}" for name in _ODML)


def _beside(first: Sample, second: Sample) -> Sample:
    """Adds the second sample's composite, on the same operands. Only its name is sure to be the same."""
    ((index, steps),), (y,) = second.subgraphs.items(), second.outputs
    options = {**second.node.options, "decomposition_subgraph_index": index + 1}
    both = with_node(first, replace(second.node, outputs=("z",), options=options), z=second.tensors[y])
    return replace(both, subgraphs={**first.subgraphs, index + 1: steps})


def _in_graphs(usual: Sample) -> dict[str, Sample]:
    (y,) = usual.outputs
    again = replace(usual.node, inputs=(y, *usual.node.inputs[1:]), outputs=("z",))
    return {
        "graph_between_nodes": followed_by(preceded_by(usual, usual.node.inputs[0] or "", "NEG"), "ABS"),
        "graph_one_decomposition_twice": with_node(usual, again, z=usual.tensors[y]),
    }


@cases_for(COMPOSITE)
def cases(op: Operator) -> Iterator[Case]:
    yield from table(op, "float32", unknown, _FACTORS, allowed=_allowed)
    for type_name in ("int32", *MOVED):
        yield from table(op, type_name, unknown, {"steps": ("joining",), "shape": ((2, 3, 5),)})
    plain, other = (unknown(op, "float32", (3, 7), steps) for steps in ("arithmetic", "input_unused"))
    yield from named({**_in_graphs(plain), "graph_one_name_twice": _beside(plain, other)})
    yield from named({"empty": unknown(op, "float32", (2, 0, 3), "arithmetic")})

    for name, (make, factors) in _ODML.items():
        yield from table(op, "float32", make, factors, allowed=_has_its_groups, prefix=f"odml.{name}")
    norm, other = (odml.rms_norm(op, "float32", (4, 19), epsilon, True) for epsilon in _EPSILONS[1:])
    samples = {
        **not_finite(norm, "x", places=ends_and(0)),
        **_in_graphs(norm),
        "twin_nodes-epsilon": _beside(norm, other),
        "twin_models-epsilon": replace(norm, others=(other,)),
        "values": odml.rms_norm(op, "float16", (4, 19), 1e-3, True),
    }
    yield from named(samples, "odml.rms_norm")


def _has_its_groups(row: Row) -> bool:
    return row.get("form") != "layer" or row["groups"] == 1
