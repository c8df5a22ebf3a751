"""The cut point that meets a buyer's tolerance, and the yield that it costs."""

from dataclasses import dataclass

import numpy as np

from ..calibration import Calibration
from ..errors import InputError
from ..evidence import HeldOut
from ..matching import Signal
from ..status import Status
from ..tables import Table
from .deconvolution import outcomes
from .inputs import predicted, trait_number

MIN_LOT = 20


@dataclass(frozen=True)
class Cutoff:
    """Shares run from 0 to 1. With no cut that meets the tolerance, `cut` is None and nothing is packed."""

    trait: str
    limit: float
    is_lower_limit: bool
    tolerance: float
    confidence: float
    cut: float | None  # pack estimates at or above it; for `at_most`, at or below
    packed: float  # of the lot
    out_of_spec: float  # of the packed fruit, as expected
    out_of_spec_bound: float  # the same, at the confidence asked for
    lot_in_spec: float  # of the lot: what a faultless sorter would find
    good_lost: float  # of the lot: within the limit, and not packed
    distrusted: float  # of the lot: outliers and spoiled scans, which are never packed
    out_of_spec_at_limit: float | None  # of the packed fruit, were the cut simply the limit and any packed


def cutoff(
    calibration: Calibration,
    lot: Table,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    tolerance: float = 0.05,
    confidence: float = 0.9,
    target: str | None = None,
    signal: Signal | None = None,
) -> Cutoff:
    """`lot` is spectra of a random part of the lot. At most `tolerance` of packed fruit may truly miss the limit."""
    limits = [(sign, value) for sign, value in ((1, at_least), (-1, at_most)) if value is not None]
    if len(limits) != 1 or not np.isfinite(limits[0][1]):
        raise InputError("give the buyer's limit as one number, with either --at-least or --at-most")
    if not (0 < tolerance < 1 and 0.5 <= confidence <= 0.99):
        raise InputError("the tolerance must lie between 0 and 100 %, and the confidence from 50 to 99 %")
    (sign, limit), at = limits[0], _quantity_number(calibration, target)
    trait, held_out = calibration.traits[at], calibration.require_evidence().held_out[at]
    found = predicted(calibration, lot, signal)
    estimates = sign * found.results[found.status == Status.OK, at, 0].astype(np.float64)
    if np.unique(estimates).size < MIN_LOT:
        raise InputError(
            f"{lot.source}: {np.unique(estimates).size} of its {len(lot)} spectra differ and are neither outliers nor "
            f"spoiled, and the lot's spread needs {MIN_LOT}. Scan more, on the instrument that the calibration is for"
        )
    graded, figures = estimates.size / len(lot), trait.quoted_figures
    upward = HeldOut(sign * held_out.measured, sign * held_out.estimated, held_out.groups)
    cuts, bad, in_spec = outcomes(
        upward, estimates, sign * limit, figures.get("added_rmse", 0), figures.get("pairs", 1)
    )
    expected, bound, good = bad.mean(axis=0), np.quantile(bad, confidence, axis=0), float(in_spec.mean())
    at_limit = float(np.interp(sign * limit, cuts, expected)) if sign * limit <= estimates.max() else None
    asked = trait.name, limit, sign > 0, tolerance, confidence
    meeting = np.flatnonzero(bound <= tolerance)
    if not meeting.size:
        return Cutoff(*asked, None, 0, 0, 0, good, good, 1 - graded, at_limit)
    best = meeting[0]
    cut, share = float(cuts[best]), float(expected[best])
    packed = graded * float(np.mean(estimates >= cut))
    lost = max(0, good - packed * (1 - share))
    return Cutoff(*asked, sign * cut, packed, share, float(bound[best]), good, lost, 1 - graded, at_limit)


def _quantity_number(calibration: Calibration, target: str | None) -> int:
    if target is None and len(calibration.traits) > 1:
        raise InputError(f"name one with --target: {', '.join(repr(trait.name) for trait in calibration.traits)}")
    at = 0 if target is None else trait_number(calibration, target)
    if (trait := calibration.traits[at]).classes:
        raise InputError(f"{trait.name!r} is a class, and only a quantity has a cut point")
    if trait.verdict == "unvalidated":
        raise InputError(f"the error of {trait.name!r} is unknown: import the model again, with lab values")
    return at
