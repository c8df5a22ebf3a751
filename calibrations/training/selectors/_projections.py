"""The chains of the successive projections algorithm, from every start.

Taking the band with the largest part orthogonal to those chosen is a pivoted Cholesky factorisation of X'X. So all
starts share one cross-product, and a step costs as many rows as the chain has links, not as the table has samples.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...compiling import FASTMATH

Array = NDArray[np.float64]
LEAST_NEW_SHARE = 1e-12  # of the strongest band's variance: a smaller orthogonal part is rounding error


def projection_chains(bands: Array, targets: Array, length: int) -> tuple[NDArray[np.intp], Array]:
    """A chain for each starting band, and the targets' sum of squares that least squares on each prefix explains.

    `bands` is centred, (width, rows). Both results are (width, length), and -1 from where a chain runs out of rank.
    """
    width = len(bands)
    table = np.vstack([bands, (targets - targets.mean(axis=0)).T])
    products = table @ table.T
    squares = products.diagonal()[:width].copy()
    chains, explained = np.full((width, length), -1, np.intp), np.full((width, length), -1.0)
    factor, least = np.empty((length, len(table))), LEAST_NEW_SHARE * squares.max()
    for start in range(width):
        _chain(products, start, least, squares.copy(), factor, chains[start], explained[start])
    return chains, explained


@njit(cache=True, fastmath=FASTMATH, error_model="numpy")
def _chain(
    products: Array, band: int, least: float, left: Array, factor: Array, chain: NDArray[np.intp], explained: Array
) -> None:
    """`left` starts as each band's sum of squares, and ends as that of its orthogonal part."""
    width, size, total = left.size, products.shape[1], 0.0
    for link in range(chain.size):
        if left[band] <= least:
            return
        row, scale = factor[link], left[band] ** -0.5
        for at in range(size):
            row[at] = products[band, at]
        for first in range(0, link - 3, 4):  # four at a time, to spare loads and stores of the row
            a, b, c, d = factor[first], factor[first + 1], factor[first + 2], factor[first + 3]
            a_share, b_share, c_share, d_share = a[band], b[band], c[band], d[band]
            for at in range(size):
                row[at] -= a_share * a[at] + b_share * b[at] + c_share * c[at] + d_share * d[at]
        for first in range(link - link % 4, link):
            a = factor[first]
            a_share = a[band]
            for at in range(size):
                row[at] -= a_share * a[at]
        for at in range(width):
            row[at] *= scale
            left[at] -= row[at] * row[at]
        for at in range(width, size):
            row[at] *= scale
            total += row[at] * row[at]
        chain[link], explained[link], left[band], largest = band, total, 0.0, 0.0
        for at in range(width):
            if left[at] > largest:
                band, largest = at, left[at]
