"""Runs the line's own segmenter over stored or simulated lines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.imaging.segmenter import Objects, Segmenter
from sortline.calibrations.imaging.settings import Segmenting
from sortline.drivers.envi import Cube
from sortline.drivers.sensor import Descriptor

from .devices.samples import correction_of, cube_sample, learn
from .linefile.layout import MAX_OBJECT_LINES
from .linefile.sensors import SegmentingKeys

LONGEST_IN_WIDTHS = 4  # of a square of the usual area


def objects_in(blocks: Iterable[NDArray[Any]], descriptor: Descriptor, settings: Segmenting) -> Iterator[Objects]:
    """Objects in the order in which they end, for blocks of consecutive lines."""
    segmenter = Segmenter(settings, correction_of(descriptor), descriptor.saturation)
    yield from map(segmenter.push, blocks)
    yield segmenter.finish()


def extract(cube: Cube, keys: SegmentingKeys) -> tuple[Objects, Segmenting]:
    """The cube's objects in reading order, and the settings that found them."""
    settings = learn(keys, *cube_sample(cube))
    longest = int(LONGEST_IN_WIDTHS * (settings.usual_area or 0) ** 0.5)
    settings = replace(settings, max_lines=min(max(settings.max_lines, longest), MAX_OBJECT_LINES))
    rows, spectra = Objects.joined(objects_in(cube.blocks(), cube.descriptor, settings))
    order = _reading_order(rows)
    return Objects(rows[order], spectra[order]), settings


def _reading_order(rows: NDArray[np.void]) -> NDArray[np.intp]:
    """Row by row and left to right, as a lab takes seeds from a tray. A row ends where its first object ends."""
    row_ends, end = np.empty(len(rows)), -1
    for at in np.argsort(rows["line"], kind="stable"):
        row_ends[at] = end = end if rows["line"][at] <= end else rows["last"][at]
    return np.lexsort((rows["pixel"], row_ends))
