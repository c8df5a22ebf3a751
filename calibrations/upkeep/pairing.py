"""Matches scans of the same samples across tables."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..calibration import Calibration
from ..errors import InputError
from ..matching import Signal
from ..tables import Table
from ..training.folds import group_means
from .inputs import spectra_on_axis

Array = NDArray[np.float64]
MIN_PAIRED_SAMPLES = 5
MAX_PAIRED_SCANS = 1000


def paired(
    calibration: Calibration, old: Table, new: Sequence[Table], column: str, signal: Signal | None
) -> tuple[Array, Array, NDArray[np.intp], NDArray[np.intp]]:
    """For each new scan: its sample's mean old spectrum, its own, the sample's number and the table's."""
    old_labels, old_spectra = _labelled(calibration, old, column, signal)
    names, numbers = np.unique(old_labels, return_inverse=True)
    labels, spectra = [], []
    for table in new:
        own_labels, own_spectra = _labelled(calibration, table, column, signal)
        has_partner = np.isin(own_labels, names)
        if (count := np.unique(own_labels[has_partner]).size) < MIN_PAIRED_SAMPLES:
            raise InputError(
                f"{table.source} and {old.source} share {count} names in column {column!r} that have a usable "
                f"spectrum, and a transfer needs {MIN_PAIRED_SAMPLES}. Scan the same samples, and name them alike"
            )
        labels.append(own_labels[has_partner])
        spectra.append(own_spectra[has_partner])
    used, samples = np.unique(np.concatenate(labels), return_inverse=True)
    if samples.size > MAX_PAIRED_SCANS:
        raise InputError(f"{samples.size:,} paired scans are over the limit of {MAX_PAIRED_SCANS:,}. Give fewer")
    before = group_means(old_spectra, numbers)[np.searchsorted(names, used)][samples]
    return before, np.vstack(spectra), samples, np.repeat(np.arange(len(new)), list(map(len, labels)))


def _labelled(
    calibration: Calibration, table: Table, column: str, signal: Signal | None
) -> tuple[NDArray[np.str_], Array]:
    labels, spectra = table.labels(column), spectra_on_axis(calibration, table, signal)
    usable = (labels != "") & np.isfinite(spectra).all(axis=1)
    return labels[usable], spectra[usable]
