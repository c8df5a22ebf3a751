"""What the models made of scikit-learn's trees share: fitting on any scale, and the export."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, numpy_helper
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler

from ...chain import Chain
from ..graph import Graph

Array = NDArray[np.float64]
Count = Annotated[int, Field(ge=1)]
TreeCount = Annotated[int, Field(ge=1, le=2000)]
MAX_LEAVES = 2000  # of a tree, so that a large table still gives a small file


class TreeModel(BaseEstimator):  # type: ignore[misc]
    """Bands are standardised first: scikit-learn will not split values within 1e-7, and a derivative is that small."""

    def _unfitted(self, width: int) -> Any:
        raise NotImplementedError

    def _describe(self) -> str:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        self.scaler_ = StandardScaler().fit(np.asarray(X, np.float64))
        self.estimator_ = self._unfitted(self.scaler_.n_features_in_).fit(self._scaled(X), y)
        self.summary_ = self._describe()
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        return np.asarray(self.estimator_.predict(self._scaled(X)))

    def _scaled(self, X: ArrayLike) -> Array:
        return np.asarray(self.scaler_.transform(np.asarray(X, np.float64)))

    def _leaf_values(
        self, graph: Graph, chain: Chain, trees: Sequence[Any], values: Sequence[Array] | None = None
    ) -> str:
        """(rows, trees, outputs): the value of the leaf that each tree reaches, from its (nodes, outputs) `values`."""
        graph.has_jumps = True
        centred = graph.node("Sub", graph.features(chain), graph.constant(self.scaler_.mean_))
        scaled = graph.node("Div", centred, graph.constant(self.scaler_.scale_))
        # scikit-learn rounds a feature to float32, and compares that with a float64 threshold.
        rounded = graph.node("Cast", graph.node("Cast", scaled, to=TensorProto.FLOAT), to=TensorProto.DOUBLE)
        leaves = graph.node("TreeEnsemble", rounded, domain="ai.onnx.ml", **_leaf_numbering(trees))
        values = values or [tree.tree_.value[:, 0] for tree in trees]
        table = np.vstack([own[tree.tree_.children_left < 0] for tree, own in zip(trees, values, strict=True)])
        return graph.node("Gather", graph.constant(table), graph.node("Cast", leaves, to=TensorProto.INT64))


class TreeClassifier(ClassifierMixin, TreeModel):  # type: ignore[misc]
    @property
    def classes_(self) -> NDArray[Any]:
        return np.asarray(self.estimator_.classes_)

    def predict_proba(self, X: ArrayLike) -> Array:
        return np.asarray(self.estimator_.predict_proba(self._scaled(X)))


def over_trees(graph: Graph, op: str, each: str) -> str:
    """Reduces (rows, trees, outputs) to (rows, outputs)."""
    return graph.node(op, each, graph.constant([1], np.int64), keepdims=0)


def _leaf_numbering(trees: Sequence[Any]) -> dict[str, Any]:
    """The attributes of a TreeEnsemble whose output for each tree is the number of the leaf reached, among all."""
    lists: dict[str, list[Any]] = {}

    def add(name: str, items: ArrayLike) -> None:
        lists.setdefault(name, []).extend(np.asarray(items).tolist())

    forks = leaves = 0
    for number, tree in enumerate(estimator.tree_ for estimator in trees):
        is_leaf = tree.children_left < 0
        ids = np.where(is_leaf, leaves + is_leaf.cumsum(), forks + (~is_leaf).cumsum()) - 1
        own = np.flatnonzero(~is_leaf) if tree.node_count > 1 else np.array([0])  # a lone leaf needs a fork above it
        add("tree_roots", [forks])
        add("nodes_featureids", np.maximum(tree.feature[own], 0))
        add("nodes_splits", tree.threshold[own])
        for side, children in ("true", tree.children_left[own]), ("false", tree.children_right[own]):
            add(f"nodes_{side}nodeids", ids[children])
            add(f"nodes_{side}leafs", is_leaf[children].astype(int))
        add("leaf_targetids", np.full(is_leaf.sum(), number))
        forks, leaves = forks + own.size, leaves + int(is_leaf.sum())
    return lists | {
        "n_targets": len(trees),
        "nodes_splits": numpy_helper.from_array(np.array(lists["nodes_splits"])),
        "nodes_modes": numpy_helper.from_array(np.zeros(forks, np.uint8)),  # less than or equal
        "leaf_weights": numpy_helper.from_array(np.arange(leaves, dtype=np.float64)),
    }
