"""Figures of merit, and the width of the interval."""

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue
from sklearn.metrics import cohen_kappa_score, confusion_matrix, log_loss

Array = NDArray[np.float64]
INTERVAL_COVERAGE = 0.9


def quantity_figures(measured: Array, predicted: Array) -> dict[str, float]:
    residuals = predicted - measured
    rmse = float(np.sqrt(np.mean(residuals**2)))
    spread = float(measured.std(ddof=1))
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


def conformal_quantile(scores: Array, coverage: float) -> float:
    """The least score that a new one stays under with this probability, or the greatest if there are too few."""
    rank = min(scores.size, int(np.ceil((scores.size + 1) * coverage)))
    return float(np.partition(scores, rank - 1)[rank - 1])
