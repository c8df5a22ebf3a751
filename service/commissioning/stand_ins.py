"""What a twin's sensors see, and what grades it: the line's own calibrations where they can, or else stand-ins."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sortline.calibrations.archive import load, save
from sortline.calibrations.axis import Axis
from sortline.calibrations.calibration import Calibration
from sortline.calibrations.errors import InputError
from sortline.calibrations.manifest import Trait
from sortline.calibrations.matching import Signal
from sortline.calibrations.tables import Table
from sortline.calibrations.training import calibrate
from sortline.drivers.simulator.seeds import SeedCamera
from sortline.drivers.simulator.tomato import Tomatoes

from ..demo.common import write_table
from ..demo.seeds import lab_table
from ..linefile.line import GradeKeys, Line, RangeKeys
from ..linefile.rules import Rules

BANDS, LAB_SAMPLES, COMPONENTS = 64, 400, 6
LEAST_PIXELS, MOST_PIXELS = 64, 4096
SEED_COVERAGE = 0.04
EJECTED_SHARE = 0.15  # nozzles are sized to blow out a few seeds, not half of them


class Produce(NamedTuple):
    sensors: dict[str, dict[str, Any]]  # keys for each of the twin's
    grades: list[dict[str, Any]]
    note: str


def produce_for(line: Line, folder: Path) -> Produce:
    """Writes the files that it needs into the folder."""
    paths = {sensor: line.calibrations_of(sensor) for sensor in line.sensors}
    named = list(dict.fromkeys(path for own in paths.values() for path in own))
    if missing := [path.name for path in named if not path.exists()] or ["calibration"] * (not all(paths.values())):
        _check_rules(line, _traits_named_by(line.grades))
        return _stand_in(line, folder, f"There is no {' or '.join(missing)} yet")
    loaded = {path: load(path) for path in named}
    for own in paths.values():
        _check_rules(line, [trait for path in own for trait in loaded[path].traits])
    if line.cameras:
        return _stand_in(line, folder, "The line's calibrations are not made for simulated seed")
    if not all(_reaches_every_outlet(line, [loaded[path] for path in own]) for own in paths.values()):
        return _stand_in(line, folder, "The spectra kept in the line's calibrations do not reach every outlet")
    sensors = {}
    for name, own in paths.items():
        first, table = loaded[own[0]], folder / f"{name}.csv"
        spectra = first.require_evidence().spectra.repeat(line.sensors[name].scans_per_item, axis=0)
        write_table(Table(spectra, first.axis, {}), table)
        sensors[name] = {"kind": "replay", "table": table.name, "calibrations": [str(path) for path in own]}
        sensors[name] |= {"signal": first.signal} if first.signal else {}
    grades = [grade.model_dump(exclude_none=True) for grade in line.grades]
    return Produce(sensors, grades, "The line's own calibrations and rules grade the spectra that the files keep.")


def camera_pixels(line: Line, name: str) -> int:
    """Only a connected camera knows its width, so the twin's sees as far as the nozzles reach."""
    camera, (bank,) = line.cameras[name], [outlet.nozzles for outlet in line.outlets.values() if outlet.nozzles]
    right_mm = max(bank.first_mm + nozzle * bank.pitch_mm for nozzle in (-0.5, bank.count - 0.5))
    pixels = getattr(line.sensors[name], "pixels", None) or int((right_mm - camera.left_mm) / camera.mm_per_pixel)
    return min(max(pixels, LEAST_PIXELS), MOST_PIXELS)


def _traits_named_by(grades: Sequence[GradeKeys]) -> list[Trait]:
    classes: dict[str, list[str]] = {}
    for name, condition in (entry for grade in grades for entry in grade.when.items()):
        classes.setdefault(name, []).extend(condition if isinstance(condition, list) else ())
    return [
        Trait(name=name, classes=tuple(dict.fromkeys(labels)), method="", model="", samples=0, tolerance=0, figures={})
        for name, labels in (classes or {"any": []}).items()
    ]


def _check_rules(line: Line, traits: Sequence[Trait]) -> None:
    try:
        Rules(line.grades, traits)
    except InputError as error:
        raise InputError(f"{line.path}: {error}") from None


def _reaches_every_outlet(line: Line, calibrations: Sequence[Calibration]) -> bool:
    first = calibrations[0]
    try:
        predictions = [
            each.predict(first.require_evidence().spectra, first.axis, first.signal) for each in calibrations
        ]
    except InputError:
        return False
    estimates = {
        trait.name: prediction[trait.name]
        for each, prediction in zip(calibrations, predictions, strict=True)
        for trait in each.traits
    }
    reached = set()
    for grade in line.grades:
        fits = np.all([prediction.status == 0 for prediction in predictions], axis=0)
        for name, condition in grade.when.items():
            if isinstance(condition, RangeKeys):
                fits &= condition.min is None or estimates[name] >= condition.min
                fits &= condition.below is None or estimates[name] < condition.below
            else:
                fits &= np.isin(estimates[name], condition)
        reached |= {grade.outlet} if fits.any() else set()
    return reached == {grade.outlet for grade in line.grades}


def _stand_in(line: Line, folder: Path, reason: str) -> Produce:
    """Each rule keeps its name and outlet, and takes a slice of one simulated trait."""
    signal: Signal
    if line.cameras:
        what, trait, signal = "seeds", "moisture_pct", "reflectance"
        table = lab_table(SeedCamera(camera_pixels(line, next(iter(line.cameras))), BANDS), LAB_SAMPLES, 0)
        keys: dict[str, Any] = {"kind": "seed-simulator", "coverage": SEED_COVERAGE}
    else:
        what, trait, signal, tomatoes = "tomatoes", "ssc_brix", "absorbance", Tomatoes(0, BANDS, scans_per_item=1)
        spectra, values = tomatoes.lab_samples(LAB_SAMPLES)
        table, keys = Table(spectra, Axis(tomatoes.axis_nm), {trait: values[:, 0]}), {"kind": "simulator"}
    save(calibrate(table, trait, signal=signal, preprocess="snv", components=COMPONENTS), folder / "stand-in.cal")
    ejected = np.array([bool(line.cameras) and grade.outlet != line.unactuated_outlet for grade in line.grades])
    weights = np.where(ejected, EJECTED_SHARE / max(1, ejected.sum()), (1 - EJECTED_SHARE) / max(1, (~ejected).sum()))
    cuts = np.quantile(table.numbers(trait), weights.cumsum()[:-1] / weights.sum())
    cuts += 1e-4 * np.arange(cuts.size)  # lab values may tie
    lows, highs = [{}, *({"min": cut} for cut in cuts.tolist())], [*({"below": cut} for cut in cuts.tolist()), {}]
    grades = [
        {"name": grade.name, "outlet": grade.outlet, "when": {trait: low | high}}
        for grade, low, high in zip(line.grades, lows, highs, strict=True)
    ]
    keys |= {"bands": BANDS, "calibrations": ["stand-in.cal"]}
    return Produce(
        {name: keys | {"seed": number} for number, name in enumerate(line.sensors, 1)},
        grades,
        f"{reason}, so a stand-in calibration grades simulated {what} ({BANDS} bands), "
        f"and each grade rule takes a slice of their {trait}.",
    )
