"""Cups passing a sensor, for replays and simulations. It has no clock."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .sensor import SCAN, Descriptor, Scans

CHUNK_BYTES = 1 << 20
CHUNK_NS = 100_000_000


class Load(Protocol):
    """What rides in the cups."""

    traits: tuple[str, ...]

    def descriptor(self, now_ns: int) -> Descriptor: ...

    def take(self, lanes: NDArray[np.intp], now_ns: int) -> tuple[NDArray[Any], NDArray[np.float64], NDArray[np.bool_]]:
        """A cup on each lane given: scans (cups, scans, bands), true values (cups, traits), and which hold an item."""


# Told of items as they are loaded: their lanes, the stamps of their centres at the sensor, their true values, and
# their places across the belt.
Witness = Callable[[NDArray[np.intp], NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]], None]


# When the belt first brings each of these cups, or camera lines, to the sensor. They are numbered from 0.
Timetable = Callable[[NDArray[np.int64]], NDArray[np.int64]]


def steady(start_ns: int, period_ns: float) -> Timetable:
    return lambda numbers: start_ns + (numbers * period_ns).astype(np.int64)


class Cups:
    def __init__(
        self,
        load: Load,
        timetable: Timetable,
        scan_interval_ns: float,
        items: int | None,
        witness: Witness | None = None,
    ) -> None:
        self._load, self._timetable, self._witness = load, timetable, witness
        start_ns, second_ns = timetable(np.arange(2)).tolist()
        self._items_left = items
        self.descriptor = load.descriptor(start_ns)
        self._offsets_ns = (np.arange(self.descriptor.scans_per_item) * scan_interval_ns).astype(np.int64)
        row_bytes = 4 * self.descriptor.lanes * self._offsets_ns.size * len(self.descriptor.axis)
        self._chunk_cups = max(1, min(CHUNK_BYTES // row_bytes, CHUNK_NS // max(1, second_ns - start_ns)))
        self._next_cup = self._taken = 0
        self._fill()

    def next_ns(self) -> int | None:
        """When the next scan is due, or None after the last."""
        if self._taken == len(self._stamps_ns):
            if self._items_left == 0:
                return None
            self._fill()
        return int(self._stamps_ns[self._taken])

    def take(self, now_ns: int) -> Scans:
        """Scans up to now, though no more than a megabyte or so."""
        start, self._taken = self._taken, int(self._stamps_ns.searchsorted(now_ns, "right"))
        return Scans(self._scans.rows[start : self._taken], self._scans.values[start : self._taken])

    def _fill(self) -> None:
        cups, lanes = np.divmod(np.arange(self._chunk_cups * self.descriptor.lanes), self.descriptor.lanes)
        cups += self._next_cup
        self._next_cup += self._chunk_cups
        first_scan_ns = self._timetable(cups)
        self.descriptor = self._load.descriptor(int(first_scan_ns[0]))
        values, truth, occupied = self._load.take(lanes, int(first_scan_ns[0]))
        if self._items_left is not None:
            count = int(np.searchsorted(np.cumsum(occupied), self._items_left)) + 1
            cups, lanes, first_scan_ns = cups[:count], lanes[:count], first_scan_ns[:count]
            values, truth, occupied = values[:count], truth[:count], occupied[:count]
            self._items_left -= int(occupied.sum())
        if self._witness:
            centres_ns = first_scan_ns[occupied] + self._offsets_ns[-1] // 2
            self._witness(lanes[occupied], centres_ns, truth[occupied], np.zeros(centres_ns.size))
        rows = np.zeros(values.shape[:2], SCAN)
        rows["item"], rows["lane"], rows["position"] = cups[:, None], lanes[:, None], np.nan
        rows["scan"], rows["stamp_ns"] = np.arange(self._offsets_ns.size), first_scan_ns[:, None] + self._offsets_ns
        self._scans = Scans(rows.ravel(), values.reshape(rows.size, -1))
        if self._offsets_ns.size > 1:
            order = np.argsort(self._scans.rows["stamp_ns"], kind="stable")
            self._scans = Scans(self._scans.rows[order], self._scans.values[order])
        self._stamps_ns, self._taken = self._scans.rows["stamp_ns"].copy(), 0
