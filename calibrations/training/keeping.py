"""Gathers the evidence that a new calibration keeps, and names the rows that deserve a second look."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from ..calibration import Calibration
from ..evidence import Evidence, HeldOut
from ..tables import Table
from .method import Samples
from .samples import Pool

Array = NDArray[np.float64]
KEPT_SPECTRA = 250
KEPT_ROWS = 5000
NAMED_ROWS = 12
SUSPECT_RMSES = 3


def held_out_of(samples: Samples, outputs: Array) -> HeldOut:
    estimated = outputs.argmax(axis=1) if samples.class_count else outputs[:, 0]
    return HeldOut(*(column.astype(np.float64) for column in (samples.values, estimated, samples.groups)))


def with_evidence(
    calibration: Calibration,
    tables: Sequence[Table],
    pool: Pool,
    used: NDArray[np.bool_],
    results: Sequence[tuple[NDArray[np.bool_], HeldOut]],
) -> Calibration:
    """`used` marks the pool's rows that set the limits. A result is a trait's rows of the pool, and their estimates."""
    left_out = set(pool.left_out)
    places = np.array([at for table in tables for row in range(len(table)) if (at := table.place(row)) not in left_out])
    spectra = pool.spectra[used]
    distances = relative_distances(calibration, spectra)
    worst = distances.max(axis=1)
    errors: dict[str, JsonValue] = {
        trait.name: _largest_errors(places[rows], held_out)
        for trait, (rows, held_out) in zip(calibration.traits, results, strict=True)
        if rows.any() and not trait.classes
    }
    record: dict[str, JsonValue] = {
        "rows": len(spectra),
        "outlier_rows": int((worst > 1).sum()),
        "furthest_rows": [
            {"place": str(places[used][row]), "t2": distances[row, 0], "q": distances[row, 1]}
            for row in _largest(worst, 1)
        ],
        "largest_errors": errors,
    }
    evidence = Evidence(
        spectra[_typical(pool.groups[used], worst)],
        distances[_some(len(spectra))],
        tuple(_thinned(held_out) for _, held_out in results),
    )
    return replace(calibration, evidence=evidence, provenance=calibration.provenance | record)


def relative_distances(calibration: Calibration, spectra: Array) -> Array:
    """(rows, 2): T² and Q over their limits, in the view where each is worst."""
    pairs = zip(calibration.views, calibration.predict(spectra).distances, strict=True)
    shares = [found / (view.guard.t2_limit, view.guard.q_limit) for view, found in pairs if view.guard]
    return np.asarray(np.nan_to_num(np.max(shares, axis=0), nan=1e6).clip(0, 1e6))


def _largest_errors(places: NDArray[np.str_], held_out: HeldOut) -> JsonValue:
    errors = np.abs(held_out.estimated - held_out.measured)
    return [
        {"place": str(places[row]), "measured": held_out.measured[row], "estimated": held_out.estimated[row]}
        for row in _largest(errors, SUSPECT_RMSES * np.sqrt(np.mean(errors**2)))
    ]


def _largest(scores: Array, above: float) -> list[int]:
    return [int(row) for row in np.argsort(-scores)[:NAMED_ROWS] if scores[row] > above]


def _typical(groups: NDArray[np.intp], distances: Array) -> NDArray[np.intp]:
    """A scan of as many samples as fit, and then further scans. Gross outliers come last."""
    order = np.random.default_rng(0).permutation(groups.size)
    repeats = np.ones(groups.size, bool)
    repeats[np.unique(groups[order], return_index=True)[1]] = False
    return np.sort(order[np.lexsort((repeats, distances[order] > 3))][:KEPT_SPECTRA])


def _thinned(held_out: HeldOut) -> HeldOut:
    ends = np.argsort(held_out.measured)[[0, -1]] if held_out.measured.size else np.empty(0, np.intp)
    return HeldOut(*np.array(held_out)[:, np.union1d(_some(held_out.measured.size), ends)])


def _some(rows: int) -> NDArray[np.intp]:
    return np.sort(np.random.default_rng(0).permutation(rows)[:KEPT_ROWS])
