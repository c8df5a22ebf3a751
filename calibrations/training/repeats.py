"""Recognises repeated scans of one sample in a table that was given no group column.

Equal lab values alone prove nothing: values are rounded, and tables are often sorted by them.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from ..tables import Table

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
MOST_CHANCE = 1e-6
LEAST_AGREEING_SHARE = 0.9  # a few mistyped names do not hide a column
LEAST_PAIRED_SHARE = 1 / 3
LEAST_PAIRED_ODDS = 5  # against the neighbour having the next lab value up or down
COPY_DISTANCE = 0.05  # of the usual distance to the nearest spectrum
NEIGHBOURS = 2
COMPONENTS = 20
MAX_ROWS = 50_000  # the search for neighbours grows with the square of the rows


def column_pairs(tables: Sequence[Table], rows: Indices, values: NDArray[Any]) -> Iterator[tuple[str, Indices]]:
    """Each column that seems to name samples, and the pairs (2, pairs) that it joins among these rows."""
    sources = np.repeat(np.arange(len(tables)), list(map(len, tables)))[rows].astype(str)
    for name in dict.fromkeys(name for table in tables for name in table.columns):
        columns = [table.labels(name) if name in table.columns else np.full(len(table), "") for table in tables]
        labels = np.concatenate(columns)[rows]
        named = np.flatnonzero(labels != "")
        labels, own = labels[named], values[named]
        # Two seasons may each have a sample 1, and two instruments' tables may hold the same one.
        if _names_samples(labels, own) or _names_samples(labels, own, sources[named]):
            _, firsts, numbers = np.unique(labels + "\n" + own.astype(str), return_index=True, return_inverse=True)
            yield name, np.array([named, named[firsts[numbers]]])


def _names_samples(labels: NDArray[np.str_], values: NDArray[Any], sources: NDArray[np.str_] | str = "") -> bool:
    """Whether rows that share a label share their lab value, as chance would not have it."""
    _, firsts, label_numbers = np.unique(labels + "\n" + sources, return_index=True, return_inverse=True)
    repeats = np.delete(np.arange(labels.size), firsts)
    agreeing = int(np.sum(values[repeats] == values[firsts[label_numbers[repeats]]]))
    if not repeats.size or agreeing < LEAST_AGREEING_SHARE * repeats.size:
        return False
    counts = np.unique(values, return_counts=True)[1]
    chance = counts @ (counts - 1) / (values.size * (values.size - 1))
    return bool(chance**agreeing < MOST_CHANCE) and not _restates(labels[firsts], values[firsts])


def _restates(labels: NDArray[np.str_], values: NDArray[Any]) -> bool:
    """Whether the labels are numbers that rise or fall with the lab value, as it does in another unit."""
    try:
        numbers, lab = np.char.replace(labels, ",", ".").astype(float), values.astype(float)
    except ValueError:
        return False
    numbers, firsts = np.unique(numbers, return_index=True)
    steps = np.diff(lab[firsts])
    is_count = (np.diff(numbers) == 1).all()  # the sample numbers of a table sorted by lab value
    return bool((steps > 0).all() or (steps < 0).all()) and not is_count


def alike_pairs(spectra: Array, values: Array) -> Indices:
    """Pairs of rows (2, pairs) that have one lab value and, by their spectra, seem to be one sample."""
    slopes = np.diff(spectra / np.linalg.norm(spectra, axis=1, keepdims=True), axis=1)
    if not NEIGHBOURS < len(spectra) <= MAX_ROWS or not np.ptp(slopes, axis=0).any():
        return np.empty((2, 0), np.intp)
    scores = PCA(min(COMPONENTS, *slopes.shape), random_state=0).fit_transform(slopes)
    scores /= np.sqrt(scores.std(axis=0) + np.finfo(float).tiny)
    apart, nearest = NearestNeighbors(n_neighbors=NEIGHBOURS, algorithm="brute").fit(scores).kneighbors()
    rows, ranks = np.arange(len(values)), np.unique(values, return_inverse=True)[1]
    gaps = np.abs(ranks[nearest[:, 0]] - ranks)
    paired, beside = np.mean(gaps == 0), np.mean(gaps == 1) / 2
    if paired >= max(LEAST_PAIRED_SHARE, LEAST_PAIRED_ODDS * beside):
        pairs = np.hstack([(rows[:-1], rows[1:]), *((rows, column) for column in nearest.T)])
    else:
        pairs = np.array([rows, nearest[:, 0]])[:, apart[:, 0] < COPY_DISTANCE * np.median(apart[:, 0])]
    return np.asarray(pairs[:, ranks[pairs[0]] == ranks[pairs[1]]])
