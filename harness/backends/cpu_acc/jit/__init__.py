"""Compiles Python functions into native loops with numba. It knows nothing of models or operators."""
