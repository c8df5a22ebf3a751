"""The extreme learning machine: a random sigmoid layer, and an output fitted by least squares."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ._dense import Dense, Network
from ._network import NetworkRegressor, Scores, checked, require


class Elm(NetworkRegressor):
    def __init__(self, hidden: int = 33, components: int = 20, random_state: int = 0) -> None:
        self.hidden, self.components, self.random_state = hidden, components, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        require(self, int, 1, 1024, "hidden", "components")
        features, values = checked(X, y)
        scores = Scores.fit(features, self.components)
        # Least squares has no penalty, so it needs several rows for each unit.
        dense = Dense(scores.count, min(self.hidden, len(values) // 4), 1, "sigmoid")
        weights = dense.random_weights(np.random.default_rng(self.random_state))
        hidden = dense.forward(weights, scores(features))[1]
        dense.split(weights)[1][:, 0] = np.linalg.lstsq(np.column_stack([hidden, np.ones(len(values))]), values)[0]
        self.networks_ = [Network(dense, weights).folded(scores.mean, scores.matrix)]
        self.summary_ = f"ELM of {dense.hidden} units on {scores.count} components"
        return self


REGRESSOR = Elm
