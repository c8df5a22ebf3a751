"""Whether a trait is linear in the spectra, judged by a linear model's residuals in the order of the trait."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from ..errors import InputError
from .folds import fold_numbers, sample_groups
from .pls_kernel import CrossValidation

Array = NDArray[np.float64]
FOLDS = 10
MAX_COMPONENTS = 20
MIN_SAMPLES = 4


def durbin_watson(residuals: Array) -> float:
    """Near 2 for independent residuals, and near 0 if each is like the one before."""
    squares = float(np.sum(np.square(residuals)))
    return float(np.sum(np.diff(residuals) ** 2)) / squares if squares else 2.0


def runs_test(residuals: Array) -> tuple[float, float]:
    """Wald and Wolfowitz's z for the number of runs of one sign, and its two-sided p. Too few runs make z negative."""
    positive = np.asarray(residuals) >= 0
    count, above = positive.size, int(positive.sum())
    pairs = 2 * above * (count - above)
    if pairs <= count:
        return 0.0, 1.0
    runs = 1 + int(np.count_nonzero(np.diff(positive)))
    z = (runs - 1 - pairs / count) / math.sqrt(pairs * (pairs - count) / (count**2 * (count - 1)))
    return z, float(2 * ndtr(-abs(z)))


def is_linear(features: Array, values: Array, significance: float = 0.05) -> bool:
    """False if both tests find that PLS's held-out residuals stay on one side for too long.

    Any noisy model overestimates low values and underestimates high ones, so that slope is taken out first.
    Repeated scans share their error, so rows with one lab value count once.
    """
    features, values = np.asarray(features, float), np.asarray(values, float).ravel()
    if len(features) != values.size or not (np.isfinite(features).all() and np.isfinite(values).all()):
        raise InputError("the test of linearity needs one lab value for each spectrum, and no empty cell")
    levels, level_of_row = np.unique(values, return_inverse=True)
    groups = sample_groups(features)
    if min(levels.size, groups.max() + 1) < MIN_SAMPLES:
        return True  # too few to show a curve
    validation = CrossValidation(features, values, fold_numbers(groups, FOLDS, 0))
    estimates = validation.held_out(int(validation.errors(MAX_COMPONENTS).argmin()) + 1)[-1, :, 0]
    means = np.bincount(level_of_row, estimates) / np.bincount(level_of_row)
    residuals = means - np.polynomial.Polynomial.fit(levels, means, 1)(levels)
    if residuals.std() < 1e-8 * levels.std():
        return True
    durbin_watson_z = (durbin_watson(residuals) - 2) * math.sqrt(levels.size) / 2
    return bool(ndtr(max(durbin_watson_z, runs_test(residuals)[0])) >= significance)
