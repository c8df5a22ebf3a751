"""Principal component regression."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from ._linear import ComponentRegressor

Array = NDArray[np.float64]
LEAST_VARIANCE_SHARE = 1e-13  # a direction that holds less is rounding error


def pcr_path(features: Array, targets: Array, components: int) -> tuple[Array, Array]:
    """The scores are orthogonal, so one decomposition gives the models of every size."""
    feature_mean, target_mean = features.mean(axis=0), targets.mean(axis=0)
    x = features - feature_mean
    wide, size = x.shape[1] > len(x), min(x.shape)
    squares, vectors = eigh(x @ x.T if wide else x.T @ x, subset_by_index=(max(0, size - components), size - 1))
    squares, vectors = squares[::-1], vectors[:, ::-1]
    inverses = np.divide(1, squares, out=np.zeros(squares.size), where=squares > LEAST_VARIANCE_SHARE * squares[0])
    directions = x.T @ vectors * np.sqrt(inverses) if wide else vectors
    slopes = directions.T @ (x.T @ (targets - target_mean)) * inverses[:, None]
    steps = np.zeros((components, x.shape[1], targets.shape[1]))
    steps[: squares.size] = directions.T[:, :, None] * slopes[:, None]
    weights = steps.cumsum(axis=0)
    return weights, target_mean - feature_mean @ weights


def _held_out(features: Array, targets: Array, folds: NDArray[np.intp], components: int) -> Array:
    outputs = np.empty((components, *targets.shape))
    for fold in np.unique(folds):
        held = folds == fold
        weights, biases = pcr_path(features[~held], targets[~held], components)
        outputs[:, held] = features[held] @ weights + biases[:, None]
    return outputs


class Pcr(ComponentRegressor):
    label, path, held_out = "PCR", pcr_path, _held_out


REGRESSOR = Pcr
