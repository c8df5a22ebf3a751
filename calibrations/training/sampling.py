"""Which samples to drop, to train on, and to send to the lab."""

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from ..errors import InputError

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
BLOCK_VALUES = 2**21  # of a block of pairwise distances
EXPLAINED_SHARE = 0.99
MAX_COMPONENTS = 26


def three_sigma(values: Array, spectra: Array) -> Mask:
    """The rows to keep: within three standard deviations in lab value, and in distance from the mean spectrum."""
    values, spectra = _finite(values, "lab values"), _finite(spectra, "spectra")
    if len(values) != len(spectra):
        raise InputError(f"there are {len(values)} lab values for {len(spectra)} spectra")
    distances = np.linalg.norm(spectra - spectra.mean(axis=0), axis=1)
    usual_value = np.abs(values - values.mean(axis=0)) <= 3 * values.std(axis=0, ddof=1)
    usual_spectrum = distances <= distances.mean() * (1 + 1e-12) + 3 * distances.std(ddof=1)
    return np.asarray(usual_value.all(axis=1) & usual_spectrum)


def kennard_stone(features: Array, share: float = 0.75) -> Mask:
    """The training rows: the two furthest apart, then again and again the one furthest from all those taken."""
    if not 0 < share <= 1:
        raise InputError(f"the training share must be above 0 and at most 1, not {share}")
    x = _finite(features, "features")
    x = x - x.mean(axis=0)
    squares, taken = np.vecdot(x, x), np.zeros(len(x), bool)
    furthest = np.concatenate([_squared_distances(x[block], x, squares).max(axis=1) for block in _blocks(len(x))])
    row, nearest = int(furthest.argmax()), np.full(len(x), np.inf)
    for _ in range(max(2, round(share * len(x)))):
        taken[row] = True
        np.minimum(nearest, squares - 2 * (x @ x[row]) + squares[row], out=nearest)
        nearest[row] = -np.inf
        row = int(nearest.argmax())
    return taken


def select_samples(features: Array, nh: float = 1.0, components: int | None = None) -> Mask:
    """SELECT, the rows worth a lab test: take the one with the most neighbours, drop those, and repeat.

    Neighbours lie within `nh`, a squared Mahalanobis distance over the number of principal components.
    Without `components`, as many are used as explain 99 % of the variance, up to 26.
    """
    x = _finite(features, "features")
    if not nh > 0 or (components is not None and components < 1):
        raise InputError(f"NH and the number of components must be above 0, not {nh} and {components}")
    if not np.ptp(x, axis=0).any():
        return np.asarray(np.arange(len(x)) == 0)
    pca = PCA(min(components or MAX_COMPONENTS, len(x) - 1, x.shape[1]), svd_solver="full", whiten=True)
    scores, shares = pca.fit_transform(x), pca.explained_variance_ratio_
    wanted = components or int(np.searchsorted(shares.cumsum(), EXPLAINED_SHARE)) + 1
    scores = scores[:, : min(wanted, int(np.sum(shares > 1e-20)))]
    squares = np.vecdot(scores, scores)

    def neighbours_among(points: Array) -> NDArray[np.intp]:
        counts = np.zeros(len(scores), np.intp)
        for block in _blocks(len(points), len(scores)):
            counts += (_squared_distances(points[block], scores, squares) <= nh * scores.shape[1]).sum(axis=0)
        return counts

    counts, left, taken = neighbours_among(scores), np.ones(len(x), bool), np.zeros(len(x), bool)
    while left.any():
        row = int(np.where(left, counts, -1).argmax())
        dropped = left & (neighbours_among(scores[[row]]) > 0)
        taken[row] = dropped[row] = True
        left &= ~dropped
        counts -= neighbours_among(scores[dropped])
    return taken


def _finite(array: Array, name: str) -> Array:
    array = np.asarray(array, float)
    if len(array) < 2 or not np.isfinite(array).all():
        raise InputError(f"the {name} must have at least 2 rows, and no empty or infinite cell")
    return array.reshape(len(array), -1)


def _blocks(rows: int, columns: int | None = None) -> list[slice]:
    step = max(1, BLOCK_VALUES // (columns or rows))
    return [slice(at, at + step) for at in range(0, rows, step)]


def _squared_distances(some: Array, others: Array, other_squares: Array) -> Array:
    return np.asarray(np.vecdot(some, some)[:, None] - 2 * some @ others.T + other_squares)
