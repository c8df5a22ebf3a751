"""Brings a user's table to a calibration, with the table's name in any refusal."""

import numpy as np
from numpy.typing import NDArray

from ..calibration import Calibration
from ..chain import Chain, Step
from ..errors import InputError
from ..kernels import Op
from ..matching import Signal, adapt
from ..prediction import Prediction
from ..tables import Table


def crop_step(span: slice) -> Step:
    return Step(Op.CROP, np.array([span.start, span.stop], np.float64))


def bands_read(calibration: Calibration) -> slice:
    return calibration.predictor().bands_read


def spectra_on_axis(calibration: Calibration, table: Table, signal: Signal | None) -> NDArray[np.float64]:
    """(rows, bands) of the calibration's axis and kind. Unread bands are 0, and a spoiled row holds NaN."""
    span, axis = bands_read(calibration), calibration.axis
    spectra = np.zeros((len(table), len(axis)), np.float32)  # as on the wire
    try:
        chain = adapt(Chain(len(axis), [crop_step(span)]), axis, calibration.signal, table.axis, signal)
    except InputError as error:
        raise InputError(f"{table.source}: {error}") from None
    spectra[:, span] = chain.apply(table.spectra)
    return spectra.astype(np.float64)


def predicted(calibration: Calibration, table: Table, signal: Signal | None) -> Prediction:
    try:
        return calibration.predict(table.spectra, table.axis, signal)
    except InputError as error:
        raise InputError(f"{table.source}: {error}") from None


def trait_number(calibration: Calibration, name: str) -> int:
    names = [trait.name for trait in calibration.traits]
    for matches in ([own == name for own in names], [own.casefold() == name.strip().casefold() for own in names]):
        if any(matches):
            return matches.index(True)
    raise InputError(f"the calibration has no trait {name!r}: choose from {', '.join(map(repr, names))}")
