"""Fits CpuAcc's polynomials, and prints harness/backends/cpu_acc/kernels/coefficients.py.

Each is a Chebyshev interpolant, which comes within a small factor of the best polynomial of its degree,
or a weighted fit where the error counts less at one end.
"""

import mpmath as mp

mp.mp.dps = 50
HALF_LN2 = mp.log(2) / 2 + mp.mpf("0.001")  # with room for a rounded reduction


def tail_exponent(a):
    return (mp.log(mp.ncdf(-a), 2) + 1) / a


def tail_weight(a):
    """What an error in that does to Phi(-a)."""
    return a * mp.ncdf(-a) * mp.log(2)


def weighted_fit(function, weight, interval, count):
    """Least squares at Chebyshev nodes, reweighted towards an even error. As `mp.chebyfit` returns it."""
    middle, reach = (interval[1] + interval[0]) / mp.mpf(2), (interval[1] - interval[0]) / mp.mpf(2)
    nodes = [middle + reach * mp.cospi(mp.mpf(2 * i + 1) / 96) for i in range(48)]
    rows = mp.matrix([[weight(x) * x**power for power in range(count)] for x in nodes])
    wanted, shares = mp.matrix([weight(x) * function(x) for x in nodes]), [1] * len(nodes)
    for _ in range(4):
        scaled = mp.matrix(
            [[share * value for value in row] for share, row in zip(shares, rows.tolist(), strict=True)]
        ).T
        coefficients = mp.lu_solve(scaled * rows, scaled * wanted)
        errors = [abs(error) for error in rows * coefficients - wanted]
        shares = [share * error / max(errors) for share, error in zip(shares, errors, strict=True)]
    return list(coefficients), max(errors)


# name: (what it approximates, the function or it and a weight, its interval, the number of coefficients)
FITS = {
    "EXP": (
        "(exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2",
        lambda r: mp.hyp1f1(1, 3, r) / 2,
        (-HALF_LN2, HALF_LN2),
        6,
    ),
    "EIGHTH_EXP": (
        "(exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 16",
        (lambda r: mp.hyp1f1(1, 3, r) / 2, lambda r: r * r),
        (-HALF_LN2 / 8, HALF_LN2 / 8),
        2,
    ),
    "TANH": (
        "(tanh(r) - r) / r^3 in r^2, for |r| <= ln(2) / 4",
        (lambda s: (mp.tanh(mp.sqrt(s)) / mp.sqrt(s) - 1) / s, lambda s: s),
        (0, (HALF_LN2 / 2) ** 2),
        2,
    ),
    "ATANH": (
        "2 * (atanh(z) - z) / z^3 in z^2, for |z| <= 1/5",
        (lambda s: 2 * mp.hyp2f1(1, 1.5, 2.5, s) / 3, lambda s: s / 2),
        (0, 0.04),
        3,
    ),
    "SIN": (
        "(sin(r) - r) / r^3 in r^2, for |r| <= pi / 2",
        lambda s: -mp.hyp1f2(1, 2, 2.5, -s / 4) / 6,
        (0, (mp.pi / 2) ** 2),
        5,
    ),
    "EXP2": (
        "(2^f - 1) / f for |f| <= 1/2",
        lambda f: mp.log(2) * mp.hyp1f1(1, 2, f * mp.log(2)),
        (-0.5, 0.5),
        6,
    ),
    "NORMAL_TAIL": (
        "Q in Phi(-a) = 2^(a * Q(a) - 1), for a from 0 to 6",
        (tail_exponent, tail_weight),
        (0, 6),
        8,
    ),
    "FAST_EXP2": ("2^f for |f| <= 1/2", lambda f: 2**f, (-0.5, 0.5), 4),
    "FAST_RECIPROCAL": ("1 / p for p from 1 to 9/8", lambda p: 1 / p, (1, mp.mpf(9) / 8), 2),
}
FITS["SHORT_EXP"] = (*FITS["EXP"][:3], 5)
FITS["SHORT_SIN"] = (
    "(sin(r) - r) / r^3 in r^2, for |r| <= pi / 2 + 0.15",  # large angles are reduced a little less
    (FITS["SIN"][1], lambda s: s / mp.sinc(mp.sqrt(s))),
    (0, (mp.pi / 2 + mp.mpf("0.15")) ** 2),
    4,
)
FITS["FAST_LOG"] = (
    "(log(1 + f) - f) / f^2 for 1 + f from 3/4 to 3/2",
    (lambda f: -mp.hyp2f1(1, 2, 3, -f) / 2, lambda f: f * f / mp.log1p(f)),
    (-0.25, 0.5),
    4,
)
# The lanes of a register: (the width of a piece, its number of coefficients). One piece fewer than there are
# lanes reaches to where Phi(-a) is below 2^-24.
PIECES = {8: (105 / 128, 7), 16: (3 / 8, 6)}


def tail_piece(number, width, count):
    """Phi(-a) as a polynomial in the distance from `number` widths. The first piece starts at 0."""
    interval = (-width / 2 * (number > 0), width / 2)
    return mp.chebyfit(lambda r: mp.ncdf(-r - number * width), interval, count, error=True, asc=True)


def tail_pieces():
    lines = ["", "# For each number of lanes, a width w and the pieces of Phi(-a) in r, where a = i * w + r"]
    lines += ["NORMAL_TAIL_PIECES: dict[int, tuple[float, list[tuple[float, ...]]]] = {"]
    for lanes, (width, count) in PIECES.items():
        pieces, errors = zip(*(tail_piece(i, width, count) for i in range(lanes - 1)), strict=True)
        rows = (", ".join(f"{float(c): .9f}" for c in reversed(each)) for each in pieces)
        lines += [f"    {lanes}: ({width}, [  # off by at most {float(max(errors)):.1e}"]
        lines += [*(f"        ({row})," for row in rows), "    ]),"]
    return [*lines, "}  # fmt: skip"]


def module():
    lines = ['"""Written by scripts/fit_polynomials.py. The highest power comes first."""']
    for name, (meaning, function, interval, count) in FITS.items():
        if isinstance(function, tuple):
            coefficients, error = weighted_fit(*function, interval, count)
        else:
            coefficients, error = mp.chebyfit(function, interval, count, error=True, asc=True)
        lines += ["", f"# {meaning}; off by at most {float(error):.1e}", f"{name} = ("]
        lines += [f"    {float(coefficient)!r}," for coefficient in reversed(coefficients)]
        lines += [")"]
    return "\n".join(lines + tail_pieces()) + "\n"


if __name__ == "__main__":
    print(module(), end="")
