"""Tunes a Gaussian process by its marginal likelihood.

The covariance is a linear part, a Matérn 3/2 part and unit noise; the overall scale has a closed form. Each part
weighs a principal component by a power of its spread, from 0 (whitened) to 1 (as it is) and beyond.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.optimize import minimize

Array = NDArray[np.float64]
# Logarithms of the linear part's variance, the curved part's, and its squared inverse length; then the two powers.
START = np.array([3.0, 2.0, -1.0, 0.5, 0.5])
PRIOR_SD = np.array([4.0, 3.0, 3.0, 0.5, 0.5])
BOUNDS = [(-8, 16), (-6, 9), (-7, 4), (0, 1.5), (0, 1.5)]


class Covariance(NamedTuple):
    linear_scales: Array  # (components,)
    curved_scales: Array  # (components,)
    curved_variance: float


def distances(points: Array, centres: Array) -> Array:
    squares = points @ (-2 * centres.T)
    squares += np.vecdot(points, points)[:, None]
    squares += np.vecdot(centres, centres)
    return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))


def matern(points: Array, centres: Array) -> Array:
    apart = distances(points, centres)
    return np.asarray((1 + apart) * np.exp(-apart))


def tune(scores: Array, log_spreads: Array, targets: Array, steps: int) -> tuple[Covariance, float]:
    """The likeliest covariance, and its negative log evidence."""
    scores, targets = scores - scores.mean(axis=0), targets - targets.mean(axis=0)
    found = minimize(
        lambda steps_away: cost(steps_away, scores, log_spreads, targets),
        np.zeros(START.size),
        method="L-BFGS-B",
        jac=True,
        bounds=(np.array(BOUNDS) - START[:, None]) / PRIOR_SD[:, None],
        options={"maxfun": steps, "ftol": 1e-4},
    )
    return _covariance(START + PRIOR_SD * found.x, log_spreads), float(found.fun)


def _shares(log_spreads: Array, power: float) -> Array:
    weights = np.exp(2 * power * log_spreads)
    return np.asarray(weights / weights.sum())


def _covariance(settings: Array, log_spreads: Array) -> Covariance:
    linear, curved, reach = np.exp(settings[:3])
    linear_shares, curved_shares = (_shares(log_spreads, power) for power in settings[3:])
    return Covariance(np.sqrt(linear * linear_shares), np.sqrt(reach * curved_shares), curved)


def cost(away: Array, scores: Array, log_spreads: Array, targets: Array) -> tuple[float, Array]:
    """The negative log posterior and its gradient, for settings this many prior deviations away from the start."""
    settings, (rows, outputs) = START + PRIOR_SD * away, targets.shape
    covariance = _covariance(settings, log_spreads)
    straight, points = scores * covariance.linear_scales, scores * covariance.curved_scales
    apart = distances(points, points)
    decay = covariance.curved_variance * np.exp(-apart)
    curved = (1 + apart) * decay
    whole = straight @ straight.T + curved
    whole.flat[:: rows + 1] += 1
    factor = dpotrf(whole.T, lower=True, overwrite_a=True)[0]
    half_log_determinant = np.log(factor.diagonal()).sum()
    inverse = dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = inverse + inverse.T
    inverse.flat[:: rows + 1] /= 2
    duals = inverse @ targets
    misfit = np.vdot(duals, targets) + 1e-300
    pull = inverse - (rows / misfit * duals) @ duals.T  # twice the cost's gradient by the covariance
    by_linear = np.vecdot(straight, pull @ straight, axis=0)
    decay *= pull
    by_curved = np.vecdot(points, decay @ points, axis=0) - decay.sum(axis=1) @ points**2
    by_powers = [
        2 * each @ (log_spreads - _shares(log_spreads, power) @ log_spreads)
        for each, power in zip((by_linear, by_curved), settings[3:], strict=True)
    ]
    gradient = np.array([by_linear.sum(), np.vdot(pull, curved), by_curved.sum(), *by_powers]) / 2
    value = half_log_determinant + rows / 2 * np.log(misfit / np.vdot(targets, targets))
    return float(value + away @ away / 2), gradient * PRIOR_SD + away
