"""A trait's distribution, in bins that add up exactly whatever the range turns out to be."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

MAX_BINS = 512


class Histogram(NamedTuple):
    """Bins are `2 ** exponent` wide, and the first starts at `first` widths."""

    exponent: int
    first: int
    counts: list[int]
    lowest: float
    highest: float
    mean: float
    squares: float  # the sum of squared distances from the mean

    @classmethod
    def of(cls, values: NDArray[Any]) -> Self | None:
        known = values[np.isfinite(values)].astype(np.float64)
        if not known.size:
            return None
        lowest, highest, mean = float(known.min()), float(known.max()), float(known.mean())
        exponent = _exponent(lowest, highest)
        bins = np.floor(known * 2.0**-exponent).astype(np.int64)
        first = int(bins.min())
        squares = float(np.square(known - mean).sum())
        return cls(exponent, first, np.bincount(bins - first).tolist(), lowest, highest, mean, squares)

    @property
    def items(self) -> int:
        return sum(self.counts)

    @property
    def deviation(self) -> float:
        return math.sqrt(self.squares / max(self.items - 1, 1))

    @property
    def edges(self) -> NDArray[Any]:
        return (self.first + np.arange(len(self.counts) + 1)) * 2.0**self.exponent

    def merged(self, other: "Histogram") -> "Histogram":
        lowest, highest = min(self.lowest, other.lowest), max(self.highest, other.highest)
        exponent = max(self.exponent, other.exponent, _exponent(lowest, highest))
        bins = np.concatenate(
            [(each.first + np.arange(len(each.counts))) >> min(exponent - each.exponent, 63) for each in (self, other)]
        )
        counts = np.bincount(bins - bins.min(), self.counts + other.counts).astype(np.int64).tolist()
        own, more, step = self.items, other.items, other.mean - self.mean
        squares = self.squares + other.squares + step**2 * own * more / (own + more)
        mean = self.mean + step * more / (own + more)
        return Histogram(exponent, int(bins.min()), counts, lowest, highest, mean, squares)

    def below(self, values: NDArray[Any]) -> NDArray[Any]:
        """How many items lie below each value, taking them as even within a bin."""
        return np.asarray(np.interp(values, self.edges, np.cumsum([0, *self.counts])))

    def quantile(self, share: float) -> float:
        value = np.interp(share * self.items, np.cumsum([0, *self.counts]), self.edges)
        return float(np.clip(value, self.lowest, self.highest))


def _exponent(lowest: float, highest: float) -> int:
    """No finer than float32 tells values apart."""
    width = max((highest - lowest) / (MAX_BINS - 2), max(-lowest, highest) * 2.0**-24, 2.0**-126)
    return math.ceil(math.log2(width))
