"""Brings spectra on another axis, or of another signal kind, to those of a calibration."""

from typing import Literal

import numpy as np

from .axis import Axis
from .chain import Chain, Step
from .errors import InputError
from .kernels import Op

Signal = Literal["counts", "reflectance", "absorbance"]

SAME_BAND_FRACTION = 1e-3  # of the step between bands: headers are often rounded
WIDEST_HOLE_BANDS = 4
WIDEST_HOLE_SHARE = 0.025  # of the range that the calibration reads
_CONVERSIONS = {("reflectance", "absorbance"): Op.ABSORBANCE, ("absorbance", "reflectance"): Op.REFLECTANCE}


def adapt(chain: Chain, own_axis: Axis, own_signal: Signal | None, axis: Axis, signal: Signal | None) -> Chain:
    """The chain, for spectra on `axis` of kind `signal`, with a screen for NaN and flat spectra in front."""
    steps = [_resampling(axis, own_axis, chain.bands_read), Step(Op.SCREEN)]
    if signal and own_signal and signal != own_signal:
        if (signal, own_signal) not in _CONVERSIONS:
            raise InputError(
                f"the calibration takes {own_signal}, and {signal} cannot be converted to that: "
                f"give it {own_signal}, or calibrate on {signal}"
            )
        steps.append(Step(_CONVERSIONS[signal, own_signal]))
    return Chain(len(axis), (*steps, *chain.after_crop))


def _resampling(source: Axis, target: Axis, needed: slice) -> Step:
    refusal = f"the spectra ({source}) do not cover the calibration ({target})"
    wanted = target.values[needed]
    if "index" in (source.unit, target.unit):
        if source.unit != target.unit or len(source) != len(target):
            raise InputError(f"{refusal}: numbered bands cannot be resampled, so give both the same axis")
        wanted = wanted - target.values.min() + source.values.min()  # one may count from 0, the other from 1
    elif source.unit != target.unit:
        wanted = 1e7 / wanted  # nm to cm-1, and back
    order = np.argsort(source.values)
    have = source.values[order]
    steps = np.diff(have)
    # An end band stands for the half step beyond its centre.
    if wanted.min() < have[0] - steps[0] / 2 or wanted.max() > have[-1] + steps[-1] / 2:
        raise InputError(
            f"{refusal}, which reads {wanted.min():g} to {wanted.max():g} {source.unit}: "
            "measure that range, or calibrate again with a crop to the range that both have"
        )
    positions = np.interp(wanted, have, order.astype(np.float64))
    on_a_band = np.abs(positions - positions.round()) < SAME_BAND_FRACTION
    positions[on_a_band] = positions[on_a_band].round()
    if on_a_band.all() and (np.diff(positions) == 1).all():
        return Step(Op.CROP, np.array([positions[0], positions[-1] + 1]))
    holes = steps[np.clip(np.searchsorted(have, wanted) - 1, 0, steps.size - 1)] * ~on_a_band
    widest = max(WIDEST_HOLE_BANDS * np.median(np.abs(np.diff(wanted))), WIDEST_HOLE_SHARE * np.ptp(wanted))
    if holes.max() > widest:
        raise InputError(
            f"{refusal}: they have no band for {holes.max():g} {source.unit} around {wanted[holes.argmax()]:g}. "
            "Measure more finely, or calibrate on spectra like these"
        )
    return Step(Op.INTERPOLATE, positions)
