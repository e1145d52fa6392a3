"""Long sums in half precision: every honest order meets the bound, and gross errors do not."""

import numpy as np
import pytest
from samples import built_from

from harness.accuracy.compare import compare
from harness.accuracy.profiles import FP16
from harness.model import write_model
from mutation.variants.products import WinogradInHalfPrecision

f16 = np.float16
UNITS = 48


def halves(values):
    return np.asarray(values).astype(f16).astype(np.float32)


def one_by_one(terms):
    return np.add.accumulate(terms, -1)[..., -1]


def in_lanes(terms, count):
    padded = np.pad(terms, [(0, 0), (0, -terms.shape[1] % count)])
    return one_by_one(one_by_one(padded.reshape(len(terms), -1, count).swapaxes(1, 2)))


def in_blocks(terms, size):
    padded = np.pad(terms, [(0, 0), (0, -terms.shape[1] % size)])
    return one_by_one(one_by_one(padded.reshape(len(terms), -1, size)))


def pairwise(terms):
    while terms.shape[1] > 1:
        terms = np.pad(terms, [(0, 0), (0, terms.shape[1] % 2)])
        terms = terms[:, ::2] + terms[:, 1::2]
    return terms[:, 0]


ORDERS = {
    "forwards": one_by_one,
    "backwards": lambda terms: one_by_one(terms[:, ::-1]),
    "shuffled": lambda terms: one_by_one(terms[:, np.random.RandomState(0).permutation(terms.shape[1])]),
    "pairwise": pairwise,
    **{f"{n} lanes": lambda terms, n=n: in_lanes(terms, n) for n in (2, 3, 4, 8, 32)},
    **{f"blocks of {n}": lambda terms, n=n: in_blocks(terms, n) for n in (16, 256)},
}


def random(rng, n):
    return rng.randn(n), rng.randn(UNITS, n) / np.sqrt(n)


def rising(rng, n):
    return rng.uniform(0.2, 1, (UNITS, n)) / 8


# Each gives an input and the weights.
DATA = {
    "random": random,
    "after a relu": lambda rng, n: (np.maximum(rng.randn(n), 0), rng.randn(UNITS, n) / np.sqrt(n)),
    "heavy tails": lambda rng, n: (rng.standard_t(2, n), rng.standard_t(2, (UNITS, n)) / n**0.5),
    "one sign": lambda rng, n: (rng.rand(n), rising(rng, n)),
    "equal terms": lambda rng, n: (np.ones(n), np.repeat(rng.rand(UNITS, 1), n, 1)),
    "two levels": lambda rng, n: (np.ones(n), rng.rand(UNITS, 1) * rng.choice([-1, 1], (UNITS, n))),
    "up, then down": lambda rng, n: (np.where(np.arange(n) < n / 2, 1, -1), rising(rng, n)),
    "alternating": lambda rng, n: (np.resize([1, -1], n), rising(rng, n)),
    "period of 3": lambda rng, n: (np.resize([2, -1, -1], n), rising(rng, n)),
    "period of 8": lambda rng, n: (np.resize([1] * 4 + [-1] * 4, n), rising(rng, n)),
    "swallowed": lambda rng, n: (np.r_[2000, np.full(n - 2, 1 / 16), -2000], np.ones((UNITS, n)) / 4),
    "flushed": lambda rng, n: (rng.randn(n) / 64, rng.randn(UNITS, n) / 256),
}


def expectation(op, **feed):
    options = {"padding": "SAME", "stride_h": 1, "stride_w": 1} if op == "CONV_2D" else {}
    built = built_from(op, feed, FP16, options, constant=["weights"])
    return built, built.runs[0].expected[0]


@pytest.mark.parametrize("length", [70, 250, 512, 1280, 4096])
@pytest.mark.parametrize("data", DATA)
def test_every_honest_order_meets_the_bound(data, length):
    x, weights = map(halves, DATA[data](np.random.RandomState(length), length))
    terms = (x * weights).astype(f16)
    _, product = expectation("FULLY_CONNECTED", x=x[None], weights=weights)
    _, total = expectation("SUM", x=halves(terms), axes=np.int32([1]))
    _, mean = expectation("MEAN", x=halves(terms), axes=np.int32([1]))
    for name, add_up in ORDERS.items():
        for given in (terms, terms * (abs(terms) >= np.finfo(f16).tiny)):
            got = halves(add_up(given))
            assert compare(got[None], product).ok, name
            assert compare(got, total).ok, name
            assert compare(halves(got / length), mean).ok, name


@pytest.mark.parametrize("length", [512, 1024, 1280, 4096])
@pytest.mark.parametrize("data", ["random", "after a relu"])
def test_a_long_product_cannot_be_a_quarter_off(data, length):
    x, weights = map(halves, DATA[data](np.random.RandomState(length), length))
    _, expected = expectation("FULLY_CONNECTED", x=x[None], weights=weights)
    for factor in (0, -1, 0.5, 0.75, 1.25):
        assert not compare(halves(factor * expected.interval.value), expected).ok, factor


IMAGES = {
    "random": lambda rng, shape: rng.randn(*shape),
    "after a relu": lambda rng, shape: np.maximum(rng.randn(*shape), 0),
    "signs": lambda rng, shape: rng.choice([-1, 1], shape),
    "flat": lambda rng, shape: np.broadcast_to(rng.rand(shape[3]), shape),
    "sparse": lambda rng, shape: rng.randn(*shape) * (rng.rand(*shape[:3], 1) < 0.02),
}


@pytest.mark.parametrize("channels", [8, 64, 512])
@pytest.mark.parametrize("image", IMAGES)
def test_winograds_method_meets_the_bound_and_half_the_result_does_not(image, channels):
    rng = np.random.RandomState(channels)
    x = halves(IMAGES[image](rng, (1, 12, 12, channels)))
    weights = halves(rng.randn(16, 3, 3, channels) / np.sqrt(channels))
    built, expected = expectation("CONV_2D", x=x, weights=weights)
    (got,) = WinogradInHalfPrecision().load(write_model(built.graph)).run([x])
    assert compare(got, expected).ok
    # With so many channels and so few results that are not 0, only a larger error shows.
    factor = 0 if (image, channels) == ("sparse", 512) else 0.5
    assert not compare(factor * got, expected).ok
