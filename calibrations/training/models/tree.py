"""One decision tree."""

from typing import Any, ClassVar

from sklearn.base import RegressorMixin
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ...chain import Chain
from ..graph import Graph
from ._trees import MAX_LEAVES, Count, TreeClassifier, TreeModel, over_trees


class _Tree(TreeModel):
    kind: ClassVar[Any]

    def __init__(self, depth: Count | None = None, leaf_rows: Count = 5, random_state: int = 0) -> None:
        self.depth, self.leaf_rows, self.random_state = depth, leaf_rows, random_state

    def _unfitted(self, width: int) -> Any:
        return self.kind(
            max_depth=self.depth,
            min_samples_leaf=self.leaf_rows,
            max_leaf_nodes=MAX_LEAVES,
            random_state=self.random_state,
        )

    def _describe(self) -> str:
        return f"a tree with {self.estimator_.get_n_leaves()} leaves"

    def export(self, graph: Graph, chain: Chain) -> str:
        return over_trees(graph, "ReduceSum", self._leaf_values(graph, chain, [self.estimator_]))


class Tree(RegressorMixin, _Tree):  # type: ignore[misc]
    kind = DecisionTreeRegressor


class ClassTree(TreeClassifier, _Tree):
    kind = DecisionTreeClassifier


REGRESSOR, CLASSIFIER = Tree, ClassTree
