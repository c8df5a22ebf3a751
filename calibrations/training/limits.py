"""Outlier limits on Hotelling's T² and the residual Q, set from spectra that the basis was not fitted on.

The textbook F and chi-square limits rest on the training spectra's own distances. On a small table those are much
smaller than a new spectrum's, so that good samples are rejected.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from ..chain import Chain, Step
from ..kernels import Op, run_block
from ..view import Guard, View

Array = NDArray[np.float64]
REJECTED_SHARE = 0.03
EXPLAINED_VARIANCE = 0.999
MAX_COMPONENTS = 8
GROSS_FENCE_IQRS = 4  # on a log scale, above the upper quartile


def conformal_quantile(scores: Array, coverage: float) -> float:
    """The least score that a new one stays under with this probability, or the greatest if there are too few."""
    rank = min(scores.size, int(np.ceil((scores.size + 1) * coverage)))
    return float(np.partition(scores, rank - 1)[rank - 1])


def centred(chain: Chain, spectra: Array) -> Chain:
    return chain.then(Step(Op.CENTER, chain.apply(spectra).mean(axis=0)))


def distances(view: View, spectra: Array) -> Array:
    """T² and Q, (rows, 2), in float64."""
    found = np.empty((len(spectra), 2))
    outputs = np.empty((len(spectra), view.chain.width)), np.zeros(len(spectra), np.uint8), found
    run_block(np.array(spectra, order="C"), *view.kernel_arguments(np.float64), *outputs)  # type: ignore[call-arg]
    return found


def guarded_views(chains: Sequence[Chain], spectra: Array, folds: NDArray[np.intp]) -> list[View]:
    """A view for each chain, with limits that together reject about 3 % of new spectra like these."""
    views, held_out = [], np.empty((len(spectra), len(chains), 2))
    for at, chain in enumerate(chains):
        features = chain.apply(spectra)
        guard = _principal_components(features, min(MAX_COMPONENTS, len(spectra) // 5, chain.width - 1))
        explained = np.cumsum(guard.variances) / features.var(axis=0, ddof=1).sum()
        count = min(int(np.searchsorted(explained, EXPLAINED_VARIANCE)) + 1, explained.size)
        views.append(View(centred(chain, spectra), Guard(guard.basis[:count], guard.variances[:count])))
        for fold in np.unique(folds):
            training = features[folds != fold]
            fold_view = View(centred(Chain(chain.width), training), _principal_components(training, count))
            held_out[folds == fold, at] = distances(fold_view, features[folds == fold])
        # Noise-free spectra leave only rounding error in Q, which must not become a limit.
        held_out[:, at] = np.maximum(held_out[:, at], (1e-9, 1e-9 * guard.variances.sum()))
    limits = _joint_limits(held_out.reshape(len(spectra), -1)).reshape(-1, 2)
    return [
        replace(view, guard=replace(view.guard, t2_limit=float(t2), q_limit=float(q)))
        for view, (t2, q) in zip(views, limits, strict=True)
        if view.guard
    ]


def _principal_components(features: Array, count: int) -> Guard:
    pca = PCA(max(1, min(count, len(features) - 1)), random_state=0).fit(features - features.mean(axis=0))
    return Guard(pca.components_, np.maximum(pca.explained_variance_, 1e-12 * pca.explained_variance_[0]))


def _joint_limits(held_out: Array) -> Array:
    """Puts every column on one scale, and cuts where the worst column of a row passes it in 3 % of rows."""
    logs = np.log(held_out)
    lower, upper = np.quantile(logs, [0.25, 0.75], axis=0)
    spread = np.maximum(upper - lower, 0.1)
    worst = ((logs - upper) / spread).max(axis=1)
    # The fence keeps a table with many spoiled rows from teaching the check to pass them.
    cut = min(conformal_quantile(worst, 1 - REJECTED_SHARE), GROSS_FENCE_IQRS)
    return np.asarray(np.exp(upper + cut * spread))
