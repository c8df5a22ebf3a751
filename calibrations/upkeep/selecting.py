"""Which samples to send to the lab: one by one, the sample whose value would tell most about all the others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from ..axis import Axis
from ..calibration import Calibration
from ..errors import InputError
from ..matching import Signal
from ..tables import Table
from ..threads import on_one_thread
from ..training.folds import group_means, sample_groups
from ..training.preprocessing import Preprocess
from .inputs import bands_read, spectra_on_axis

Array = NDArray[np.float64]
SPACES = ("snv", "savgol:auto:2:1")
COMPONENTS = 25
LANDMARKS = 300
NOISE = 0.03  # the lab's variance, as a share of what the spectra explain
GROSS_FENCE_IQRS = 4  # on a log scale, above the upper quartile


@dataclass(frozen=True)
class Selection:
    rows: NDArray[np.intp]  # the first row of each chosen sample, the most useful first
    scans: NDArray[np.bool_]  # every row of the chosen samples
    passed_over: NDArray[np.intp]  # rows that are spoiled, or so unlike the rest that they may be no fruit at all


@on_one_thread
def select(
    table: Table,
    count: int,
    *,
    group: str | None = None,
    measured: str | None = None,
    calibration: Calibration | None = None,
    crop: tuple[float, float] | None = None,
    signal: Signal | None = None,
) -> Selection:
    """Rows with a cell in the column `measured`, and the samples that `calibration` knows, are not sought again."""
    spectra, known = _spectra(table, calibration, crop, signal)
    rows = np.flatnonzero(np.isfinite(spectra).all(axis=1))
    if rows.size < 3:
        raise InputError(f"{table.source}: only {rows.size} spectra are neither flat nor have empty bands. Crop those")
    groups = sample_groups(spectra[rows], table.labels(group)[rows] if group else None)
    means = group_means(spectra[rows], groups)
    if len(means) < 3:
        raise InputError(f"{table.source}: only {len(means)} separate samples, so there is nothing to choose")
    is_usual = _is_usual(_scores(means))
    is_done = np.zeros(len(means), bool)
    if measured:
        is_done[groups[table.labels(measured)[rows] != ""]] = True
    available = int(np.sum(is_usual & ~is_done))
    if not 1 <= count <= available:
        raise InputError(f"{table.source}: cannot choose {count} of its {available} separate, unmeasured samples")
    usual = np.flatnonzero(is_usual)
    features = _features(_scores(np.vstack([means[usual], known])))
    chosen = usual[_greedy(features[: usual.size], features[usual.size :], is_done[usual], count)]
    scans = np.zeros(len(table), bool)
    scans[rows] = np.isin(groups, chosen)
    first_rows = rows[np.unique(groups, return_index=True)[1]]
    return Selection(first_rows[chosen], scans, np.setdiff1d(np.arange(len(table)), rows[is_usual[groups]]))


def _spectra(
    table: Table, calibration: Calibration | None, crop: tuple[float, float] | None, signal: Signal | None
) -> tuple[Array, Array]:
    """The table's, with NaN for a spoiled row, and those that the calibration knows."""
    if calibration:
        if crop:
            raise InputError("a calibration brings its own range of bands: leave out --crop")
        span = bands_read(calibration)
        return spectra_on_axis(calibration, table, signal)[:, span], calibration.require_evidence().spectra[:, span]
    steps = f"crop:{crop[0]:.10g}:{crop[1]:.10g}" if crop else "none"
    spectra = table.spectra[:, Preprocess(steps, table.axis).fit(table.spectra[:0]).chain_.bands_read]
    return np.where(np.ptp(spectra, axis=1, keepdims=True) > 0, spectra, np.nan), spectra[:0]


def _scores(spectra: Array) -> Array:
    """Half-whitened principal components: the trait is seldom in the largest, and the smallest are noise."""
    parts = []
    for steps in SPACES:
        features = Preprocess(steps, Axis(np.arange(spectra.shape[1]), "index")).fit(spectra).transform(spectra)
        pca = PCA(min(COMPONENTS, len(spectra) - 1, features.shape[1]), random_state=0)
        scores = pca.fit_transform(np.nan_to_num(features - np.nanmean(features, axis=0)))
        spreads = np.sqrt(pca.explained_variance_) + 1e-150
        parts.append(scores / np.sqrt(spreads * spreads.sum() * len(SPACES)))
    return np.hstack(parts)


def _is_usual(scores: Array) -> NDArray[np.bool_]:
    logs = np.log(np.linalg.norm(scores - np.median(scores, axis=0), axis=1) + 1e-12)
    lower, upper = np.quantile(logs, [0.25, 0.75])
    return np.asarray(logs <= upper + GROSS_FENCE_IQRS * max(upper - lower, 0.2))


def _features(scores: Array) -> Array:
    """In which a straight line is a Gaussian process with a linear and a smooth part."""
    landmarks = scores[np.random.default_rng(0).permutation(len(scores))[:LANDMARKS]]
    variances, vectors = np.linalg.eigh(np.exp(-cdist(landmarks, landmarks, "sqeuclidean") / 2))
    smooth = np.exp(-cdist(scores, landmarks, "sqeuclidean") / 2) @ (vectors / np.sqrt(np.abs(variances) + 1e-6))
    return np.column_stack([np.ones(len(scores)), scores, smooth / 2])


def _greedy(candidates: Array, known: Array, is_done: NDArray[np.bool_], count: int) -> list[int]:
    """Each pick takes most off the candidates' summed predictive variance."""
    known = np.vstack([known, candidates[is_done]])
    doubt = np.linalg.inv(np.eye(candidates.shape[1]) + known.T @ known / NOISE)
    moments, links = candidates.T @ candidates, candidates @ doubt
    variances, gains = np.vecdot(links, candidates), np.vecdot(links @ moments, links)
    taken, chosen = is_done.copy(), []
    for _ in range(count):
        chosen.append(row := int(np.where(taken, -np.inf, gains / (variances + NOISE)).argmax()))
        taken[row] = True
        learnt = doubt @ candidates[row] / np.sqrt(variances[row] + NOISE)
        shared = candidates @ learnt
        gains += shared * (shared * (learnt @ moments @ learnt) - 2 * (candidates @ (doubt @ (moments @ learnt))))
        variances -= shared**2
        doubt -= np.outer(learnt, learnt)
    return chosen
