"""A Gaussian process as a member of the blend."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve, solve_triangular

from ...chain import Chain
from ..graph import Graph
from .evidence import Covariance, matern
from .spaces import Space

Array = NDArray[np.float64]
JITTER = 1e-7
OPERATIONS_PER_CENTRE = 60  # the root, the exponential and the rest, in multiplications' worth


@dataclass(frozen=True)
class Process:
    label: str
    chain: Chain
    weights: Array  # (width, outputs)
    bias: Array  # (outputs,)
    projection: Array  # (width, components), to the space of the centres
    offset: Array  # (components,)
    centres: Array  # (centres, components)
    duals: Array  # (centres, outputs)

    @property
    def operations(self) -> int:
        each_centre = self.centres.shape[1] + self.duals.shape[1] + OPERATIONS_PER_CENTRE
        return self.weights.size + self.projection.size + len(self.centres) * each_centre

    def outputs(self, spectra: Array) -> Array:
        features = self.chain.apply(spectra)
        curved = matern(features @ self.projection + self.offset, self.centres) @ self.duals
        return np.asarray(features @ self.weights + self.bias + curved)

    def export(self, graph: Graph) -> str:
        points = graph.linear(self.chain, self.projection, self.offset)
        apart = graph.node("Sqrt", graph.node("Abs", graph.squared_distances(points, self.centres)))
        kernel = graph.node("Div", graph.node("Add", apart, graph.constant(1)), graph.node("Exp", apart))
        return graph.node("Gemm", kernel, graph.constant(self.duals), graph.linear(self.chain, self.weights, self.bias))


def fit_process(
    space: Space, covariance: Covariance, targets: Array, groups: NDArray[np.intp], centre_rows: NDArray[np.intp]
) -> tuple[Process, Array]:
    """The process, and each row's outputs without its group. It is exact if every row is a centre."""
    points = space.scores * covariance.curved_scales
    centres, components = points[centre_rows], points.shape[1]
    root = cholesky(matern(centres, centres) + JITTER * np.eye(len(centres)), lower=True)
    root /= np.sqrt(covariance.curved_variance)
    curved = solve_triangular(root, matern(points, centres).T, lower=True).T
    design = np.column_stack([np.full(len(points), 1e3), space.scores * covariance.linear_scales, curved])
    level = targets.mean(axis=0)
    found, held_out = _ridge(design, targets - level, groups)
    weights = space.basis @ (covariance.linear_scales[:, None] * found[1 : 1 + components])
    projection = space.basis * covariance.curved_scales
    duals = solve_triangular(root, found[1 + components :], lower=True, trans="T")
    bias = level + 1e3 * found[0] - space.mean @ weights
    process = Process(space.steps, space.chain, weights, bias, projection, -space.mean @ projection, centres, duals)
    return process, held_out + level


def _ridge(design: Array, targets: Array, groups: NDArray[np.intp]) -> tuple[Array, Array]:
    """Coefficients under a unit prior, and outputs without each row's group. A group weighs as much as one row."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    share = 1 / np.sqrt(sizes[groups, None])
    design, weighted = design * share, targets * share
    root = cholesky(design.T @ design + np.eye(design.shape[1]), lower=True)
    lever = solve_triangular(root, design.T, lower=True).T
    rotated = lever.T @ weighted
    residuals = weighted - lever @ rotated
    errors = residuals / (1 - np.vecdot(lever, lever))[:, None]
    for rows in np.split(np.argsort(groups, kind="stable"), sizes.cumsum()[:-1]):
        if rows.size > 1:
            own = lever[rows]
            errors[rows] = solve(np.eye(rows.size) - own @ own.T, residuals[rows], assume_a="gen")
    return solve_triangular(root, rotated, lower=True, trans="T"), targets - errors / share
