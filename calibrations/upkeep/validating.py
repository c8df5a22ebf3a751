"""Checks a calibration against new lab values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import fisher_exact

from ..calibration import Calibration
from ..errors import InputError
from ..evidence import HeldOut
from ..manifest import Trait
from ..matching import Signal
from ..status import Status
from ..tables import Table
from ..training.figures import class_figures, quantity_figures
from ..training.folds import sample_groups
from .inputs import predicted, spectra_on_axis, trait_number
from .offers import offer_for
from .result import TraitValidation, Validation, sample_means
from .significance import Finding, alarms, bias_test, sep_test, slope_test

MIN_SAMPLES = 10


def validate(
    calibration: Calibration,
    table: Table,
    *,
    columns: Mapping[str, str] | None = None,
    group: str | None = None,
    signal: Signal | None = None,
) -> Validation:
    """Judges each trait that has lab values: in the column of its name, or the one that `columns` gives for it."""
    found, spectra = predicted(calibration, table, signal), spectra_on_axis(calibration, table, signal)
    known = {spectrum.tobytes() for spectrum in calibration.require_evidence().spectra}
    is_new = np.array([spectrum.tobytes() not in known for spectrum in spectra])
    usable = np.flatnonzero(is_new & (found.status <= Status.OUTLIER))
    groups = np.full(len(table), -1)
    if usable.size:
        groups[usable] = sample_groups(spectra[usable], table.labels(group)[usable] if group else None)
    results = []
    for at, column in _lab_columns(calibration, table, columns).items():
        trait = calibration.traits[at]
        measured = _lab_values(trait, table, column)
        has_value = np.isfinite(measured) & is_new
        rows = np.flatnonzero(has_value & (found.status == Status.OK))
        _, first, numbers = np.unique(groups[rows], return_index=True, return_inverse=True)
        distrusted = int(has_value.sum()) - rows.size
        if first.size < MIN_SAMPLES:
            raise InputError(_too_few(table, column, first.size, distrusted, int((~is_new).sum())))
        in_order = np.argsort(np.argsort(first))[numbers].astype(np.float64)
        held_out = HeldOut(measured[rows], found.results[rows, at, 0].astype(np.float64), in_order)
        places = tuple(table.place(row) for row in rows[np.sort(first)])
        judge = _classes if trait.classes else _quantity
        before = calibration.require_evidence().held_out[at]
        results.append(TraitValidation(trait, held_out, places, distrusted, *judge(trait, held_out, before)))
    return Validation(calibration, table.source, tuple(results), int((~is_new).sum()))


def _quantity(trait: Trait, new: HeldOut, before: HeldOut) -> tuple[Any, ...]:
    figures = quantity_figures(new.measured, new.estimated)
    measured, estimated = sample_means(new)
    errors, own = estimated - measured, trait.quoted_figures
    sep = float(np.std(new.estimated - new.measured, ddof=1))  # of single scans, as the line takes them
    findings = {"bias": bias_test(errors)}
    if own:
        freedom = own.get("pairs", np.unique(before.groups).size - 1)
        findings["sep"] = sep_test(sep, errors.size, own["rmse"], freedom)
        figures["within_interval"] = float(np.mean(np.abs(new.estimated - new.measured) <= (trait.half_interval or 0)))
    if slope := slope_test(measured, estimated):
        findings["slope"] = slope
    figures.pop("slope", None)  # the test's runs the other way
    chart_sep = own.get("rmse", sep)
    return figures, findings, chart_sep, alarms(errors, chart_sep), offer_for(new, measured, estimated, findings)


def _classes(trait: Trait, new: HeldOut, before: HeldOut) -> tuple[Any, ...]:
    one_hot = np.eye(len(trait.classes))[new.estimated.astype(np.intp)]
    figures = class_figures(new.measured.astype(np.intp), one_hot)
    del figures["cross_entropy"]
    if np.ptp(new.measured) == 0:
        del figures["kappa"]  # one class says nothing of telling them apart
    if not (own := trait.quoted_figures):
        return figures, {}
    rates = float(np.mean(new.measured != new.estimated)), 1 - own["accuracy"]
    counts = [np.unique(held_out.groups).size for held_out in (new, before)]
    wrong_and_right = [[round(n * rate), n - round(n * rate)] for n, rate in zip(counts, rates, strict=True)]
    p = float(fisher_exact(wrong_and_right, alternative="greater").pvalue)
    return figures, {"error_rate": Finding(rates[0], None, rates[1], p)}


def _lab_columns(calibration: Calibration, table: Table, columns: Mapping[str, str] | None) -> dict[int, str]:
    if columns:
        return {trait_number(calibration, trait): table.find(column) for trait, column in columns.items()}
    present = {name.casefold() for name in table.columns if (table.labels(name) != "").any()}
    found = {}
    for at, trait in enumerate(calibration.traits):
        # Beside a lab value called COL_reference, COL is an estimate.
        if names := [name for name in (f"{trait.name}_reference", trait.name) if name.casefold() in present]:
            found[at] = table.find(names[0])
    if not found:
        wanted = " or ".join(repr(trait.name) for trait in calibration.traits)
        raise InputError(f"{table.source} has no lab values for {wanted}: name the column so, or use --column")
    return found


def _lab_values(trait: Trait, table: Table, column: str) -> NDArray[np.float64]:
    if not trait.classes:
        return table.numbers(column)
    labels, numbers = table.labels(column), {name: float(at) for at, name in enumerate(trait.classes)} | {"": np.nan}
    for row in np.flatnonzero(~np.isin(labels, list(numbers)))[:1]:
        known = ", ".join(map(repr, trait.classes))
        raise InputError(f"{table.place(row)}, column {column!r}: {str(labels[row])!r} is none of the classes {known}")
    return np.array([numbers[label] for label in labels])


def _too_few(table: Table, column: str, count: int, distrusted: int, trained_on: int) -> str:
    message = (
        f"{table.source}, column {column!r}: only {count} separate samples can be judged, and {MIN_SAMPLES} are needed"
    )
    if trained_on:
        message += f". {trained_on} rows are ones that the calibration learnt from: give new samples"
    if distrusted:
        message += (
            f". {distrusted} rows are outliers or spoiled: for another instrument use transfer, "
            "and for other fruit calibrate again with this table beside the old"
        )
    return message
