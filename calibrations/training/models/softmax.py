"""A classifier with one sigmoid layer and a softmax output, trained by scaled conjugate gradients and stopped early."""

from math import sqrt
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from ...chain import Chain
from ..graph import Graph
from ._dense import Array, Dense, Network
from ._network import Scores, checked, held_out_rows, require
from ._optimisers import scaled_conjugate_gradient, stop_early

PATIENCE = 30  # conjugate gradients cross plateaus of ten steps and more


class SoftmaxNetwork(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """It has sqrt(inputs + classes) + `extra_hidden` units."""

    def __init__(self, extra_hidden: int = 5, components: int = 80, steps: int = 300, random_state: int = 0) -> None:
        self.extra_hidden, self.components, self.steps = extra_hidden, components, steps
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        require(self, int, 1, 1024, "extra_hidden", "components")
        require(self, int, 1, 100_000, "steps")
        self.classes_, classes = np.unique(np.asarray(y), return_inverse=True)
        features, _ = checked(X, classes)
        held = held_out_rows(groups, len(classes), 5, self.random_state, classes)
        scores = Scores.fit(features, min(self.components, max(2, len(classes) // 3)))
        hidden = round(sqrt(scores.count + self.classes_.size)) + self.extra_hidden
        dense = Dense(scores.count, hidden, self.classes_.size, "sigmoid")
        inputs, targets = scores(features), np.eye(self.classes_.size)[classes]
        x, goal, held_x, held_goal = inputs[~held], targets[~held], inputs[held], targets[held]
        start = dense.random_weights(np.random.default_rng(self.random_state))
        steps = scaled_conjugate_gradient(lambda w: dense.loss_and_gradient(w, x, goal), start)
        weights = stop_early(start, steps, lambda w: dense.loss(w, held_x, held_goal), self.steps, PATIENCE)
        self.network_ = Network(dense, weights).folded(scores.mean, scores.matrix)
        self.summary_ = f"softmax network of {hidden} units on {scores.count} components"
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        return self.network_(np.asarray(X, np.float64))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def export(self, graph: Graph, chain: Chain) -> str:
        return self.network_.export(graph, chain)


CLASSIFIER = SoftmaxNetwork
