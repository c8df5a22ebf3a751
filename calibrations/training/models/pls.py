"""Partial least squares, and its discriminant analysis."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.linear_model import LogisticRegression

from ...chain import Chain
from ...errors import InputError
from ..graph import Graph
from ..pls_kernel import held_out_outputs, pls_path
from ._linear import ComponentModel, ComponentRegressor


class Pls(ComponentRegressor):
    label, path, held_out = "PLS", pls_path, held_out_outputs


class PlsDa(ClassifierMixin, ComponentModel):  # type: ignore[misc]
    """PLS on one-hot classes. Its scores are not probabilities: a softmax fitted on held-out scores makes them so."""

    label, path, held_out = "PLS-DA", pls_path, held_out_outputs

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        self.classes_, numbers = np.unique(y, return_inverse=True)
        count = self.classes_.size
        if count < 2:
            raise InputError("PLS-DA needs two classes or more")
        held_out = self._fit_targets(X, np.eye(count)[numbers], groups, numbers)
        link = LogisticRegression(C=100, max_iter=1000).fit(held_out, numbers)
        mixing, offset = np.zeros((count, count)), np.zeros(count)
        fitted = slice(count - len(link.coef_), count)  # of two classes, only the second has coefficients
        mixing[:, fitted], offset[fitted] = link.coef_.T, link.intercept_
        self.weights_, self.bias_ = self.weights_ @ mixing, self.bias_ @ mixing + offset
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(softmax(self._scores(X), axis=1))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        return np.asarray(self.classes_[self._scores(X).argmax(axis=1)])

    def export(self, graph: Graph, chain: Chain) -> str:
        return graph.node("Softmax", graph.linear(chain, self.weights_, self.bias_), axis=1)


REGRESSOR, CLASSIFIER = Pls, PlsDa
