"""What the networks share as estimators: checks, the scaling of inputs, the held-out rows, prediction and export."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin

from ...chain import Chain
from ...errors import InputError
from ..folds import fold_numbers
from ..graph import Graph
from ._dense import Network

Array = NDArray[np.float64]
MIN_ROWS = 5
# At 0 the small components that hold the chemistry are learnt too slowly, and at 1 noise is learnt as fast as they are.
WHITENING = 0.5


def checked(X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    features, values = np.asarray(X, np.float64), np.asarray(y, np.float64)
    if features.ndim != 2 or values.shape != (len(features),):
        raise InputError(f"give a lab value for each spectrum, not the shapes {features.shape} and {values.shape}")
    if len(values) < MIN_ROWS:
        raise InputError(f"a network needs at least {MIN_ROWS} samples, and has {len(values)}")
    if not (np.isfinite(features).all() and np.isfinite(values).all()):
        raise InputError("a network cannot learn from empty or infinite values. Remove those rows")
    if np.ptp(values) == 0:
        raise InputError("every lab value is the same, so there is nothing to learn. Add samples that differ")
    if not np.ptp(features, axis=0).any():
        raise InputError("every spectrum is the same, so there is nothing to learn. Add samples that differ")
    return features, values


def require(estimator: Any, kind: type, least: float, most: float, *names: str) -> None:
    """Raises unless these parameters are of this kind, int or float, and within the bounds."""
    for name in names:
        value: Any = getattr(estimator, name)
        if not (isinstance(value, Integral if kind is int else Real) and least <= float(value) <= most):
            noun = "a whole number" if kind is int else "a number"
            raise InputError(f"{name} must be {noun} from {least:g} to {most:,}, not {value!r}")


def refuse_divergence(estimates: Array, targets: Array, allowed_error: float) -> None:
    """`allowed_error` is a mean error on the training rows that even a constant estimate stays within."""
    if not np.abs(estimates - targets).mean() <= allowed_error:
        raise InputError("the network diverged: its error on the training samples grew. Lower its learning_rate")


def held_out_rows(
    groups: ArrayLike | None, rows: int, parts: int, seed: int, classes: NDArray[np.intp] | None = None
) -> NDArray[np.bool_]:
    """One part in `parts` of the groups."""
    numbers = np.arange(rows) if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
    if numbers.max() == 0:
        raise InputError("all rows belong to one sample, so none can be held out to stop the network's training")
    return np.asarray(fold_numbers(numbers, parts, seed, classes) == 0)


@dataclass(frozen=True)
class Scores:
    """Principal components of the standardised bands, as a network's inputs. They fold into its first layer."""

    mean: Array
    matrix: Array  # (bands, components)

    @classmethod
    def fit(cls, features: Array, components: int) -> "Scores":
        mean, spread = features.mean(axis=0), features.std(axis=0)
        spread[spread <= 1e-9 * spread.max()] = np.inf
        standard = (features - mean) / spread
        wide = standard.shape[1] > len(standard)
        squares, vectors = np.linalg.eigh(standard @ standard.T if wide else standard.T @ standard)
        kept = np.flatnonzero(squares > 1e-11 * squares[-1])[::-1][:components]
        sizes = np.sqrt(squares[kept])
        directions = standard.T @ vectors[:, kept] / sizes if wide else vectors[:, kept]
        gains = (sizes[0] / sizes) ** WHITENING * np.sqrt(len(standard)) / sizes[0]
        return cls(mean, directions * gains / spread[:, None])

    @property
    def count(self) -> int:
        return int(self.matrix.shape[1])

    def __call__(self, features: Array) -> Array:
        return (features - self.mean) @ self.matrix


class NetworkRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Its estimate is the sum of `networks_`, which take the features as they come."""

    networks_: list[Network]
    summary_: str

    def predict(self, X: ArrayLike) -> Array:
        features = np.asarray(X, np.float64)
        return np.asarray(np.sum([network(features)[:, 0] for network in self.networks_], axis=0))

    def export(self, graph: Graph, chain: Chain) -> str:
        total, *others = (network.export(graph, chain) for network in self.networks_)
        for other in others:
            total = graph.node("Add", total, other)
        return total
