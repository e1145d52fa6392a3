"""Prints the coefficients of `normal_tail` in harness/backends/gpu_acc/library.cuh, the highest first.

The polynomial in a - 1 is log(Phi(-a)) for a from 1 to 15. GELU needs the tail to an absolute error, so the
fit is weighted by the tail, but never so little that the far tail loses its first three digits.
"""

import math

import numpy as np

DEGREE = 11

a = 8 - 7 * np.cos(np.linspace(0, np.pi, 4000))
tail = np.array([math.erfc(each / math.sqrt(2)) / 2 for each in a])
weights = np.maximum(tail / tail[0], 1e-4)
fit = np.polynomial.Chebyshev.fit(a - 1, np.log(tail), DEGREE, w=weights)
coefficients = fit.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(np.float32)
errors = np.abs(np.polyval(coefficients.astype(np.float64), a - 1) - np.log(tail))
print(", ".join(f"{each:.9g}f" for each in coefficients))
print(f"off by at most {(errors * tail).max():.1e}, and relatively by {errors.max():.1e}")
