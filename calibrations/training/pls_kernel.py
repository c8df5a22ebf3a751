"""The one PLS kernel: Dayal and MacGregor's improved kernel algorithm, run for many fits in step.

The algorithm meets the features only in X'X r. A tall table gets that from cross-products that all folds share.
A wide one gets it from two matrix products that serve every fit at once.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .pls_loops import aim, centre_scores, deflate, gather_shifted

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
MAX_GRAM_VALUES = 2**25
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


def fit_on_rows(bands: Array, targets: Array, training: Array, count: int) -> tuple[Array, Array, Array]:
    """Fits that each train on the rows where their row of `training` (fits, rows) is 1 and not 0.

    `bands` is (width, rows), roughly centred. Gives rotations (count, fits, width), target loadings
    (count, fits, outputs) and every row's scores (count, fits, rows).
    """
    means = training @ targets / training.sum(axis=1, keepdims=True)
    residuals = (targets.T - means[:, :, None]) * training[:, None]
    cross = (residuals.reshape(-1, len(targets)) @ bands.T).reshape(len(training), -1, len(bands))
    scores, trained = np.empty((count, *training.shape)), np.empty(training.shape)
    unfilled = iter(scores)

    def pull(rotation: Array) -> Array:
        centre_scores(np.dot(rotation, bands, out=next(unfilled)), training, trained)
        return trained @ bands.T

    flat = bands.ravel("K")
    return *_components(cross, pull, float(flat @ flat), count), scores


def _fit_on_grams(grams: Array, cross: Array, total_squares: float, count: int) -> tuple[Array, Array]:
    return _components(cross, lambda rotation: (rotation[:, None] @ grams)[:, 0], total_squares, count)


def pls_path(features: Array, targets: Array, components: int) -> tuple[Array, Array]:
    """Weights (components, width, outputs) and biases (components, outputs) of the models of 1, 2, ... components."""
    features, targets = np.asarray(features, float), np.asarray(targets, float).reshape(len(features), -1)
    feature_mean, target_mean = features.mean(axis=0), targets.mean(axis=0)
    x = features - feature_mean
    if x.shape[1] <= min(len(x), 32 * components):
        gram, sums = x.T @ x, x.sum(axis=0)  # rounding leaves a constant band just off centre
        cross = ((targets - target_mean).T @ x)[None]
        centred = (gram - np.outer(sums, sums / len(x)))[None]
        rotations, target_loadings = _fit_on_grams(centred, cross, float(gram.trace()), components)
    else:
        rotations, target_loadings, _ = fit_on_rows(x.T, targets, np.ones((1, len(x))), components)
    weights = (rotations.mT * target_loadings).cumsum(axis=0)
    return weights, target_mean - feature_mean @ weights


class CrossValidation:
    """PLS on any columns of one table, with all that does not depend on the columns computed once."""

    def __init__(self, features: Array, targets: Array, folds: Indices) -> None:
        self._features = np.ascontiguousarray(features, float)
        self.targets = np.ascontiguousarray(targets, float).reshape(len(features), -1)
        _, self._folds, self._sizes = np.unique(folds, return_inverse=True, return_counts=True)
        rows, self.width = self._features.shape
        self._tall = self.width <= rows and self._sizes.size * self.width**2 <= MAX_GRAM_VALUES
        if self._tall:
            self._share_cross_products()
        else:
            self._training = (self._folds != np.arange(self._sizes.size)[:, None]).astype(float)
            self._target_means = self._training @ self.targets / (rows - self._sizes[:, None])

    @cached_property
    def bands(self) -> Array:
        """The centred features, (width, rows), so that taking columns copies whole lines."""
        return np.subtract(self._features.T, self._features.mean(axis=0)[:, None], order="C")

    def held_out(self, components: int, columns: Indices | None = None) -> Array:
        """Each row's outputs from the models that did not see its fold, (components, rows, outputs)."""
        if self._tall:
            scores, target_loadings = self._scores_by_grams(components, columns)
        else:
            bands = self.bands if columns is None else self.bands[columns]
            _, target_loadings, scores = fit_on_rows(bands, self.targets, self._training, components)
            scores = scores[:, self._folds, np.arange(self._folds.size)]
        outputs: Array = target_loadings.take(self._folds, axis=1)
        outputs *= scores[:, :, None]
        outputs[0] += self._target_means[self._folds]
        for at in range(1, components):  # several times faster than cumsum along the first axis
            outputs[at] += outputs[at - 1]
        return outputs

    def errors(self, components: int, columns: Indices | None = None) -> Array:
        """RMSECV with 1, 2, ... components, or as many as there are columns."""
        count = min(components, self.width if columns is None else len(columns))
        residuals = (self.held_out(count, columns) - self.targets).reshape(count, -1)
        return np.asarray(np.sqrt(np.vecdot(residuals, residuals) / self.targets.size))

    def _share_cross_products(self) -> None:
        """One product of [X Y 1] with itself for each fold. The rest's is the total less the fold's own."""
        width, ends = self.width, np.cumsum(self._sizes)
        spread = slice(None, None, max(1, len(self.targets) // 64))  # any point near the mean keeps the digits
        shift = np.concatenate([self._features[spread].mean(axis=0), self.targets.mean(axis=0)])
        order, table = np.argsort(self._folds, kind="stable"), np.empty((len(self.targets), shift.size + 1))
        self._blocks = list(zip(np.split(order, ends[:-1]), np.split(table, ends[:-1]), strict=True))
        products = np.empty((ends.size, shift.size + 1, shift.size + 1))
        for (rows, block), product in zip(self._blocks, products, strict=True):
            gather_shifted(self._features, self.targets, rows, shift, block)
            np.dot(block.T, block, out=product)
        total = products.sum(axis=0)
        means = (total[-1] - products[:, -1]) / (len(order) - self._sizes[:, None])
        for product, mean in zip(products, means, strict=True):
            np.subtract(total, product, out=product)
            product -= np.outer(product[-1], mean)
        self._grams, self._cross = products[:, :width, :width], products[:, width:-1, :width]
        self._squares, self._feature_means = total.diagonal()[:width], means[:, :width]
        self._target_means = means[:, width:-1] + shift[width:]

    def _scores_by_grams(self, components: int, columns: Indices | None) -> tuple[Array, Array]:
        taken = slice(self.width) if columns is None else columns
        grams = self._grams if columns is None else self._grams[:, columns].take(columns, axis=2)
        rotations, target_loadings = _fit_on_grams(
            grams, self._cross[:, :, taken].copy(), float(self._squares[taken].sum()), components
        )
        offsets = np.vecdot(rotations, self._feature_means[:, taken])
        scores = np.empty((len(self.targets), components))
        for fold, (rows, block) in enumerate(self._blocks):
            scores[rows] = block[:, taken] @ rotations[:, fold].T - offsets[:, fold]
        return scores.T, target_loadings


def held_out_outputs(features: Array, targets: Array, folds: Indices, components: int) -> Array:
    """Each row's outputs from the models that did not see its fold, (components, rows, outputs)."""
    return CrossValidation(features, targets, folds).held_out(components)
