"""Whether a validation supports a bias or slope correction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..evidence import HeldOut
from .significance import Finding

Array = NDArray[np.float64]
LEAST_GAIN = 0.01  # of the RMSE: with thousands of samples, a trifle is significant


@dataclass(frozen=True)
class Offer:
    """A corrected estimate is `intercept + slope * estimate`."""

    kind: Literal["bias", "slope"]
    intercept: float
    slope: float
    held_out: HeldOut  # each sample corrected by the others

    @property
    def rmse(self) -> float:
        return _rmse(self.held_out)


def offer_for(rows: HeldOut, measured: Array, estimated: Array, findings: Mapping[str, Finding]) -> Offer | None:
    """Of the corrections that a test supports, the best on samples left out, if it beats none. Takes sample means."""
    offers = []
    if findings["bias"].significant:
        offers.append(_fitted("bias", rows, measured, estimated))
    if (slope := findings.get("slope")) and slope.significant and slope.value > 0:
        offers.append(_fitted("slope", rows, measured, estimated))
    worthwhile = [offer for offer in offers if offer.rmse < (1 - LEAST_GAIN) * _rmse(rows)]
    return min(worthwhile, key=lambda offer: offer.rmse, default=None)


def _fitted(kind: Literal["bias", "slope"], rows: HeldOut, measured: Array, estimated: Array) -> Offer:
    x, y, count = estimated - estimated.mean(), measured - measured.mean(), measured.size
    slope, slopes = 1.0, np.ones(count)
    if kind == "slope":
        slope, own = float(x @ y / (x @ x)), count / (count - 1) * x
        slopes = (x @ y - own * y) / np.maximum(x @ x - own * x, 1e-12 * (x @ x))
    intercepts = (measured.sum() - measured - slopes * (estimated.sum() - estimated)) / (count - 1)
    groups = rows.groups.astype(np.intp)
    held_out = rows._replace(estimated=intercepts[groups] + slopes[groups] * rows.estimated)
    return Offer(kind, float(measured.mean() - slope * estimated.mean()), slope, held_out)


def _rmse(rows: HeldOut) -> float:
    return float(np.sqrt(np.mean((rows.estimated - rows.measured) ** 2)))
