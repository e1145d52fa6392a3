"""The default cases cover what `harness.cases.fast_paths` claims. Each fact is read from the sample."""

import re
from itertools import combinations, product

import pytest

from harness.cases import fast_paths
from harness.cases.suite import all_cases
from harness.ops.record import FUSED

TEXT = fast_paths.__doc__.replace("\n  ", " ")
SHARED = dict(re.findall(r"^- \*(\w+)\*: (.*)$", TEXT, re.MULTILINE))
CLAIMS = [
    pytest.param(op, storage, int(strength), factors, id=f"{op}-{storage}-{number}")
    for number, (ops, storages, strength, factors) in enumerate(
        re.findall(r"^- (.*) in (.*), at strength (\d): (.*)$", TEXT, re.MULTILINE)
    )
    for op, storage in product(ops.split(", "), storages.split(", "))
]


def image_facts(sample):
    options, x = sample.node.options, sample.tensors["x"].shape
    facts = dict(zip(("batch", "height", "width", "depth"), x, strict=True))
    facts |= {"stride": (options["stride_h"], options["stride_w"]), "padding": options["padding"]}
    if "POOL" in sample.op:
        return facts | {"filter": (options["filter_height"], options["filter_width"])}
    weights = sample.tensors["weights"].shape
    dilation = tuple(options.get(f"dilation_{axis}_factor", 1) for axis in "hw")
    facts |= {"filter": weights[1:3], "units": weights[0], "multiplier": weights[3] // x[3]}
    if sample.op == "TRANSPOSE_CONV":
        reach = weights[1] if options["padding"] == "VALID" else 1
        facts["extra"] = (
            sample.tensors["output_shape"].values[0][1] > (x[1] - 1) * options["stride_h"] + reach
        )
    return facts | {"dilation": dilation}


def product_facts(sample):
    options, x, weights = sample.node.options, sample.tensors["x"].shape, sample.tensors["weights"]
    if sample.op == "FULLY_CONNECTED":
        return {**options, "rows": x[0], "depth": x[1], "units": weights.shape[0]}
    rows, depth = x[:-3:-1] if options["adj_x"] else x[-2:]
    facts = {"rows": rows, "depth": depth, "columns": weights.shape[-2 if options["adj_y"] else -1]}
    batches = f"{x[0]}_{weights.shape[0] if len(weights.shape) > 2 else 'none'}"
    return {**options, **facts, "batches": batches, "constant_y": weights.constant}


def broadcast_facts(case):
    """With a batch of 1 the shapes fit several rows. So this takes the name's, and holds the shapes to it."""
    facts = {flag: f"-{flag}" in case.name for flag in ("swapped", "constant", "squeezed")}
    facts["other"] = re.search(r"other_(\w+)", case.name)[1]
    image, other = (case.sample.tensors[name] for name in ("ba" if facts["swapped"] else "ab"))
    whole = tuple(
        1 if axis == "1" else length for axis, length in zip(facts["other"], image.shape, strict=True)
    )
    assert (1,) * (4 - len(other.shape)) + other.shape == whole
    assert other.shape[:1] != (1,) if facts["squeezed"] else len(other.shape) == 4
    assert (image.constant, other.constant) == (False, facts["constant"])
    return facts | {"batch": image.shape[0], "depth": image.shape[3]}


def facts_of(case):
    sample = case.sample
    if "a" in sample.tensors:
        facts = broadcast_facts(case)
    else:
        facts = image_facts(sample) if "padding" in sample.node.options else product_facts(sample)
    facts |= {"fused": sample.node.options.get(FUSED), "bias": "bias" in sample.tensors}
    return {name: "x".join(map(str, v)) if isinstance(v, tuple) else str(v) for name, v in facts.items()}


def test_there_is_a_claim_for_every_operator_and_type_with_such_cases():
    listed = {case.name.partition("-fast_path-")[0] for case in all_cases() if "-fast_path-" in case.name}
    assert listed == {"-".join(claim.values[:2]) for claim in CLAIMS}


@pytest.mark.parametrize(("op", "storage", "strength", "text"), CLAIMS)
def test_the_values_of_so_many_factors_meet_in_every_way(op, storage, strength, text):
    text = re.sub(r"\*(\w+)\*", lambda found: SHARED[found[1]], text)
    factors = {
        name: values.split() or ["False", "True"] for name, values in re.findall(r"`(\w+)`([^;]*)", text)
    }
    rows = [facts_of(case) for case in all_cases([op]) if case.name.startswith(f"{op}-{storage}-fast_path-")]
    if "extra" in factors:  # at a stride of 1 only one size of the output fits, which is both
        rows += [{**row, "extra": "True"} for row in rows if row["stride"] == "1x1"]
    assert len(factors) > strength
    for names in combinations(factors, strength):
        met = {tuple(row[name] for name in names) for row in rows}
        assert set(product(*map(factors.get, names))) - met == set(), names
