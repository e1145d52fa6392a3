"""Which inputs a sweep tries, and how it sums up the wrong ones."""

import numpy as np
import pytest

from harness.accuracy.profiles import FP16, STRICT
from harness.cli.arguments import parse
from harness.diagnose.sweep.inputs import Inputs
from harness.diagnose.sweep.spans import MOST, Span, fewest, readable, spans_of
from harness.diagnose.sweep.subject import Request, node_for
from harness.ops import OPERATORS
from harness.ops.complex import ComplexToReal

LARGEST, SMALLEST = float(np.finfo(np.float32).max), 2.0**-149


def inputs_of(op="TANH", type=None, profile=STRICT, limits=None, sample=None):
    return Inputs(node_for(Request(op, type)), profile, limits, sample)


def everything(inputs):
    return inputs.between(0, inputs.size)


def test_the_blocks_of_a_whole_sweep_hold_every_bit_pattern_once():
    inputs, stretches = inputs_of(), []
    assert [block.start for block in inputs.blocks] == [0, *(block.stop for block in inputs.blocks[:-1])]
    assert inputs.blocks[-1].stop == inputs.size == 2**32
    for start, stop in ((0, 0x7F800001), (0x7F800001, inputs.numbers), (inputs.numbers, 2**32 - 2**23 + 1)):
        stretches.append(inputs.at(np.array([start, stop - 1]))[0].view(np.uint32).tolist())
    assert stretches == [[0xFF800000, 0x80000000], [0, 0x7F800000], [0x7F800001, 0x7FFFFFFF]]
    assert inputs.at(np.array([2**32 - 2**23 + 1, 2**32 - 1]))[0].view(np.uint32).tolist() == [
        2**32 - 1,
        0xFF800001,
    ]


def test_plain_integers_rise_too():
    assert inputs_of("ABS", "int32").at(np.array([0, 2**31, 2**32 - 1]))[0].tolist() == [
        -(2**31),
        0,
        2**31 - 1,
    ]


@pytest.mark.parametrize(
    ("limits", "count", "ends"),
    [
        ((1, 2), 2**23 + 1, (1, 2)),
        ((-2, -1), 2**23 + 1, (-2, -1)),
        ((0, 0), 2, (0, 0)),
        ((-SMALLEST, SMALLEST), 4, (-SMALLEST, SMALLEST)),
        ((0.2, 0.2), 1, (np.float32(0.2),) * 2),
        ((LARGEST, 1e99), 1, (LARGEST, LARGEST)),
        ((-np.inf, np.inf), 2**32 - 2**24 + 2, (-np.inf, np.inf)),
    ],
)
def test_a_range_includes_both_ends(limits, count, ends):
    inputs = inputs_of(limits=limits)
    assert (inputs.size, inputs.numbers, *inputs.one(0), *inputs.one(count - 1)) == (count, count, *ends)


@pytest.mark.parametrize(
    ("words", "limits"),
    [
        ("TANH --range -1e-3 1e-3", (-1e-3, 1e-3)),
        ("TANH --range -inf -.5", (-np.inf, -0.5)),
        ("TANH --range -1:1 -n 1", (-1, 1)),
        ("TANH --range=-2,0x1p-3", (-2, 0.125)),
        ("--range -1 1 TANH", (-1, 1)),
        ("--range 1:2 TANH", (1, 2)),
    ],
)
def test_ways_to_write_a_range(words, limits):
    arguments = parse(["sweep", *words.split()])
    assert (arguments.op, arguments.range) == ("TANH", limits)


@pytest.mark.parametrize(("type", "profile"), [("float16", STRICT), ("float32", FP16)])
def test_half_precision_has_every_half(type, profile):
    (x,) = everything(inputs := inputs_of(type=type, profile=profile))
    assert (x.dtype, inputs.size, inputs.numbers) == (type, 2**16, 2**16 - 2046)
    assert np.unique(x[: inputs.numbers].astype(np.float16).view(np.uint16)).size == inputs.numbers
    assert (x[1 : inputs.numbers] >= x[: inputs.numbers - 1]).all()


@pytest.mark.parametrize(
    ("op", "type", "count"),
    [
        ("ADD", None, 65536),
        ("DIV", None, 65280),
        ("LOG", "int8", 256),
        ("TANH", "int16", 65536),
        ("LOG", "qint16", 32768),
    ],
)
def test_quantized_inputs_are_all_that_are_defined(op, type, count):
    operands = everything(inputs_of(op, type))
    assert operands[0].size == np.unique(np.stack(operands), axis=1).shape[1] == count


@pytest.mark.parametrize(
    ("size", "limits"), [(1, None), (7, None), (5000, None), (999, (1, 1.00012)), (40, (-1, 1))]
)
def test_a_sample_has_exactly_so_many_different_inputs(size, limits):
    (x,) = everything(inputs := inputs_of(limits=limits, sample=size))
    assert np.unique(x.view(np.uint32)).size == inputs.size == size
    numbers = x[: inputs.numbers]
    assert (numbers[1:] >= numbers[:-1]).all()
    assert np.isnan(x[inputs.numbers :]).all()
    assert limits is None or (x[0], x[-1]) == tuple(map(np.float32, limits))


def test_a_sample_has_every_binade_and_the_special_values():
    bits = everything(inputs_of("RELU6", sample=2000))[0].view(np.uint32)
    special = np.array([0, np.inf, LARGEST, SMALLEST, 2.0**-126, 1], np.float32)
    assert {*special.view(np.uint32), *(-special).view(np.uint32), 0x7FC00000, 0x40C00000} <= set(bits)
    assert np.unique(bits >> 23).size == 512
    assert np.unique(bits & 63).size == 64
    assert int(bits.sum(dtype=np.uint64)) == 4287426538319  # the same everywhere, as a checkpoint needs


def test_every_elementwise_operator_of_one_real_input_can_be_swept():
    for name, operator in OPERATORS.items():
        if operator.elementwise and operator.arity == 1 and not isinstance(operator, ComplexToReal):
            assert inputs_of(name).size >= {"LOGICAL_NOT": 2, "DEQUANTIZE": 256}.get(name, 2**32 - 2**24)


def test_ranges_are_cut_at_their_widest_gaps_however_the_blocks_fall():
    keys = np.unique(np.random.RandomState(0).randint(10**9, size=500))
    whole = spans_of(keys)
    assert len(whole) == MOST
    assert sum(span.wrong for span in whole) == keys.size
    assert fewest(span for part in np.array_split(keys, 7)[::-1] for span in spans_of(part)) == whole


def test_scattered_inputs_make_one_range_and_solid_ones_stay_apart():
    scattered = np.flatnonzero(np.random.RandomState(0).rand(10000) < 0.3)
    found = readable(spans_of(np.r_[scattered, 50000:60000, 60100:70000, 90000]))
    assert found[0] == Span(scattered[0], scattered[-1], scattered.size)
    assert found[1:] == [Span(50000, 59999, 10000), Span(60100, 69999, 9900), Span(90000, 90000, 1)]
