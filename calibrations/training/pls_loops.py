"""The PLS kernel's compiled loops. They are plain and call no library, so that they compile in a moment."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..compiling import FASTMATH

Array = NDArray[np.float64]


@njit(cache=True, fastmath=FASTMATH, error_model="numpy")
def aim(at: int, cross: Array, mixing: Array, spent: Array, rotations: Array, loadings: Array) -> None:
    """Sets each fit's next rotation: the direction of most covariance, with scores orthogonal to the earlier ones."""
    fits, outputs, width = cross.shape
    for fit in range(fits):
        squares = 0.0
        for output in range(outputs):
            share = mixing[fit, output]
            for band in range(width):
                squares += cross[fit, output, band] * cross[fit, output, band]
                rotations[at, fit, band] += share * cross[fit, output, band]
        for earlier in range(at):
            overlap = 0.0
            for band in range(width):
                overlap += loadings[earlier, fit, band] * rotations[at, fit, band]
            for band in range(width):
                rotations[at, fit, band] -= overlap * rotations[earlier, fit, band]
        if squares <= spent[fit]:
            for band in range(width):
                rotations[at, fit, band] = 0.0


@njit(cache=True, fastmath=FASTMATH, error_model="numpy")
def deflate(
    at: int, pulled: Array, least: float, cross: Array, rotations: Array, loadings: Array, target_loadings: Array
) -> None:
    """Sets the component's loadings, and takes what it explains out of `cross`. `pulled` is X'X times the rotation."""
    fits, outputs, width = cross.shape
    for fit in range(fits):
        score_squares = length_squared = 0.0
        for band in range(width):
            score_squares += rotations[at, fit, band] * pulled[fit, band]
            length_squared += rotations[at, fit, band] * rotations[at, fit, band]
        if score_squares <= least * length_squared:
            for band in range(width):
                rotations[at, fit, band] = 0.0
            continue
        scale = 1.0 / score_squares
        for band in range(width):
            loadings[at, fit, band] = pulled[fit, band] * scale
        for output in range(outputs):
            loading = 0.0
            for band in range(width):
                loading += rotations[at, fit, band] * cross[fit, output, band]
            loading *= scale
            target_loadings[at, fit, output] = loading
            for band in range(width):
                cross[fit, output, band] -= loading * pulled[fit, band]
