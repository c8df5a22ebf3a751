"""A cube with its references, described as a camera would describe itself."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import SetupError
from ..sensor import Descriptor
from .names import CORRECTED, references_beside
from .raster import Raster

SAMPLED_LINES = 32
FULL_SCALES = (255, 1023, 4095, 16_383, 65_520, 65_532, 65_535)  # 65,520 and 65,532 are 12 and 14 bits shifted left
LEAST_CONTRAST = 1.05  # white over dark. Two darks differ by less


class Cube:
    def __init__(self, raster: Raster, references: tuple[Raster, Raster] | None, notes: list[str]) -> None:
        header, self._raster, self.notes = raster.header, raster, notes
        self.line_count = header.lines
        saturation = float(np.iinfo(header.dtype).max) if header.dtype.kind in "iu" else None
        if references:
            limits = saturation, header.full_scale, _clipped_at(raster, references[1])
            saturation = min(filter(None, limits), default=None)
        self.descriptor = Descriptor(
            axis=tuple(range(header.bands) if header.wavelengths_nm is None else header.wavelengths_nm.tolist()),
            axis_unit="index" if header.wavelengths_nm is None else "nm",
            signal="counts" if references else None,
            live=False,
            pixels=header.pixels,
            saturation=saturation,
            references=_means(raster, *references) if references else None,
        )

    def lines(self, start: int, stop: int) -> NDArray[Any]:
        """A fresh (lines, bands, pixels) array of uint8, uint16 or float32. The bounds work as a slice's do."""
        return self._raster.lines(start, stop)

    def blocks(self) -> Iterator[NDArray[Any]]:
        """All its lines, a few megabytes at a time."""
        return self._raster.blocks()


def open_cube(path: Path | str, dark: Path | None = None, white: Path | None = None) -> Cube:
    """Each path names a header or its data file. References that are not given are looked for beside the cube."""
    raster = Raster(Path(path))
    found, given = references_beside(raster.header.path), bool(dark or white)
    if not (found or given):
        return Cube(raster, None, [])
    if sign := _sign_of_correction(raster, given):
        if given:
            raise SetupError(f"{path} is already corrected ({sign}): leave out the references, or give the raw cube")
        return Cube(raster, None, [f"{path} is already corrected ({sign}), so the references beside it are not used"])
    rasters, notes = [], []
    for kind, named, beside in zip(("dark", "white"), (dark, white), found or (None, None), strict=True):
        file = named or (beside if beside and beside.exists() else None)
        if file is None:
            missing = f"the {kind} reference" + (f", {beside.name}," if beside else "")
            raise SetupError(f"{path}: {missing} is missing, and correction needs both. Give its path as `{kind}`")
        rasters.append(Raster(Path(file)))
        if not named:
            notes.append(f"found the {kind} reference {file}")
    return Cube(raster, (rasters[0], rasters[1]), notes)


def _sign_of_correction(raster: Raster, references_given: bool) -> str:
    """Where the user gave references, only plain evidence overrules them."""
    if raster.header.says_reflectance:
        return "its header has a reflectance scale factor"
    if not references_given and CORRECTED.search(raster.header.path.name):
        return "its name says so"
    if raster.header.dtype.kind == "f":
        values = np.concatenate([line[np.isfinite(line)] for line in raster.spread(4)])
        if (values != np.rint(values)).any() and (not references_given or np.quantile(values, 0.9) < 2):
            return "its values are fractions, not counts"
    return ""


def _means(cube: Raster, dark: Raster, white: Raster) -> NDArray[np.float32]:
    means, own = [], cube.header
    for kind, raster in (("dark", dark), ("white", white)):
        header = raster.header
        remedy = "Take references with the cube's own camera settings"
        if (header.bands, header.pixels) != (own.bands, own.pixels):
            raise SetupError(
                f"{header.path}: the {kind} reference has another shape, {header.bands} bands x {header.pixels} pixels,"
                f" than {own.path.name} with {own.bands} x {own.pixels}. {remedy}"
            )
        if header.wavelengths_nm is not None and own.wavelengths_nm is not None:
            step_nm = np.abs(np.diff(own.wavelengths_nm)).max()
            if np.abs(header.wavelengths_nm - own.wavelengths_nm).max() > step_nm:
                raise SetupError(f"{header.path}: its wavelengths are not those of {own.path.name}. {remedy}")
        means.append(sum(block.sum(axis=0, dtype=np.float64) for block in raster.blocks()) / header.lines)
    references = np.array(means, np.float32)
    references[:, ~np.isfinite(references).all(axis=0)] = 0  # white equal to dark marks a dead element
    dark_level, white_level = references.mean(axis=(1, 2), dtype=np.float64)
    if white_level <= max(dark_level, dark_level * LEAST_CONTRAST):
        raise SetupError(
            f"{white.header.path}: the white reference (mean {white_level:.1f}) is no brighter than the dark,"
            f" {dark.header.path.name} (mean {dark_level:.1f}). Are they swapped, or was the lamp off?"
        )
    return references


def _clipped_at(*rasters: Raster) -> float | None:
    """The highest reading, if it is a converter's full scale and readings pile up there."""
    top = max(float(line.max()) for raster in rasters for line in raster.spread(SAMPLED_LINES))
    if top not in FULL_SCALES:
        return None
    count = sum(np.count_nonzero(line == top) for raster in rasters for line in raster.spread(SAMPLED_LINES))
    return top if count >= 3 else None
