"""From lab tables to the rows that a trait can be calibrated on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..axis import Axis
from ..chain import Chain
from ..errors import InputError
from ..matching import adapt
from ..tables import Table
from .folds import sample_groups
from .method import Samples
from .preprocessing import Preprocess

MIN_SAMPLES = 10
MAX_CLASSES = 32
MIN_CLASS_SAMPLES = 3


@dataclass(frozen=True)
class Target:
    name: str
    classes: tuple[str, ...]
    rows: NDArray[np.bool_]  # which of the pool's rows the samples are
    samples: Samples


class Pool:
    """The rows of one or more tables, on the first one's axis. NaN and flat spectra are left out."""

    def __init__(self, tables: Sequence[Table], group: str | None, crop: str) -> None:
        self._tables, self.axis = tables, tables[0].axis
        self.source = ", ".join(table.source for table in tables)
        read = Preprocess(crop, self.axis).fit(tables[0].spectra).chain_
        spectra = np.zeros((sum(map(len, tables)), len(self.axis)))
        spectra[:, read.bands_read] = np.vstack([_on_axis(table, read, self.axis) for table in tables])
        self._usable = np.isfinite(spectra).all(axis=1)
        self.spectra = spectra[self._usable]
        places = [(table, row) for table in tables for row in range(len(table))]
        self.left_out = [places[at][0].place(places[at][1]) for at in np.flatnonzero(~self._usable)]
        self.groups = sample_groups(self.spectra, self._labels(group) if group else None)

    def target(self, name: str, as_classes: bool) -> Target:
        name, classes = self._tables[0].find(name), np.empty(0, str)
        if as_classes:
            labels = self._labels(name)
            rows = labels != ""
            classes, values = np.unique(labels[rows], return_inverse=True)
        else:
            numbers = np.concatenate([table.numbers(name) for table in self._tables])[self._usable]
            rows = np.isfinite(numbers)
            values = numbers[rows]
        samples = Samples(self.spectra[rows], values, self.groups[rows], self.axis, classes.size)
        target = Target(name, tuple(map(str, classes)), rows, samples)
        if problem := self._problem(target):
            raise InputError(f"{self.source}, column {name!r}: {problem}")
        return target

    def _labels(self, name: str) -> NDArray[np.str_]:
        return np.concatenate([table.labels(name) for table in self._tables])[self._usable]

    def _problem(self, target: Target) -> str | None:
        samples = target.samples
        if (count := np.unique(samples.groups).size) < MIN_SAMPLES:
            spoiled = f" {len(self.left_out)} rows are flat or have empty bands: crop those bands." * bool(
                self.left_out
            )
            return (
                f"only {count} separate samples have a spectrum and a lab value, and {MIN_SAMPLES} are needed. "
                f"Scans of one group, and identical spectra, count once.{spoiled}"
            )
        if np.ptp(samples.values) == 0:
            return "every lab value is the same, so there is nothing to learn. Add samples that differ"
        if len(target.classes) > MAX_CLASSES:
            return f"it has {len(target.classes)} classes, over the limit of {MAX_CLASSES}. Is it a quantity?"
        for number, label in enumerate(target.classes):
            if (count := np.unique(samples.groups[samples.values == number]).size) < MIN_CLASS_SAMPLES:
                return (
                    f"the class {label!r} has {count} of the {MIN_CLASS_SAMPLES} samples needed. Add some, or remove it"
                )
        return None


def _on_axis(table: Table, read: Chain, axis: Axis) -> NDArray[np.float64]:
    try:
        return adapt(read, axis, None, table.axis, None).apply(table.spectra)
    except InputError as error:
        raise InputError(f"{table.source}: {error}") from None
