"""Runs the line's own segmenter over stored or simulated lines."""

from collections.abc import Iterable, Iterator
from typing import Any

from numpy.typing import NDArray

from sortline.calibrations.imaging.correction import Correction
from sortline.calibrations.imaging.segmenter import Objects, Segmenter
from sortline.calibrations.imaging.settings import Segmenting
from sortline.drivers.sensor import Descriptor


def objects_in(blocks: Iterable[NDArray[Any]], descriptor: Descriptor, settings: Segmenting) -> Iterator[Objects]:
    """Objects in the order in which they end, for blocks of consecutive lines."""
    shape = len(descriptor.axis), descriptor.pixels or 0
    correction = Correction.of(descriptor.references, *shape, descriptor.saturation)
    segmenter = Segmenter(settings, correction, descriptor.saturation)
    yield from map(segmenter.push, blocks)
    yield segmenter.finish()
