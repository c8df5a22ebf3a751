"""A random forest."""

from math import isqrt
from typing import Any, ClassVar

from sklearn.base import RegressorMixin
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from ...chain import Chain
from ..graph import Graph
from ._trees import MAX_LEAVES, Count, TreeClassifier, TreeCount, TreeModel, over_trees


class _Forest(TreeModel):
    """A split chooses among `split_features` bands: by default, the square root of their number."""

    kind: ClassVar[Any]

    def __init__(
        self,
        trees: TreeCount = 100,
        split_features: Count | None = None,
        depth: Count | None = None,
        leaf_rows: Count = 1,
        random_state: int = 0,
    ) -> None:
        self.trees, self.split_features, self.depth, self.leaf_rows = trees, split_features, depth, leaf_rows
        self.random_state = random_state

    def _unfitted(self, width: int) -> Any:
        return self.kind(
            self.trees,
            max_features=min(self.split_features or isqrt(width), width),
            max_depth=self.depth,
            min_samples_leaf=self.leaf_rows,
            max_leaf_nodes=MAX_LEAVES,
            random_state=self.random_state,
        )

    def _describe(self) -> str:
        return f"a forest of {self.trees} trees"

    def export(self, graph: Graph, chain: Chain) -> str:
        return over_trees(graph, "ReduceMean", self._leaf_values(graph, chain, self.estimator_.estimators_))


class Forest(RegressorMixin, _Forest):  # type: ignore[misc]
    kind = RandomForestRegressor


class ClassForest(TreeClassifier, _Forest):
    kind = RandomForestClassifier


REGRESSOR, CLASSIFIER = Forest, ClassForest
