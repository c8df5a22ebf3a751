"""What a transfer adds to a calibration's error, from how far it moves the estimates of held-out pairs."""

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue
from scipy.stats import sem
from scipy.stats import t as student

from ..calibration import Calibration
from ..evidence import HeldOut
from ..manifest import Trait
from ..training.figures import EXPORT_TOLERANCE, INTERVAL_COVERAGE
from ..training.folds import group_means

Array = NDArray[np.float64]


def losses(calibration: Calibration, shifts: Array) -> Array:
    """(methods, scans): squared shifts, a quantity's over its variance among the samples, averaged over traits."""
    spreads = calibration.predictor().outputs(calibration.require_evidence().spectra).std(axis=0)
    parts = zip(calibration.traits, _by_trait(calibration, shifts), _by_trait(calibration, spreads), strict=True)
    each = [np.sum((own / (1 if trait.classes else spread + 1e-30)) ** 2, axis=-1) for trait, own, spread in parts]
    return np.asarray(np.mean(each, axis=0))


def chosen(loss: Array, samples: NDArray[np.intp]) -> int:
    """The first method, unless another beats it by a standard error: a few pairs would else choose by luck."""
    gains = group_means((loss[0] - loss).T, np.unique(samples, return_inverse=True)[1])
    means = gains.mean(axis=0)
    return int(np.where(means > sem(gains), means, 0).argmax())


def chosen_without_each(loss: Array, samples: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each scan, the method that the other samples choose. The winner's own error would flatter it."""
    return np.array([chosen(loss[:, samples != own], samples[samples != own]) for own in np.unique(samples)])[samples]


def widened(
    calibration: Calibration, shifts: Array, samples: NDArray[np.intp], sources: NDArray[np.intp]
) -> tuple[Trait, ...]:
    """The traits, with the figures and intervals of the table where each does worst: a line may stay there all day."""
    traits, tables = [], [sources == source for source in np.unique(sources)]
    for trait, own, held_out in zip(
        calibration.traits, _by_trait(calibration, shifts), calibration.require_evidence().held_out, strict=True
    ):
        worst = tables[np.argmax([np.mean(own[rows] ** 2) for rows in tables])]
        moved, count = own[worst], np.unique(samples[worst]).size
        traits.append(_classes(trait, moved, held_out, count) if trait.classes else _quantity(trait, moved, count))
    return tuple(traits)


def _quantity(trait: Trait, shifts: Array, samples: int) -> Trait:
    added, old = float(np.sqrt(np.mean(shifts**2))), trait.quoted_figures
    changes: dict[str, object] = {"tolerance": max(trait.tolerance, EXPORT_TOLERANCE * added)}
    if "rpd" in old and trait.half_interval is not None:
        rmse = float(np.hypot(old["rmse"], added))
        figures: dict[str, JsonValue] = {
            "rmse": rmse,
            "rpd": old["rpd"] * old["rmse"] / rmse if rmse else old["rpd"],
            "added_rmse": float(np.hypot(old.get("added_rmse", 0), added)),
            "pairs": min(samples, old.get("pairs", samples)),
        }
        reach = student.ppf((1 + INTERVAL_COVERAGE) / 2, samples) * added  # few pairs tell their error only roughly
        changes["half_interval"] = float(np.hypot(trait.half_interval, reach))
        changes["figures"] = trait.figures | {"transfer": figures}
    return trait.model_copy(update=changes)


def _classes(trait: Trait, shifts: Array, held_out: HeldOut, samples: int) -> Trait:
    """All the probability that moves is taken to move to a wrong class, and half a sample more."""
    if not (old := trait.quoted_figures):
        return trait
    moved = (np.abs(shifts).sum(axis=1).mean() / 2 * samples + 0.5) / (samples + 1)
    accuracy = float(old["accuracy"] * (1 - moved))
    true, found = (np.bincount(column.astype(int), minlength=len(trait.classes)) for column in held_out[:2])
    chance = float(true @ found) / held_out.measured.size**2
    figures = {"accuracy": accuracy, "kappa": (accuracy - chance) / max(1 - chance, 1e-9), "pairs": samples}
    return trait.model_copy(update={"figures": trait.figures | {"transfer": figures}})


def _by_trait(calibration: Calibration, outputs: NDArray[np.floating]) -> list[Array]:
    ends = np.cumsum([len(trait.classes) or 1 for trait in calibration.traits])
    return list(np.split(outputs.astype(np.float64), ends[:-1], axis=-1))
