"""A forest in which a tree counts for more the nearer a spectrum lies to the mean of that tree's bootstrap sample."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from ...chain import Chain
from ..graph import Graph
from ._trees import over_trees
from .forest import Forest

LEAST_SQUARED_DISTANCE = 1e-30


class WeightedForest(Forest):
    """The weights are the inverse Euclidean distances, scaled to sum to 1."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        features = np.asarray(X, np.float64)
        super().fit(features, y)
        draws = self.estimator_.estimators_samples_
        self.centres_ = np.array([np.bincount(rows, minlength=len(features)) @ features / rows.size for rows in draws])
        return self

    def _describe(self) -> str:
        return f"a weighted forest of {self.trees} trees"

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        weights = np.maximum(cdist(X, self.centres_, "sqeuclidean"), LEAST_SQUARED_DISTANCE) ** -0.5
        scaled = self._scaled(X).astype(np.float32)
        each = np.column_stack([tree.predict(scaled) for tree in self.estimator_.estimators_])
        return np.asarray(np.average(each, axis=1, weights=weights))

    def export(self, graph: Graph, chain: Chain) -> str:
        middle = self.scaler_.mean_  # measuring from here keeps the digits
        centred = graph.node("Sub", graph.features(chain), graph.constant(middle))
        squares = graph.squared_distances(centred, self.centres_ - middle)
        distances = graph.node("Sqrt", graph.node("Max", squares, graph.constant(LEAST_SQUARED_DISTANCE)))
        weights = graph.node("Unsqueeze", graph.node("Reciprocal", distances), graph.constant([2], np.int64))
        weighted = graph.node("Mul", weights, self._leaf_values(graph, chain, self.estimator_.estimators_))
        return graph.node("Div", over_trees(graph, "ReduceSum", weighted), over_trees(graph, "ReduceSum", weights))


REGRESSOR = WeightedForest
