"""Plays stored or simulated scans in real time, as a sensor would."""

import time
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .envi import Cube
from .sensor import SCAN, Descriptor, Scans

BLOCK_VALUES = 600_000  # about a megabyte


class Feed(Protocol):
    """Scans on a timetable."""

    descriptor: Descriptor

    def next_ns(self) -> int | None: ...
    def take(self, now_ns: int) -> Scans: ...


class TableRows:
    """A table's rows in cups: in order, across the lanes, and round again. Adjacent rows are one item's scans."""

    def __init__(
        self, descriptor: Descriptor, spectra: NDArray[np.float64], lab_values: dict[str, NDArray[np.float64]]
    ) -> None:
        self._descriptor, self.traits, scans = descriptor, tuple(lab_values), descriptor.scans_per_item
        self._spectra = spectra.astype(np.float32).reshape(-1, scans, spectra.shape[1])
        self._truth = np.reshape(list(lab_values.values()), (-1, len(spectra))).T[::scans]
        self._next = 0

    def __len__(self) -> int:
        return len(self._spectra)

    def descriptor(self, now_ns: int) -> Descriptor:
        return self._descriptor

    def take(
        self, lanes: NDArray[np.intp], now_ns: int
    ) -> tuple[NDArray[np.float32], NDArray[np.float64], NDArray[np.bool_]]:
        start, stop = self._next, self._next + len(lanes)
        self._next = stop % len(self)
        rows = slice(start, stop) if stop <= len(self) else np.arange(start, stop) % len(self)  # a slice copies nothing
        return self._spectra[rows], self._truth[rows], np.ones(len(lanes), bool)


class CubeLines:
    """A cube's lines as a camera's feed, round and round until `lines` have gone."""

    def __init__(self, cube: Cube, start_ns: int, period_ns: float, lines: int) -> None:
        self._cube, self._start_ns, self._period_ns, self._lines = cube, start_ns, period_ns, lines
        self.descriptor, self._line = cube.descriptor, 0
        self._block_lines = max(1, BLOCK_VALUES // (len(cube.descriptor.axis) * (cube.descriptor.pixels or 1)))

    def next_ns(self) -> int | None:
        return None if self._line == self._lines else self._start_ns + int(self._line * self._period_ns)

    def take(self, now_ns: int) -> Scans:
        due, at = int((now_ns - self._start_ns) / self._period_ns) + 1 - self._line, self._line % self._cube.line_count
        values = self._cube.lines(at, at + min(max(1, due), self._block_lines, self._lines - self._line))
        rows = np.zeros(len(values), SCAN)
        rows["item"] = rows["position"] = self._line + np.arange(len(values))
        rows["stamp_ns"] = self._start_ns + (rows["item"] * self._period_ns).astype(np.int64)
        self._line += len(values)
        return Scans(rows, values)


class PacedSensor:
    """`start` makes the feed, given the time of the first read."""

    def __init__(self, start: Callable[[int], Feed]) -> None:
        self._start = start
        self._feed: Feed | None = None
        self._described: Descriptor | None = None

    def read(self, timeout_s: float) -> Descriptor | Scans | None:
        feed = self._feed = self._feed or self._start(time.monotonic_ns())
        due_ns = feed.next_ns()
        if feed.descriptor is not self._described:
            self._described = feed.descriptor
            return feed.descriptor
        if due_ns is None:
            raise EOFError
        wait_s = (due_ns - time.monotonic_ns()) / 1e9
        if wait_s > 0 and timeout_s:
            time.sleep(min(wait_s, timeout_s))
        return feed.take(time.monotonic_ns()) if wait_s <= timeout_s else None

    def close(self) -> None:
        pass
