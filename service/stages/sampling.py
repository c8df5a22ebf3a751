"""Chooses items for the lab as they pass, spread over the range that the line has just seen."""

from concurrent.futures import Executor, Future
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..linefile.line import Line

Values = NDArray[np.float32]
MAX_COMPONENTS = 6
MOST_BANDS = 256  # more would only take memory
ROWS_A_BLOCK = 64  # the most that are looked at, so that choosing never holds up a fast line
KEPT_SHARE = 0.99  # of the watched items. The strangest may be stones, whose like never comes again


def lab_outlet_problem(line: Line, graded_outlets: list[str]) -> str | None:
    """Order of arrival names the samples, so nothing else may arrive there."""
    if line.cameras:
        return (
            "nozzles blow out neighbours too, so no seed's place among the samples is sure. Lay seeds out in order, "
            "scan them with `sortline record`, and make their table with `sortline extract`"
        )
    if not line.sample_outlet:
        return 'set sample_outlet = "NAME" to an outlet that takes nothing else, and restart the line'
    if line.sample_outlet in (line.default_outlet, line.unactuated_outlet, *graded_outlets):
        return f"sample_outlet: other items go to {line.sample_outlet} too. Name an outlet that takes nothing else"
    return None


class _Targets(NamedTuple):
    centre: Values
    projection: Values  # (features, components)
    points: Values  # (targets, components)


class Sampler:
    """Watches some items, and sets `count` targets as far apart as they can be. Then each takes an item near it.

    Items are rows of estimates or of spectra. `helper` sets the targets while sorting goes on.
    """

    def __init__(self, count: int, watch: int, by_spectra: bool, helper: Executor) -> None:
        self._watch, self._by_spectra, self._helper = watch, by_spectra, helper
        self.watched = self._waited = 0
        self._pool: list[Values] = []
        self._targets: Future[_Targets] | None = None
        self._open, self._taken = np.ones(count, bool), 0

    def watch(self, items: Values) -> None:
        if not self._targets:
            self._pool.append(self._features(items))
            self.watched += len(self._pool[-1])
            if self.watched >= self._watch:
                self._targets = self._helper.submit(_targets, self._pool, len(self._open), self._by_spectra)

    def pick(self, items: Values) -> int | None:
        """One of these that an open target wants. The longer none comes, the further away it may be."""
        if not (self._targets and self._targets.done() and self._open.any()):
            return None
        centre, projection, points = self._targets.result()
        scores = (self._features(items) - centre) @ projection
        distances = np.square(scores[:, None] - points).sum(axis=2)
        to_open = np.where(self._open, distances, np.inf)
        nearer = (distances < to_open.min(axis=1, keepdims=True)).sum(axis=1)  # targets that have their item already
        wanted = np.flatnonzero(nearer < 2 ** min(2 * self._waited // self._watch, 16))
        if not wanted.size:
            self._waited += len(scores)
            return None
        best = int(wanted[to_open[wanted].min(axis=1).argmin()])  # the first would favour lane 1
        self._taken, self._waited = int(to_open[best].argmin()), 0
        self._open[self._taken] = False
        return best

    def put_back(self) -> None:
        """The last item did not reach the outlet."""
        self._open[self._taken] = True

    def _features(self, items: Values) -> Values:
        items = items[:ROWS_A_BLOCK, :: -(-items.shape[1] // MOST_BANDS)]
        if self._by_spectra:  # as SNV does, so that size and distance from the sensor count for little
            items = items - items.mean(axis=1, keepdims=True)
            items /= items.std(axis=1, keepdims=True) + np.float32(1e-30)
        return np.array(items, np.float32)


def _targets(blocks: list[Values], count: int, by_spectra: bool) -> _Targets:
    pool = np.concatenate(blocks).astype(np.float64)
    blocks.clear()
    strangeness = np.square((pool - np.median(pool, axis=0)) / _deviation(pool)).sum(axis=1)
    pool = pool[strangeness <= np.quantile(strangeness, KEPT_SHARE)]
    centre, projection = pool.mean(axis=0), np.diag(1 / _deviation(pool))
    if by_spectra:
        variances, loadings = (part[..., ::-1] for part in np.linalg.eigh(np.cov(pool, rowvar=False)))
        # Components that do not stand clear of the rest are noise.
        floor = max(3 * variances[min(2 * MAX_COMPONENTS, len(variances) - 1)], 1e-3 * variances[0])
        kept = np.clip(np.count_nonzero(variances > floor), 1, MAX_COMPONENTS)
        projection = loadings[:, :kept] / np.sqrt(variances[:kept].clip(1e-20))
    scores = (pool - centre) @ projection
    chosen, nearest = [int(np.square(scores).sum(axis=1).argmax())], np.full(len(scores), np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, np.square(scores - scores[chosen[-1]]).sum(axis=1))
        chosen.append(int(nearest.argmax()))
    return _Targets(*(part.astype(np.float32) for part in (centre, projection, scores[chosen])))


def _deviation(pool: NDArray[np.float64]) -> NDArray[np.float64]:
    deviation = pool.std(axis=0)
    return np.where(deviation > 0, deviation, 1)
