"""The contract between `calibrate` and a calibration method."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..axis import Axis
from ..chain import Chain
from .folds import fold_numbers
from .graph import Graph

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Samples:
    """Rows with a usable spectrum and a lab value."""

    spectra: Array  # (rows, bands)
    values: NDArray[Any]  # (rows,): quantities, or class numbers from 0
    groups: NDArray[np.intp]  # rows that share a number stay in one fold
    axis: Axis
    class_count: int = 0  # 0 for a quantity

    def take(self, rows: NDArray[Any]) -> "Samples":
        return replace(self, spectra=self.spectra[rows], values=self.values[rows], groups=self.groups[rows])

    def folds(self, count: int, seed: int) -> NDArray[np.intp]:
        return fold_numbers(self.groups, count, seed, self.values if self.class_count else None)

    @property
    def targets(self) -> Array:
        """(rows, outputs): the values as one column, or the classes one-hot."""
        return np.eye(self.class_count)[self.values] if self.class_count else self.values[:, None]


class Fitted(Protocol):
    @property
    def chain(self) -> Chain:
        """The preprocessing in whose space outliers are judged."""

    @property
    def summary(self) -> str:
        """What was chosen, in a few words."""

    def outputs(self, spectra: Array) -> Array:
        """(rows, 1) values or (rows, classes) probabilities, in float64."""

    def export(self, graph: Graph) -> str:
        """Adds nodes that compute `outputs`, and returns the last one's name."""


class Method(Protocol):
    def __call__(self, samples: Samples, seed: int) -> Fitted:
        """Makes every choice from these samples alone: it is run again on each fold to measure its error."""
