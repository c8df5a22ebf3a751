"""Applies the corrections that a validation offers."""

from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from ..calibration import Calibration
from ..errors import InputError
from ..manifest import Trait
from ..training.figures import EXPORT_TOLERANCE, INTERVAL_COVERAGE, quantity_figures
from ..training.limits import conformal_quantile
from .editing import sealed, with_scaled_outputs
from .offers import Offer
from .result import Validation


def correct(validation: Validation) -> Calibration:
    """The validated calibration with each offer applied. Its figures and intervals are then the validation's."""
    old, evidence = validation.calibration, validation.calibration.require_evidence()
    offers = {old.traits.index(result.trait): result.offer for result in validation.traits if result.offer}
    if not offers:
        raise InputError(f"{validation.source}: the tests support no correction")
    widths = [len(trait.classes) or 1 for trait in old.traits]
    slopes, intercepts = np.ones(len(widths)), np.zeros(len(widths))
    traits, held_out = list(old.traits), list(evidence.held_out)
    applied: dict[str, JsonValue] = {}
    for at, offer in offers.items():
        slopes[at], intercepts[at] = offer.slope, offer.intercept
        traits[at], held_out[at] = _corrected(traits[at], offer), offer.held_out
        applied[traits[at].name] = {"kind": offer.kind, "intercept": offer.intercept, "slope": offer.slope}
    new = replace(
        old,
        traits=tuple(traits),
        model=with_scaled_outputs(old, np.repeat(slopes, widths), np.repeat(intercepts, widths)),
        evidence=replace(evidence, held_out=tuple(held_out)),
    )
    return sealed(old, new, old.checks.spectra, {"change": "correction", "tables": [validation.source], "of": applied})


def _corrected(trait: Trait, offer: Offer) -> Trait:
    measured, estimated, _ = offer.held_out
    figures, old = quantity_figures(measured, estimated), trait.quoted_figures
    if "rpd" in old:  # by the calibration's spread: a few check samples may be picked far apart, or close together
        figures["rpd"] = old["rpd"] * old["rmse"] / max(offer.rmse, 1e-12)
    stages = {stage: own for stage, own in trait.figures.items() if stage != "transfer"}
    changes = {
        "samples": measured.size,
        "half_interval": conformal_quantile(np.abs(estimated - measured), INTERVAL_COVERAGE),
        "tolerance": max(trait.tolerance * max(1, offer.slope), EXPORT_TOLERANCE * offer.rmse),
        "figures": stages | {"correction": figures},
    }
    return trait.model_copy(update=changes)
