"""SCARS: CARS with each wavelength weighted by the stability of its coefficient."""

import numpy as np

from ._search import Array, Indices, Trials
from .cars import Cars


class Scars(Cars):
    """A band's weight is |mean| over standard deviation of its coefficient in `fits` Monte Carlo fits a round."""

    def __init__(
        self,
        rounds: int = 50,
        sample_share: float = 0.8,
        fits: int = 10,
        min_bands: int = 2,
        components: int = 10,
        folds: int = 5,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(rounds, sample_share, min_bands, components, folds, random_state)
        self.fits = fits

    def _weights(self, trials: Trials, columns: Indices, components: int, random: np.random.Generator) -> Array:
        coefficients = self._coefficients(trials, columns, components, self._count("fits", 2, 1000), random)
        size = np.linalg.norm(coefficients.mean(axis=0), axis=1)
        spread = np.sqrt(coefficients.var(axis=0).sum(axis=1))
        # Without noise, every fit is the same: the floor then ranks by size, as CARS does.
        return np.asarray(size / np.maximum(spread, max(1e-9 * size.max(), np.finfo(float).tiny)))


ESTIMATOR = Scars
