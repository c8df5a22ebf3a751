"""Sums the scans that make one reference."""

import threading

import numpy as np

from ..sensor import Descriptor, ScanFlag, Scans


class Average:
    """Its arrays are (bands, pixels) for a camera, and otherwise (bands, lanes)."""

    def __init__(self, descriptor: Descriptor, scans: int, after_ns: int) -> None:
        self._camera, self._scans, self._after_ns = descriptor.pixels is not None, scans, after_ns
        shape = len(descriptor.axis), descriptor.pixels or descriptor.lanes
        self.mean, self.peak = np.zeros(shape), np.zeros(shape, np.float32)
        self.levels: list[list[float]] = [[] for _ in range(1 if self._camera else descriptor.lanes)]  # of each scan
        self.done = threading.Event()

    def add(self, scans: Scans) -> None:
        for row, values in zip(*scans, strict=True):
            lane, spoiled = 0 if self._camera else int(row["lane"]), row["flags"] & ScanFlag.SPOILED.value
            if row["stamp_ns"] >= self._after_ns and len(self.levels[lane]) < self._scans and not spoiled:
                at = slice(None) if self._camera else lane
                self.mean[:, at] += values / self._scans
                np.maximum(self.peak[:, at], values, out=self.peak[:, at])
                self.levels[lane].append(float(values.mean()))
        if all(len(levels) == self._scans for levels in self.levels):
            self.done.set()
