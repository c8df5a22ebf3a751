"""The real tasks of tasks.toml, and a recipe's error on one."""

import time
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sortline.calibrations.tables import read_table
from sortline.calibrations.training.method import Fitted, Samples
from sortline.calibrations.training.recipe import Recipe, as_recipe
from sortline.calibrations.training.runner import fit_recipe
from sortline.calibrations.training.samples import Pool

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Task:
    name: str
    samples: Samples
    folds: np.ndarray
    baseline: float  # the error of tuned PLS, or for classes of LDA


@dataclass(frozen=True)
class Trial:
    error: float
    fit_cpu_s: float
    model: Fitted  # the last fold's


def read_samples(table_name: str, target: str, group: str | None = None, classes: bool = False):
    """A table, and the samples that its rows are, in order."""
    table = read_table(DATA / "spectra" / f"{table_name}.csv")
    samples = Pool([table], group, "").target(target, classes).samples
    assert len(samples) == len(table)
    return table, samples


def read_tasks(kind: str) -> list[Task]:
    tasks = []
    for entry in tomllib.loads((DATA / "tasks.toml").read_text())[kind]:
        table, samples = read_samples(entry["table"], entry["target"], entry.get("group"), kind == "classes")
        baseline = entry["lda" if kind == "classes" else "pls"]
        tasks.append(Task(f"{entry['table']}.{entry['target']}", samples, table.numbers("fold"), baseline))
    return tasks


def with_model(recipe: str, model) -> Recipe:
    return replace(as_recipe(recipe, False), model=model)


def error_of(samples: Samples, outputs: np.ndarray) -> float:
    """The share of wrong classes, or the RMSE."""
    if samples.class_count:
        return float(np.mean(outputs.argmax(axis=1) != samples.values))
    return float(np.sqrt(np.mean((outputs - samples.targets) ** 2)))


def try_recipe(recipe: Recipe, task: Task, seed: int = 0) -> Trial:
    """Predicts each fold from all other rows. The median time leaves out compiling, which the first fit does."""
    samples, outputs, times_cpu_s = task.samples, np.empty(task.samples.targets.shape), []
    for fold in np.unique(task.folds[task.folds >= 0]):
        held, start_cpu_s = task.folds == fold, time.process_time()
        model = fit_recipe(recipe, samples.take(~held), seed)
        times_cpu_s.append(time.process_time() - start_cpu_s)
        outputs[held] = model.outputs(samples.spectra[held])
    tested = task.folds >= 0
    return Trial(error_of(samples.take(tested), outputs[tested]), float(np.median(times_cpu_s)), model)
