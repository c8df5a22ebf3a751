"""Fits a recipe. Every choice is made from the samples given, so that running it on a fold measures all of it."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from ..chain import Step
from ..errors import InputError
from ..kernels import Op
from .auto.search import Auto, fit_auto
from .fitted import Constant, FittedRecipe, finite_features
from .folds import INNER_FOLDS
from .method import Fitted, Samples, held_out_outputs
from .preprocessing import Preprocess
from .recipe import Recipe
from .sampling import three_sigma

CHOICE_ROWS = 5000  # more would take longer, and choose no better among preprocessings


def fit_recipe(recipe: Recipe, samples: Samples, seed: int) -> Fitted:
    if isinstance(recipe.model, Auto):
        return fit_auto(recipe.model, recipe.preprocess[0], samples, seed)
    if len(recipe.preprocess) == 1:
        return _fit_steps(recipe, recipe.preprocess[0], samples, seed)
    judged = samples.thinned(CHOICE_ROWS, seed)
    trials = [(*_try_steps(recipe, steps, judged, seed), steps) for steps in recipe.preprocess]
    _, fitted, steps = min(trials, key=lambda trial: trial[0])
    return fitted if fitted and judged is samples else _fit_steps(recipe, steps, samples, seed)


def _try_steps(recipe: Recipe, steps: str, samples: Samples, seed: int) -> tuple[float, Fitted | None]:
    """The cross-validated error, and the model if it was fitted on the way."""
    fitted = None
    if not recipe.selectors:  # after selection, a model's own cross-validation flatters it
        fitted = _fit_steps(recipe, steps, samples, seed)
        if isinstance(fitted, FittedRecipe) and hasattr(fitted.model, "held_out_error_"):
            return fitted.model.held_out_error_, fitted
    folds = samples.folds(INNER_FOLDS, seed)
    outputs = held_out_outputs(lambda samples, seed: _fit_steps(recipe, steps, samples, seed), samples, folds, seed)
    return float(np.mean((outputs - samples.targets) ** 2)), fitted


def _fit_steps(recipe: Recipe, steps: str, samples: Samples, seed: int) -> Fitted:
    if recipe.average_scans:
        samples = samples.averaged()
    removed = 0
    if recipe.remove_outliers:
        read = Preprocess(steps, samples.axis).fit(samples.spectra).chain_.bands_read
        values = np.zeros(len(samples)) if samples.class_count else samples.values
        kept = three_sigma(values, samples.spectra[:, read])
        samples, removed = samples.take(kept), int((~kept).sum())
    preprocess = Preprocess(steps, samples.axis).fit(samples.spectra)
    chain = selected = preprocess.chain_
    if np.ptp(samples.values) == 0:
        return Constant(chain, samples.targets[0])
    features = finite_features(chain, samples.spectra)
    words = [f"{removed} outlier{'s' * (removed > 1)} removed"] * bool(removed) + [preprocess.steps_]
    if recipe.selectors:
        bands = np.arange(chain.width)
        for selector in recipe.selectors:
            bands = bands[_select(selector, features[:, bands], samples, seed)]
        features, selected = features[:, bands], chain.then(Step(Op.INTERPOLATE, bands.astype(np.float64)))
        words.append(f"{bands.size} of {chain.width} bands")
    model, extras = _seeded(recipe.model, seed), {}
    if (cheap := samples.pretraining()) is not None:
        extras["pretrain"] = finite_features(selected, cheap.spectra), cheap.values
    model.fit(features, samples.values, groups=samples.groups, **extras)
    return FittedRecipe(chain, selected, model, samples.class_count, "; ".join([*words, model.summary_]))


def _select(selector: Any, features: Any, samples: Samples, seed: int) -> Any:
    selector = _seeded(selector, seed)
    if not has_fit_parameter(selector, "groups"):  # one of scikit-learn's own
        selector.fit(features, samples.values)
    elif samples.class_count:
        selector.fit(features, samples.targets[:, np.unique(samples.values)], groups=samples.groups)
    else:
        selector.fit(features, samples.values, groups=samples.groups)
    if not selector.get_support().any():
        raise InputError(f"the selector {type(selector).__name__} kept no wavelength: loosen it, or leave it out")
    return selector.get_support()


def _seeded(estimator: Any, seed: int) -> Any:
    estimator = clone(estimator)
    return estimator.set_params(**{key: seed for key in estimator.get_params() if key.endswith("random_state")})
