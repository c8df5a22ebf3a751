"""The wavelengths that correlate with the trait."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ._search import Array, BandSelector


def correlations(features: Array, targets: Array) -> Array:
    """Each band's greatest |Pearson r| with any target. A constant band or target gives 0."""
    x, y = features - features.mean(axis=0), targets - targets.mean(axis=0)
    lengths = np.outer(np.linalg.norm(x, axis=0), np.linalg.norm(y, axis=0))
    varying = np.outer(np.ptp(x, axis=0) > 0, np.ptp(y, axis=0) > 0)
    return np.asarray(np.divide(np.abs(x.T @ y), lengths, out=np.zeros_like(lengths), where=varying).max(axis=1))


class Pearson(BandSelector):
    """Keeps the bands whose |r| exceeds `threshold`, and at least the `min_bands` that correlate best."""

    def __init__(self, threshold: float = 0.3, min_bands: int = 2) -> None:
        self.threshold = threshold
        self.min_bands = min_bands

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        self.scores_ = correlations(*self._checked(X, y))
        count = max(int(np.sum(self.scores_ > self._share("threshold"))), self._count("min_bands"))
        return self._keep(np.argsort(-self.scores_, kind="stable")[:count])


ESTIMATOR = Pearson
