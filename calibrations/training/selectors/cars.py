"""CARS: competitive adaptive reweighted sampling."""

import numpy as np

from ..pls_kernel import fit_on_rows
from ._search import Array, Indices, PlsSearch, Trials


class Cars(PlsSearch):
    """Each round keeps an exponentially shrinking number of bands by weight, then resamples them by that weight."""

    def __init__(
        self,
        rounds: int = 50,
        sample_share: float = 0.8,
        min_bands: int = 2,
        components: int = 10,
        folds: int = 5,
        random_state: int | None = 0,
    ) -> None:
        self.rounds = rounds
        self.sample_share = sample_share
        self.min_bands = min_bands
        self.components = components
        self.folds = folds
        self.random_state = random_state

    def _search(self, trials: Trials, random: np.random.Generator) -> None:
        least, columns = min(self._count("min_bands"), trials.width), np.arange(trials.width)
        _, components = trials.score(columns)
        for size in np.geomspace(trials.width, least, self._count("rounds", 2))[1:].round().astype(int):
            weights = self._weights(trials, columns, min(components, columns.size), random)
            kept = np.argsort(-weights, kind="stable")[:size]
            if total := weights[kept].sum():
                survives = random.multinomial(trials.width, weights[kept] / total) > 0
                survives[:least] = True
                kept = kept[survives]
            if kept.size < columns.size:
                columns = columns[np.sort(kept)]
                trials.score(columns)

    def _weights(self, trials: Trials, columns: Indices, components: int, random: np.random.Generator) -> Array:
        return np.asarray(np.linalg.norm(self._coefficients(trials, columns, components, 1, random)[0], axis=1))

    def _coefficients(
        self, trials: Trials, columns: Indices, components: int, fits: int, random: np.random.Generator
    ) -> Array:
        """Of PLS models on random shares of the samples, (fits, columns, outputs)."""
        samples = int(trials.groups.max()) + 1
        drawn = np.arange(samples) < max(2, round(self._share("sample_share") * samples))
        training = random.permuted(np.tile(drawn, (fits, 1)), axis=1).take(trials.groups, axis=1).astype(float)
        rotations, loadings, _ = fit_on_rows(trials.validation.bands, trials.targets, training, components, columns)
        return rotations.transpose(1, 2, 0) @ loadings.transpose(1, 0, 2)


ESTIMATOR = Cars
