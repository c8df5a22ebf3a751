"""The lab's samples: their list, their values, and one table of both with the spectra."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sortline.calibrations.axis import Axis
from sortline.calibrations.errors import InputError
from sortline.calibrations.tables.write import band_names

from ..linefile.line import Line
from .batch import Entry, log_changes
from .lab_sheet import DESCRIBING, is_number, read_sheet
from .store import Database, opened


class Taken(NamedTuple):
    samples: int
    names: list[str]
    replaced: int  # values that differ from those given before
    waiting: list[int]  # samples that have no value yet


class LabTable(NamedTuple):
    columns: dict[str, Any]  # for write_csv
    names: list[str]  # of the lab's columns
    signal: str | None
    waiting: list[int]  # left out, as they have no value yet


def sample_list(line: Line) -> dict[str, list[Any]]:
    with opened(line) as database:
        samples = _samples(database)
        return _describe(samples) | _values(database, samples)


def take_values(line: Line, path: Path, number_column: str | None, source: str) -> Taken:
    """All of the file, or nothing. An empty cell leaves an earlier value as it is."""
    with opened(line) as database:
        numbers = {sample["number"] for sample in _samples(database)}
        stored = [(name.casefold(), value) for name, value in database.execute("SELECT name, value FROM lab_values")]
    quantities = {name for name, _ in stored} - {name for name, value in stored if not is_number(value)}
    if not numbers:
        raise InputError(f"{line.path}: its ledger has no samples yet. Get some with `sortline lab divert`")
    values = read_sheet(path, number_column, numbers, quantities)
    with opened(line, write=True) as database, database:
        replaced = []
        for number, name, value in values:
            old = database.execute(
                "SELECT value FROM lab_values WHERE number = ? AND name = ?", (number, name)
            ).fetchone()
            if old and old[0] != value:
                replaced.append(f"{name} of sample {number} was {old[0]}")
        database.executemany(
            "INSERT INTO lab_values VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value", values
        )
        samples, names = len({value[0] for value in values}), list(dict.fromkeys(value[1] for value in values))
        what = "; ".join([f"lab values of {samples} samples from {path.name}", *replaced])
        log_changes(database, [Entry.now(source, what)])
        known = {number for (number,) in database.execute("SELECT number FROM lab_values")}
    return Taken(samples, names, len(replaced), sorted(numbers - known))


def lab_table(line: Line, sensor: str | None = None, first: int = 1, last: int | None = None) -> LabTable:
    with opened(line) as database:
        known = {number for (number,) in database.execute("SELECT number FROM lab_values")}
        wanted = [
            sample
            for sample in _samples(database)
            if first <= sample["number"] <= (last or sample["number"]) and sensor in (None, sample["sensor"])
        ]
        if not (samples := [sample for sample in wanted if sample["number"] in known]):
            if wanted:
                raise InputError(
                    f"none of the {len(wanted)} samples has a lab value. Give them with `sortline lab values`"
                )
            raise InputError(f"{line.path}: its ledger has no such samples. `sortline lab list` shows what it has")
        values = _values(database, samples)
    kinds: dict[tuple[Any, ...], list[int]] = {}
    for sample in samples:
        kinds.setdefault((sample["axis"], sample["axis_unit"], sample["signal"]), []).append(sample["number"])
    if len(kinds) > 1:
        raise InputError(
            f"these samples differ in their bands or kind of spectra: {'; '.join(map(ranges, kinds.values()))}. "
            "Choose with --sensor, or --first and --last"
        )
    ((axis, unit, signal),) = kinds
    spectra = np.array([np.frombuffer(sample["spectrum"], "<f4") for sample in samples])
    bands = dict(zip(band_names(Axis(np.frombuffer(axis, "<f8"), unit)), spectra.T, strict=True))
    waiting = [sample["number"] for sample in wanted if sample["number"] not in known]
    # Text stands beside the bands, so that a lab's column named like "rep 2" or "900" cannot pass for one.
    described = _describe(samples)
    return LabTable({"sample": described.pop("sample")} | values | described | bands, list(values), signal, waiting)


def ranges(numbers: Iterable[int]) -> str:
    """Such as "1-4, 7"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return ", ".join("-".join(map(str, run)) for run in runs)


def _samples(database: Database) -> list[sqlite3.Row]:
    return database.execute("SELECT * FROM samples WHERE number NOT NULL ORDER BY number").fetchall()


def _describe(samples: list[sqlite3.Row]) -> dict[str, list[Any]]:
    return {
        "sample": [sample["number"] for sample in samples],
        "time": [f"{np.datetime64(sample['unix_ns'] // 10**9, 's')}Z" for sample in samples],
        **{name: [sample[name] for sample in samples] for name in DESCRIBING if name != "time"},
    }


def _values(database: Database, samples: list[sqlite3.Row]) -> dict[str, list[str]]:
    """A name keeps the spelling that it first had."""
    places = {sample["number"]: at for at, sample in enumerate(samples)}
    spellings: dict[str, str] = {}
    columns: dict[str, list[str]] = {}
    for number, name, value in database.execute("SELECT number, name, value FROM lab_values ORDER BY rowid"):
        spelling = spellings.setdefault(name.casefold(), name)
        if number in places:
            if spelling not in columns:
                columns[spelling] = [""] * len(samples)
            columns[spelling][places[number]] = value
    return columns
