"""AutoOPS: ordered predictors selection, over every informative vector and every product of two."""

from itertools import combinations

import numpy as np

from ..pls_bands import Bands
from ..pls_kernel import fit_on_rows
from ._search import Array, PlsSearch, Trials
from .pearson import correlations


def informative_vectors(table: Bands, targets: Array, components: int) -> dict[str, Array]:
    """Seven measures of each band's worth, none below 0."""
    bands, y = table.values, targets - targets.mean(axis=0)
    rotations, target_loadings, scores = (
        part[:, 0] for part in fit_on_rows(table, y, np.ones((1, len(y))), components)
    )
    used = rotations.any(axis=1)
    rotations, target_loadings, scores = rotations[used], target_loadings[used], scores[used]
    weights = np.linalg.qr(rotations.T).Q  # each rotation is its weight plus a mix of the earlier ones
    score_squares, squares = np.vecdot(scores, scores), table.squares
    explained = score_squares * np.vecdot(target_loadings, target_loadings)
    modelled = (bands @ scores.T) ** 2 @ (1 / score_squares)
    pure = np.linalg.lstsq(y, bands.T)[0]
    interferents = np.linalg.svd(bands.T - y @ pure, full_matrices=False).Vh[: min(components, len(bands) - 1)]
    return {
        "coefficients": np.linalg.norm(rotations.T @ target_loadings, axis=1),
        "correlation": correlations(bands.T, y),
        "covariance": np.linalg.norm(bands @ y, axis=1) / (len(y) - 1),
        "vip": np.sqrt(len(bands) * weights**2 @ (explained / explained.sum())),
        "weights": np.linalg.norm(weights, axis=1),
        "residual": modelled / np.maximum(squares - modelled, 1e-12 * squares.max()),
        "nas": np.linalg.norm(pure - pure @ interferents.T @ interferents, axis=0),
    }


class AutoOps(PlsSearch):
    """Tries the best `window` bands of each ranking, then more by the share `growth`. `vector_` names the winner."""

    def __init__(
        self, window: int = 2, growth: float = 0.2, components: int = 10, folds: int = 5, random_state: int | None = 0
    ) -> None:
        self.window = window
        self.growth = growth
        self.components = components
        self.folds = folds
        self.random_state = random_state

    def _search(self, trials: Trials, random: np.random.Generator) -> None:
        size, growth = self._count("window"), self._share("growth")
        _, components = trials.score(np.arange(trials.width))
        vectors = informative_vectors(trials.validation.bands, trials.targets, components)
        vectors |= {f"{a} x {b}": vectors[a] * vectors[b] for a, b in combinations(vectors, 2)}
        rankings = {name: np.argsort(-vector, kind="stable") for name, vector in vectors.items()}
        self.vector_ = "none"
        while size < trials.width:
            windows = {np.sort(ranking[:size]).tobytes(): name for name, ranking in reversed(rankings.items())}
            for name in windows.values():
                trials.score(columns := rankings[name][:size])
                if trials.best_columns is columns:
                    self.vector_ = name
            size += max(1, round(growth * size))


ESTIMATOR = AutoOps
