"""Mean impact value: how far a network's output moves when one wavelength is raised and lowered."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin

from ..models._dense import ACTIVATIONS, Array, Network
from ..models._network import require
from ..models.bpnn import Bpnn
from ..models.softmax import SoftmaxNetwork

MOVED_ROWS = 256  # a mean over more would be no better


def fitted_network(features: Array, targets: Array, groups: ArrayLike | None, seed: int) -> Network:
    """The softmax classifier for one-hot targets, and a BPNN for a quantity."""
    if targets.ndim == 2 and targets.shape[1] > 1:
        return SoftmaxNetwork(random_state=seed).fit(features, targets.argmax(axis=1), groups).network_
    return Bpnn(random_state=seed).fit(features, targets.ravel(), groups).networks_[0]


def mean_impacts(network: Network, features: Array, moves: Array) -> Array:
    """The mean output with each band raised by its move, less that with it lowered: (bands, outputs)."""
    dense = network.dense
    first, second = dense.split(network.weights)
    sums, activation = dense.forward(network.weights, features)[0], ACTIVATIONS[dense.activation].value

    def mean_output(shift: Array) -> Array:
        return np.asarray(dense.from_hidden(second, activation(sums + shift)).mean(axis=0))

    return np.array([mean_output(shift) - mean_output(-shift) for shift in moves[:, None] * first[:-1]])


def relative_impacts(features: Array, targets: Array, groups: ArrayLike | None, change: float, seed: int) -> Array:
    """|MIV| from 0 for the least to 1 for the greatest."""
    network = fitted_network(features, targets, groups, seed)
    rows = np.random.default_rng(seed).permutation(len(features))[:MOVED_ROWS]
    # A share of the range, not of the value: after SNV or a derivative, where a band's zero lies means nothing.
    sizes = np.linalg.norm(mean_impacts(network, features[rows], change * np.ptp(features, axis=0)), axis=1)
    return np.asarray((sizes - sizes.min()) / np.ptp(sizes) if np.ptp(sizes) else np.ones(sizes.size))


class Miv(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the wavelengths whose relative impact, in `impacts_`, reaches `threshold`."""

    def __init__(self, threshold: float = 0.3, change: float = 0.1, random_state: int = 0) -> None:
        self.threshold, self.change, self.random_state = threshold, change, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        require(self, float, 1e-6, 1, "change")
        features, targets = np.asarray(X, np.float64), np.asarray(y, np.float64)
        self.impacts_ = relative_impacts(features, targets, groups, self.change, self.random_state)
        self.threshold_ = self._threshold(features, targets, groups)
        self.n_features_in_ = features.shape[1]
        return self

    def _threshold(self, features: Array, targets: Array, groups: Any) -> float:
        require(self, float, 0, 1, "threshold")
        return self.threshold

    def _get_support_mask(self) -> NDArray[np.bool_]:
        return self.impacts_ >= self.threshold_


ESTIMATOR = Miv
