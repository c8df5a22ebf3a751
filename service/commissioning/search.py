"""Finds where a pulse must be from hits and misses, some of which may be wrongly answered."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, expit

Array = NDArray[np.float64]
WRONG_ANSWERS = 0.04


class Search:
    """A Bayesian grid over the centre, and over how far a pulse may miss it and still move the piece.

    That tolerance widens both ends of a pulse alike, so probing both ends cancels it.
    """

    def __init__(self, reach: float, precision: float, tolerances: tuple[float, float]) -> None:
        self._precision = precision
        self._centres = np.arange(-reach, reach + precision / 4, precision / 2)
        self._tolerances = np.arange(tolerances[0], tolerances[1] + precision / 4, precision / 2)
        self._beliefs = np.ones((self._centres.size, self._tolerances.size))
        self._beliefs /= self._beliefs.size
        self.hits = self.misses = 0

    def best_of(self, lows: Array, highs: Array) -> int:
        """The pulse whose answer would tell the most."""
        centres, tolerances = np.nonzero(self._beliefs > 1e-3 * self._beliefs.max())
        some = slice(None, None, 1 + centres.size // 1500)
        centres, tolerances = centres[some], tolerances[some]
        beliefs = self._beliefs[centres, tolerances] / self._beliefs[centres, tolerances].sum()
        hit = self._hit(lows[:, None], highs[:, None], self._centres[centres], self._tolerances[tolerances])
        return int(np.argmax(_entropy(hit @ beliefs) - _entropy(hit) @ beliefs))

    def learn(self, low: float, high: float, hit: bool) -> None:
        chance = self._hit(low, high, self._centres[:, None], self._tolerances)
        self._beliefs *= chance if hit else 1 - chance
        self._beliefs /= self._beliefs.sum()
        self.hits, self.misses = self.hits + hit, self.misses + (not hit)

    def estimate(self) -> tuple[float, float]:
        """The middle and half the width of the centre's 99 % interval."""
        beliefs = self._beliefs.sum(axis=1)
        low, high = self._centres[beliefs.cumsum().searchsorted([0.005, 0.995])].tolist()
        return (low + high) / 2, (high - low) / 2

    @property
    def done(self) -> bool:
        return self.hits > 1 and self.misses > 0 and self.estimate()[1] <= self._precision * 1.001

    def _hit(self, low: Array | float, high: Array | float, centres: Array, tolerances: Array) -> Array:
        inside = np.minimum(centres - low, high - centres) + tolerances
        return np.asarray(WRONG_ANSWERS + (1 - 2 * WRONG_ANSWERS) * expit(8 * inside / self._precision))


def _entropy(chance: Array) -> Array:
    return np.asarray(entr(chance) + entr(1 - chance))
