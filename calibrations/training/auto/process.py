"""Fits a Gaussian process, and gives each row's outputs without its group in closed form."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular

from ...chain import Chain
from .evidence import LEVEL_VARIANCE, Covariance, matern
from .members import BLOCK_ROWS, Bumps, Member
from .spaces import Space

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
JITTER = 1e-7


def fit_process(
    chain: Chain,
    mean: Array,
    space: Space,
    covariance: Covariance,
    targets: Array,
    groups: Indices,
    centre_rows: Indices,
) -> tuple[Member, Array]:
    """Exact if every row is a centre, and otherwise its Nyström approximation. `mean` is that of the features."""
    points = space.columns * covariance.curved_scales
    centres, columns = points[centre_rows], points.shape[1]
    root = cholesky(matern(centres, centres) + JITTER * np.eye(len(centres)), lower=True, check_finite=False)
    root /= np.sqrt(covariance.curved_variance)
    design = np.empty((len(points), 1 + columns + len(centres)))
    design[:, 0], design[:, 1 : 1 + columns] = np.sqrt(LEVEL_VARIANCE), space.columns * covariance.linear_scales
    for start in range(0, len(points), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        design[block, 1 + columns :] = _solved(root, matern(points[block], centres))
    level = targets.mean(axis=0)
    # Scans of one sample share its lab error but not their own noise: they count as more than one row, and not as all.
    noise = np.sqrt(np.bincount(groups)[groups])
    found, errors = ridge(design, targets - level, groups, noise)
    weights = space.basis @ (covariance.linear_scales[:, None] * found[1 : 1 + columns])
    projection = space.basis * covariance.curved_scales
    heights = solve_triangular(root, found[1 + columns :], lower=True, trans="T")
    bias = level + np.sqrt(LEVEL_VARIANCE) * found[0] - mean @ weights
    return Member(chain, weights, bias, Bumps(projection, -mean @ projection, centres, heights)), targets - errors


def ridge(design: Array, targets: Array, groups: Indices, noise: Array) -> tuple[Array, Array]:
    """Coefficients under a unit prior, given each row's noise variance, and each row's error without its group.

    The design is used up: on a large table it is most of the memory.
    """
    share = 1 / np.sqrt(noise[:, None])
    design *= share
    weighted = targets * share
    root = cholesky(design.T @ design + np.eye(design.shape[1]), lower=True, check_finite=False)
    lever = _solved(root, design)
    rotated = lever.T @ weighted
    residuals = weighted - lever @ rotated
    errors = residuals / (1 - np.vecdot(lever, lever))[:, None]
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    for end, size in zip(sizes.cumsum()[sizes > 1], sizes[sizes > 1], strict=True):
        rows = order[end - size : end]
        own = lever[rows]
        if rows.size > own.shape[1]:  # the same by Woodbury's identity, with the smaller matrix
            inner = np.linalg.solve(np.eye(own.shape[1]) - own.T @ own, own.T @ residuals[rows])
            errors[rows] = residuals[rows] + own @ inner
        else:
            errors[rows] = np.linalg.solve(np.eye(rows.size) - own @ own.T, residuals[rows])
    return solve_triangular(root, rotated, lower=True, trans="T"), errors / share


def _solved(root: Array, rows: Array) -> Array:
    """Each row times the root's inverse transpose. The rows are used up."""
    return np.asarray(solve_triangular(root, rows.T, lower=True, overwrite_b=True, check_finite=False).T)
