"""Linear models of 1, 2, ... components, and the choice of how many."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
from sklearn.base import BaseEstimator, RegressorMixin

from ...chain import Chain
from ..folds import inner_folds
from ..graph import Graph

Array = NDArray[np.float64]
Components = Annotated[int, Field(ge=1, le=200)]


class ComponentModel(BaseEstimator):  # type: ignore[misc]
    """Without `components`, grouped cross-validation chooses up to `max_components`."""

    label: ClassVar[str]
    # (features, targets, components) -> weights (components, width, outputs) and biases (components, outputs)
    path: ClassVar[Callable[[Array, Array, int], tuple[Array, Array]]]
    # (features, targets, folds, components) -> (components, rows, outputs)
    held_out: ClassVar[Callable[[Array, Array, NDArray[np.intp], int], Array]]

    def __init__(
        self, components: Components | None = None, max_components: Components = 20, random_state: int = 0
    ) -> None:
        self.components, self.max_components, self.random_state = components, max_components, random_state

    def _fit_targets(
        self, X: ArrayLike, targets: Array, groups: ArrayLike | None, classes: NDArray[np.intp] | None = None
    ) -> Array:
        """Returns held-out outputs, (rows, outputs)."""
        features, kind = np.ascontiguousarray(X, np.float64), type(self)
        draws = inner_folds(len(features), groups, self.random_state, classes)
        fewest_rows = len(features) - max(np.bincount(folds).max() for folds in draws)
        most = max(1, min(self.components or self.max_components, features.shape[1], int(fewest_rows) - 1))
        errors = np.zeros(most)
        for folds in draws:
            held_out = kind.held_out(features, targets, folds, most)
            errors += [np.mean((outputs - targets) ** 2) / len(draws) for outputs in held_out]
        self.components_ = most if self.components else int(errors.argmin()) + 1
        self.held_out_error_ = float(errors[self.components_ - 1])
        self.weights_, self.bias_ = (part[-1] for part in kind.path(features, targets, self.components_))
        self.summary_ = f"{self.label} with {self.components_} component{'s' * (self.components_ > 1)}"
        return np.asarray(held_out[self.components_ - 1])

    def _scores(self, X: ArrayLike) -> Array:
        return np.asarray(np.asarray(X, np.float64) @ self.weights_ + self.bias_)


class ComponentRegressor(RegressorMixin, ComponentModel):  # type: ignore[misc]
    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        self._fit_targets(X, np.array(y, np.float64).reshape(-1, 1), groups)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        return self._scores(X)[:, 0]

    def export(self, graph: Graph, chain: Chain) -> str:
        return graph.linear(chain, self.weights_, self.bias_)
