"""Figures of merit, and the width of the interval."""

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue
from sklearn.metrics import cohen_kappa_score, confusion_matrix, log_loss

from .limits import conformal_quantile
from .method import Samples

Array = NDArray[np.float64]
INTERVAL_COVERAGE = 0.9
EXPORT_TOLERANCE = 0.01  # of the model's error


def figures_of(samples: Samples, outputs: Array) -> dict[str, JsonValue]:
    if samples.class_count:
        return class_figures(samples.values, outputs)
    return dict(quantity_figures(samples.values, outputs[:, 0]))


def half_interval(samples: Samples, held_out: Array) -> float | None:
    if samples.class_count:
        return None
    return conformal_quantile(np.abs(held_out[:, 0] - samples.values), INTERVAL_COVERAGE)


def export_tolerance(targets: Array, held_out: Array) -> float:
    # A noise-free trait has next to no error, and float32 spectra cannot be held to a hundredth of that.
    error = max(np.sqrt(np.mean((held_out - targets) ** 2)), 0.01 * targets.std(), 1e-4 * np.abs(targets).max())
    return float(EXPORT_TOLERANCE * error)


def quantity_figures(measured: Array, predicted: Array) -> dict[str, float]:
    residuals = predicted - measured
    rmse = float(np.sqrt(np.mean(residuals**2)))
    spread = float(measured.std(ddof=1))
    if spread == 0:  # a small prediction set may hold one value, and the other figures divide by its spread
        return {"rmse": rmse, "bias": float(residuals.mean())}
    return {
        "rmse": rmse,
        "r2": 1 - rmse**2 / float(measured.var()),
        "bias": float(residuals.mean()),
        "sep": float(residuals.std(ddof=1)),
        "slope": float(np.cov(measured, predicted)[0, 1]) / spread**2,  # of predicted on measured
        "rpd": spread / max(rmse, spread * 1e-12),
    }


def class_figures(classes: NDArray[np.intp], probabilities: Array) -> dict[str, JsonValue]:
    chosen, labels = probabilities.argmax(axis=1), np.arange(probabilities.shape[1])
    return {
        "accuracy": float(np.mean(chosen == classes)),
        "kappa": float(cohen_kappa_score(classes, chosen, labels=labels)),
        "cross_entropy": float(log_loss(classes, probabilities, labels=labels)),
        "confusion": confusion_matrix(classes, chosen, labels=labels).tolist(),  # a row for each true class
    }
