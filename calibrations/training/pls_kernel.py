"""The one PLS kernel: Dayal and MacGregor's improved kernel algorithm, run for many fits in step.

The algorithm meets the features only in X'X r. A tall table gets that from cross-products that all folds share.
A wide one gets it from two passes over the table that serve every fit at once.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .pls_bands import Bands, aligned_zeros, project, pull_back
from .pls_loops import aim, deflate
from .pls_products import FoldProducts

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
MAX_GRAM_VALUES = 2**24
TALL_ROWS_PER_BAND = 4  # where shared cross-products begin to pay
LEAST_VARIANCE_SHARE = 1e-14  # a direction that holds less of the features' variance is rounding error
LEAST_COVARIANCE_SHARE = 1e-13


def _components(cross: Array, pull: Callable[[Array], Array], total_squares: float, count: int) -> tuple[Array, Array]:
    """Rotations (count, fits, width) and target loadings (count, fits, outputs). Both are 0 once rank has run out.

    `cross` is each fit's Y'X, (fits, outputs, width), and is used up. `pull` takes a row r for each fit to X'X r.
    """
    fits, outputs, width = cross.shape
    rotations, loadings = np.zeros((count, fits, width)), np.zeros((count, fits, width))
    target_loadings, mixing = np.zeros((count, fits, outputs)), np.ones((fits, outputs))
    spent = LEAST_COVARIANCE_SHARE**2 * np.einsum("fow,fow->f", cross, cross)
    for at in range(count):
        if outputs > 1:
            mixing[:] = np.linalg.eigh(cross @ cross.mT).eigenvectors[:, :, -1]
        aim(at, cross, mixing, spent, rotations, loadings)
        pulled = pull(rotations[at])
        deflate(at, pulled, LEAST_VARIANCE_SHARE * total_squares, cross, rotations, loadings, target_loadings)
    return rotations, target_loadings


def fit_on_rows(
    bands: Bands, targets: Array, training: Array, count: int, columns: Indices | None = None
) -> tuple[Array, Array, Array]:
    """Fits that each train on the rows where their row of `training` (fits, rows) is 1 and not 0.

    Gives rotations (count, fits, columns), target loadings (count, fits, outputs) and all scores (count, fits, rows).
    """
    (fits, rows), outputs, padded = training.shape, targets.shape[1], bands.padded
    taken = np.arange(len(padded)) if columns is None else np.ascontiguousarray(columns, np.intp)
    total_squares = float(bands.squares[taken].sum())  # which also checks the columns before numba reads them
    means = training @ targets / training.sum(axis=1, keepdims=True)
    work, cross = aligned_zeros(fits * outputs, padded.shape[1]), np.empty((fits * outputs, taken.size))
    work[:, :rows] = ((targets.T - means[:, :, None]) * training[:, None]).reshape(-1, rows)
    pull_back(padded, taken, work, cross)
    scores, trained, pulled = np.empty((count, fits, rows)), work[:fits], np.empty((fits, taken.size))
    unfilled = iter(scores)

    def pull(rotation: Array) -> Array:
        project(padded, taken, rotation, training, next(unfilled), trained)
        pull_back(padded, taken, trained, pulled)
        return pulled

    return *_components(cross.reshape(fits, outputs, -1), pull, total_squares, count), scores


def pls_path(features: Array, targets: Array, components: int) -> tuple[Array, Array]:
    """Weights (components, width, outputs) and biases (components, outputs) of the models of 1, 2, ... components."""
    features, targets = np.asarray(features, float), np.asarray(targets, float).reshape(len(features), -1)
    rotations, target_loadings, _ = fit_on_rows(Bands(features), targets, np.ones((1, len(targets))), components)
    weights = (rotations.mT * target_loadings).cumsum(axis=0)
    return weights, targets.mean(axis=0) - features.mean(axis=0) @ weights


class CrossValidation:
    """PLS on any columns of one table, with all that does not depend on the columns computed once."""

    def __init__(self, features: Array, targets: Array, folds: Indices) -> None:
        self._features = np.ascontiguousarray(features, float)
        self.targets = np.ascontiguousarray(targets, float).reshape(len(features), -1)
        numbers, self._folds = np.unique(folds, return_inverse=True)
        rows, self.width = self._features.shape
        self._products: FoldProducts | None = None
        if TALL_ROWS_PER_BAND * self.width <= rows and numbers.size * self.width**2 <= MAX_GRAM_VALUES:
            self._fold_rows = [np.flatnonzero(self._folds == fold) for fold in range(numbers.size)]
            self._products = FoldProducts(self._features, self.targets, self._fold_rows)
            self._target_means = self._products.means[:, self.width : -1] + self._products.shift[self.width :]
        else:
            self._training = (self._folds != np.arange(numbers.size)[:, None]).astype(float)
            self._held = self._folds * rows + np.arange(rows)
            self._target_means = self._training @ self.targets / self._training.sum(axis=1, keepdims=True)

    @cached_property
    def bands(self) -> Bands:
        return Bands(self._features)

    def held_out(self, components: int, columns: Indices | None = None) -> Array:
        """Each row's outputs from the models that did not see its fold, (components, rows, outputs)."""
        if self._products:
            rotations, target_loadings = self._fit_on_products(self._products, components, columns)
            taken = slice(self.width) if columns is None else columns
            means = self._products.means[:, taken] + self._products.shift[taken]
            scores = np.empty((components, len(self.targets)))
            for fold, rows in enumerate(self._fold_rows):
                scores[:, rows] = rotations[:, fold] @ (self._features[rows][:, taken] - means[fold]).T
        else:
            _, target_loadings, scores = fit_on_rows(self.bands, self.targets, self._training, components, columns)
            scores = scores.reshape(components, -1).take(self._held, axis=1)
        outputs: Array = target_loadings.take(self._folds, axis=1)
        outputs *= scores[:, :, None]
        outputs[0] += self._target_means[self._folds]
        for at in range(1, components):  # several times faster than cumsum along the first axis
            outputs[at] += outputs[at - 1]
        return outputs

    def errors(self, components: int, columns: Indices | None = None) -> Array:
        """RMSECV with 1, 2, ... components, or as many as there are columns."""
        count = min(components, self.width if columns is None else len(columns))
        if self._products:
            squares = self._products.held_out_squares(*self._fit_on_products(self._products, count, columns), columns)
        else:
            residuals = (self.held_out(count, columns) - self.targets).reshape(count, -1)
            squares = np.vecdot(residuals, residuals)
        return np.asarray(np.sqrt(squares / self.targets.size))

    def _fit_on_products(self, products: FoldProducts, count: int, columns: Indices | None) -> tuple[Array, Array]:
        taken = slice(self.width) if columns is None else columns
        grams = products.training[:, taken]
        grams = grams[:, :, taken] if columns is None else grams.take(columns, axis=2)
        cross = products.training[:, self.width : -1, taken].copy()
        total_squares = float(products.squares[taken].sum())
        return _components(cross, lambda rotation: (rotation[:, None] @ grams)[:, 0], total_squares, count)


def held_out_outputs(features: Array, targets: Array, folds: Indices, components: int) -> Array:
    """Each row's outputs from the models that did not see its fold, (components, rows, outputs)."""
    return CrossValidation(features, targets, folds).held_out(components)
