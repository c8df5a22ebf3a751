"""AdaBoost on shallow trees: AdaBoost.R2 for quantities, and SAMME for classes."""

from math import isqrt
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto
from sklearn.base import RegressorMixin
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ...chain import Chain
from ...errors import InputError
from ..graph import Graph
from ._trees import Count, TreeClassifier, TreeCount, TreeModel, over_trees


class _AdaBoost(TreeModel):
    """A split chooses among `split_features` bands: by default, the square root of their number."""

    kind: ClassVar[Any]
    tree_kind: ClassVar[Any]

    def __init__(
        self, trees: TreeCount = 50, split_features: Count | None = None, depth: Count = 4, random_state: int = 0
    ) -> None:
        self.trees, self.split_features, self.depth, self.random_state = trees, split_features, depth, random_state

    def _unfitted(self, width: int) -> Any:
        tree = self.tree_kind(max_depth=self.depth, max_features=min(self.split_features or isqrt(width), width))
        return self.kind(tree, n_estimators=self.trees, random_state=self.random_state)

    def _describe(self) -> str:
        return f"AdaBoost with {len(self.estimator_.estimators_)} trees"

    @property
    def _weights(self) -> NDArray[np.float64]:
        return np.asarray(self.estimator_.estimator_weights_[: len(self.estimator_.estimators_)])  # it may stop early


class AdaBoost(RegressorMixin, _AdaBoost):  # type: ignore[misc]
    kind, tree_kind = AdaBoostRegressor, DecisionTreeRegressor

    def export(self, graph: Graph, chain: Chain) -> str:
        """The weighted median of the trees' values."""
        each = graph.node("Flatten", self._leaf_values(graph, chain, self.estimator_.estimators_))
        rising, order = graph.nodes("TopK", 2, each, graph.constant([self._weights.size], np.int64), largest=0)
        weights = graph.node("Gather", graph.constant(self._weights), order)
        running = graph.node("CumSum", weights, graph.constant(1, np.int64))
        past_half = graph.node("GreaterOrEqual", running, graph.constant(self._weights.sum() / 2))
        first = graph.node("ArgMax", graph.node("Cast", past_half, to=TensorProto.INT32), axis=1)
        return graph.node("GatherElements", rising, first, axis=1)


class ClassAdaBoost(TreeClassifier, _AdaBoost):
    kind, tree_kind = AdaBoostClassifier, DecisionTreeClassifier

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        try:
            return super().fit(X, y)
        except ValueError as error:  # its first tree did no better than chance
            raise InputError(f"AdaBoost cannot be fitted: {error}") from None

    def export(self, graph: Graph, chain: Chain) -> str:
        """A tree gives its weight to the class that it picks, and takes as much from the others together."""
        trees, count = self.estimator_.estimators_, self.classes_.size
        ballots = np.where(np.eye(count), 1, -1 / (count - 1)) / (count - 1) / self.estimator_.estimator_weights_.sum()
        votes = [
            weight * ballots[tree.tree_.value[:, 0].argmax(axis=1)]
            for tree, weight in zip(trees, self._weights, strict=True)
        ]
        totals = over_trees(graph, "ReduceSum", self._leaf_values(graph, chain, trees, votes))
        return graph.node("Softmax", totals, axis=1)


REGRESSOR, CLASSIFIER = AdaBoost, ClassAdaBoost
