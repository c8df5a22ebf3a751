"""Which cells of a header name the bands, and the axis that they spell."""

import re
import unicodedata
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from ..axis import MIN_BANDS, Axis, Unit
from ..errors import InputError

LOWEST_WAVELENGTH = 150  # in nm or cm-1; a smaller number counts bands, or is a measured value
LONG_RUN = 8  # fewer numbered columns than this, such as rep1 to rep3, may well be descriptive
HEADER_REMEDY = "give a row a sample, under a header that names each band, such as 950, 952, 954"

_NAME = re.compile(r"(\D*?)(\d+(?:[.,]\d+)?(?:e\+?\d\d?)?)(\D*|[\W_]*(?:cm[\W_]*1|1/cm)\W*)")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_THOUSANDS_GAP = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_PUNCTUATION = re.compile(r"[\W_]+")
_UNITS = {"": "", "nm": "nm", "纳米": "nm", "μm": "um", "um": "um", "micron": "um", "微米": "um"}
_UNITS |= dict.fromkeys(["cm1", "1cm", "wn", "wavenumber", "波数"], "cm-1")
_BAND_WORD = re.compile(
    r"|[xvbwfar]|bands?|ch(?:an|annel)?|px|pix(?:el)?|wl|wave(?:length)?|lambda|λ|nir|spec|spectr(?:a|um)|spc"
    r"|var(?:iable)?|feat(?:ure)?|col(?:umn)?|abs(?:orbance)?|refl?(?:ectance)?|波段|波长|通道|光谱"
)


class Name(NamedTuple):
    prefix: str
    unit: str
    value: float


class Bands(NamedTuple):
    start: int
    stop: int
    axis: Axis  # in the file's order


def parse_name(cell: str) -> Name | None:
    """A number with a prefix, a unit, both or neither."""
    parts = _NAME.fullmatch(_THOUSANDS_GAP.sub("", unicodedata.normalize("NFKC", cell[:80]).strip().lower()))
    if not parts:
        return None
    prefix, suffix = _PUNCTUATION.sub("", parts[1]), _PUNCTUATION.sub("", parts[3])
    if suffix not in _UNITS:
        return None
    lead = next((word for word in _PUNCTUATION.split(parts[1])[::-1] if word and word in _UNITS), "")
    return Name(prefix, _UNITS[suffix or lead], float(parts[2].replace(",", ".")))


def find_runs(cells: list[str]) -> list[tuple[int, list[Name]]]:
    """Each run of neighbours that could be bands and are spelled alike, with its first column. The longest is first."""
    names = [parse_name(cell) for cell in cells]
    runs, start = [], 0
    for _, group in groupby(names, key=lambda name: name and (name.prefix, name.unit.replace("nm", ""))):
        members = list(group)
        run = [name for name in members if name]
        if run and (run[0].unit or _BAND_WORD.fullmatch(run[0].prefix) or _is_long_sweep(run)):
            runs.append((start, run))
        start += len(members)
    return sorted(runs, key=lambda found: -len(found[1]))


def find_bands(cells: list[str]) -> Bands:
    """The one spectrum in a header that has a run. An InputError names the cause but not the file."""
    (start, run), *others = find_runs(cells)
    for first, other in others:
        alike = other[0].prefix == run[0].prefix and (other[0].value >= LOWEST_WAVELENGTH or run[0].prefix)
        rival = len(other) >= LONG_RUN or (len(other) >= MIN_BANDS and other[0].value >= LOWEST_WAVELENGTH)
        if (alike or rival) and not all(map(_is_year, other)):
            raise InputError(
                f"bands stand in two separate blocks, from {cells[start]!r} and from {cells[first]!r}: keep one "
                "spectrum in adjacent columns that are spelled alike, and rename or remove the others. "
                f"If this is no header, {HEADER_REMEDY}"
            )
    leading = _stray_years(run)
    start, run = start + leading, run[leading:]
    run = run[: len(run) - _stray_years(run[::-1])]
    bands = Bands(start, start + len(run), _axis(run, cells[start:]))
    _check_ends(cells, bands, run)
    return bands


def _check_ends(cells: list[str], bands: Bands, run: list[Name]) -> None:
    """A misspelled first or last band would pass for a descriptive column, and shorten the spectrum."""
    for column, end, inner in ((bands.start - 1, run[0], run[1]), (bands.stop, run[-1], run[-2])):
        number = _NUMBER.search(cells[column]) if 0 <= column < len(cells) else None
        if number and end.value >= LOWEST_WAVELENGTH:
            steps = (float(number[0].replace(",", ".")) - end.value) / (end.value - inner.value)
            if 0.8 < steps < 1.2:
                raise InputError(f"{cells[column]!r} seems to be a band: spell it like the others, or rename it")


def _is_long_sweep(run: list[Name]) -> bool:
    return len(run) >= LONG_RUN and run[0].value >= LOWEST_WAVELENGTH and not all(map(_is_year, run))


def _is_year(name: Name) -> bool:
    return not name.unit and name.value.is_integer() and 1990 <= name.value <= 2040


def _stray_years(run: list[Name]) -> int:
    """How many columns at the start of a run are named for a year, and lie far off the spectrum's grid."""
    count = next((place for place, name in enumerate(run) if not _is_year(name)), 0)
    if not count or len(run) - count < MIN_BANDS:
        return 0
    jump, *steps = (b.value - a.value for a, b in pairwise(run[count - 1 : count + LONG_RUN]))
    usual = float(np.median(steps))
    return count if jump * usual < 0 or abs(jump) > 5 * abs(usual) else 0


def _axis(run: list[Name], cells: list[str]) -> Axis:
    values = np.array([name.value for name in run])
    stated = max(name.unit for name in run)
    steps = np.diff(values)
    counted = (values % 1 == 0).all() and (run[0].prefix or (values.min() <= 1 and (abs(steps) == 1).all()))
    unit: Unit = "cm-1" if stated == "cm-1" else "nm"
    if not stated and values.min() < LOWEST_WAVELENGTH:
        if not counted:
            raise InputError(
                f"{cells[0]!r} to {cells[len(run) - 1]!r} are neither wavelengths in nm nor band numbers from 0 or 1: "
                f"{HEADER_REMEDY}. Put no point or comma between thousands, and name any other unit, "
                "as in '0.95 µm' or 'band_10'"
            )
        unit = "index"
    direction = np.sign(steps).sum() or steps[0]
    if (wrong := np.flatnonzero(steps * direction <= 0)).size:
        after = wrong[0] + 1
        cause = "is repeated" if values[after] in values[:after] else f"is out of order after {cells[after - 1]!r}"
        raise InputError(
            f"the band {cells[after]!r} {cause}: keep one spectrum, with each band once and in order. "
            f"If this is no header, {HEADER_REMEDY}"
        )
    return Axis(np.round(values * 1000, 9) if stated == "um" else values, unit)
