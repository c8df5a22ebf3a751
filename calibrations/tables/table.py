"""Spectra beside their descriptive and lab columns."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..axis import Axis
from ..errors import InputError
from .cells import decimal_marks, is_missing, parse_number

_COPY_NUMBER = re.compile(r" \(\d+\)$")


@dataclass(frozen=True, eq=False)
class Table:
    """A row a spectrum. From Python: `Table(spectra, Axis(nm), {"brix": y})`."""

    spectra: NDArray[np.float64]  # (rows, bands)
    axis: Axis
    columns: Mapping[str, Sequence[Any] | NDArray[Any]] = field(default_factory=dict)
    source: str = "the table"
    lines: NDArray[np.int64] | None = field(default=None, kw_only=True, repr=False)  # each row's line in the file
    decimal_marks: str = field(default="", kw_only=True, repr=False)  # those of the spectra, to settle "1,234"

    def __post_init__(self) -> None:
        if not isinstance(self.axis, Axis):
            raise InputError(f"{self.source}: the axis must be an Axis, such as Axis(wavelengths_nm)")
        try:
            spectra = np.ascontiguousarray(self.spectra, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.source}: spectra must be numbers, in rows of one length ({error})") from None
        if spectra.ndim != 2 or spectra.shape[1] != len(self.axis):
            raise InputError(
                f"{self.source}: spectra have the shape {spectra.shape}, and the axis calls for "
                f"(rows, {len(self.axis)}): give a row a spectrum and a column a band"
            )
        columns: dict[str, Any] = {}
        names = unique_names(str(name) for name in self.columns)
        for name, (_, values) in zip(names, self.columns.items(), strict=True):
            # As an array, a pandas Series is indexed by position and no longer by its labels.
            column = values if isinstance(values, list | tuple) else np.asarray(values)
            if getattr(column, "ndim", 1) != 1 or len(column) != len(spectra):
                raise InputError(
                    f"{self.source}: column {name!r} has the shape {np.shape(column)}: "
                    f"give one value for each of the {len(spectra):,} spectra"
                )
            columns[name] = column
        object.__setattr__(self, "spectra", spectra)
        object.__setattr__(self, "columns", columns)

    def __len__(self) -> int:
        return len(self.spectra)

    def find(self, name: str) -> str:
        """The column's real name: exact, else ignoring case and outer spaces."""
        if name in self.columns:
            return name
        wanted = normalize("NFC", name).strip().casefold()
        matches = [real for real in self.columns if real.casefold() == wanted] or [
            real for real in self.columns if _COPY_NUMBER.sub("", real).casefold() == wanted
        ]
        if len(matches) > 1:
            choices = " or ".join(map(repr, matches))
            raise InputError(f"{self.source}: {len(matches)} columns are called {name!r}: name one as {choices}")
        if matches and matches[0].casefold() == wanted:
            return matches[0]
        known = f"choose from {', '.join(map(repr, self.columns))}" if self.columns else "it holds only spectra"
        raise InputError(f"{self.source} has no column {name!r}: {known}")

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column of lab values, with NaN where one is missing."""
        name = self.find(name)
        cells = self.columns[name]
        marks = decimal_marks(cell for cell in cells if isinstance(cell, str)) or self.decimal_marks
        values = np.empty(len(self))
        for row, cell in enumerate(cells):
            try:
                is_number = isinstance(cell, numbers.Real) and not math.isinf(cell)
                values[row] = cell if is_number else parse_number(str(cell), marks)
            except ValueError as error:
                raise InputError(f"{self.place(row)}, column {name!r}: {str(cell)[:40]!r} {error}") from None
        return values

    def labels(self, name: str) -> NDArray[np.str_]:
        """A column of groups or classes as text, with "" where one is missing."""
        texts = ("" if cell is None else normalize("NFC", str(cell)).strip() for cell in self.columns[self.find(name)])
        # A defect of "none" or a test result of "-" is a class like any other.
        return np.array(["" if is_missing(t) and t.lower() not in ("none", "-", "--") else t for t in texts], np.str_)

    def take(self, rows: ArrayLike) -> "Table":
        """The rows given by indices or by a mask."""
        wanted = np.atleast_1d(rows)
        picked = np.arange(len(self))[wanted if wanted.size else []]
        columns: dict[str, Any] = {
            name: cells[picked] if isinstance(cells, np.ndarray) else [cells[row] for row in picked.tolist()]
            for name, cells in self.columns.items()
        }
        lines = None if self.lines is None else self.lines[picked]
        return replace(self, spectra=self.spectra[picked], columns=columns, lines=lines)

    def place(self, row: int) -> str:
        """Where a row came from, for messages."""
        return f"{self.source}, row {row + 1}" if self.lines is None else f"{self.source}, line {self.lines[row]}"


def unique_names(names: Iterable[str]) -> list[str]:
    """Blank names become "unnamed". Each copy of a repeated name is numbered, so that none is chosen by accident."""
    stems = [normalize("NFC", name).strip() or "unnamed" for name in names]
    places: dict[str, list[int]] = {}
    for position, stem in enumerate(stems):
        places.setdefault(stem, []).append(position)
    for stem, positions in places.items():
        if len(positions) > 1:
            free = (name for n in range(1, 2 * len(stems)) if (name := f"{stem} ({n})") not in places)
            for position in positions:
                stems[position] = next(free)
    return stems
