"""The default method on the real tasks, through `calibrate` and the exported calibration."""

import time
import tomllib
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import gmean

from sortline.calibrations.calibration import Calibration
from sortline.calibrations.tables import read_table
from sortline.calibrations.training import calibrate

from . import upkeep
from .method_tasks import DATA
from .methods import BLOCK, print_table


class Result(NamedTuple):
    name: str
    baseline: float
    error: float
    reported_error: float  # the mean of what each calibration said of itself
    covered: list[bool]
    calibrate_cpu_s: float
    block_cpu_us: float


def block_cpu_us(calibration: Calibration, spectra: np.ndarray) -> float:
    block, times_cpu_s = spectra[np.arange(BLOCK) % len(spectra)].astype(np.float32), []
    for _ in range(5):
        start_cpu_s = time.process_time()
        calibration.predict(block)
        times_cpu_s.append(time.process_time() - start_cpu_s)
    return 1e6 * float(np.median(times_cpu_s)) / BLOCK


def try_task(task: dict[str, Any], **options: Any) -> Result:
    """Predicts each fold from all other rows. Every row counts, outliers too."""
    table, target, classes = read_table(DATA / "spectra" / f"{task['table']}.csv"), task["target"], "lda" in task
    folds, losses, covered, each_fold = table.numbers("fold"), [], [], []
    for fold in np.unique(folds[folds >= 0]):
        held, start_cpu_s = table.take(folds == fold), time.process_time()
        calibration = calibrate(table.take(folds != fold), target, classes=classes, group=task.get("group"), **options)
        cpu_s, found = time.process_time() - start_cpu_s, calibration.predict(held.spectra)
        own = calibration.traits[0].figures["cross_validation"]
        if classes:
            losses += list(found[target] != held.labels(target))
        else:
            measured = held.numbers(target)
            losses += list((found[target] - measured) ** 2)
            covered += list((found[f"{target}_low"] <= measured) & (measured <= found[f"{target}_high"]))
        reported = 1 - own["accuracy"] if classes else own["rmse"]
        each_fold.append((reported, cpu_s, block_cpu_us(calibration, held.spectra)))
    reported, cpu_s, cpu_us = np.mean(each_fold, axis=0)
    error = np.mean(losses) if classes else np.sqrt(np.mean(losses))
    baseline = task["lda" if classes else "pls"]
    return Result(f"{task['table']}, {target}", baseline, float(error), reported, covered, cpu_s, cpu_us)


def cells(result: Result) -> tuple[str, ...]:
    return (
        result.name,
        *(f"{error:.3g}" for error in (result.baseline, result.error)),
        f"{result.error / result.baseline:.2f}",
        f"{result.reported_error:.3g}",
        f"{np.mean(result.covered):.2f}" if result.covered else "",
        f"{result.calibrate_cpu_s:.0f}",
        f"{result.block_cpu_us:.0f}",
    )


def default_method() -> dict[str, float]:
    tasks = tomllib.loads((DATA / "tasks.toml").read_text())
    quantities, classes = ([try_task(task) for task in tasks[kind]] for kind in ("regression", "classes"))
    header = ["Task", "PLS or LDA", "auto", "Ratio", "auto's own figure", "Coverage", "calibrate, s", "An item, µs"]
    print_table(header, [cells(result) for result in quantities + classes])
    ratios = [result.error / result.baseline for result in quantities]
    return {
        "rmse_vs_pls": float(gmean(ratios)),
        "worst_task_vs_pls": max(ratios),
        "class_error_vs_lda": float(gmean([result.error / result.baseline for result in classes])),
        "interval_coverage": float(np.mean([inside for result in quantities for inside in result.covered])),
    }


def run() -> dict[str, float]:
    return default_method() | upkeep.run()
