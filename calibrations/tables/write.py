"""Results as CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from ..axis import Axis
from .bands import LOWEST_WAVELENGTH

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r" *[+-](?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)? *")
_BLOCK_ROWS = 4096


def write_csv(columns: Mapping[str, Sequence[Any] | NDArray[Any]], file: TextIO) -> None:
    """NaN and None are empty cells. Text that would run as a formula gets a leading apostrophe."""
    lengths = {len(cells) for cells in columns.values()}
    if len(lengths) > 1:
        raise ValueError(f"columns differ in length: {sorted(lengths)}")
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_text, columns))
    for start in range(0, max(lengths, default=0), _BLOCK_ROWS):
        writer.writerows(zip(*(_texts(cells[start : start + _BLOCK_ROWS]) for cells in columns.values()), strict=True))


def band_names(axis: Axis) -> list[str]:
    """Column names that `read_table` reads back as this axis."""
    if axis.unit == "index":
        return [f"band_{value:.0f}" for value in axis.values]
    unit = "" if axis.unit == "nm" and axis.values.min() >= LOWEST_WAVELENGTH else f" {axis.unit}"
    return [f"{value!r}{unit}" for value in axis.values.tolist()]


def _texts(cells: Any) -> list[str]:
    values = np.asarray(cells) if hasattr(cells, "dtype") else cells
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "fiu":
        return [_text(cell) for cell in values]
    # Python's floats print fastest, but would give a float32 digits that it does not have.
    texts = map(str, values.tolist() if values.itemsize == 8 else values)
    return ["" if text == "nan" else text for text in texts]


def _text(cell: object) -> str:
    if cell is None or (isinstance(cell, float | np.floating) and cell != cell):
        return ""
    text = str(cell)
    if _FORMULA.match(text) and not isinstance(cell, float | np.floating) and not _SIGNED_NUMBER.fullmatch(text):
        text = "'" + text
    # Before Python 3.13 the csv module leaves a lone carriage return unquoted, and it would start a new row.
    return text.replace("\r\n", "\n").replace("\r", "\n")
