"""The studies' own comparisons. Each gives, for every contender, an error for every seed."""

from dataclasses import replace

import numpy as np
from scipy.stats import gmean

from sortline.calibrations.training import regressor
from sortline.calibrations.training.method import Samples
from sortline.calibrations.training.recipe import Recipe, as_recipe
from sortline.calibrations.training.runner import fit_recipe

from .method_tasks import Task, error_of, read_samples, try_recipe, with_model

TASK_SEEDS = 12
FEW_SAMPLE_SEEDS = 20
Errors = dict[str, np.ndarray]


def on_tasks(recipes: dict[str, Recipe], tasks: list[Task]) -> Errors:
    """The geometric mean over the tasks of RMSE over tuned PLS's."""
    return {
        name: np.array(
            [gmean([try_recipe(recipe, t, seed).error / t.baseline for t in tasks]) for seed in range(TASK_SEEDS)]
        )
        for name, recipe in recipes.items()
    }


def on_few_samples(real: Samples, cheap: Samples, trained: int, tested: int) -> Errors:
    """RMSE, with both sets of real samples drawn anew for each seed. A tested sample's cheap twin is left out."""
    recipes = {
        "pcnn": as_recipe("pcnn", False),
        "ann": with_model("pcnn", regressor("ann")),
        "pls": as_recipe("pls", False),
    }
    errors = {name: np.empty(FEW_SAMPLE_SEEDS) for name in recipes}
    for seed in range(FEW_SAMPLE_SEEDS):
        order = np.random.default_rng(seed).permutation(len(real))
        training, new = real.take(order[:trained]), real.take(order[-tested:])
        unseen = cheap.take(~np.isin(cheap.groups, new.groups))
        pretrained = replace(training, pretrain=replace(unseen, groups=np.full(len(unseen), -1)))
        for name, recipe in recipes.items():
            model = fit_recipe(recipe, pretrained if name == "pcnn" else training, seed)
            errors[name][seed] = error_of(new, model.outputs(new.spectra))
    return errors


def claims(tasks: list[Task]) -> dict[str, Errors]:
    """The contender that its study favours comes first."""
    networks = {name: with_model("tomato-ssc", regressor(name)) for name in ("ics-bpnn", "cs-bpnn", "bpnn")}
    weighted = as_recipe("seed-moisture", False)
    forests = {
        "weighted-forest": weighted,
        "forest": replace(weighted, model=regressor("forest", **weighted.model.get_params())),
    }
    found = {"cuckoo": on_tasks(networks, tasks), "weighting": on_tasks(forests, tasks)}
    table, glucose = read_samples("glucose_mixtures", "glucose")
    is_real = table.labels("domain") == "real"
    found["glucose_16"] = on_few_samples(glucose.take(is_real), glucose.take(~is_real), 16, 18)
    for trait in "moisture", "protein":
        table, maize = read_samples("maize_three_instruments", f"{trait}_pct", "sample_id")
        mp5, m5 = (maize.take(table.labels("instrument") == name) for name in ("mp5", "m5"))
        for trained in 12, 32:
            found[f"m5_to_mp5_{trait}_{trained}"] = on_few_samples(mp5, m5, trained, 20)
    return found
