"""Measures a method's error on samples that none of its choices were made on."""

from collections.abc import Callable
from itertools import count

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from ..evidence import HeldOut
from ..manifest import Trait
from .figures import export_tolerance, figures_of, half_interval
from .folds import group_means
from .keeping import held_out_of
from .method import Fitted, Method, Samples, held_out_outputs
from .samples import Target
from .sampling import kennard_stone

Progress = Callable[[str, int, int], None]  # what is being done, steps done, steps in all


def fit_and_validate(
    target: Target, method: Method, fold_count: int, split: bool, seed: int, progress: Progress
) -> tuple[Fitted, Trait, HeldOut]:
    """The model of all samples. With `split`, the figures include those of a Kennard-Stone prediction set."""
    samples, fits = target.samples, count()
    total = 1 + fold_count + split

    def fit(samples: Samples, seed: int) -> Fitted:
        progress(target.name, next(fits), total)
        return method(samples, seed)

    model = fit(samples, seed)
    held_out = held_out_outputs(fit, samples, samples.folds(fold_count, seed), seed)
    figures: dict[str, JsonValue] = {
        "calibration": figures_of(samples, model.outputs(samples.spectra)),
        "cross_validation": figures_of(samples, held_out),
    }
    lots = samples.averaged(held_out)
    if len(lots) < len(samples):
        figures["cross_validation_of_group_means"] = figures_of(lots, lots.spectra)
    if split:
        training = _kennard_stone_rows(samples, model)
        new = samples.take(~training)
        figures["prediction"] = figures_of(new, fit(samples.take(training), seed).outputs(new.spectra))
    progress(target.name, total, total)
    trait = Trait(
        name=target.name,
        classes=target.classes,
        method="",
        model=model.summary,
        samples=len(samples),
        half_interval=half_interval(samples, held_out),
        tolerance=export_tolerance(samples.targets, held_out),
        figures=figures,
    )
    return model, trait, held_out_of(samples, held_out)


def _kennard_stone_rows(samples: Samples, model: Fitted) -> NDArray[np.bool_]:
    """Three quarters of the groups, picked by their mean spectrum before preprocessing, which no lab value shaped."""
    _, groups = np.unique(samples.groups, return_inverse=True)
    return np.asarray(kennard_stone(group_means(samples.spectra[:, model.chain.bands_read], groups))[groups])
