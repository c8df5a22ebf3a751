"""Weighs the members by their held-out errors, and prunes them to the budget."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from ...chain import Chain
from ..graph import Graph
from .members import Member

Array = NDArray[np.float64]
EVENNESS_SAMPLES = 100  # the pull towards even shares weighs as much as this many samples
ABSENT_CLASS_SCORE = -40.0


@dataclass(frozen=True)
class Blend:
    guarded_chains: tuple[Chain, ...]
    members: tuple[Member, ...]
    shares: Array
    link: tuple[Array, Array] | None  # for classes: from blended scores to those of a softmax
    summary: str

    @property
    def chain(self) -> Chain:
        return self.guarded_chains[0]

    def outputs(self, spectra: Array) -> Array:
        total = np.tensordot(self.shares, [member.outputs(spectra) for member in self.members], 1)
        return np.asarray(softmax(total @ self.link[0] + self.link[1], axis=1) if self.link else total)

    def export(self, graph: Graph) -> str:
        total = graph.node(
            "Sum", *(one.export(graph, share) for one, share in zip(self.members, self.shares, strict=True))
        )
        if not self.link:
            return total
        return graph.node("Softmax", graph.node("Gemm", total, *map(graph.constant, self.link)), axis=1)


def error_products(errors: Array, groups: NDArray[np.intp]) -> Array:
    """From (members, rows, outputs) to (members, members), with a group as one sample and evenness on the diagonal."""
    weighted = (errors / np.sqrt(np.bincount(groups)[groups, None])).reshape(len(errors), -1)
    products = weighted @ weighted.T
    products /= products.diagonal().min() or 1
    return np.asarray(products + np.diag(products.diagonal() ** 2 + 1e-9) * EVENNESS_SAMPLES / np.unique(groups).size)


def best_shares(products: Array, kept: NDArray[np.bool_]) -> Array:
    """The shares of the kept members, none negative and 1 in all, that give the least error."""
    root = np.linalg.cholesky(products[np.ix_(kept, kept)])
    shares = np.zeros(kept.size)
    shares[kept] = nnls(root.T, np.linalg.solve(root, np.ones(len(root))))[0]
    return np.asarray(shares / shares.sum())


def pruned_shares(products: Array, cost: Callable[[NDArray[np.bool_]], float], most: float) -> Array:
    """Drops the member that gives least for its cost until the rest cost no more than `most`, or one is left."""
    allowed = np.array([cost(alone) for alone in np.eye(len(products), dtype=bool)])
    shares = best_shares(products, allowed <= max(most, allowed.min()))
    while (kept := shares > 0).sum() > 1 and cost(kept) > most:
        fewer = [kept & (np.arange(kept.size) != at) for at in np.flatnonzero(kept)]
        trials = [best_shares(products, rest) for rest in fewer]
        losses = np.array([trial @ products @ trial for trial in trials]) - shares @ products @ shares
        shares = trials[np.argmin(losses / [cost(kept) - cost(rest) for rest in fewer])]
    return shares


def softmax_link(scores: Array, classes: NDArray[np.intp]) -> tuple[Array, Array]:
    """Scores are not probabilities: a softmax fitted on held-out scores makes them so."""
    count, fitted = scores.shape[1], LogisticRegression(C=100, max_iter=1000).fit(scores, classes)
    mixing, offset = np.zeros((count, count)), np.full(count, ABSENT_CLASS_SCORE)
    offset[fitted.classes_] = 0
    own = fitted.classes_[-len(fitted.coef_) :]  # of two classes, only the second has coefficients
    mixing[:, own], offset[own] = fitted.coef_.T, fitted.intercept_
    return mixing, offset
