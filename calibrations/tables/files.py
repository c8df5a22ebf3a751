"""Text files and workbooks as rows of cells."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError

MAX_FILE_BYTES = 1 << 30
MAX_ROWS = 1_000_000
MAX_COLUMNS = 40_000
MAX_CELLS = 100_000_000
MAX_SHEET_CELLS = 30_000_000
# A row's cells stay joined by this character, so that NumPy parses the spectra without a Python string for each value.
JOINT = "\x1f"

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"]
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_FILLED = re.compile(r"\S")  # JOINT counts as a space


class Row(NamedTuple):
    line: int
    text: str

    def cells(self) -> list[str]:
        return self.text.split(JOINT)


def read_sheets(path: str | Path) -> dict[str, list[Row]]:
    """The rows that are not empty, by the name that messages give to the file or to each sheet."""
    file, sheet = Path(path), None
    try:
        if not file.exists() and (named := re.fullmatch(r"(.+?\.(?:xls[xmb]?|ods))#(.+)", str(path), re.IGNORECASE)):
            file, sheet = Path(named[1]), named[2]
        with file.open("rb") as stream:
            # A pipe has no size, so the read is bounded too.
            too_large = (
                file.stat().st_size > MAX_FILE_BYTES or len(raw := stream.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES
            )
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}. Check the path and its permissions") from None
    if too_large:
        raise InputError(f"{file.name} is larger than {MAX_FILE_BYTES:,} bytes: split it into several tables")
    if raw.startswith(_WORKBOOK_SIGNATURES):
        return _workbook_sheets(raw, file.name, sheet)
    try:
        return {file.name: _within_limits(_text_rows(raw, file.name), file.name)}
    except UnicodeError as error:
        raise InputError(f"cannot read {file.name} as text ({error}): save it as CSV in UTF-8") from None


def _within_limits(rows: Iterable[Row], source: str) -> list[Row]:
    kept, cells = [], 0
    for row in rows:
        width = row.text.count(JOINT) + 1
        cells += width
        if row.line > MAX_ROWS or width > MAX_COLUMNS or cells > MAX_CELLS:
            raise InputError(
                f"{source}, line {row.line}: a table may have {MAX_ROWS:,} lines, {MAX_COLUMNS:,} columns "
                f"and {MAX_CELLS:,} cells: split it into several tables"
            )
        if _FILLED.search(row.text):
            kept.append(row)
    return kept


def _text_rows(raw: bytes, source: str) -> Iterator[Row]:
    import chardet

    encoding = chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    if encoding is None:
        raise InputError(f"{source} is neither text nor a workbook: save it as CSV in UTF-8, or as xlsx")
    stream = io.TextIOWrapper(io.BytesIO(raw), encoding)
    head = [line.removeprefix("\ufeff") for line in islice(stream, 200)]
    declared = _SEP_LINE.fullmatch(head[0]) if head else None
    separator = declared[1] if declared else _separator(head)
    lines = enumerate(chain(head, stream), start=1)
    for number, line in lines:
        if JOINT in line or "\0" in line:
            raise InputError(f"{source}, line {number} holds control characters: save the table again as CSV")
        if '"' not in line:
            yield Row(number, line.rstrip("\n").replace(separator, JOINT))
            continue
        record = chain([line], (more for _, more in lines))  # a quoted cell may run over several lines
        try:
            cells = next(csv.reader(record, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise InputError(f"{source}, line {number}: a quote is out of place ({error}): mend or remove it") from None
        yield Row(number, JOINT.join(cells))


def _separator(head: list[str]) -> str:
    # Decimal commas are about as many as the separators between them, so a comma counts for less.
    weights = {",": 0.6, ";": 1.0, "\t": 1.0, "|": 1.0}
    return max(weights, key=lambda mark: weights[mark] * sum(line.count(mark) for line in head))


def _workbook_sheets(raw: bytes, name: str, wanted: str | None) -> dict[str, list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    too_large = InputError(
        f"{name} is too large a workbook ({MAX_SHEET_CELLS:,} cells, {MAX_FILE_BYTES:,} bytes unpacked): save as CSV"
    )
    sheets, cells = {}, 0
    try:
        if (
            raw.startswith(b"PK")
            and sum(f.file_size for f in zipfile.ZipFile(io.BytesIO(raw)).filelist) > MAX_FILE_BYTES
        ):
            raise too_large
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        titles = [title for title in book.sheet_names if wanted is None or title.casefold() == wanted.casefold()]
        if not titles:
            raise InputError(f"{name} has no sheet {wanted!r}: choose from {', '.join(map(repr, book.sheet_names))}")
        for title in titles:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            if sheet.end is None:
                continue
            cells += (sheet.end[0] + 1) * (sheet.end[1] + 1)
            if cells > MAX_SHEET_CELLS:
                raise too_large
            source = name if len(book.sheet_names) == 1 else f"{name}#{title}"
            rows = (Row(line, JOINT.join(map(_cell_text, row))) for line, row in enumerate(sheet.iter_rows(), start=1))
            sheets[source] = _within_limits(rows, source)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"cannot read {name} as a workbook ({error}): save it as CSV, or again without a password"
        ) from None
    return sheets


def _cell_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).replace(JOINT, " ")
