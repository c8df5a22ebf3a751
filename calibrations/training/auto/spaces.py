"""Linear maps from preprocessed spectra to the columns that a Gaussian process weighs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..folds import group_means

Array = NDArray[np.float64]
MAX_COLUMNS = 256  # neighbouring bands are averaged down to this many
LEAST_VARIANCE_SHARE = 1e-10  # below it lies the rounding of float32 spectra
QUIET_BAND_SHARE = 0.02  # of the mean spread: a band that varies less is not scaled up any further
ROWS_PER_WHITENED_COMPONENT = 3
BAND_REGIONS, BAND_SD = 24, 1.5
COMPONENT_REGIONS, COMPONENT_SD = 10, 0.7
COMPONENT_POWER, COMPONENT_POWER_SD = 0.7, 0.2


@dataclass(frozen=True)
class Space:
    """Columns, and the prior on their weights: log weights squared = `centre` + `shapes` @ standard normals."""

    basis: Array  # (width, columns), for centred features
    columns: Array  # (rows, columns), of the training rows
    centre: Array  # (columns,)
    shapes: Array  # (columns, settings)


def bands(centred: Array) -> Space:
    """Standardised bands, whose relevance varies smoothly along the axis."""
    width = centred.shape[1]
    bins = np.arange(width) // -(-width // MAX_COLUMNS)
    columns = group_means(centred.T, bins).T
    spreads = columns.std(axis=0)
    spreads = np.hypot(spreads, QUIET_BAND_SHARE * spreads.mean())
    basis = np.eye(spreads.size)[bins] / (np.bincount(bins) * spreads)
    return Space(basis, columns / spreads, np.zeros(spreads.size), BAND_SD * _regions(spreads.size, BAND_REGIONS))


def sharpened(space: Space, power: float) -> Space:
    """Still a column a band, but partly whitened, so that the broad variation that all bands share counts less."""
    vectors, log_spreads = _principal_axes(space.columns)
    turn = (vectors * np.exp((power - 1) * log_spreads)) @ vectors.T
    return Space(space.basis @ turn, space.columns @ turn, space.centre, space.shapes)


def components(space: Space, scales: Array | float = 1.0) -> Space:
    """Principal components of the scaled columns. How far they are whitened, overall and by rank, is left to tune."""
    vectors, log_spreads = _principal_axes(space.columns * scales)
    turn = (vectors.T * scales).T
    ranks = np.minimum(np.arange(log_spreads.size), log_spreads.argmin())  # those not whitened share one weight
    regions = COMPONENT_SD * _regions(ranks[-1] + 1, COMPONENT_REGIONS)[ranks]
    shapes = np.column_stack([2 * COMPONENT_POWER_SD * log_spreads, regions])
    return Space(space.basis @ turn, space.columns @ turn, 2 * (COMPONENT_POWER - 1) * log_spreads, shapes)


def _principal_axes(columns: Array) -> tuple[Array, Array]:
    """Vectors (columns, components), and the logarithm of the spread to whiten each by."""
    is_wide = len(columns) < columns.shape[1]
    squares, vectors = np.linalg.eigh(columns @ columns.T if is_wide else columns.T @ columns)
    kept = np.flatnonzero(squares > LEAST_VARIANCE_SHARE * squares[-1])[::-1]
    squares, vectors = squares[kept], vectors[:, kept]
    if is_wide:
        vectors = columns.T @ vectors / np.sqrt(squares)
    # Few rows understate the last components' spread. Whitening those would flatter the held-out error.
    floor = squares[min(len(columns) // ROWS_PER_WHITENED_COMPONENT, squares.size - 1)]
    return vectors, np.log(np.maximum(squares, floor) / squares[0]) / 2


def _regions(columns: int, count: int) -> Array:
    """Overlapping bumps (columns, count) that give every column a variance of 1."""
    bumps = np.exp(-((np.linspace(0, count - 1, columns)[:, None] - np.arange(count)) ** 2))
    return np.asarray(bumps / np.linalg.norm(bumps, axis=1, keepdims=True))
