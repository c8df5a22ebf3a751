"""From a file's rows to a Table."""

from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..axis import Axis
from ..errors import InputError
from .bands import HEADER_REMEDY, LONG_RUN, Bands, find_bands, find_runs
from .cells import decimal_marks, parse_number, points_may_group
from .files import JOINT, Row, read_sheets
from .layout import (
    check_ends_are_named,
    check_first_row,
    check_last_row,
    check_samples_are_rows,
    check_widths,
    find_header,
)
from .table import Table, unique_names

_EVIDENCE_ROWS = 20


def read_table(path: str | Path) -> Table:
    """Reads CSV, TSV or a workbook with a row a spectrum. `book.xlsx#Sheet` names a sheet."""
    source, rows = _choose_sheet(read_sheets(path), Path(path).name)
    header, body, bands = _locate(rows, source)
    check_widths(header, body, bands, source)
    check_ends_are_named(header, body[0], bands, source)
    check_last_row(body[-1], source)
    columns = _columns(header, body, bands)
    marks = _decimal_marks(header, body, bands, columns)
    lines = np.array([row.line for row in body], dtype=np.int64)
    axis = Axis(np.sort(bands.axis.values), bands.axis.unit)
    table = Table(_spectra(header, body, bands, marks, source), axis, columns, source, lines=lines, decimal_marks=marks)
    check_first_row(table, header, bands)
    return table


def _choose_sheet(sheets: dict[str, list[Row]], name: str) -> tuple[str, list[Row]]:
    if len(sheets) == 1:
        return sheets.popitem()
    spectral, refusals = [], []
    for source, rows in sheets.items():
        try:
            _locate(rows, source)
            spectral.append(source)
        except InputError as error:
            refusals.append(str(error))
            # Damaged spectra still count, or another sheet would silently take their place.
            place = find_header(rows)
            if place is not None and len(find_runs(rows[place].cells())[0][1]) >= 2 * LONG_RUN:
                spectral.append(source)
    if len(spectral) > 1:
        raise InputError(f"several sheets hold spectra: name one as {' or '.join(map(repr, spectral))}")
    if not spectral:
        raise InputError("; ".join(refusals) or f"{name} is empty: {HEADER_REMEDY}")
    return spectral[0], sheets[spectral[0]]


def _locate(rows: list[Row], source: str) -> tuple[Row, list[Row], Bands]:
    """The header, the samples, and where the bands stand."""
    place = find_header(rows)
    if place is None:
        raise InputError(
            f"{source} {'has no header with three or more bands' if rows else 'is empty'}: {HEADER_REMEDY}"
        )
    header = rows[place]
    body = [row for row in rows[place + 1 :] if row.text != header.text]  # joined exports repeat the header
    check_samples_are_rows(header, body, source)
    try:
        bands = find_bands(header.cells())
    except InputError as error:
        raise InputError(f"{source}, line {header.line}: {error}") from None
    if not body:
        raise InputError(f"{source} has no rows below the header on line {header.line}: {HEADER_REMEDY}")
    return header, body, bands


def _columns(header: Row, body: list[Row], bands: Bands) -> dict[str, list[str]]:
    """The columns beside the spectrum, less those with neither a name nor a value."""
    names = header.cells()
    columns: list[list[str]] = [[] for _ in range(len(names) - len(bands.axis))]
    for row in body:
        cells = row.text.split(JOINT, bands.start)[:-1]
        if bands.stop < len(names):
            cells += row.text.rsplit(JOINT, row.text.count(JOINT) + 1 - bands.stop)[1:] + [""] * (
                len(names) - bands.stop
            )
        for column, cell in zip(columns, cells, strict=False):
            column.append(cell)
    del names[bands.start : bands.stop]
    kept = [(name, cells) for name, cells in zip(names, columns, strict=True) if name.strip() or "".join(cells).strip()]
    return dict(zip(unique_names(name for name, _ in kept), (cells for _, cells in kept), strict=True))


def _decimal_marks(header: Row, body: list[Row], bands: Bands, columns: dict[str, list[str]]) -> str:
    """The spectra's own evidence comes first. Without any, the rest of the table speaks."""
    rows = body[:: len(body) // _EVIDENCE_ROWS + 1]
    sample = [cell for row in rows for cell in row.cells()[bands.start : bands.stop]]
    others = chain(header.cells(), *(islice(cells, 1000) for cells in columns.values()))
    return decimal_marks(sample) or ("," if points_may_group(sample) else decimal_marks(others))


def _spectra(header: Row, body: list[Row], bands: Bands, marks: str, source: str) -> NDArray[np.float64]:
    """NumPy parses a row of plain numbers. Only a row with anything else in it is read cell by cell."""
    spectra = np.empty((len(body), len(bands.axis)))
    in_file_order = spectra if bands.axis.values[0] < bands.axis.values[-1] else spectra[:, ::-1]
    for spectrum, row in zip(in_file_order, body, strict=True):
        text = row.text.split(JOINT, bands.start)[-1].rsplit(JOINT, row.text.count(JOINT) + 1 - bands.stop)[0]
        if marks != "," or "." not in text:
            with suppress(ValueError):
                plain = text.replace(",", ".") if marks == "," else text
                spectrum[:] = np.loadtxt([_fill_gaps(plain)], delimiter=JOINT, comments=None)
                if not np.isinf(spectrum).any():
                    continue
        for band, cell in enumerate(row.cells()[bands.start : bands.stop]):
            try:
                spectrum[band] = parse_number(cell, marks)
            except ValueError as error:
                name = header.cells()[bands.start + band]
                raise InputError(f"{source}, line {row.line}, band {name!r}: {cell[:40]!r} {error}") from None
    return spectra


def _fill_gaps(text: str) -> str:
    """Spells empty cells as NumPy reads them, so that a dead band does not slow every row."""
    gap, filled = JOINT + JOINT, f"{JOINT}nan{JOINT}"
    return f"{JOINT}{text}{JOINT}".replace(gap, filled).replace(gap, filled)[1:-1]
