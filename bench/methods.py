"""Each named recipe beside tuned PLS on the real tasks, and the studies' claims. Tables go to standard error."""

import sys
import time

import numpy as np
from scipy.stats import gmean

from sortline.calibrations.manifest import Trait
from sortline.calibrations.training import regressor
from sortline.calibrations.training.export import export
from sortline.calibrations.training.figures import EXPORT_TOLERANCE
from sortline.calibrations.training.recipe import Recipe, as_recipe

from .method_claims import Errors, claims
from .method_tasks import Task, Trial, read_tasks, try_recipe, with_model

BLOCK = 256


def inference_cpu_us(trial: Trial, task: Task) -> tuple[float, float]:
    """For a spectrum through the exported calibration, outlier check included: alone, and in a block."""
    samples = task.samples
    trait = Trait(
        name="trait",
        classes=tuple(map(str, range(samples.class_count))),
        method="",
        model="",
        samples=len(samples),
        half_interval=0,
        tolerance=EXPORT_TOLERANCE * trial.error,
        figures={},
    )
    calibration = export([trial.model], [trait], samples.spectra, samples.groups, samples.axis, None, {}, 0)
    times_cpu_us = []
    for rows, calls in (1, 500), (BLOCK, 20):
        spectra = samples.spectra[np.arange(rows) % len(samples)].astype(np.float32)
        calibration.predict(spectra)
        start_cpu_s = time.process_time()
        for _ in range(calls):
            calibration.predict(spectra)
        times_cpu_us.append(1e6 * (time.process_time() - start_cpu_s) / (calls * rows))
    return times_cpu_us[0], times_cpu_us[1]


def compare(recipes: dict[str, Recipe], tasks: list[Task], baseline: str) -> dict[str, float]:
    figures, columns = {}, []
    for name, recipe in recipes.items():
        trials = [(try_recipe(recipe, task), task) for task in tasks]
        ratios = {f"{task.name}_vs_{baseline}": trial.error / task.baseline for trial, task in trials}
        single, block = np.median([inference_cpu_us(*pair) for pair in trials], axis=0)
        own = ratios | {
            f"error_vs_{baseline}": gmean(list(ratios.values())),
            "fit_cpu_s": np.median([trial.fit_cpu_s for trial, _ in trials]),
            "single_cpu_us": single,
            "block_cpu_us": block,
        }
        figures |= {f"{name}.{key}": float(value) for key, value in own.items()}
        columns.append([f"{value:.2f}" for value in own.values()])
    labels = [f"{task.name} ({task.baseline:g})" for task in tasks]
    labels += ["Geometric mean", "One fit, s", "One spectrum, µs", f"A spectrum in a block of {BLOCK}, µs"]
    print_table([f"Task ({baseline.upper()}'s error)", *recipes], list(zip(labels, *columns, strict=True)))
    return figures


def summarise(found: dict[str, Errors]) -> dict[str, float]:
    figures, rows = {}, []
    for claim, errors in found.items():
        (favoured, own), *rivals = errors.items()
        for name, each in errors.items():
            figures |= {f"{claim}.{name}": each.mean(), f"{claim}.{name}_sd": each.std(ddof=1)}
        for name, each in rivals:
            wins = figures[f"{claim}.{favoured}_wins_over_{name}"] = int(np.sum(own < each))
            own_error, rival_error = (f"{e.mean():.3f} ± {e.std(ddof=1):.3f}" for e in (own, each))
            rows.append((claim, favoured, own_error, name, rival_error, f"{wins} of {own.size}"))
    print_table(["Test", "Favoured", "Error", "Rival", "Error", "Seeds won"], rows)
    return {key: float(value) for key, value in figures.items()}


def print_table(header: list[str], rows: list[tuple[str, ...]]) -> None:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]
    print(*lines, "", sep="\n", file=sys.stderr)


def run() -> dict[str, float]:
    tasks = read_tasks("regression")
    names = "pls", "tomato-ssc", "tomato-vc", "citrus-ssc", "seed-moisture"
    # These tasks have no cheap samples, which leaves of PCNN its filter and one network.
    recipes = {name: as_recipe(name, False) for name in names} | {"pcnn-as-ann": with_model("pcnn", regressor("ann"))}
    classifiers = {"pls-da": as_recipe("pls", True), "seed-vigor": as_recipe("seed-vigor", True)}
    return (
        compare(recipes, tasks, "pls") | compare(classifiers, read_tasks("classes"), "lda") | summarise(claims(tasks))
    )
