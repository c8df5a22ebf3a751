"""Cross-validation folds that keep the scans of one sample together."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..errors import InputError

INNER_FOLDS = 5
MAX_DRAWS = 10
SAMPLES_OVER_ALL_DRAWS = 1000


def sample_groups(spectra: NDArray[np.float64], labels: NDArray[np.str_] | None = None) -> NDArray[np.intp]:
    """A group number for each row. Rows with one label, or with the very same spectrum, share it."""
    rows = np.arange(len(spectra))
    keys: list[list[object]] = [[hash(spectrum.tobytes()) for spectrum in spectra]]
    if labels is not None:
        keys.append([label or row for row, label in enumerate(labels)])  # an empty label joins nothing
    first_alike: list[int] = []
    for column in keys:
        first: dict[object, int] = {}
        first_alike += [first.setdefault(key, row) for row, key in enumerate(column)]
    return joined(rows, np.array([np.tile(rows, len(keys)), first_alike], np.intp))


def joined(groups: NDArray[np.intp], pairs: NDArray[np.intp]) -> NDArray[np.intp]:
    """The groups, numbered anew, once the rows of each of the pairs (2, pairs) share one."""
    links = coo_array((np.ones(pairs.shape[1]), tuple(groups[pairs])), shape=(groups.max(initial=-1) + 1,) * 2)
    return np.asarray(connected_components(links, directed=False)[1][groups], np.intp)


def fold_numbers(
    groups: NDArray[np.intp], folds: int, seed: int, classes: NDArray[np.intp] | None = None
) -> NDArray[np.intp]:
    """A fold for each row. Whole groups are dealt out at random, class by class if classes are given."""
    _, first_rows, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(first_rows.size)
    if classes is not None:
        order = order[np.argsort(classes[first_rows][order], kind="stable")]
    return (np.argsort(order) % folds)[group_of_row]


def inner_folds(
    rows: int, groups: ArrayLike | None, seed: int, classes: NDArray[np.intp] | None = None
) -> list[NDArray[np.intp]]:
    """Draws of folds to tune on. A small table gets several, because one draw alone chooses by luck."""
    names, numbers = np.unique(np.arange(rows) if groups is None else groups, return_inverse=True)
    if names.size < 3:
        raise InputError(f"{names.size} separate samples are too few to fit a model on: add samples")
    draws = min(MAX_DRAWS, max(1, SAMPLES_OVER_ALL_DRAWS // names.size))
    return [fold_numbers(numbers, INNER_FOLDS, seed * MAX_DRAWS + draw, classes) for draw in range(draws)]


def group_means(rows: NDArray[np.float64], groups: NDArray[np.intp]) -> NDArray[np.float64]:
    """(groups, columns), for groups numbered from 0 with none skipped."""
    shares = coo_array((1 / np.bincount(groups)[groups], (groups, np.arange(groups.size))))
    return np.asarray(shares.tocsr() @ rows)
