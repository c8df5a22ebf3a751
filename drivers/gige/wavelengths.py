"""A camera's wavelength file: one wavelength for each row of its frame."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..envi.header import MAX_HEADER_BYTES, read_header
from ..errors import SetupError


def read_wavelengths_nm(path: Path) -> NDArray[np.float64]:
    """An ENVI header, or text with a row a band, whose first column that starts at 100 or more is in nm."""
    try:
        values = read_header(path).wavelengths_nm if path.suffix.lower() == ".hdr" else _column(path)
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None
    if values is None or len(values) < 3:
        raise SetupError(f"{path} lists no wavelengths: write one in nm on each line, as ASCII or UTF-8 text")
    if (
        not ((np.diff(values) > 0).all() or (np.diff(values) < 0).all())
        or not 100 <= values.min() <= values.max() < 1e6
    ):
        raise SetupError(f"{path}: wavelengths must be in nm, and rise or fall throughout")
    return values


def _column(path: Path) -> NDArray[np.float64] | None:
    if path.stat().st_size > MAX_HEADER_BYTES:
        raise SetupError(f"{path}: over {MAX_HEADER_BYTES:,} bytes is too large for a wavelength file")
    rows: list[list[float]] = []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        line = line.partition("#")[0].replace('"', "").strip(" \t;,")
        if line and "." not in line and "," in line and line[0].isdigit():
            raise SetupError(
                f"{path}, line {number}: {line[:40]} may have a decimal comma. Write decimals with a point"
            )
        try:
            rows += [[float(word) for word in re.split(r"[\s,;]+", line)]] if line else []
        except ValueError:
            if rows or re.match(r"[\d.]+([\s,;]|$)", line):  # a title stands above the numbers, and starts with none
                raise SetupError(f"{path}, line {number}: {line[:40]} is not a row of numbers") from None
    if len({len(row) for row in rows}) > 1:
        raise SetupError(f"{path}: its rows have different numbers of columns")
    columns = np.array(rows, np.float64) if len(rows) == 1 else np.array(rows, np.float64).T
    return next((column for column in columns if column[0] >= 100), None)
