"""Reads a lab's table: a row a sample, with its number and its values."""

import re
from collections.abc import Collection, Container, Iterator
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

from sortline.calibrations.errors import InputError
from sortline.calibrations.tables.cells import decimal_marks, is_missing, parse_number
from sortline.calibrations.tables.files import Row, read_sheets
from sortline.calibrations.tables.layout import MAX_TITLE_ROWS

DESCRIBING = ("time", "lot", "lane", "item", "sensor")  # the ledger's own columns in `sortline lab list`
MAX_COLUMNS, MAX_TEXT = 200, 200
_NUMBERS_TITLE = re.compile(r"samples?(?:[ _-]*(?:no|nr|number|id|#))?\.?", re.IGNORECASE)
_SAMPLE_NUMBER = re.compile(r"['#]?\s*(\d{1,9})(?:[.,]0{1,2})?")
Value = tuple[int, str, str]  # a sample's number, a column's name, and the value as plain text


def read_sheet(
    path: Path, number_column: str | None, numbers: Collection[int], quantities: Container[str] = ()
) -> list[Value]:
    source, header, place, body = _locate(path, number_column)
    names = [_clean(cell) for cell in header.cells()]
    if len(names) > MAX_COLUMNS and any(names[MAX_COLUMNS:]):
        raise InputError(f"{source}, line {header.line}: over {MAX_COLUMNS} columns. Give the lab's values alone")
    rows: dict[int, tuple[int, list[str]]] = {}
    for row in body:
        cells, at = [_clean(cell) for cell in row.cells()], f"{source}, line {row.line}"
        cells += [""] * (len(names) - len(cells))
        if any(cells[len(names) :]):
            raise InputError(f"{at} has more cells than the header: quote any cell that holds the separator")
        if not (found := _SAMPLE_NUMBER.fullmatch(cells[place])):
            raise InputError(f"{at}: {cells[place][:40]!r} is not a sample's number: mend or remove the row")
        if (number := int(found[1])) not in numbers:
            raise InputError(f"{at}: there is no sample {number}. The samples are 1 to {max(numbers)}")
        if number in rows:
            raise InputError(f"{at}: sample {number} is on line {rows[number][0]} too: give one row, with their mean")
        rows[number] = row.line, cells
    values, seen = list[Value](), set[str]()
    marks = decimal_marks(cell for _, cells in rows.values() for cell in cells)
    for column, name in enumerate(names):
        filled = {n: (line, cells[column]) for n, (line, cells) in rows.items() if cells[column]}
        if filled and column != place and name.casefold() not in (*DESCRIBING, "sample"):
            if not name or name.casefold() in seen or len(name) > MAX_TEXT:
                raise InputError(f"{source}, line {header.line}: give column {column + 1} a short name of its own")
            seen.add(name.casefold())
            values += _column(source, name, filled, marks, name.casefold() in quantities)
    if not values:
        raise InputError(f"{source} has no lab values: add a named column of them beside {names[place]!r}")
    return values


def _locate(path: Path, number_column: str | None) -> tuple[str, Row, int, list[Row]]:
    """The sheet, its header, the column of numbers, and the rows below."""
    title = re.compile(re.escape(_clean(number_column)), re.IGNORECASE) if number_column else _NUMBERS_TITLE
    found = []
    for source, rows in read_sheets(path).items():
        headers = [
            (at, places)
            for at, row in enumerate(rows[:MAX_TITLE_ROWS])
            if (places := [place for place, cell in enumerate(row.cells()) if title.fullmatch(_clean(cell))])
        ]
        if headers:
            at, places = headers[-1] if rows[headers[-1][0]].text != rows[headers[0][0]].text else headers[0]
            above = (row.cells()[headers[0][1][0] :][:1] for row in rows[headers[0][0] + 1 : at])
            if any(_SAMPLE_NUMBER.fullmatch(_clean(cell)) for cells in above for cell in cells):
                raise InputError(f"{source}, line {rows[at].line}: a second table starts here. Give each its own file")
            if len(places) > 1:
                raise InputError(f"{source}, line {rows[at].line}: which column has the numbers? Name it with --number")
            found.append((source, rows[at], places[0], [row for row in rows[at + 1 :] if row.text != rows[at].text]))
    if len(found) > 1:
        raise InputError(f"several sheets hold samples: name one as {' or '.join(repr(each[0]) for each in found)}")
    if not found:
        raise InputError(
            f"{path.name} has no column {number_column or 'sample'!r}: "
            "name the column of the samples' numbers so, or give its name with --number"
        )
    return found[0]


def _column(
    source: str, name: str, filled: dict[int, tuple[int, str]], marks: str, was_quantity: bool
) -> Iterator[Value]:
    """Where most cells are numbers, or were before, all must be. Any other column is text, such as a class."""
    known = [text for _, text in filled.values() if not is_missing(text)]
    marks = decimal_marks(known) or marks
    is_quantity = was_quantity or 2 * sum(map(is_number, known)) >= len(known)
    for number, (line, text) in filled.items():
        if is_quantity:
            try:
                if (value := parse_number(text, marks)) == value:
                    yield number, name, repr(value).removesuffix(".0")
            except ValueError as error:
                raise InputError(f"{source}, line {line}, column {name!r}: {text[:40]!r} {error}") from None
        elif len(text) > MAX_TEXT:
            raise InputError(f"{source}, line {line}, column {name!r}: over {MAX_TEXT} characters: shorten it")
        else:
            yield number, name, text


def is_number(text: str) -> bool:
    for marks in ".,":
        with suppress(ValueError):
            parse_number(text, marks)
            return True
    return False


def _clean(cell: str) -> str:
    return normalize("NFC", cell).strip()
