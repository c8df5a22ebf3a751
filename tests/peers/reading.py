"""Reads a sensor as the driver does, and writes cubes for one."""

import time

import numpy as np
from spectral.io import envi

from sortline.drivers.sensor import Descriptor, Scans


class Reader:
    def __init__(self, sensor):
        self.sensor, self.descriptors, self.blocks, self.error = sensor, [], [], ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sensor.close()

    def step(self):
        try:
            found, self.error = self.sensor.read(0.01), ""
        except OSError as error:
            found, self.error = None, str(error)
            time.sleep(0.01)
        if found is not None:
            (self.descriptors if isinstance(found, Descriptor) else self.blocks).append(found)

    def until(self, condition):
        """The limit only ends a failing test."""
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting: {self.error}"
            self.step()

    def scans(self, blocks):
        """The next so many."""
        self.blocks = []
        self.until(lambda: len(self.blocks) >= blocks)
        return Scans(*map(np.concatenate, zip(*self.blocks, strict=True)))


def write_cube(path, lines, interleave="bil", byteorder=0, ext=".raw", **fields):
    """By Spectral Python's writer, from (lines, bands, pixels)."""
    metadata = {key.replace("_", " "): value for key, value in fields.items()}
    options = {"interleave": interleave, "byteorder": byteorder, "ext": ext, "force": True}
    envi.save_image(str(path), lines.transpose(0, 2, 1), metadata=metadata, **options)
    return path
