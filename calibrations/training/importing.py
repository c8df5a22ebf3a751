"""Wraps an ONNX model trained elsewhere as a calibration."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..calibration import Calibration
from ..errors import InputError
from ..evidence import HeldOut
from ..manifest import Trait
from ..matching import Signal
from ..runtime import ONNX_ERRORS
from ..tables import Table
from .export import export
from .figures import export_tolerance, figures_of, half_interval
from .foreign import ForeignModel, read_model
from .keeping import held_out_of, with_evidence
from .preprocessing import Preprocess, shared_crop
from .request import check_request, provenance
from .samples import MAX_CLASSES, MIN_SAMPLES, Pool

Array = NDArray[np.float64]
UNMEASURED_TOLERANCE = 1e-3  # of the outputs' spread, where no lab value tells the model's error
_REFUSALS: tuple[type[Exception], ...] = (InputError, *ONNX_ERRORS)


def import_model(
    model: str | Path,
    table: Table,
    targets: str | Sequence[str],
    *,
    preprocess: str,
    classes: Sequence[str] = (),
    output: str | None = None,
    group: str | None = None,
    signal: Signal | None = None,
    units: Sequence[str] = (),
    seed: int = 0,
) -> Calibration:
    """The table gives the axis, the outlier limits and any lab values. The options are those of `sortline import`."""
    names = [targets] if isinstance(targets, str) else targets
    check_request([name.strip().casefold() for name in names], units, signal)
    if classes and not (len(names) == 1 and 2 <= len(set(classes)) == len(classes) <= MAX_CLASSES):
        raise InputError(f"a classifier takes one target, and 2 to {MAX_CLASSES} classes, each named once")
    if "msc" in preprocess.lower():
        raise InputError("msc needs the reference spectrum that the model was trained with: put that step in the model")
    steps = Preprocess(preprocess, table.axis).fit(table.spectra)
    pool = Pool([table], group, shared_crop([preprocess]))
    if (count := np.unique(pool.groups).size) < MIN_SAMPLES:
        raise InputError(f"{table.source}: outlier limits need {MIN_SAMPLES} separate spectra, and it has {count}")
    try:
        foreign = ForeignModel(read_model(Path(model)), steps.chain_, len(classes) or len(names), output)
        outputs = foreign.outputs(pool.spectra)
        if classes and not (outputs.min() >= 0 and np.allclose(outputs.sum(axis=1), 1, atol=1e-3)):
            raise InputError("its outputs are not probabilities that sum to 1. End it with a softmax")
    except _REFUSALS as error:
        raise InputError(f"{model}: {error}") from None
    measured = [
        _measured(_unmeasured(name, unit, classes, f"{steps.steps_}; {Path(model).name}", own), own, pool)
        for name, unit, own in zip(names, units or [""] * len(names), np.hsplit(outputs, len(names)), strict=True)
    ]
    traits, record = [trait for trait, _, _ in measured], provenance(pool, seed)
    try:
        calibration = export([foreign], traits, pool.spectra, pool.groups, pool.axis, signal, record, seed)
    except _REFUSALS as error:
        raise InputError(
            f"{model}: a block of spectra must give what each gives alone. Export the model for inference, "
            f"with a free batch size. The cause: {error}"
        ) from None
    results = [(rows, held_out) for _, rows, held_out in measured]
    return with_evidence(calibration, [table], pool, np.ones(len(outputs), bool), results)


def _unmeasured(name: str, unit: str, classes: Sequence[str], summary: str, outputs: Array) -> Trait:
    return Trait(
        name=name,
        unit=unit,
        classes=tuple(classes),
        method="import",
        model=summary,
        samples=len(outputs),
        tolerance=UNMEASURED_TOLERANCE * max(outputs.std(), 0.01 * np.abs(outputs).max()),
        figures={},
    )


def _measured(trait: Trait, outputs: Array, pool: Pool) -> tuple[Trait, NDArray[np.bool_], HeldOut]:
    """With figures and an interval, if the table has lab values; and the rows that have one, with their estimates."""
    if not pool.has_values(trait.name):
        return trait, np.zeros(len(outputs), bool), HeldOut(*np.empty((3, 0)))
    target = pool.target(trait.name, bool(trait.classes))
    samples, outputs = target.samples, outputs[target.rows]
    if unknown := sorted(set(target.classes) - set(trait.classes)):
        raise InputError(f"{pool.source}, column {target.name!r}: {unknown[0]!r} is none of the classes named")
    if trait.classes:
        numbers = np.array([trait.classes.index(label) for label in target.classes])
        samples = replace(samples, values=numbers[samples.values], class_count=len(trait.classes))
        outputs = outputs / outputs.sum(axis=1, keepdims=True)  # float32 leaves the sum a little off
    measures = {
        "samples": len(samples),
        "half_interval": half_interval(samples, outputs),
        "tolerance": export_tolerance(samples.targets, outputs),
        "figures": {"prediction": figures_of(samples, outputs)},
    }
    return trait.model_copy(update=measures), target.rows, held_out_of(samples, outputs)
