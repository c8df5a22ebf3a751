"""Absorption as a sum of Gaussian bands."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Bands = Sequence[tuple[float, float, float]]  # centre in nm, standard deviation in nm, absorbance at the peak


def absorptivities(axis_nm: NDArray[np.float64], *substances: Bands) -> NDArray[np.float64]:
    """(substances, bands), for one unit of each."""
    rows = []
    for bands in substances:
        centre, width, peak = np.array(bands).T
        rows.append(np.exp(-0.5 * ((axis_nm[:, None] - centre) / width) ** 2) @ peak)
    return np.array(rows)
