"""Tunes a Gaussian process by its marginal likelihood, under weak priors.

The covariance is a constant, a linear part, a Matérn 3/2 part and unit noise. Its overall scale has a closed form.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.optimize import minimize

from .spaces import Space

Array = NDArray[np.float64]
LEVEL_VARIANCE = 1e4
# Logarithms of the linear part's variance, the curved part's, and its squared inverse length.
SIZE_CENTRES = np.array([3.0, 2.0, -1.0])
SIZE_SDS = np.array([4.0, 3.0, 3.0])
SIZE_BOUNDS = [(-3.0, 3.5), (-3.0, 2.5), (-2.0, 2.0)]  # in prior deviations, as all settings are
SHAPE_BOUNDS = (-3.0, 3.0)


class Covariance(NamedTuple):
    linear_scales: Array  # (columns,)
    curved_scales: Array  # (columns,)
    curved_variance: float


def distances(points: Array, centres: Array) -> Array:
    squares = points @ (-2 * centres.T)
    squares += np.vecdot(points, points)[:, None]
    squares += np.vecdot(centres, centres)
    return np.asarray(np.sqrt(np.abs(squares, out=squares), out=squares))


def matern(points: Array, centres: Array) -> Array:
    apart = distances(points, centres)
    kernel = np.exp(-apart)
    apart += 1
    kernel *= apart
    return np.asarray(kernel)


class Evidence:
    """Of some of a space's rows. If `tied`, the linear and the curved part weigh the columns alike."""

    def __init__(self, space: Space, targets: Array, rows: NDArray[np.intp], tied: bool) -> None:
        self._space, self._variances = space, space.columns.var(axis=0)
        self._columns, self._targets = space.columns[rows], targets[rows] - targets.mean(axis=0)
        self._parts = 1 if tied else 2
        self.setting_count = SIZE_SDS.size + self._parts * space.shapes.shape[1]

    def likeliest(self, evaluations: int) -> Covariance:
        bounds = SIZE_BOUNDS + [SHAPE_BOUNDS] * (self.setting_count - len(SIZE_BOUNDS))
        options = {"maxfun": evaluations, "ftol": 1e-4}
        start = np.zeros(self.setting_count)
        return self.covariance(minimize(self.cost, start, jac=True, bounds=bounds, options=options).x)

    def covariance(self, settings: Array) -> Covariance:
        linear, curved, reach = np.exp(SIZE_CENTRES + SIZE_SDS * settings[:3])
        weights = self._weights(settings)
        return Covariance(np.sqrt(linear * weights[0]), np.sqrt(reach * weights[-1]), curved)

    def cost(self, settings: Array) -> tuple[float, Array]:
        """The negative log posterior, and its gradient."""
        covariance, targets, rows = self.covariance(settings), self._targets, len(self._targets)
        straight, points = self._columns * covariance.linear_scales, self._columns * covariance.curved_scales
        apart = distances(points, points)
        decay = covariance.curved_variance * np.exp(-apart)
        curved = (1 + apart) * decay
        whole = straight @ straight.T + curved + LEVEL_VARIANCE
        whole.flat[:: rows + 1] += 1
        factor = dpotrf(whole.T, lower=True, overwrite_a=True)[0]
        half_log_determinant = np.log(factor.diagonal()).sum()
        inverse = dpotri(factor, lower=True, overwrite_c=True)[0]
        inverse = inverse + inverse.T
        inverse.flat[:: rows + 1] /= 2
        duals = inverse @ targets
        total = np.vdot(targets, targets) + np.finfo(float).tiny ** 0.5
        misfit = np.vdot(duals, targets) + 1e-12 * total
        pull = inverse - ((rows - 1) / misfit * duals) @ duals.T  # twice the cost's gradient by the covariance
        decay *= pull
        by_columns = np.array(
            [
                (straight * (pull @ straight)).sum(axis=0),
                (points * (decay @ points)).sum(axis=0) - decay.sum(axis=1) @ points**2,
            ]
        )
        by_linear, by_reach = by_parts = by_columns.sum(axis=1)
        by_shapes = (by_columns - by_parts[:, None] * self._weights(settings) * self._variances) @ self._space.shapes
        by_sizes = SIZE_SDS * (by_linear, np.vdot(pull, curved), by_reach)
        gradient = np.append(by_sizes, by_shapes.sum(axis=0) if self._parts == 1 else by_shapes) / 2
        value = half_log_determinant + (rows - 1) / 2 * np.log(misfit / total)
        return float(value + settings @ settings / 2), gradient + settings

    def _weights(self, settings: Array) -> Array:
        """(parts, columns), scaled so that the weighted variances add up to 1."""
        weights = np.exp(self._space.centre + settings[3:].reshape(self._parts, -1) @ self._space.shapes.T)
        return np.asarray(weights / (weights @ self._variances)[:, None])
