"""The contract between `calibrate` and a calibration method."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..axis import Axis
from ..chain import Chain
from .folds import fold_numbers, group_means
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
    routes: NDArray[np.intp] | None = None  # (rows,): the class that picks each row's model, or -1 if unknown
    pretrain: "Samples | None" = None  # cheap samples; their group is that of the same sample here, or else -1

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: NDArray[Any]) -> "Samples":
        routes = None if self.routes is None else self.routes[rows]
        return replace(
            self, spectra=self.spectra[rows], values=self.values[rows], groups=self.groups[rows], routes=routes
        )

    def thinned(self, most_rows: int, seed: int) -> "Samples":
        """A random choice of at most this many rows."""
        if len(self) <= most_rows:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), most_rows, replace=False)))

    def averaged(self, spectra: Array | None = None) -> "Samples":
        """One mean spectrum for the rows that share a group and a lab value."""
        keys = np.column_stack([self.groups, self.values])
        _, first_rows, merged = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        means = group_means(self.spectra if spectra is None else spectra, merged)
        return replace(self.take(first_rows), spectra=means)

    def pretraining(self) -> "Samples | None":
        """The cheap samples, less any that would tell the lab value of a sample now held out."""
        if self.pretrain is None:
            return None
        return self.pretrain.take(np.isin(self.pretrain.groups, np.append(self.groups, -1)))

    def folds(self, count: int, seed: int) -> NDArray[np.intp]:
        return fold_numbers(self.groups, count, seed, self.values if self.class_count else None)

    @property
    def targets(self) -> Array:
        """(rows, outputs): the values as one column, or the classes one-hot."""
        return np.eye(self.class_count)[self.values] if self.class_count else self.values[:, None]


class Fitted(Protocol):
    @property
    def chain(self) -> Chain:
        """The preprocessing in whose space outliers are judged. A model with several also has `guarded_chains`."""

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


def held_out_outputs(method: Method, samples: Samples, folds: NDArray[np.intp], seed: int) -> Array:
    """Every row's outputs from a model that was fitted without its fold."""
    outputs = np.empty(samples.targets.shape)
    for fold in np.unique(folds):
        outputs[folds == fold] = method(samples.take(folds != fold), seed).outputs(samples.spectra[folds == fold])
    return outputs
