"""Which bands a calibration uses, found by trying them, so that it holds for any model."""

import numpy as np
from numpy.typing import NDArray

from ..calibration import Calibration

Array = NDArray[np.float64]
TRIED_SPECTRA = 8
MOST_WINDOWS = 400


def influence(calibration: Calibration) -> Array:
    """(traits, bands read), at most 1: how far the estimate moves as a band varies as it does among the samples."""
    predictor, spectra = calibration.predictor(), calibration.require_evidence().spectra
    span = predictor.bands_read
    spreads = spectra[:, span].std(axis=0)
    windows = np.arange(spreads.size) // -(-spreads.size // MOST_WINDOWS)
    # A nudge as large as a band's whole spread would give a spectrum unlike any real one.
    share = np.clip(np.median(np.diff(spectra[:, span]).std(axis=0)) / (np.median(spreads) + 1e-300), 0.01, 1)
    nudges = np.zeros((windows[-1] + 1, spectra.shape[1]))
    nudges[:, span] = (windows == np.arange(len(nudges))[:, None]) * spreads * share
    moves = sum(
        np.abs(predictor.outputs(spectrum + nudges) - predictor.outputs(spectrum - nudges))
        for spectrum in spectra[:: -(-len(spectra) // TRIED_SPECTRA)]
    )
    starts = np.cumsum([0, *(len(trait.classes) or 1 for trait in calibration.traits)])[:-1]
    by_trait = np.add.reduceat(np.nan_to_num(moves), starts, axis=1).T.astype(np.float64)
    return np.asarray(by_trait[:, windows] / (by_trait.max(axis=1, keepdims=True) + 1e-300))
