"""A table laid out for many PLS fits on any of its columns, which are read in place.

BLAS is slow at products with a handful of rows, and would need the columns copied first. These loops keep a few bands
in the L1 cache while every fit uses them, and each band starts on a cache line and ends on a whole vector.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..compiling import FASTMATH

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
ROW_MULTIPLE = 32
LINE_BYTES = 64
STRIP_ROWS = 8


def aligned_zeros(lines: int, length: int) -> Array:
    spare = np.zeros(lines * length + LINE_BYTES // 8)
    start = -spare.ctypes.data % LINE_BYTES // 8
    return spare[start : start + lines * length].reshape(lines, length)


class Bands:
    """`values` is the centred table, (width, rows). `padded` is the same with zeros after each band."""

    def __init__(self, features: Array) -> None:
        rows, width = features.shape
        self.padded = aligned_zeros(width, -(-rows // ROW_MULTIPLE) * ROW_MULTIPLE)
        _transpose_centred(np.ascontiguousarray(features, np.float64), features.mean(axis=0), self.padded)
        self.values: Array = self.padded[:, :rows]
        self.squares: Array = np.vecdot(self.padded, self.padded)


@njit(cache=True)
def _transpose_centred(features: Array, means: Array, padded: Array) -> None:
    """A strip of rows at a time: at 256 or 4,096 bands, NumPy's own transpose misses the cache at every value."""
    for start in range(0, len(features), STRIP_ROWS):
        strip = features[start : start + STRIP_ROWS]
        for band in range(means.size):
            line = padded[band, start : start + STRIP_ROWS]
            for row in range(len(strip)):
                line[row] = strip[row, band] - means[band]


@njit(cache=True, fastmath=FASTMATH, error_model="numpy", _nrt=False)  # type: ignore[call-overload, untyped-decorator]
def project(padded: Array, columns: Indices, rotation: Array, training: Array, scores: Array, trained: Array) -> None:
    """Sets `scores` to X r, centred on each fit's training rows. `trained`, padded, is the same with 0 elsewhere."""
    (fits, rows), last = training.shape, columns.size - 1
    for fit in range(fits):
        for row in range(trained.shape[1]):
            trained[fit, row] = 0.0
    for at in range(0, columns.size, 4):
        j, k, m = min(at + 1, last), min(at + 2, last), min(at + 3, last)
        a, b, c, d = padded[columns[at]], padded[columns[j]], padded[columns[k]], padded[columns[m]]
        for fit in range(fits):
            r, total = rotation[fit], trained[fit]
            a_share, b_share, c_share, d_share = r[at], r[j] * (j > at), r[k] * (k > j), r[m] * (m > k)
            for row in range(total.size):
                total[row] += a_share * a[row] + b_share * b[row] + c_share * c[row] + d_share * d[row]
    for fit in range(fits):
        summed = count = 0.0
        for row in range(rows):
            summed += trained[fit, row] * training[fit, row]
            count += training[fit, row]
        mean = summed / count
        for row in range(rows):
            scores[fit, row] = trained[fit, row] - mean
            trained[fit, row] = scores[fit, row] * training[fit, row]


@njit(cache=True, fastmath=FASTMATH, error_model="numpy", _nrt=False)  # type: ignore[call-overload, untyped-decorator]
def pull_back(padded: Array, columns: Indices, vectors: Array, pulled: Array) -> None:
    """Sets each line of `pulled` to X' times that line of `vectors`, which is padded."""
    last = columns.size - 1
    for at in range(0, columns.size, 4):
        j, k, m = min(at + 1, last), min(at + 2, last), min(at + 3, last)
        a, b, c, d = padded[columns[at]], padded[columns[j]], padded[columns[k]], padded[columns[m]]
        for line in range(len(vectors)):
            vector, a_sum, b_sum, c_sum, d_sum = vectors[line], 0.0, 0.0, 0.0, 0.0
            for row in range(vector.size):
                a_sum += vector[row] * a[row]
                b_sum += vector[row] * b[row]
                c_sum += vector[row] * c[row]
                d_sum += vector[row] * d[row]
            pulled[line, at], pulled[line, j], pulled[line, k], pulled[line, m] = a_sum, b_sum, c_sum, d_sum
