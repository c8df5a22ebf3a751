"""Finds the header among a sheet's rows, and refuses layouts that would be misread."""

import re
from collections import Counter
from statistics import median

import numpy as np
from numpy.typing import NDArray

from ..axis import MIN_BANDS
from ..errors import InputError
from .bands import HEADER_REMEDY, LONG_RUN, LOWEST_WAVELENGTH, Bands, find_runs
from .cells import decimal_marks, is_missing
from .files import JOINT, Row
from .table import Table

MAX_TITLE_ROWS = 100
_HIGHEST_WAVELENGTH = 30_000  # rising numbers above this are ids or times
_ERROR_CELL = re.compile(r"#.+[!?]|-?inf(?:inity)?", re.I)
_SUMMARY_TITLE = re.compile(r"\s*(?:(?:grand )?totals?|sum|mean|average|std|stdev|合计|总计|平均值?)\s*:?\s*", re.I)
_AXIS_TITLE = re.compile(r"\W*(?:wave ?(?:length|number)s?|wl|lambda|λ|nm|cm-1|bands?|波长|波数|波段)(?![a-z]).*", re.I)


def find_header(rows: list[Row]) -> int | None:
    """The first row that has a run of numbered cells and is not much narrower than the rows below it."""
    widths = [row.text.rstrip().count(JOINT) + 1 for row in rows[: 2 * MAX_TITLE_ROWS]]
    for place, row in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        if 2 * widths[place] > median(widths[place:]):
            runs = find_runs(row.cells())
            if runs and len(runs[0][1]) >= MIN_BANDS:
                return place
    return None


def check_widths(header: Row, body: list[Row], bands: Bands, source: str) -> None:
    """A lost or extra separator shifts every later value, so only separators that trail harmlessly may differ."""
    full, named = header.text.count(JOINT) + 1, header.text.rstrip().count(JOINT) + 1
    widths = [row.text.count(JOINT) + 1 for row in body]
    usual = Counter([full, *widths, *widths]).most_common(1)[0][0]
    for row, width in zip(body, widths, strict=True):
        if width == usual == full:
            continue
        filled = row.text.rstrip().count(JOINT) + 1
        if not (filled <= named <= width == usual or filled == named == bands.stop):
            remedy = "complete or remove the row" if width < full else "quote any cell that holds the separator"
            raise InputError(
                f"{source}, line {row.line} has {width} cells, and the header on line {header.line} has {full}: "
                f"{remedy}, and name every column"
            )


def check_samples_are_rows(header: Row, body: list[Row], source: str) -> None:
    """Refuses a first column that reads as an axis. Rising sample numbers alone are no sign of one."""
    title, *cells = (row.text.partition(JOINT)[0] for row in [header, *body[:2000]])
    runs = find_runs(cells)
    if not runs:
        return
    start, run = runs[0]
    values = np.array([name.value for name in run])
    if len(run) < MIN_BANDS or start + len(run) < len(cells) or not _is_monotonic(values):
        return
    sweep = (
        len(run) >= LONG_RUN
        and LOWEST_WAVELENGTH <= values.min() < _HIGHEST_WAVELENGTH
        and (abs(np.diff(values)) != 1).all()
    )
    unlike_ids = start > 0 or not title.strip() or (values % 1).any() or np.ptp(np.diff(values)) == 0
    in_header = find_runs(header.cells())[0][1]
    counted_header = abs(in_header[-1].value - in_header[0].value) == len(in_header) - 1
    if (
        _AXIS_TITLE.fullmatch(title)
        or run[0].unit
        or (sweep and unlike_ids and counted_header and not in_header[0].prefix)
    ):
        raise InputError(
            f"{source}, line {body[start].line}: the first column holds bands, so the samples seem to stand in "
            f"columns: transpose the table, or rename that column if it describes the samples"
        )


def check_first_row(table: Table, header: Row, bands: Bands) -> None:
    """Refuses a spectrum in the header's place, and wavelengths in the place of the first spectrum."""
    first = table.spectra[0]
    if not _is_monotonic(first):
        return
    if table.axis.unit != "index":
        if np.allclose(first, table.axis.values, rtol=0.25) and header.cells()[bands.start].strip()[:1].isdigit():
            raise InputError(f"{table.source}, line {header.line} is much like the row below it: {HEADER_REMEDY}")
    elif first.min() >= LOWEST_WAVELENGTH and len(table) > 1:
        second = table.spectra[1]
        if second.max() < first.min() / 10 or (len(first) >= LONG_RUN and not _is_monotonic(second)):
            raise InputError(f"{table.place(0)} seems to be a second header, of wavelengths: keep only one header row")


def check_ends_are_named(header: Row, row: Row, bands: Bands, source: str) -> None:
    """Decimals without a name beside the spectrum may be a band that lost its own."""
    for column, (name, cell) in enumerate(zip(header.cells(), row.cells(), strict=False)):
        nameless = column in (bands.start - 1, bands.stop) and (is_missing(name) or _ERROR_CELL.fullmatch(name))
        if nameless and decimal_marks([cell]):
            raise InputError(f"{source}, line {header.line}: column {column + 1} may be a band: give it a name")


def check_last_row(row: Row, source: str) -> None:
    """A spreadsheet's total or mean would pass for one more sample."""
    title = row.text.lstrip().partition(JOINT)[0]
    if _SUMMARY_TITLE.fullmatch(title):
        raise InputError(f"{source}, line {row.line}: {title!r} seems to sum up the rows above: remove or rename it")


def _is_monotonic(values: NDArray[np.float64]) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())
