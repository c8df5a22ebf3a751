"""The fields of an ENVI header, checked."""

import re
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spectral.io import envi

from ..errors import SetupError

MAX_HEADER_BYTES = 2 << 20
MAX_LINE_VALUES = 1 << 25  # bands x pixels; a large camera has 2 million
SIZES = {"lines": (1, 10**9), "bands": (3, 32_768), "samples": (1, 16_384)}
NM_PER_UNIT = {"nm": 1, "nanomet": 1, "um": 1e3, "µm": 1e3, "μm": 1e3, "micro": 1e3, "mm": 1e6, "millimet": 1e6}
WAVENUMBERS = ("wavenumber", "cm-1", "1/cm", "cm^-1")


@dataclass(frozen=True, eq=False)
class Header:
    path: Path
    lines: int
    bands: int
    pixels: int
    dtype: np.dtype[Any]  # as stored
    interleave: str
    offset_bytes: int
    wavelengths_nm: NDArray[np.float64] | None
    full_scale: float | None  # of the camera's converter, if stated
    says_reflectance: bool


def read_header(path: Path) -> Header:
    fields = _fields(path)
    try:
        lines, bands, pixels = (_whole(fields, name, *limits) for name, limits in SIZES.items())
        if bands * pixels > MAX_LINE_VALUES:
            raise ValueError(f"a line of {bands:,} x {pixels:,} values is over the limit of {MAX_LINE_VALUES:,}")
        interleave = fields.get("interleave", "").lower()
        if interleave not in ("bil", "bip", "bsq"):
            raise ValueError(f"`interleave` must be bil, bip or bsq, and is {interleave or 'missing'}")
        if any(set(fields.get(f"{kind}frameoffsets", "")) - set("0 ") for kind in ("major", "minor")):
            raise ValueError("frame offsets are not supported: export the cube without them")
        offset_bytes = _whole(fields, "header offset", 0, 2**62, default=0)
        # Spectronon states this factor for raw cubes too, as the converter's full scale.
        scaled = re.fullmatch(r"10{2,}(\.0*)?", fields.get("reflectancescalefactor", "")) is not None
        dtype, wavelengths_nm = _dtype(fields), _wavelengths_nm(fields, bands)
        return Header(
            path, lines, bands, pixels, dtype, interleave, offset_bytes, wavelengths_nm, _full_scale(fields), scaled
        )
    except ValueError as error:
        raise SetupError(f"{path}: {error}") from None


def _fields(path: Path) -> dict[str, str]:
    """Keys in lower case without spaces, and lists joined by spaces, because makers differ in both."""
    if path.stat().st_size > MAX_HEADER_BYTES:
        raise SetupError(f"{path}: over {MAX_HEADER_BYTES:,} bytes is too large for an ENVI header")
    # Spectral Python reads only files, and only in the locale's encoding.
    with tempfile.NamedTemporaryFile("w", errors="replace") as copy, warnings.catch_warnings(action="ignore"):
        copy.write(path.read_text("utf-8-sig", errors="replace").lstrip())
        copy.flush()
        try:
            found = envi.read_envi_header(copy.name)
        except envi.FileNotAnEnviHeader:
            raise SetupError(f"{path}: an ENVI header is ASCII or UTF-8 text whose first line is ENVI") from None
        except envi.EnviHeaderParsingError:
            raise SetupError(f"{path}: a {{ is never closed, so the header is cut short: copy it again") from None
    return {
        re.sub(r"[\s_]", "", key): value if isinstance(value, str) else " ".join(value) for key, value in found.items()
    }


def _whole(fields: dict[str, str], name: str, low: int, high: int, default: int | None = None) -> int:
    text = fields.get(name.replace(" ", ""))
    if text is None and default is not None:
        return default
    if text is None or not re.fullmatch(r"\d{1,19}", text) or not low <= int(text) <= high:
        raise ValueError(f"`{name}` must be a whole number from {low:,} to {high:,}, and is {(text or 'missing')[:40]}")
    return int(text)


def _dtype(fields: dict[str, str]) -> np.dtype[Any]:
    code = str(_whole(fields, "data type", 1, 15))
    if code not in envi.envi_to_dtype or np.dtype(envi.envi_to_dtype[code]).kind == "c":
        raise ValueError(f"`data type` {code} is not a type of integers or real numbers")
    dtype: np.dtype[Any] = np.dtype(envi.envi_to_dtype[code])
    return dtype.newbyteorder(">" if _whole(fields, "byte order", 0, 1, default=0) else "<")


def _full_scale(fields: dict[str, str]) -> float | None:
    if "ceiling" in fields:
        return float(fields["ceiling"])
    return 2.0 ** _whole(fields, "bit depth", 1, 64) - 1 if "bitdepth" in fields else None


def _wavelengths_nm(fields: dict[str, str], bands: int) -> NDArray[np.float64] | None:
    words, unit = fields.get("wavelength", "").replace(",", " ").split(), fields.get("wavelengthunits", "").lower()
    if not words or unit == "index":
        return None
    if len(words) != bands:
        raise ValueError(f"`wavelength` lists {len(words):,} values for {bands:,} bands (decimals need a point)")
    try:
        values = np.array(words, np.float64)
    except ValueError as error:
        raise ValueError(f"`wavelength` must list numbers: {error}") from None
    if values[0] in (0, 1) and (np.diff(values) == 1).all():
        return None  # band numbers
    if not (np.isfinite(values).all() and values.min() > 0):
        raise ValueError("`wavelength` must list numbers above zero")
    if unit.startswith(WAVENUMBERS):
        return 1e7 / values
    if unit in ("", "unknown", "<unspecified>"):
        unit = "um" if values.max() < 30 else "nm"
    for name, factor in NM_PER_UNIT.items():
        if unit.startswith(name):
            return np.round(values * factor, 9)
    raise ValueError(f"`wavelength units` is {unit[:40]}: write nm, um or wavenumber")
