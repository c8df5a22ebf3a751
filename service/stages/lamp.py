"""Watches a camera's lamp in the belt's own brightness. In failing light seeds fade into the belt, and pass unseen."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.imaging.correction import Correction

BANDS = 16
BELT_QUANTILE = 0.2  # of a line's pixels: the belt, however crowded
LEAST_BELT_LEVEL = 0.01  # below this, a drifting dark would look like a failing lamp
LOOK_EVERY_NS = 10_000_000


def brightness(line: NDArray[Any], correction: Correction) -> NDArray[np.float32]:
    """Of each pixel of one line (bands, pixels)."""
    some = slice(None, None, max(1, len(line) // BANDS))
    return np.asarray(((line[some] - correction.dark[some]) * correction.gain[some]).mean(axis=0))


def belt_level(line: NDArray[Any], correction: Correction) -> float:
    at = int(BELT_QUANTILE * line.shape[1])
    return float(np.partition(brightness(line, correction), at)[at])


def usual_belt_level(sample: Iterable[NDArray[Any]], correction: Correction) -> float:
    """0 where it cannot be watched. A belt brighter than its seeds needs no watch: dim, it is one doubtful object."""
    lines = (line for block in sample for line in block[:: max(1, len(block) // 50)])
    pixels, levels = zip(*((brightness(line, correction), belt_level(line, correction)) for line in lines), strict=True)
    level = float(np.nanmedian(levels))
    return level if level >= LEAST_BELT_LEVEL and np.nanmedian(pixels) < np.nanmean(pixels) else 0


class LampWatch:
    def __init__(self, correction: Correction, least_level: float) -> None:
        self._correction, self._least_level, self._look_ns = correction, least_level, 0
        self.dim = False

    def look(self, line: NDArray[Any], stamp_ns: int) -> None:
        if not 0 < self._look_ns - stamp_ns <= LOOK_EVERY_NS:
            self._look_ns, self.dim = stamp_ns + LOOK_EVERY_NS, belt_level(line, self._correction) < self._least_level
