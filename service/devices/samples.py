"""Finds a camera's sample scan, and learns from it what the line file does not say."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.axis import Axis
from sortline.calibrations.errors import InputError
from sortline.calibrations.imaging.correction import Correction
from sortline.calibrations.imaging.learning import (
    DUST_SHARE,
    SAMPLE_VALUES,
    Sample,
    Stretches,
    band_rule,
    learn_background,
    learn_sizes,
)
from sortline.calibrations.imaging.settings import Segmenting
from sortline.drivers.cups import steady
from sortline.drivers.envi import Cube, open_cube
from sortline.drivers.replay import Feed
from sortline.drivers.sensor import Descriptor

from ..linefile.line import Line
from ..linefile.sensors import CubeKeys, RecordingKeys, SeedSimulatorKeys, SegmentingKeys
from ..recording import Playback, is_recording
from ..stages.lamp import usual_belt_level

LEAST_FEED_LINES = 300


@dataclass(frozen=True)
class Learned:
    settings: Segmenting
    axis: Axis
    corrected: bool
    belt_level: float

    def for_camera(self, descriptor: Descriptor) -> Segmenting:
        """The same rule on the running camera's bands, which may be a part of the sample's."""
        if self.corrected and descriptor.references is None and not descriptor.live:
            raise InputError("its sample scan has dark and white references, and it has none")
        if not self.corrected and descriptor.references is not None:
            raise InputError(
                "its sample scan has no dark and white references, so its threshold is not one of reflectance"
            )
        axis, background = np.array(descriptor.axis), self.settings.background
        wanted = self.axis.values[list(background.bands)]
        bands = np.abs(axis[:, None] - wanted).argmin(axis=0)
        if descriptor.axis_unit != self.axis.unit or np.abs(axis[bands] - wanted).max() > np.median(
            np.abs(np.diff(axis))
        ):
            raise InputError(f"its sample scan ({self.axis}) has other bands than it has. Scan the sample again")
        return replace(self.settings, background=background._replace(bands=tuple(bands.tolist())))


def learn_camera(line: Line, name: str) -> Learned:
    camera = line.cameras[name]
    try:
        descriptor, sample = _sample_for(line, name)
        settings = replace(
            learn(camera, descriptor, sample), max_lines=int(np.ceil(camera.longest_mm / camera.mm_per_line))
        )
    except InputError as error:
        raise InputError(f"{line.path}: sensors.{name}.camera.sample: {error}") from None
    axis, corrected = Axis(descriptor.axis, descriptor.axis_unit), descriptor.references is not None
    return Learned(settings, axis, corrected, usual_belt_level(sample, correction_of(descriptor)) * corrected)


def correction_of(descriptor: Descriptor) -> Correction:
    return Correction.of(descriptor.references, len(descriptor.axis), descriptor.pixels or 0, descriptor.saturation)


def learn(keys: SegmentingKeys, descriptor: Descriptor, sample: Sample) -> Segmenting:
    axis = Axis(descriptor.axis, descriptor.axis_unit)
    correction = correction_of(descriptor)
    threshold = keys.below if keys.above is None else keys.above
    if keys.band is not None and threshold is not None:
        background = band_rule(axis, keys.band, keys.over, threshold, above=keys.above is not None)
    else:
        background = learn_background(sample, correction, axis, keys.band, keys.over)
    settings = Segmenting(background, trim=keys.trim_px)
    if keys.area_px:
        settings = replace(settings, usual_area=keys.area_px, least_area=max(1, round(DUST_SHARE * keys.area_px)))
    else:
        settings = learn_sizes(sample, correction, settings)
    return replace(settings, least_area=keys.dust_px or settings.least_area)


def cube_sample(cube: Cube) -> tuple[Descriptor, Sample]:
    descriptor = cube.descriptor
    return descriptor, Stretches(cube.lines, cube.line_count, len(descriptor.axis) * (descriptor.pixels or 1))


def feed_sample(feed: Feed) -> tuple[Descriptor, Sample]:
    """The start of a feed."""
    blocks: list[NDArray[Any]] = []
    lines = 0
    while (due_ns := feed.next_ns()) is not None and feed.descriptor.pixels:
        blocks.append(feed.take(due_ns).values)
        lines += len(blocks[-1])
        if lines >= max(LEAST_FEED_LINES, SAMPLE_VALUES // blocks[-1][0].size):
            break
    if not blocks:
        raise InputError("it holds no camera lines")
    sample = np.empty((lines, *blocks[0].shape[1:]), blocks[0].dtype)
    while blocks:  # from the end, so that the lines are never in memory twice
        block = blocks.pop()
        sample[(lines := lines - len(block)) : lines + len(block)] = block
    return feed.descriptor, [sample]


def _file_sample(path: Path) -> tuple[Descriptor, Sample]:
    return feed_sample(Playback(path, 0)) if is_recording(path) else cube_sample(open_cube(path))


def _sample_for(line: Line, name: str) -> tuple[Descriptor, Sample]:
    if path := line.cameras[name].sample:
        return _file_sample(path)
    match keys := line.sensors[name]:
        case CubeKeys():
            return cube_sample(open_cube(keys.cube, keys.dark, keys.white))
        case RecordingKeys():
            return _file_sample(keys.recording)
        case SeedSimulatorKeys():
            from .sensors import cargo_of

            return feed_sample(cargo_of(line, name).feed(steady(0, 1e6), None))
    raise InputError("give a scan of the belt with seeds on it, as an ENVI cube or from `sortline record`")
