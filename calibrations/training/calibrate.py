"""From lab tables to a calibration, with an error measured on samples that no choice was made on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

from ..calibration import Calibration
from ..errors import InputError
from ..matching import Signal
from ..tables import Table
from ..threads import on_one_thread
from .auto.search import Auto
from .export import export
from .keeping import with_evidence
from .method import Method
from .preprocessing import shared_crop
from .recipe import as_recipe
from .request import check_request, provenance
from .routing import fit_routed
from .runner import fit_recipe
from .samples import Pool
from .validation import Progress, fit_and_validate


@on_one_thread
def calibrate(
    tables: Table | Sequence[Table],
    targets: str | Sequence[str],
    *,
    classes: bool = False,
    group: str | None = None,
    signal: Signal | None = None,
    method: str | Path | BaseEstimator | None = None,
    pretrain: Table | None = None,
    route: str | None = None,
    kennard_stone: bool = False,
    preprocess: str | None = None,
    components: int | None = None,
    effort: int | None = None,
    budget_us: float | None = None,
    crop: tuple[float, float] | None = None,
    units: Sequence[str] = (),
    seed: int = 0,
    progress: Progress = lambda task, done, total: None,
) -> Calibration:
    """Calibrates each target on the rows that have its lab value. The options are those of `sortline calibrate`."""
    tables = [tables] if isinstance(tables, Table) else tables
    names = [targets] if isinstance(targets, str) else targets
    check_request([tables[0].find(name) for name in names], units, signal)
    crop_step = f"crop:{crop[0]:.10g}:{crop[1]:.10g}" if crop else ""
    if method is None:
        method = "auto" if preprocess is None and components is None else "pls"
    recipe = as_recipe(method, classes)
    if not isinstance(recipe.model, Auto) and (effort, budget_us) != (None, None):
        raise InputError(f"--effort and --budget-us are not for {recipe.name}: leave them out, or give --method auto")
    recipe = recipe.overridden(preprocess, crop_step, route, components=components, effort=effort, budget_us=budget_us)
    if has_fit_parameter(recipe.model, "pretrain") != (pretrain is not None):
        need = "needs a table of cheap samples: give" if pretrain is None else "takes no second table: leave out"
        raise InputError(f"the method {recipe.name} {need} --pretrain")
    pool = Pool(tables, group, shared_crop(recipe.preprocess))
    pool.join_repeats(names, classes)
    chosen = [pool.target(name, classes) for name in names]
    models, traits, results = [], [], []
    for target, unit in zip(chosen, units or [""] * len(chosen), strict=True):
        fit: Method = partial(fit_recipe, recipe)
        samples = target.samples
        if recipe.route:
            route_names, routes = pool.routes(target, recipe.route)
            fit, samples = partial(fit_routed, recipe, route_names), replace(samples, routes=routes)
        if pretrain is not None:
            samples = replace(samples, pretrain=pool.pretraining(pretrain, target.name))
        try:
            model, trait, held_out = fit_and_validate(
                replace(target, samples=samples), fit, recipe.outer_folds, kennard_stone, seed, progress
            )
        except InputError as error:
            raise InputError(f"{pool.source}, column {target.name!r}: {error}") from None
        models.append(model)
        results.append((target.rows, held_out))
        traits.append(trait.model_copy(update={"method": recipe.name, "unit": unit}))
    record = provenance(pool, seed) | {
        "pretrain": None if pretrain is None else pretrain.source,
        "repeats_recognised_by": " and ".join(dict.fromkeys(pool.repeats_recognised_by)) or None,
        "rows_given_their_groups_value": max(target.shared_values for target in chosen),
    }
    used = np.any([target.rows for target in chosen], axis=0)
    calibration = export(models, traits, pool.spectra[used], pool.groups[used], pool.axis, signal, record, seed)
    return with_evidence(calibration, tables, pool, used, results)
