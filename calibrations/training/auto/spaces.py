"""The preprocessings that are tried, each reduced to its principal components."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...chain import Chain
from ..preprocessing import Preprocess

Array = NDArray[np.float64]
MAX_COMPONENTS = 100
LEAST_VARIANCE_SHARE = 1e-10  # below it lies the rounding of float32 spectra
BASIS_ROWS = 3000


@dataclass(frozen=True)
class Space:
    steps: str
    chain: Chain
    mean: Array  # (width,)
    basis: Array  # (width, components): gives scores of variance 1
    log_spreads: Array  # (components,): each one's standard deviation over the first's
    scores: Array  # (rows, components), of the training rows


def space_of(preprocess: Preprocess, spectra: Array) -> Space | None:
    """None if these steps do not suit these spectra."""
    features = preprocess.transform(spectra)
    if not np.isfinite(features).all():
        return None
    mean = features.mean(axis=0)
    features -= mean
    some = features[:: -(-len(features) // BASIS_ROWS)]
    is_wide = len(some) < some.shape[1]
    squares, vectors = np.linalg.eigh(some @ some.T if is_wide else some.T @ some)
    kept = np.flatnonzero(squares > LEAST_VARIANCE_SHARE * squares[-1])[::-1][:MAX_COMPONENTS]
    if not kept.size:
        return None
    basis = some.T @ vectors[:, kept] if is_wide else vectors[:, kept]
    basis /= (features @ basis).std(axis=0)
    log_spreads = np.log(squares[kept] / squares[-1]) / 2
    return Space(preprocess.steps_, preprocess.chain_, mean, basis, log_spreads, features @ basis)
