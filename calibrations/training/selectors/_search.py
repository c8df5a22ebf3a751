"""What the selectors that score wavelengths by PLS have in common: checked input, folds and the fitted mask."""

from abc import abstractmethod
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ...errors import InputError
from ..folds import fold_numbers, sample_groups
from ..pls_kernel import CrossValidation

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
MIN_SAMPLES = 3
MAX_COUNT = 10_000  # of rounds, generations and the like


class BandSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    support_: NDArray[np.bool_]

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def _checked(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """Features (rows, width) and targets (rows, outputs)."""
        try:
            x, y = validate_data(self, X, y, dtype=np.float64, multi_output=True, ensure_min_samples=MIN_SAMPLES)
            targets = np.asarray(y, float).reshape(len(x), -1)
        except ValueError as error:
            raise InputError(f"cannot select wavelengths: {str(error).splitlines()[0]}") from None
        if not np.ptp(targets, axis=0).any():
            raise InputError("cannot select wavelengths: every lab value is the same. Add samples that differ")
        if not any((row != x[0]).any() for row in x):
            raise InputError("cannot select wavelengths: every spectrum is the same. Add samples that differ")
        return x, targets

    def _keep(self, columns: Indices) -> Self:
        self.support_ = np.isin(np.arange(self.n_features_in_), columns)
        return self

    def _count(self, name: str, least: int = 1, most: int = MAX_COUNT) -> int:
        value = getattr(self, name)
        if not isinstance(value, Integral) or not least <= int(value) <= most:
            raise InputError(f"the selector's {name} must be a whole number from {least} to {most}, not {value!r}")
        return int(value)

    def _share(self, name: str) -> float:
        value = getattr(self, name)
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise InputError(f"the selector's {name} must be a number from 0 to 1, not {value!r}")
        return float(value)


class Trials:
    """Scores sets of wavelengths on fixed folds, and remembers the best. Of two equal sets the smaller wins."""

    def __init__(self, features: Array, targets: Array, groups: Indices, folds: Indices, components: int) -> None:
        self.validation = CrossValidation(features, targets, folds)
        self.targets, self.groups, self.width = targets, groups, features.shape[1]
        self.training_rows = len(folds) - int(np.bincount(folds).max())
        self.components = min(components, self.training_rows - 1)
        self.best_error, self.best_columns = np.inf, np.arange(self.width)

    def score(self, columns: Indices) -> tuple[float, int]:
        """The lowest RMSECV, and the number of components that gives it."""
        errors = self.validation.errors(self.components, columns)
        count = int(errors.argmin()) + 1
        error = float(errors[count - 1])
        if (error, len(columns)) < (self.best_error, len(self.best_columns)):
            self.best_error, self.best_columns = error, columns
        return error, count


class PlsSearch(BandSelector):
    """Keeps the set with the lowest RMSECV, `rmsecv_`, among those that `_search` scores."""

    components: int
    folds: int
    random_state: int | None

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        x, targets = self._checked(X, y)
        if groups is not None and np.shape(groups) != (len(x),):
            raise InputError(f"cannot select wavelengths: give one group for each of the {len(x)} spectra")
        names, numbers = np.unique(sample_groups(x) if groups is None else groups, return_inverse=True)
        if names.size < MIN_SAMPLES:
            raise InputError(f"selecting wavelengths needs {MIN_SAMPLES} separate samples, and there are {names.size}")
        random = np.random.default_rng(self.random_state)
        classes = targets.argmax(axis=1) if targets.shape[1] > 1 else None
        folds = fold_numbers(numbers, self._count("folds", 2, 100), int(random.integers(2**31)), classes)
        trials = Trials(x, targets, numbers, folds, self._count("components", 1, 100))
        self._search(trials, random)
        self.rmsecv_ = trials.best_error
        return self._keep(trials.best_columns)

    @abstractmethod
    def _search(self, trials: Trials, random: np.random.Generator) -> None: ...
