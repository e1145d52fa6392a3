"""Cases as data: what a sample says about itself, what the builder makes of it, and drawing new ones."""

import numpy as np
import pytest
from case_rules import tags_in_error
from running import cases, handle, not_passed, results

from harness.accuracy.profiles import FP16, STRICT
from harness.cases import Case, Tag, fixed, one_node, seeded, tensor
from harness.cases.extras import NAN, constant, resized, with_special
from harness.cases.ops import SAMPLERS
from harness.errors import InvalidModel, Unsupported
from harness.ops import OPERATORS

NEG = one_node(OPERATORS["NEG"], {"x": tensor("float32", (3, 50))})


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("CONV_2D-float32-values", set()),
        ("CONV_2D-qint8-per_channel-calibrated", set()),
        ("CONV_2D-float32-nan_weights", {Tag.NAN}),
        ("CONV_2D-float32-empty", {Tag.EMPTY}),
        ("CONV_2D-float32-no_bias", {Tag.UNUSUAL}),
        ("CONV_2D-float32-form_remainders", {Tag.RESIZE}),  # its name does not say so
        ("ADD-qint8-finest_output", {Tag.EXTREME_SCALES}),
        ("ADD-int32-overflow", {Tag.OVERFLOW}),
        ("EXP-float32-nan-resize_paths", {Tag.NAN, Tag.RESIZE}),
        ("RESHAPE-float32-graph_to_a_computed_shape", {Tag.COMPUTED_SHAPE}),
    ],
)
def test_a_case_has_its_tags(name, tags):
    assert cases(name)[0].sample.tags == tags


def test_a_case_has_its_parameters_without_being_built():
    sample = cases("CONV_2D-float32-form_stem_7x7")[0].sample
    assert (sample.node.options["stride_h"], sample.node.options["padding"]) == (2, "SAME")
    assert (sample.tensors["weights"].shape, sample.tensors["weights"].constant) == ((16, 7, 7, 3), True)


def test_variations_combine_and_leave_the_original_alone():
    sample = with_special(resized(NEG, x=[(3, 50), (2, 9)]), NAN, "x")
    built = Case("NEG", sample).build(FP16)
    assert [run.inputs[0].shape for run in built.runs] == [(3, 50), (2, 9)]
    for (x,) in (run.inputs for run in built.runs):
        assert np.isnan(x.flat[[0, -1]]).all()
        np.testing.assert_array_equal(x.astype(np.float16), x)
    assert (sample.tags, NEG.tags) == ({Tag.NAN, Tag.RESIZE}, set())
    assert Case("NEG", constant(NEG)).build(STRICT).graph.inputs == ()


def test_a_slip_raises_and_builds_no_weaker_case():
    with pytest.raises(KeyError):
        with_special(NEG, NAN, "y_typo")
    with pytest.raises(ValueError, match="repeats its values"):
        Case("NEG", NEG.change("x", fill=lambda draw: np.ones(draw.shape))).build(STRICT)
    with pytest.raises(ValueError, match="reshape"):
        Case("NEG", NEG.change("x", fill=lambda draw: draw.rng.rand(7))).build(STRICT)
    with pytest.raises(InvalidModel):
        Case("SUM", one_node(OPERATORS["SUM"], {"x": NEG.tensors["x"], "axes": fixed([2])})).build(STRICT)


def test_a_tag_that_the_data_belies_is_found():
    """`test_every_case.py` applies this check to every case."""
    assert tags_in_error(NEG.tagged(Tag.NAN), Case("NEG", NEG).build(STRICT)) == {Tag.NAN}
    assert tags_in_error(NEG, Case("NEG", with_special(NEG, NAN, "x")).build(STRICT)) == {Tag.NAN}


@pytest.mark.parametrize("op", OPERATORS)
def test_every_operator_draws_new_samples_that_cpu_ref_passes(op):
    rng = seeded(op)
    drawn = [Case(f"{op}-{number}", SAMPLERS[op].draw(rng)) for number in range(12)]
    found = results(handle("CpuRef"), drawn)
    assert not_passed(found) == []
    assert (
        len({tuple((x.type, x.shapes, str(x.values)) for x in case.sample.inputs.values()) for case in drawn})
        > 2
    )
    assert all(not case.sample.hazards for case in drawn)


@pytest.mark.parametrize("op", [op for op in OPERATORS if "shape" in SAMPLERS[op].factors])
def test_a_sampler_fits_a_given_shape_or_says_that_it_cannot(op):
    rng, sampler, fitted = seeded(op), SAMPLERS[op], 0
    for listed in sampler.factors["shape"]:
        for lengths in ([1, 2, 3], [4], [2, 6], [1]):
            shape = tuple(rng.choice(lengths, len(listed)).tolist())
            try:
                sample = sampler.draw(rng, shape=shape)
            except Unsupported:
                continue
            data = sample.tensors[sample.node.inputs[OPERATORS[op].data_input]]
            assert data.shape in (shape, (1, *shape))  # PRELU may add a batch
            fitted += 1
    assert fitted
