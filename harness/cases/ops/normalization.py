"""Lists the cases of L2_NORMALIZATION and LOCAL_RESPONSE_NORMALIZATION."""

from collections.abc import Iterator
from functools import partial

from harness.cases import Case
from harness.cases.building import named_case, option_label
from harness.cases.combined import combined_cases
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for
from harness.cases.shared.layer_data import MAIN_TYPES
from harness.cases.shared.rows import build_rows, row_cases
from harness.ops.normalization import L2_NORMALIZATION, LOCAL_RESPONSE_NORMALIZATION
from harness.ops.shared.layers import Layer

_LOCAL_RESPONSE: Factors = {
    "radius": (2, 0, 1, 5),
    "bias": (1.0, 0.25, 9.0),
    "alpha": (0.3, 1.0, 0.02),
    "beta": (0.75, 0.5, 1.0, 1.7),  # kernels have shortcuts for the first three
    "shape": ((2, 3, 5, 7), (1, 2, 3, 35), (3, 4, 1, 4)),
}


def local_response_cases(op: str, type_name: str) -> Iterator[Case]:
    build, main = partial(build_rows, op, type_name, type_name), type_name in MAIN_TYPES
    table = {name: values if main else values[:2] for name, values in _LOCAL_RESPONSE.items()}
    yield from combined_cases(op, type_name, partial(build, ""), table)
    usual: Row = {name: values[0] for name, values in _LOCAL_RESPONSE.items()} | {"shape": (2, 4, 5, 19)}
    topics: dict[str, Row] = dict.fromkeys(("nan", "inf", "large", "zero", "resize"), usual)
    topics |= {
        "lengths": {"shape": (1, 2, 3, 1), "radius": 3},
        "deep": {"shape": (1, 1, 3, 1031), "radius": 5},
        "many_pixels": {"shape": (2, 23, 25, 3)},
        "wide_radius": {"shape": (1, 1, 3, 300), "radius": 131, "alpha": 0.02},
        "no_bias": {"bias": 0.0, "beta": 0.5},
        "no_alpha": {"alpha": 0.0, "bias": 9.0},
        **{option_label("beta", beta): {"beta": beta, "alpha": 0.02} for beta in (0.0, 0.25, 1.0, 2.0, -0.5)},
    }
    if main:
        topics |= {
            "magnitudes": usual,
            "constant": usual,
            "empty": {"shape": (0, 2, 3, 5)},
            "radius_beyond_input": {"radius": 40},
            "small_alpha": {"shape": (1, 9, 8, 96), "alpha": 1e-4, "bias": 2.0},  # as in AlexNet
        }
    for topic, changes in topics.items():
        yield named_case(op, type_name, topic, partial(build, topic, {**usual, **changes}))


@cases_for(L2_NORMALIZATION)
def l2_cases(op: Layer) -> Iterator[Case]:
    for type_name in op.versions:
        yield from row_cases(op.name, type_name)


@cases_for(LOCAL_RESPONSE_NORMALIZATION)
def lrn_cases(op: Layer) -> Iterator[Case]:
    for type_name in op.versions:
        yield from local_response_cases(op.name, type_name)
