"""Simulated seed belts held in memory, and the segmenter's peers on them."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import ndimage

from sortline.calibrations.imaging.segmenter import Objects
from sortline.calibrations.imaging.settings import Segmenting
from sortline.drivers.cups import steady
from sortline.drivers.sensor import Descriptor
from sortline.drivers.simulator.seeds import BLOCK_LINES, CANVAS_LINES, SeedBelt, SeedCamera
from sortline.service.devices.samples import correction_of, learn
from sortline.service.extraction import objects_in
from sortline.service.linefile.sensors import SegmentingKeys

BLOCK_BYTES = 1_200_000  # as a driver sends them


class Scene(NamedTuple):
    lines: np.ndarray
    descriptor: Descriptor
    settings: Segmenting

    def blocks(self) -> list[np.ndarray]:
        step = max(1, BLOCK_BYTES // self.lines[0].nbytes)
        return [self.lines[start : start + step] for start in range(0, len(self.lines), step)]

    def objects(self, rounds: int = 1) -> Objects:
        return Objects.joined(objects_in(self.blocks() * rounds, self.descriptor, self.settings))

    def in_type(self, dtype) -> "Scene":
        """Eight bits keep the upper eight of the camera's twelve."""
        if dtype != np.uint8:
            return self._replace(lines=self.lines.astype(dtype, copy=False))
        changes = {"references": (self.descriptor.references - 7.5) / 16, "saturation": 255}
        return self._replace(
            lines=(self.lines >> 4).astype(dtype), descriptor=self.descriptor.model_copy(update=changes)
        )


def belt_lines(camera: SeedCamera, coverage: float, count: int, seed: int) -> np.ndarray:
    belt = SeedBelt(camera, seed, coverage, steady(0, 1))
    lines = np.empty((count, *camera.dark.shape), np.uint16)
    for start in range(-CANVAS_LINES, count, BLOCK_LINES):  # the belt starts empty
        block = belt.take(2**60).values
        if start >= 0:
            lines[start : start + BLOCK_LINES] = block[: count - start]
    return lines


def learned(camera: SeedCamera) -> Segmenting:
    return learn(SegmentingKeys(), camera.descriptor, [belt_lines(camera, 0.2, 100, seed=0)])


@njit
def read_once(words: np.ndarray) -> int:
    total = np.uint64(0)
    for at in range(words.size):
        total ^= words[at]
    return total


def with_numpy(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Each object's first line, left pixel and area, and its spectrum. It splits nothing, and ignores saturation."""
    dark, gain = correction_of(scene.descriptor)
    bands, weights, threshold = scene.settings.background
    reflectance = scene.lines - dark
    reflectance *= gain
    mask = np.array(weights, np.float32) @ reflectance[:, bands] > threshold
    alive = (gain[list(bands)] != 0).all(axis=0)
    live, dead = np.flatnonzero(alive), np.flatnonzero(~alive)
    mask[:, dead] = mask[:, live[np.interp(dead, live, np.arange(live.size)).round().astype(int)]]
    labels, places, spectra = ndimage.label(mask)[0], [], []
    for number, (along, across) in enumerate(ndimage.find_objects(labels), 1):
        own = labels[along, across] == number
        if (area := own.sum()) >= scene.settings.least_area:
            total = np.einsum("lbp,lp->b", reflectance[along, :, across], own.astype(np.float32))
            spectra.append(total / ((gain[:, across] != 0) @ own.sum(axis=0)))
            places.append((along.start, across.start, area))
    return np.array(places), np.array(spectra)
