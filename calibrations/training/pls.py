"""Partial least squares, with the preprocessing and the number of components chosen by grouped cross-validation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from ..chain import Chain
from .graph import Graph
from .method import Samples
from .preprocessing import Preprocess

Array = NDArray[np.float64]
MAX_COMPONENTS = 20
INNER_FOLDS = 5


def pls_path(features: Array, targets: Array, components: int) -> tuple[Array, Array]:
    """Weights (components, width, outputs) and biases (components, outputs) of the models of 1, 2, ... components.

    This is the improved kernel algorithm of Dayal and MacGregor, which deflates only X'Y.
    """
    feature_mean, target_mean = features.mean(axis=0), targets.mean(axis=0)
    x = features - feature_mean
    cross = x.T @ (targets - target_mean)
    gram = x.T @ x if x.shape[1] <= min(len(x), 1024) else None
    rotations, loadings = np.zeros((2, components, x.shape[1]))
    steps = np.zeros((components, *cross.shape))
    exhausted = 1e-12 * np.linalg.norm(cross)
    for at in range(components):
        if np.linalg.norm(cross) <= exhausted:
            break
        weight = cross @ np.linalg.eigh(cross.T @ cross).eigenvectors[:, -1]
        rotation = weight - (loadings @ weight) @ rotations
        pulled = x.T @ (x @ rotation) if gram is None else gram @ rotation
        score_squares = rotation @ pulled
        if score_squares <= 0:
            break
        target_loading = rotation @ cross / score_squares
        cross = cross - np.outer(pulled, target_loading)
        rotations[at], loadings[at], steps[at] = rotation, pulled / score_squares, np.outer(rotation, target_loading)
    weights = steps.cumsum(axis=0)
    return weights, target_mean - feature_mean @ weights


@dataclass(frozen=True)
class FittedPls:
    chain: Chain
    summary: str
    weights: Array
    bias: Array

    def outputs(self, spectra: Array) -> Array:
        scores = self.chain.apply(spectra) @ self.weights + self.bias
        return softmax(scores, axis=1) if self.bias.size > 1 else scores

    def export(self, graph: Graph) -> str:
        scores = graph.linear(self.chain, self.weights, self.bias)
        return graph.node("Softmax", scores, axis=1) if self.bias.size > 1 else scores


@dataclass(frozen=True)
class Pls:
    """Without `preprocess`, five usual ones are tried, each after the `crop` step if one is given."""

    preprocess: str | None = None
    components: int | None = None
    crop: str = ""

    def __call__(self, samples: Samples, seed: int) -> FittedPls:
        folds = samples.folds(INNER_FOLDS, seed)
        trials = []
        for steps in self._candidates(samples):
            held_out = self._cross_validate(samples, steps, folds)
            errors = ((held_out - samples.targets) ** 2).mean(axis=(1, 2))
            count = len(errors) if self.components else int(errors.argmin()) + 1
            trials.append((errors[count - 1], steps, count, held_out[count - 1]))
        _, steps, count, held_out = min(trials, key=lambda trial: trial[0])
        chain = Preprocess(steps, samples.axis).fit(samples.spectra).chain_
        weights, bias = (path[-1] for path in pls_path(chain.apply(samples.spectra), samples.targets, count))
        if samples.class_count:
            # PLS-DA's scores are not probabilities: a softmax fitted on held-out scores makes them so.
            link = LogisticRegression(C=100, max_iter=1000).fit(held_out, samples.values)
            mixing, offset = np.zeros((samples.class_count,) * 2), np.full(samples.class_count, -30.0)
            offset[link.classes_] = 0
            fitted = link.classes_[-len(link.coef_) :]
            mixing[:, fitted], offset[fitted] = link.coef_.T, link.intercept_
            weights, bias = weights @ mixing, bias @ mixing + offset
        return FittedPls(chain, f"{steps}; PLS with {count} components", weights, bias)

    def _candidates(self, samples: Samples) -> list[str]:
        usual = [self.preprocess]
        if self.preprocess is None:
            width = Preprocess(self.crop, samples.axis).fit(samples.spectra).chain_.width
            window = min(21, max(5, width // 15)) | 1
            usual = ["none", "snv"]
            if width >= window:
                usual += [f"savgol:{window}:2:1", f"savgol:{window}:2:2", f"snv,savgol:{window}:2:1"]
        return [",".join(filter(None, (self.crop, steps))) for steps in usual]

    def _cross_validate(self, samples: Samples, steps: str, folds: NDArray[np.intp]) -> Array:
        """Held-out outputs, (components, rows, outputs)."""
        held_out, targets = None, samples.targets
        for fold in np.unique(folds):
            held = folds == fold
            features = Preprocess(steps, samples.axis).fit(samples.spectra[~held]).transform(samples.spectra)
            if held_out is None:
                most = min(
                    self.components or MAX_COMPONENTS, features.shape[1], len(folds) - np.bincount(folds).max() - 1
                )
                held_out = np.empty((max(1, most), *targets.shape))
            weights, biases = pls_path(features[~held], targets[~held], len(held_out))
            held_out[:, held] = features[held] @ weights + biases[:, None]
        assert held_out is not None
        return held_out
