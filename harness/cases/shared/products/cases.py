"""Cases from a layer, and from a table of factors."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.building import named_case
from harness.cases.combined import combined_cases
from harness.cases.pairwise import Factors, Row
from harness.cases.shared.products.building import build_layer
from harness.cases.shared.products.layer import Layer, Scheme
from harness.ops.record import FUSED

CLAMPS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")


def case(layer: Layer, scheme: Scheme, words: str, topic: str = "") -> Case:
    """`topic` chooses the data; `words` end the name."""
    return named_case(layer.op, scheme.type, scheme.label(words), partial(build_layer, layer, scheme, topic))


def table_cases(
    op: str,
    schemes: Iterable[Scheme],
    layer_of: Callable[[Row], Layer],
    table: Factors,
    allowed: Callable[[Row], bool] = lambda _: True,
    topic: str = "",
) -> Iterator[Case]:
    def build(scheme: Scheme, row: Row, rng: Rng, profile: Profile) -> BuiltCase:
        layer = layer_of(row)
        return build_layer(
            layer.with_options(**{FUSED: row["fused"]}) if "fused" in row else layer, scheme, "", rng, profile
        )

    # Every scheme meets every clamp, though in a small table only some of them meet everything else.
    missing = [name for name in CLAMPS if name not in table.get("fused", CLAMPS)]
    usual = {name: values[0] for name, values in table.items()}
    for scheme in schemes:
        for name in missing:
            words = scheme.label(topic, f"fused_{name}-values")
            yield named_case(op, scheme.type, words, partial(build, scheme, {**usual, "fused": name}))
        yield from combined_cases(
            op, scheme.type, partial(build, scheme), table, allowed=allowed, topic=scheme.label(topic)
        )
