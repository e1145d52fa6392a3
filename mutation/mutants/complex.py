"""Holds the mutants of REAL, IMAG and COMPLEX_ABS, and of other operators on complex64."""

import numpy as np

from harness.model.parts import parts
from mutation.entries import Kind, mutant, right


@mutant(Kind.SHAPE, ("REAL", "IMAG"), "complex64")
def takes_the_parts_for_two_planes(node, z):
    return parts(z).reshape(2, *z.shape)[int(node.op == "IMAG"), ...]


@mutant(Kind.SPECIAL, ("REAL", "IMAG"), "complex64")
def picks_a_part_by_multiplying(node, z):
    return np.asarray(parts(z) @ np.float32([node.op == "REAL", node.op == "IMAG"]))


@mutant(Kind.SHAPE, ("REAL", "IMAG", "COMPLEX_ABS"), "complex64")
def skips_an_odd_last_complex_number(node, z):
    y = right(node, z).ravel()
    y[y.size // 2 * 2 or 1 :] = 0
    return y.reshape(z.shape)


@mutant(Kind.SPECIAL, "COMPLEX_ABS", "complex64")
def squares_overflow(node, z):
    return np.asarray(np.sqrt(z.real**2 + z.imag**2))


@mutant(Kind.ROUNDING, "COMPLEX_ABS", "complex64")
def adds_an_epsilon_under_the_root(node, z):
    return np.asarray(np.hypot(right(node, z), np.float32(1e-6)))


@mutant(Kind.OPTION, "MUL", "complex64")
def multiplies_by_the_conjugate(node, a, b):
    return right(node, a, b.conj())


@mutant(Kind.SHAPE, "MUL", "complex64")
def a_broadcast_factor_counts_as_real(node, a, b):
    return right(node, a, b if a.shape == b.shape else b.real.astype(b.dtype))


@mutant(Kind.OPTION, "CAST", "complex64")
def casts_to_the_magnitude(node, z):
    return np.abs(z)


@mutant(Kind.SHAPE, ("RESHAPE", "SQUEEZE"), "complex64")
def copies_four_bytes_for_each_element(node, z, *rest):
    y = right(node, z, *rest).copy()
    y.flat[y.size // 2 :] = 0
    return y
