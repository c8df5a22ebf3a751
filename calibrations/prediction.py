"""The results for a block of spectra."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .manifest import Trait
from .status import STATUS_NAMES


@dataclass(slots=True)
class Prediction:
    traits: tuple[Trait, ...]
    results: NDArray[np.float32]  # (rows, traits, 2): a value, or a class's number and its probability
    status: NDArray[np.uint8]  # (rows,), of `Status`
    distances: NDArray[np.float64]  # (views, rows, 2): T² and Q

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns()[column]

    def columns(self) -> dict[str, NDArray[Any]]:
        """The columns that `sortline predict` prints. A row with no estimate has NaN, or an empty class."""
        columns: dict[str, NDArray[Any]] = {}
        for at, trait in enumerate(self.traits):
            value, probability = self.results[:, at].T
            if trait.classes:
                columns[trait.name] = np.array([*trait.classes, ""])[np.nan_to_num(value, nan=-1).astype(int)]
                columns[f"{trait.name}_probability"] = probability
            else:
                half = np.nan if trait.half_interval is None else trait.half_interval
                columns[trait.name] = value
                columns[f"{trait.name}_low"] = value - half
                columns[f"{trait.name}_high"] = value + half
        columns["status"] = np.array(STATUS_NAMES)[self.status]
        return columns
