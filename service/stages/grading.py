"""From a sensor's spectra to estimates, grades and outlets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sortline.calibrations.axis import Axis
from sortline.calibrations.errors import InputError
from sortline.calibrations.manifest import verdict_in_words
from sortline.calibrations.matching import Signal
from sortline.calibrations.predictor import Predictor
from sortline.calibrations.status import Status
from sortline.drivers.sensor import Descriptor

from ..linefile.line import Line
from ..linefile.rules import Rules
from ..wire import ITEM, NO_GRADE
from .program import Program, fingerprints

Rows = NDArray[np.void]


class Graded(NamedTuple):
    rows: Rows  # of ITEM
    results: NDArray[np.float32]  # (items, traits, 2)


class Tapped(Graded):
    spectra: NDArray[np.float32]  # that it was graded by


class Grading:
    """One sensor's calibrations side by side, and the line's rules over their traits."""

    def __init__(self, line: Line, program: Program | str, source: Path | None = None) -> None:
        """A sensor's name stands for its program in the line file. A refusal names the `source`."""
        source = line.path if isinstance(program, str) else source
        program = Program.filed(line, program) if isinstance(program, str) else program
        self._names = [each.name for each in program.calibrations]
        self._calibrations = [each.calibration for each in program.calibrations]
        self.traits = [trait for calibration in self._calibrations for trait in calibration.traits]
        names = [trait.name for trait in self.traits]
        try:
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(f"calibrations: two of them give {twice[0]}. Keep one")
            for trait in self.traits:
                if trait.verdict == "unfit" and not line.allow_unfit:
                    raise InputError(
                        f"calibrations: {trait.name} is {verdict_in_words(trait.quoted_figures)}. "
                        "Calibrate on more or better samples, or set allow_unfit = true for a trial"
                    )
            self.rules = Rules(program.grades, self.traits)
            if unknown := set(self.rules.outlets) - set(line.outlet_names):
                raise InputError(f"grades: there is no outlet {unknown.pop()!r}")
        except InputError as error:
            raise InputError(f"{source}: {error}" if source else str(error)) from None
        self._outlets = np.full(256, line.outlet_names.index(line.default_outlet), np.uint8)
        self._outlets[: len(self.rules.outlets)] = [line.outlet_names.index(outlet) for outlet in self.rules.outlets]
        self.legend: dict[str, Any] = {
            "traits": names,
            "classes": {trait.name: list(trait.classes) for trait in self.traits if trait.classes},
            "grades": self.rules.names,
            "outlets": line.outlet_names,
            "calibrations": fingerprints(program.calibrations),
            "lot": program.lot,
            "rules": self.rules.fingerprint,
        }
        self.takes_counts = any(calibration.signal == "counts" for calibration in self._calibrations)

    def signal_of(self, descriptor: Descriptor) -> Signal | None:
        """What its items' spectra are."""
        return "reflectance" if descriptor.references is not None and not self.takes_counts else descriptor.signal

    def predictors(self, descriptor: Descriptor) -> list[Predictor]:
        """Raises if a calibration cannot read this sensor."""
        signal = self.signal_of(descriptor)
        if descriptor.live and self._calibrations:
            self.refuse_unknown_signals()
            if signal is None:
                raise InputError("the sensor does not say what kind of spectra it gives")
        predictors = []
        for name, calibration in zip(self._names, self._calibrations, strict=True):
            try:
                predictors.append(calibration.predictor(Axis(descriptor.axis, descriptor.axis_unit), signal))
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
        return predictors

    def refuse_unknown_signals(self) -> None:
        for name, calibration in zip(self._names, self._calibrations, strict=True):
            if calibration.signal is None:
                raise InputError(
                    f"{name}: it does not say what kind of spectra it was made from, so it cannot read a live sensor. "
                    "Calibrate again with --signal counts, reflectance or absorbance"
                )

    def grade(self, rows: Rows, spectra: NDArray[np.float32], predictors: Sequence[Predictor]) -> Graded:
        if not predictors:
            return self.refuse(rows, Status.OK)  # nothing to estimate, and one grade for all
        first = predictors[0](spectra)
        results, status = first.results, first.status
        for predictor in predictors[1:]:
            more = predictor(spectra)
            results, status = np.hstack([results, more.results]), np.maximum(status, more.status)
        return self._apply_rules(rows, results, status)

    def refuse(self, rows: Rows, reason: Status) -> Graded:
        return self._apply_rules(
            rows, np.empty((len(rows), len(self.traits), 2), np.float32), np.full(len(rows), reason, np.uint8)
        )

    def grades_of(self, values: NDArray[np.float64]) -> NDArray[np.uint8]:
        """The grades of true values (items, traits), or NO_GRADE where one that the rules need is NaN."""
        results = np.ascontiguousarray(np.repeat(values[..., None], 2, axis=2), np.float32)
        unknown = np.isnan(values[:, self.rules.steps > 1]).any(axis=1)
        return self._apply_rules(np.zeros(len(values), ITEM), results, np.asarray(unknown, np.uint8)).rows["grade"]

    def _apply_rules(self, rows: Rows, results: NDArray[np.float32], status: NDArray[np.uint8]) -> Graded:
        apply_cuts(rows, results, status, self.rules.cuts, self.rules.steps, self.rules.cells, self._outlets)
        return Graded(rows, results)


@njit(cache=True)
def apply_cuts(
    rows: Rows,
    results: NDArray[np.float32],
    status: NDArray[np.uint8],
    cuts: NDArray[np.float32],
    steps: NDArray[np.int64],
    cells: NDArray[np.uint8],
    outlets: NDArray[np.uint8],
) -> None:
    for at, row in enumerate(rows):
        row["status"] = row["status"] or status[at]
        row["grade"] = NO_GRADE
        if row["status"] == Status.OK:
            cell = 0
            for trait in range(steps.size):
                step = 0
                while step + 1 < steps[trait] and results[at, trait, 0] >= cuts[trait, step]:
                    step += 1
                cell = cell * steps[trait] + step
            row["grade"] = cells[cell]
        elif row["status"] != Status.OUTLIER:
            results[at] = np.nan
        row["outlet"] = outlets[row["grade"]]
