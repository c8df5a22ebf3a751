"""From lab tables to a calibration, with an error measured on samples that no choice was made on."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import get_args

import numpy as np
from pydantic import JsonValue

from ..calibration import Calibration
from ..errors import InputError
from ..manifest import MAX_TRAITS, Trait
from ..matching import Signal
from ..tables import Table
from .export import export
from .figures import INTERVAL_COVERAGE, class_figures, conformal_quantile, quantity_figures
from .folds import fold_numbers
from .method import Fitted, Method
from .pls import Pls
from .samples import Pool, Target

FOLDS = 10
EXPORT_TOLERANCE = 0.01  # of the cross-validated error
Progress = Callable[[str, int, int], None]  # what is being done, steps done, steps in all


def calibrate(
    tables: Table | Sequence[Table],
    targets: str | Sequence[str],
    *,
    classes: bool = False,
    group: str | None = None,
    signal: Signal | None = None,
    method: str = "pls",
    preprocess: str | None = None,
    components: int | None = None,
    crop: tuple[float, float] | None = None,
    units: Sequence[str] = (),
    seed: int = 0,
    progress: Progress = lambda task, done, total: None,
) -> Calibration:
    """Calibrates each target on the rows that have its lab value. The options are those of `sortline calibrate`."""
    tables = [tables] if isinstance(tables, Table) else tables
    names = [targets] if isinstance(targets, str) else targets
    if method != "pls":
        raise InputError(f"unknown method {method!r}: use pls")
    if signal is not None and signal not in get_args(Signal):
        raise InputError(f"unknown signal kind {signal!r}: use one of {', '.join(get_args(Signal))}")
    if not 0 < len(names) <= MAX_TRAITS or len({tables[0].find(name) for name in names}) < len(names):
        raise InputError(f"name 1 to {MAX_TRAITS} targets, each once")
    if units and len(units) != len(names):
        raise InputError(f"give a unit for each of the {len(names)} targets, or for none")
    crop_step = f"crop:{crop[0]:.10g}:{crop[1]:.10g}" if crop else ""
    pool = Pool(tables, group, crop_step)
    chosen = [pool.target(name, classes) for name in names]
    fit = Pls(preprocess, components, crop_step)
    models, traits = [], []
    for target, unit in zip(chosen, units or [""] * len(chosen), strict=True):
        model, trait = _fit_and_validate(target, fit, seed, progress)
        models.append(model)
        traits.append(trait.model_copy(update={"method": method, "unit": unit}))
    used = np.any([target.rows for target in chosen], axis=0)
    provenance: dict[str, JsonValue] = {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "sortline": version("sortline"),
        "tables": [table.source for table in tables],
        "group": group,
        "seed": seed,
        "unusable_rows": len(pool.left_out),
        "first_unusable_rows": list(pool.left_out[:10]),
    }
    folds = fold_numbers(pool.groups[used], FOLDS, seed)
    return export(models, traits, pool.spectra[used], folds, pool.axis, signal, provenance)


def _fit_and_validate(target: Target, fit: Method, seed: int, progress: Progress) -> tuple[Fitted, Trait]:
    samples = target.samples
    progress(target.name, 0, FOLDS + 1)
    model = fit(samples, seed)
    folds, held_out = samples.folds(FOLDS, seed), np.empty(samples.targets.shape)
    for fold in range(FOLDS):
        progress(target.name, fold + 1, FOLDS + 1)
        held_out[folds == fold] = fit(samples.take(folds != fold), seed).outputs(samples.spectra[folds == fold])
    progress(target.name, FOLDS + 1, FOLDS + 1)
    residuals = held_out - samples.targets
    figures: dict[str, JsonValue] = {}
    for stage, outputs in ("calibration", model.outputs(samples.spectra)), ("cross_validation", held_out):
        if target.classes:
            figures[stage] = class_figures(samples.values, outputs)
        else:
            figures[stage] = dict(quantity_figures(samples.values, outputs[:, 0]))
    # A noise-free trait has next to no error, and float32 spectra cannot be held to a hundredth of that.
    error = max(np.sqrt(np.mean(residuals**2)), 0.01 * samples.targets.std(), 1e-4 * np.abs(samples.targets).max())
    return model, Trait(
        name=target.name,
        classes=target.classes,
        method="",
        model=model.summary,
        samples=len(samples.values),
        half_interval=0.0 if target.classes else conformal_quantile(np.abs(residuals[:, 0]), INTERVAL_COVERAGE),
        tolerance=EXPORT_TOLERANCE * error,
        figures=figures,
    )
