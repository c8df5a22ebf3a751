"""The cross-products that all folds and all column subsets of a tall table share."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
SHIFT_ROWS = 64


class FoldProducts:
    """`own` holds each fold's product of [X Y 1] with itself, after a `shift` to near the mean that keeps the digits.

    `training` holds the centred product of all the other rows, and `means` their shifted means.
    """

    def __init__(self, features: Array, targets: Array, fold_rows: list[Indices]) -> None:
        spread = slice(None, None, max(1, len(targets) // SHIFT_ROWS))
        self.shift = np.concatenate([features[spread].mean(axis=0), targets.mean(axis=0)])
        size = self.shift.size + 1
        self.own, self.training = np.empty((2, len(fold_rows), size, size))
        self.means, block = np.empty((len(fold_rows), size)), np.empty((max(map(len, fold_rows)), size))
        for rows, product in zip(fold_rows, self.own, strict=True):
            _gather(features, targets, rows, self.shift, block)
            np.dot(block[: rows.size].T, block[: rows.size], out=product)
        total = self.own.sum(axis=0)
        self.squares: Array = total.diagonal()
        _centre_the_rest(total, self.own, self.means, self.training)

    def held_out_squares(self, rotations: Array, target_loadings: Array, columns: Indices | None) -> Array:
        """The held-out rows' sum of squared residuals for each number of components, without a look at the rows."""
        (count, fits, width), outputs = rotations.shape, target_loadings.shape[2]
        own, means = self.own, self.means
        if columns is not None:
            taken = np.concatenate([columns, np.arange(means.shape[1] - outputs - 1, means.shape[1])])
            own, means = own[:, taken].take(taken, axis=2), means[:, taken]
        # A residual is [x y 1] times one of these lines.
        lines = np.zeros((fits, count, outputs, width + outputs + 1))
        steps = target_loadings[..., None] * rotations[:, :, None]
        lines[..., :width] = steps.cumsum(axis=0).swapaxes(0, 1)
        lines[..., width:-1] = -np.eye(outputs)
        lines = lines.reshape(fits, count * outputs, -1)
        lines[..., -1] = -np.vecdot(lines, means[:, None])
        squares = np.vecdot(lines @ own, lines).reshape(fits, count, outputs).sum(axis=(0, 2))
        return np.asarray(np.maximum(squares, 0))


@njit(cache=True)
def _gather(features: Array, targets: Array, rows: Indices, shift: Array, block: Array) -> None:
    width, outputs = features.shape[1], targets.shape[1]
    for at in range(rows.size):
        row = rows[at]
        for band in range(width):
            block[at, band] = features[row, band] - shift[band]
        for output in range(outputs):
            block[at, width + output] = targets[row, output] - shift[width + output]
        block[at, width + outputs] = 1.0


@njit(cache=True, error_model="numpy")
def _centre_the_rest(total: Array, own: Array, means: Array, training: Array) -> None:
    last = len(total) - 1
    for fold in range(len(own)):
        for line in range(last + 1):
            means[fold, line] = (total[last, line] - own[fold, last, line]) / (
                total[last, last] - own[fold, last, last]
            )
        for line in range(last + 1):
            summed = total[last, line] - own[fold, last, line]
            for at in range(last + 1):
                training[fold, line, at] = total[line, at] - own[fold, line, at] - summed * means[fold, at]
