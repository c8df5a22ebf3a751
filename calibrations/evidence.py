"""What a calibration keeps of its samples, so that its report and its upkeep need no old table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Array = NDArray[np.float64]


class HeldOut(NamedTuple):
    """Lab values beside estimates by a model that had not seen them. A class is its number."""

    measured: Array
    estimated: Array
    groups: Array  # scans of one sample share a number


@dataclass(frozen=True)
class Evidence:
    spectra: Array  # (rows, bands): typical ones
    distances: Array  # (rows, 2): the T² and Q of training spectra, over their limits
    held_out: tuple[HeldOut, ...]  # for each trait; without rows if it had no lab values

    def check(self, bands: int) -> None:
        shapes = self.spectra.shape[1:], self.distances.shape[1:]
        columns = [column for held_out in self.held_out for column in held_out]
        fits = shapes == ((bands,), (2,)) and len(self.spectra) > 1 and all(column.ndim == 1 for column in columns)
        if not (fits and all(np.isfinite(array).all() for array in (self.spectra, self.distances, *columns))):
            raise InputError("its evidence has the wrong shape, or holds NaN")
