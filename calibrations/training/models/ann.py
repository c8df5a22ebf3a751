"""One hidden layer on principal components, trained by Adam on the squared error."""

from collections import deque
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..nonlinearity import is_linear
from ._dense import Array, Dense, Network
from ._network import NetworkRegressor, Scores, checked, refuse_divergence, require
from ._optimisers import adam

BATCH_ROWS = 256


class Ann(NetworkRegressor):
    """With the activation "auto", a trait that passes the tests of linearity gets ReLU, and any other tanh."""

    def __init__(
        self,
        hidden: int = 16,
        components: int = 26,
        activation: str = "auto",
        steps: int = 1000,
        learning_rate: float = 0.01,
        decay: float = 0.05,
        random_state: int = 0,
    ) -> None:
        self.hidden, self.components, self.activation, self.steps = hidden, components, activation, steps
        self.learning_rate, self.decay, self.random_state = learning_rate, decay, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        features, values = checked(X, y)
        scores, dense = self._design(features, features, values)
        self.networks_ = [self._train(scores, dense, features, values, np.ptp(values))]
        self.summary_ = f"ANN of {dense.hidden} {dense.activation} units on {scores.count} components"
        return self

    def _design(self, all_features: Array, features: Array, values: Array) -> tuple[Scores, Dense]:
        require(self, int, 1, 1024, "hidden", "components")
        require(self, int, 1, 1_000_000, "steps")
        require(self, float, 1e-9, 1_000_000, "learning_rate")
        require(self, float, 0, 1_000_000, "decay")
        scores, activation = Scores.fit(all_features, self.components), self.activation
        if activation == "auto":
            activation = "relu" if is_linear(features, values) else "tanh"
        return scores, Dense(scores.count, min(self.hidden, len(values)), 1, activation)

    def _train(self, scores: Scores, dense: Dense, features: Array, values: Array, span: float) -> Network:
        """`span` is the range of the trait, which the network sees as 1."""
        rng = np.random.default_rng(self.random_state)
        x, targets = scores(features), (values[:, None] - values.mean()) / span

        def objective(weights: Array) -> tuple[float, Array]:
            rows = slice(None) if len(x) <= BATCH_ROWS else rng.integers(len(x), size=BATCH_ROWS)
            return dense.loss_and_gradient(weights, x[rows], targets[rows], self.decay / len(x))

        with np.errstate(over="ignore", invalid="ignore"):
            steps = islice(adam(objective, dense.random_weights(rng), self.learning_rate), self.steps)
            # At a constant rate Adam circles the minimum, so its last steps are averaged.
            network = Network(dense, np.mean(deque(steps, min(100, self.steps // 10 + 1)), axis=0))
            refuse_divergence(network(x), targets, max(1.0, np.ptp(targets)))
        return network.folded(scores.mean, scores.matrix, values.mean(), span)


REGRESSOR = Ann
