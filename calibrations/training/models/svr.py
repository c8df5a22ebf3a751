"""Support vector regression with a Gaussian kernel, on standardised bands and values."""

from itertools import product
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from ...chain import Chain
from ...errors import InputError
from ..folds import inner_folds
from ..graph import Graph

Array = NDArray[np.float64]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
PENALTIES = (1.0, 10.0, 100.0, 1000.0)
GAMMAS = (0.003, 0.03, 0.3)
TUNING_ROWS = 600
MAX_ROWS = 20_000  # time grows with the square of the rows, or faster


class Svr(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The kernel is exp(-gamma x the mean squared difference). `c` and `gamma` are cross-validated if not given."""

    def __init__(
        self, c: Positive | None = None, gamma: Positive | None = None, epsilon: Positive = 0.1, random_state: int = 0
    ) -> None:
        self.c, self.gamma, self.epsilon, self.random_state = c, gamma, epsilon, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        features, values = np.asarray(X, np.float64), np.asarray(y, np.float64)
        if len(features) > MAX_ROWS:
            raise InputError(f"SVR takes up to {MAX_ROWS:,} rows, not {len(features):,}: use another model")
        self.scaler_ = StandardScaler().fit(features)
        self.mean_, self.spread_ = float(values.mean()), float(values.std()) or 1.0
        features, values = self.scaler_.transform(features), (values - self.mean_) / self.spread_
        c, gamma = (self.c, self.gamma) if self.c and self.gamma else self._tune(features, values, groups)
        self.machine_ = SVR(C=c, gamma=gamma / features.shape[1], epsilon=self.epsilon).fit(features, values)
        if not self.machine_.support_.size:
            raise InputError(f"SVR learnt nothing, as every value is within epsilon = {self.epsilon:g}: lower it")
        self.summary_ = f"SVR with C {c:g}, gamma {gamma:g} and {self.machine_.support_.size} support vectors"
        return self

    def _tune(self, features: Array, values: Array, groups: ArrayLike | None) -> tuple[float, float]:
        rows = np.sort(np.random.default_rng(self.random_state).permutation(len(values))[:TUNING_ROWS])
        features, values = features[rows], values[rows]
        folds = inner_folds(rows.size, None if groups is None else np.asarray(groups)[rows], self.random_state)[0]
        errors: dict[tuple[float, float], float] = {}
        for gamma in [self.gamma] if self.gamma else GAMMAS:
            kernel = rbf_kernel(features, gamma=gamma / features.shape[1])
            for c, fold in product([self.c] if self.c else PENALTIES, np.unique(folds)):
                held = folds == fold
                machine = SVR(kernel="precomputed", C=c, epsilon=self.epsilon, tol=0.01)
                machine.fit(kernel[np.ix_(~held, ~held)], values[~held])
                residuals = machine.predict(kernel[np.ix_(held, ~held)]) - values[held]
                errors[c, gamma] = errors.get((c, gamma), 0) + residuals @ residuals
        return min(errors, key=errors.__getitem__)

    def predict(self, X: ArrayLike) -> Array:
        return np.asarray(self.machine_.predict(self.scaler_.transform(np.asarray(X))) * self.spread_ + self.mean_)

    def export(self, graph: Graph, chain: Chain) -> str:
        machine, root = self.machine_, np.sqrt(self.machine_.gamma)
        centred = graph.node("Sub", graph.features(chain), graph.constant(self.scaler_.mean_))
        points = graph.node("Mul", centred, graph.constant(root / self.scaler_.scale_))
        kernel = graph.node("Exp", graph.node("Neg", graph.squared_distances(points, root * machine.support_vectors_)))
        bias = machine.intercept_ * self.spread_ + self.mean_
        return graph.node("Gemm", kernel, graph.constant(machine.dual_coef_.T * self.spread_), graph.constant(bias))


REGRESSOR = Svr
