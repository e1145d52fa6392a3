"""The screen saves time and changes no verdict."""

from dataclasses import replace

import numpy as np
import pytest

import harness
from harness.accuracy.compare import compare
from harness.accuracy.formats import FLOAT32
from harness.accuracy.profiles import STANDARD, STRICT
from harness.backends import registry
from harness.cases.ops import SAMPLINGS
from harness.diagnose.sweep.checker import BlockChecker, Plan
from harness.diagnose.sweep.inputs import Inputs
from harness.diagnose.sweep.screen import MARGIN, Screen
from harness.diagnose.sweep.stand_ins import PLAIN, quick_function
from harness.diagnose.sweep.subject import Request, model_of, node_for
from harness.reference.registry import expect_node
from harness.reference.shared import bounds
from harness.reference.shared.definition import DEFINITIONS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

UNARY = [
    pytest.param(node_for(Request(name, options=variant)), id=f"{name}{variant or ''}")
    for name, definition in DEFINITIONS.items()
    for variant in SAMPLINGS[name].variants
    if definition.op.arity == 1
]
# Among all floats, these are nearest to a multiple of pi / 2. The rest are where results leave the range.
HARD = np.array([16367173 * 2.0**72, 16573937 * 2.0**-16, 88.72283, 88.72284, -103.97, -87.34, 1.8446743e19])
(SAMPLE,) = Inputs(UNARY[0].values[0], STRICT, sample=2000).between(0, 2000)
X = np.append(SAMPLE, np.float32([*HARD, *-HARD, *np.linspace(-20, 20, 500)]))


def expected_of(node, x, profile):
    return expect_node(node, [x], profile)[0]


@pytest.mark.parametrize("profile", [STRICT, STANDARD], ids=lambda profile: profile.name)
@pytest.mark.parametrize("node", UNARY)
def test_it_clears_only_what_the_comparison_accepts(node, profile):
    expected, screen = expected_of(node, X, profile), Screen(node, profile)
    nearest = expected.interval.value.astype(np.float32)
    results = [(nearest.view(np.int32) + np.int32(steps)).view(np.float32) for steps in (0, 1, -1, 4, -4, 5)]
    results += [
        -nearest,
        *(np.full_like(X, each) for each in (0, -0.0, np.nan, np.inf, -np.inf, FLOAT32.max)),
    ]
    for got in results:
        places, cleared = screen.sift(lambda at, size: X[at : at + size].astype(np.float64), got, 512)
        doubtful = places[~cleared]
        assert np.isin(np.flatnonzero(compare(got, expected).shares > 1), doubtful).all()
        assert got is not results[0] or doubtful.size < X.size / 4  # ties are doubtful


@pytest.mark.parametrize("node", UNARY)
def test_a_stand_in_is_within_the_margin(node):
    definition = DEFINITIONS[node.op]
    for x in (X.astype(np.float64), X[X < 0].astype(np.float64)):
        own, quick = (
            definition.bind(definition.function, node.options)(x),
            quick_function(definition, node.options)(x),
        )
        finite = np.abs(own) < FLOAT32.overflow
        assert (np.abs(own - quick)[finite] <= MARGIN / 4 * FLOAT32.ulp(own[finite])).all()
        np.testing.assert_array_equal(own[~finite].astype(np.float32), quick[~finite].astype(np.float32))


@pytest.mark.parametrize(("op", "plain"), [(op, plain) for op in PLAIN for plain in PLAIN[op]])
def test_where_a_result_is_said_to_be_plain_it_is(op, plain):
    x = np.append(X[(plain.low <= X) & (plain.high >= X)], [plain.low, plain.high]).astype(np.float64)
    wanted = x if plain.constant is None else np.full_like(x, plain.constant)
    np.testing.assert_allclose(DEFINITIONS[op].function(x), wanted, rtol=1e-15)


@pytest.mark.parametrize("x", [-1e30, -20, -(2**-28), 1e-40, 2**-28, 20, 1e30])
def test_one_wrong_result_shows_among_plain_ones(x):
    node = node_for(Request("TANH"))
    inputs, screen = Inputs(node, STRICT, sorted([x * 0.999, x * 1.001])), Screen(node, STRICT)

    def backend(operands):
        y = np.tanh(operands[0].astype(np.float64)).astype(np.float32)
        y.view(np.int32)[-2] -= 5
        return y

    for stop in (inputs.size // 4, inputs.size):  # on one side of the value, and across it
        indices, cleared, _, _ = screen.run(backend, inputs, 0, stop)
        assert indices[~cleared].tolist() == [stop - 2]


def one_wrong(x, expected):
    return np.where(x == np.float32(1.0001), 0.5, expected.interval.value)


def around_the_bound(x, expected):
    """The floats nearest to each end of the bound: some are just inside it, and some just outside."""
    bits = x.view(np.int32)
    return np.select(
        [bits % 5 == 0, bits % 5 == 1],
        [expected.interval.high, expected.interval.low],
        expected.interval.value,
    )


def always_at_the_bound(x, expected):
    return expected.interval.high


def checker_for(op, profile, fault):
    node = node_for(Request(op))
    inputs = Inputs(node, profile, (1, 1.2))
    checker = BlockChecker(Plan(node, profile, inputs), registry.find("CpuRef"), {})
    checker._run = lambda xs: fault(xs[0], expected_of(node, xs[0], profile)).astype(np.float32)
    return checker, node, inputs


@pytest.mark.parametrize("fault", [one_wrong, around_the_bound, always_at_the_bound])
@pytest.mark.parametrize(("op", "profile"), [("TANH", STRICT), ("EXP", STANDARD), ("SIN", STRICT)])
def test_a_screened_sweep_counts_what_the_plain_comparison_counts(op, profile, fault):
    (checker, node, inputs), part = checker_for(op, profile, fault), range(40000)
    (x,) = inputs.between(part.start, part.stop)
    shares = compare(checker._run((x,)), expected_of(node, x, profile)).shares
    screened, plain = checker.check(part), checker.check(part, screened=False)
    assert checker._screen
    assert 0 < screened.wrong == plain.wrong == np.count_nonzero(shares > 1) < x.size
    assert screened.worst["share"] == plain.worst["share"]
    assert screened.worst["share"].share == shares.max()
    assert screened.spans == plain.spans
    np.testing.assert_array_equal(screened.outside, plain.outside)
    np.testing.assert_allclose(screened.errors, plain.errors, atol=1e-6)


@pytest.mark.parametrize("start", [0, 0x7F800001 - 50, 0xFF000002 - 50, 2**32 - 2**23 - 50, 2**32 - 100])
def test_the_backend_gets_the_right_inputs_where_their_bits_turn_round(start):
    node = node_for(Request("IDENTITY"))
    inputs, fed = Inputs(node, STRICT), []

    def spoiling(operands):
        fed.append(operands[0].copy())
        operands[0][:] = 77
        return operands[0]

    indices, cleared, _, x = Screen(node, STRICT).run(spoiling, inputs, start, start + 100)
    assert x.tobytes() == fed[0].tobytes() == inputs.between(start, start + 100)[0].tobytes()
    assert (indices.tolist(), cleared.any()) == (list(range(start, start + 100)), False)


def test_a_bound_that_is_tighter_than_the_screen_knows_still_decides(monkeypatch):
    tight = replace(DEFINITIONS["TANH"], bound=bounds.Bound(lambda site: site.ulp / 4, bounds.TANH.standard))
    monkeypatch.setitem(DEFINITIONS, "TANH", tight)
    checker, _, _ = checker_for("TANH", STRICT, lambda x, expected: expected.interval.value)
    assert checker.check(range(10000)).wrong == checker.check(range(10000), screened=False).wrong > 4000


@pytest.mark.parametrize("op", ["SIN", "COS", "TAN"])
def test_cpu_acc_is_right_at_the_hardest_angles(op):
    node, x = node_for(Request(op)), np.float32([*HARD, *-HARD, 2**20, 2**20 + 1 / 8, FLOAT32.max])
    (got,) = harness.get_backend("CpuAcc").load(model_of(node, x.size)).run([x])
    assert compare(got, expected_of(node, x, STRICT)).ok
