"""GA: a genetic search over wavelength masks."""

import numpy as np
from numpy.typing import NDArray

from ._search import PlsSearch, Trials

Masks = NDArray[np.bool_]
ELITE = 2


class Genetic(PlsSearch):
    """Tournaments of two, uniform crossover and mutation. The two best masks of a generation live on unchanged."""

    def __init__(
        self,
        generations: int = 30,
        population: int = 40,
        mutation: float = 0.05,
        min_bands: int = 2,
        max_bands: int = 100,
        components: int = 10,
        folds: int = 5,
        random_state: int | None = 0,
    ) -> None:
        self.generations = generations
        self.population = population
        self.mutation = mutation
        self.min_bands = min_bands
        self.max_bands = max_bands
        self.components = components
        self.folds = folds
        self.random_state = random_state

    def _search(self, trials: Trials, random: np.random.Generator) -> None:
        population, mutation = self._count("population", ELITE + 1), self._share("mutation")
        least = min(self._count("min_bands"), trials.width)
        most = min(self._count("max_bands", least), trials.width)
        known: dict[bytes, float] = {}

        def error_of(mask: Masks) -> float:
            columns = np.flatnonzero(mask)
            if not least <= columns.size <= most:
                excess = columns.size - most
                pool = columns if excess > 0 else np.flatnonzero(~mask)
                mask[random.permutation(pool)[: max(excess, least - columns.size)]] = excess <= 0
                columns = np.flatnonzero(mask)
            if (key := columns.tobytes()) not in known:
                known[key] = trials.score(columns)[0]
            return known[key]

        sizes = random.integers(least, most, (population, 1), endpoint=True)
        masks = random.random((population, trials.width)) < sizes / trials.width
        for _ in range(self._count("generations")):
            ranked = masks[np.argsort([error_of(mask) for mask in masks], kind="stable")]
            masks = np.vstack([ranked[:ELITE], _mutated(_children(ranked, random), mutation, random)])


def _children(ranked: Masks, random: np.random.Generator) -> Masks:
    mothers, fathers = ranked[random.integers(len(ranked), size=(2, len(ranked) - ELITE, 2)).min(axis=2)]
    return np.asarray(fathers ^ ((mothers ^ fathers) & random.integers(2, size=mothers.shape, dtype=bool)))


def _mutated(masks: Masks, rate: float, random: np.random.Generator) -> Masks:
    """Drops that share of the chosen bands and adds as many, so that mutation alone does not fill a sparse mask."""
    chosen = np.flatnonzero(masks)
    masks.flat[chosen[random.random(chosen.size) < rate]] = False
    masks.flat[random.integers(masks.size, size=random.binomial(chosen.size, rate))] = True
    return masks


ESTIMATOR = Genetic
