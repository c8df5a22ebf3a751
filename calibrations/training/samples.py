"""From lab tables to the rows that a trait can be calibrated on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..axis import Axis
from ..chain import Chain
from ..errors import InputError
from ..matching import adapt
from ..tables import Table
from .folds import joined, sample_groups
from .method import Samples
from .preprocessing import Preprocess
from .repeats import alike_pairs, column_pairs

MIN_SAMPLES = 10
MAX_CLASSES = 32
MIN_CLASS_SAMPLES = 3


@dataclass(frozen=True)
class Target:
    name: str
    classes: tuple[str, ...]
    rows: NDArray[np.bool_]  # which of the pool's rows the samples are
    samples: Samples
    shared_values: int = 0  # rows that took their group's lab value


class Pool:
    """The rows of one or more tables, on the first one's axis. NaN and flat spectra are left out."""

    def __init__(self, tables: Sequence[Table], group: str | None, crop: str, axis: Axis | None = None) -> None:
        self._tables, self.group, self._crop, self.axis = tables, group, crop, axis or tables[0].axis
        self.sources = [table.source for table in tables]
        self.source = ", ".join(self.sources)
        read = Preprocess(crop, self.axis).fit(np.empty((0, len(self.axis)))).chain_
        # The line carries float32, so that is what the model learns from and is judged on.
        spectra = np.zeros((sum(map(len, tables)), len(self.axis)), np.float32)
        spectra[:, read.bands_read] = np.vstack([_on_axis(table, read, self.axis) for table in tables])
        self._usable = np.isfinite(spectra).all(axis=1)
        self.spectra = spectra[self._usable].astype(np.float64)
        places = [(table, row) for table in tables for row in range(len(table))]
        self.left_out = [places[at][0].place(places[at][1]) for at in np.flatnonzero(~self._usable)]
        self.groups = sample_groups(self.spectra, self._labels(group) if group else None)
        self.repeats_recognised_by: list[str] = []

    def join_repeats(self, names: Sequence[str], as_classes: bool) -> None:
        """Without a group column, groups the rows that these targets' lab values show to be scans of one sample."""
        for name in () if self.group else names:
            target = self.target(name, as_classes)
            rows, samples = np.flatnonzero(target.rows), target.samples
            columns = column_pairs(self._tables, np.flatnonzero(self._usable)[rows], samples.values)
            found = {f"the column {column!r}": pairs for column, pairs in columns if column != target.name}
            if not found and not as_classes:
                found["their spectra and lab values"] = alike_pairs(samples.spectra, samples.values)
            # What leaves too few groups names a treatment or a level, not a sample.
            options = {
                how: groups
                for how, pairs in found.items()
                if (groups := joined(self.groups, rows[pairs])).max() < self.groups.max()
                and not self._problem(replace(target, samples=replace(samples, groups=groups[rows])))
            }
            if options:
                how, self.groups = min(options.items(), key=lambda option: option[1].max())
                self.repeats_recognised_by.append(how)

    def target(self, name: str, as_classes: bool) -> Target:
        name = self._tables[0].find(name)
        columns = [table.labels(name) if as_classes else _quantities(table, name) for table in self._tables]
        own = _is_given(np.concatenate(columns)[self._usable])
        if group := self.group:
            columns = [_shared(cells, table.labels(group)) for cells, table in zip(columns, self._tables, strict=True)]
        cells = np.concatenate(columns)[self._usable]
        rows = _is_given(cells)
        classes, values = np.unique(cells[rows], return_inverse=True) if as_classes else (np.empty(0), cells[rows])
        samples = Samples(self.spectra[rows], values, self.groups[rows], self.axis, classes.size)
        target = Target(name, tuple(map(str, classes)), rows, samples, int((rows & ~own).sum()))
        if problem := self._problem(target):
            raise InputError(f"{self.source}, column {name!r}: {problem}")
        return target

    def has_values(self, name: str) -> bool:
        return _has_column(self._tables[0], name) and bool((self._labels(name) != "").any())

    def routes(self, target: Target, column: str) -> tuple[tuple[str, ...], NDArray[np.intp]]:
        """The column's classes, and each sample's number among them, or -1."""
        labels = self._labels(column)[target.rows]
        names = np.unique(labels[labels != ""])
        place = f"{self.source}, column {column!r}"
        if not 2 <= names.size <= MAX_CLASSES:
            raise InputError(f"{place}: routing needs 2 to {MAX_CLASSES} classes, and this has {names.size}")
        for name in map(str, names):
            if (count := np.unique(target.samples.groups[labels == name]).size) < MIN_SAMPLES:
                raise InputError(
                    f"{place}: {name!r} has {count} of the {MIN_SAMPLES} samples that a model of its own needs. "
                    "Add some, or merge it with another"
                )
        return tuple(map(str, names)), np.where(labels == "", -1, np.searchsorted(names, labels))

    def pretraining(self, table: Table, name: str) -> Samples:
        """Another table's samples. One with the spectrum or group label of a sample here gets its group."""
        has_group = self.group and _has_column(table, self.group)
        other = Pool([table], self.group if has_group else None, self._crop, self.axis)
        target, twins = other.target(name, False), np.full(len(other.spectra), -1)
        keys: list[tuple[Any, Any]] = [(map(np.ndarray.tobytes, self.spectra), map(np.ndarray.tobytes, other.spectra))]
        if other.group:
            keys.append((self._labels(other.group), other._labels(other.group)))
        for own_keys, other_keys in keys:
            group_of = dict(zip(own_keys, self.groups, strict=True)) | {"": -1}
            twins = np.maximum(twins, [group_of.get(key, -1) for key in other_keys])
        return replace(target.samples, groups=twins[target.rows])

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


def _quantities(table: Table, name: str) -> NDArray[np.float64]:
    labels = table.labels(name)
    if (words := labels[labels != ""]).size and np.char.isalpha(words.astype("U1")).all():
        raise InputError(f"{table.source}, column {name!r} holds words such as {str(words[0])!r}: add --classes")
    return table.numbers(name)


def _has_column(table: Table, name: str) -> bool:
    return name.strip().casefold() in map(str.casefold, table.columns)


def _is_given(cells: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(cells != "" if cells.dtype.kind == "U" else np.isfinite(cells))


def _shared(cells: NDArray[Any], groups: NDArray[np.str_]) -> NDArray[Any]:
    """Fills a group's empty cells with its lab value, unless some group has two: then values belong to rows."""
    given = _is_given(cells)
    pairs = set(zip(groups[given & (groups != "")], cells[given & (groups != "")], strict=True))
    value_of = dict(pairs)
    if len(value_of) < len(pairs):
        return cells
    return np.array([value_of.get(group, cell) for group, cell in zip(groups, cells, strict=True)], cells.dtype)


def _on_axis(table: Table, read: Chain, axis: Axis) -> NDArray[np.float64]:
    try:
        return adapt(read, axis, None, table.axis, None).apply(table.spectra)
    except InputError as error:
        raise InputError(f"{table.source}: {error}") from None
