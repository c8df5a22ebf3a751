"""A back-propagation network: one tanh layer, trained by Levenberg-Marquardt and stopped early."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ._dense import Array, Dense, Network
from ._network import NetworkRegressor, Scores, checked, held_out_rows, require
from ._optimisers import levenberg_marquardt, stop_early

PATIENCE = 6


class Bpnn(NetworkRegressor):
    """Of the study's 6:2:2 split, the test part is the caller's. So a quarter of the rows given decide when to stop."""

    label = "BPNN"

    def __init__(self, hidden: int = 8, components: int = 20, steps: int = 100, random_state: int = 0) -> None:
        self.hidden, self.components, self.steps, self.random_state = hidden, components, steps, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        require(self, int, 1, 64, "hidden", "components")
        require(self, int, 1, 100_000, "steps")
        features, values = checked(X, y)
        held = held_out_rows(groups, len(values), 4, self.random_state)
        scores = Scores.fit(features, min(self.components, max(2, len(values) // 3)))
        dense = Dense(scores.count, min(self.hidden, max(2, len(values) // 10)), 1, "tanh")
        inputs, targets = scores(features), ((values - values.mean()) / values.std())[:, None]
        x, goal, held_x, held_goal = inputs[~held], targets[~held], inputs[held], targets[held]
        start = self._start(dense, x, goal, np.random.default_rng(self.random_state))
        steps = levenberg_marquardt(
            lambda w: (dense.forward(w, x)[2] - goal)[:, 0], lambda w: dense.jacobian(w, x), start, damping=len(x)
        )
        weights = stop_early(start, steps, lambda w: dense.loss(w, held_x, held_goal), self.steps, PATIENCE)
        self.networks_ = [Network(dense, weights).folded(scores.mean, scores.matrix, values.mean(), values.std())]
        self.summary_ = f"{self.label} of {dense.hidden} units on {scores.count} components"
        return self

    def _start(self, dense: Dense, x: Array, targets: Array, rng: np.random.Generator) -> Array:
        return dense.random_weights(rng)


REGRESSOR = Bpnn
