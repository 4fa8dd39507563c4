"""Arithmetic for the CPU kernels, written so that LLVM vectorizes it."""

import numba
import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
kernel = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH, forceinline=True
)
"""Compiles a function. Sums may be reordered to vectorize, but NaN and infinity propagate.

Without `forceinline`, a callee has two compiled copies that round differently, and which one runs
depends on whether its caller was just compiled or loaded from numba's cache.
"""


def _compute_tanh_coefficients(depth: int) -> list[tuple[np.float32, ...]]:
    """Return the numerator and denominator of tanh(x) / x in powers of x², highest first.

    They come from `depth` levels of Lambert's fraction 1 / (1 + x² / (3 + x² / (5 + ...))) = p / q.
    """
    p = Polynomial([0])
    q = Polynomial([1])
    for level in reversed(range(depth)):
        p, q = q, (2 * level + 1) * q + Polynomial([0, 1]) * p
    return [tuple(map(np.float32, polynomial.coef[::-1] / q.coef[0])) for polynomial in (p, q)]


_NUMERATOR, _DENOMINATOR = _compute_tanh_coefficients(15)
_SATURATION = np.float32(9)  # beyond this magnitude, tanh is ±1 in float32


@kernel
def tanh(x: np.float32) -> np.float32:
    """Return tanh(x), to a relative error of 4e-7 in float32. libm's tanh does not vectorize."""
    if not isinstance(x, np.float32):
        return np.tanh(x)
    x = _SATURATION if x > _SATURATION else -_SATURATION if x < -_SATURATION else x
    square = x * x
    numerator = denominator = np.float32(0)
    for index in range(len(_NUMERATOR)):
        numerator = numerator * square + _NUMERATOR[index]
        denominator = denominator * square + _DENOMINATOR[index]
    return x * numerator / denominator


@kernel
def sigmoid(x: np.float32) -> np.float32:
    """Return 1 / (1 + exp(−x))."""
    half = np.float32(0.5)
    return half + half * tanh(half * x)


@kernel
def dot(left: NDArray, right: NDArray) -> np.float32:
    """Return `left @ right[:len(left)]`."""
    total = np.float32(0)
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@kernel
def add_scaled(out: NDArray, scale: np.float32, vector: NDArray) -> None:
    """Compute `out += scale * vector[:len(out)]`."""
    for index in range(len(out)):
        out[index] += scale * vector[index]


@kernel
def add_product(out: NDArray, first_column: int, rows: NDArray, matrix: NDArray) -> None:
    """Add `rows[:, :len(matrix)] @ matrix` to the columns of `out` from `first_column` on.

    There are few `rows`, so the overhead of a BLAS call would exceed the product's cost. The loop
    is register-blocked over two of `rows` (a, b) and four rows of `matrix` (w0..w3), so that each
    load from `matrix` serves two multiplications.
    """
    end_column = first_column + matrix.shape[1]
    blocked_count = len(matrix) // 4 * 4
    for k in range(0, blocked_count, 4):
        w0, w1, w2, w3 = matrix[k], matrix[k + 1], matrix[k + 2], matrix[k + 3]
        for row in range(0, len(rows), 2):
            out_a = out[row, first_column:end_column]
            a = rows[row]
            a0, a1, a2, a3 = a[k], a[k + 1], a[k + 2], a[k + 3]
            if row + 1 == len(rows):
                for j in range(len(out_a)):
                    out_a[j] += a0 * w0[j] + a1 * w1[j] + a2 * w2[j] + a3 * w3[j]
                continue
            out_b = out[row + 1, first_column:end_column]
            b = rows[row + 1]
            b0, b1, b2, b3 = b[k], b[k + 1], b[k + 2], b[k + 3]
            for j in range(len(out_a)):
                v0, v1, v2, v3 = w0[j], w1[j], w2[j], w3[j]
                out_a[j] += a0 * v0 + a1 * v1 + a2 * v2 + a3 * v3
                out_b[j] += b0 * v0 + b1 * v1 + b2 * v2 + b3 * v3
    for k in range(blocked_count, len(matrix)):
        for row in range(len(rows)):
            add_scaled(out[row, first_column:end_column], rows[row, k], matrix[k])
