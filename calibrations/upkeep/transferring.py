"""Moves a calibration to another instrument, or to several temperatures, from scans of the same samples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from ..calibration import Calibration
from ..chain import Chain, Step
from ..errors import InputError
from ..evidence import Evidence
from ..matching import Signal
from ..tables import Table
from ..threads import on_one_thread
from ..training.export import CHECK_SPECTRA
from ..training.keeping import KEPT_SPECTRA, relative_distances
from ..training.limits import guarded_views
from ..view import View
from .editing import sealed, views_of_model, with_inputs
from .inputs import bands_read, crop_step
from .maps import MAPS, Pairs
from .pairing import paired
from .transfer_error import chosen, chosen_without_each, losses, widened

Array = NDArray[np.float64]
FOLDS = 10
FOREIGN_DISTANCE = 3  # of the outlier limit, for the median old scan
MAX_STEPS = 64


@on_one_thread
def transfer(
    calibration: Calibration,
    old: Table,
    new: Table | Sequence[Table],
    *,
    pair: str,
    method: str | None = None,
    signal: Signal | None = None,
) -> Calibration:
    """A calibration for spectra like those of `new`. `old` has the same samples as the calibration knows spectra."""
    if method is not None and method not in MAPS:
        raise InputError(f"unknown transfer method {method!r}: use one of {', '.join(MAPS)}")
    tables = [new] if isinstance(new, Table) else new
    if not tables:
        raise InputError("give at least one table of new scans")
    evidence, span = calibration.require_evidence(), bands_read(calibration)
    before, after, samples, sources = paired(calibration, old, tables, pair, signal)
    if np.median(relative_distances(calibration, before).max(axis=1)) > FOREIGN_DISTANCE:
        raise InputError(
            f"{old.source}: most of these spectra are far outliers to the calibration. "
            "Give first the table from the instrument that it was made for"
        )
    pairs = Pairs(before[:, span], after[:, span], samples, evidence.spectra[:, span])
    names = [method] if method else list(MAPS)
    shifts = _held_out_shifts(calibration, pairs, names, span)
    loss = losses(calibration, shifts)
    best = names[chosen(loss, samples)]
    honest = shifts[chosen_without_each(loss, samples), np.arange(samples.size)]
    expected, folds = _expected_spectra(evidence.spectra, before, after, samples)
    views = [_behind(MAPS[best](pairs), view, span) for view in views_of_model(calibration)]
    guarded = [Chain(view.chain.bands, view.chain.steps[:-1]) for view in calibration.views if view.guard]
    views += guarded_views(guarded, expected, folds)  # on the spectrum as it comes: a filter would hide a stone
    moved = replace(
        calibration,
        traits=widened(calibration, honest, samples, sources),
        views=tuple(views),
        model=with_inputs(calibration, views),
    )
    typical = expected[np.random.default_rng(0).permutation(len(expected))[:KEPT_SPECTRA]]
    moved = replace(moved, evidence=Evidence(typical, relative_distances(moved, after), evidence.held_out))
    change: dict[str, JsonValue] = {
        "change": "transfer",
        "method": best,
        "tables": [table.source for table in (old, *tables)],
        "samples": int(samples.max()) + 1,
        "added_error_by_method": {name: float(np.sqrt(row.mean())) for name, row in zip(names, loss, strict=True)},
    }
    return sealed(calibration, moved, after[:CHECK_SPECTRA], change)


def _held_out_shifts(calibration: Calibration, pairs: Pairs, names: Sequence[str], span: slice) -> Array:
    """(methods, scans, outputs): how far each method, fitted without a sample, leaves it from its old outputs."""
    predictor, folds = calibration.predictor(), pairs.samples % FOLDS

    def outputs(spectra: Array) -> Array:
        whole = np.pad(spectra, ((0, 0), (span.start, len(calibration.axis) - span.stop)))
        return predictor.outputs(whole).astype(np.float64)

    wanted = outputs(pairs.old)
    shifts = np.empty((len(names), *wanted.shape))
    # A paired sample may also be among the typical spectra, and would then be rebuilt too well.
    twins = np.argmin(np.vecdot(pairs.typical, pairs.typical) - 2 * pairs.old @ pairs.typical.T, axis=1)
    for fold in np.unique(folds):
        held = folds == fold
        rest = Pairs(pairs.old[~held], pairs.new[~held], pairs.samples[~held], np.delete(pairs.typical, twins[held], 0))
        for at, name in enumerate(names):
            shifts[at, held] = (
                outputs(Chain(pairs.new.shape[1], MAPS[name](rest)).apply(pairs.new[held])) - wanted[held]
            )
    return shifts


def _expected_spectra(
    typical: Array, before: Array, after: Array, samples: NDArray[np.intp]
) -> tuple[Array, NDArray[np.intp]]:
    """The new scans, and typical old spectra plus a pair's difference; with folds that share neither part."""
    folds, random = samples % FOLDS, np.random.default_rng(0)
    rows = np.tile(np.arange(len(typical)), -(-KEPT_SPECTRA // len(typical)))
    own_folds = rows % (folds.max() + 1)
    scans = [random.choice(np.flatnonzero(folds == fold)) for fold in own_folds]
    return np.vstack([after, typical[rows] + (after - before)[scans]]), np.concatenate([folds, own_folds])


def _behind(steps: Sequence[Step], view: View, span: slice) -> View:
    own = view.chain.bands_read
    inner = [crop_step(slice(own.start - span.start, own.stop - span.start))] * (own != span)
    chain = Chain(view.chain.bands, [crop_step(span), *steps, *inner, *view.chain.after_crop])
    if len(chain.steps) > MAX_STEPS:
        raise InputError("this calibration has been transferred too often. Transfer the original instead")
    return View(chain)
