"""Slips in functions of one or two elements."""

from catalogue.entries import Kind, mutant, right


@mutant(Kind.SHAPE, "TANH")
def skips_the_tail(node, x):
    y = right(node, x).ravel()
    if y.size > 16:
        y[y.size - y.size % 4 :] = 0
    return y.reshape(x.shape)
