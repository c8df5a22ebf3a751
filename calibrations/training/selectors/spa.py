"""SPA: the successive projections algorithm."""

from collections.abc import Iterable

import numpy as np

from ...errors import InputError
from ._projections import projection_chains
from ._search import PlsSearch, Trials

MAX_WIDTH = 8192  # X'X then takes 512 MB


class Spa(PlsSearch):
    """Builds a chain of `length` bands from every start. The `shortlist` that fit best are cross-validated."""

    def __init__(
        self, length: int = 20, shortlist: int = 100, components: int = 10, folds: int = 5, random_state: int | None = 0
    ) -> None:
        self.length = length
        self.shortlist = shortlist
        self.components = components
        self.folds = folds
        self.random_state = random_state

    def _search(self, trials: Trials, random: np.random.Generator) -> None:
        if trials.width > MAX_WIDTH:
            raise InputError(f"SPA takes at most {MAX_WIDTH} bands, not {trials.width}. Crop the spectra first")
        length = min(self._count("length", 1, 500), trials.width, trials.training_rows - 1)
        shortlist = self._count("shortlist")
        chains, explained = projection_chains(trials.validation.bands.values, trials.targets, length)
        for links in self._lengths(int((chains >= 0).sum(axis=1).max())):
            for start in np.argsort(-explained[:, links - 1], kind="stable")[:shortlist]:
                if chains[start, links - 1] >= 0:
                    trials.score(chains[start, :links])

    def _lengths(self, longest: int) -> Iterable[int]:
        return [longest]


ESTIMATOR = Spa
