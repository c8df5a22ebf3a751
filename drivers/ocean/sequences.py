"""Groups scans into items. Pauses mark the items, so a missed or doubled trigger harms only its own."""

from typing import NamedTuple


class Place(NamedTuple):
    item: int
    scan: int
    spoiled: bool


class Sequences:
    def __init__(self, scans_per_item: int) -> None:
        self._scans_per_item = scans_per_item
        self._item, self._since_pause = -1, 0
        self._gap_ns: int | None = None
        self._last_ns: int | None = None

    def restart(self, gap_ns: int | None) -> None:
        """The next scan starts an item. Without a gap, items are only counted off."""
        self._gap_ns, self._last_ns = gap_ns, None

    def place(self, stamp_ns: int) -> Place | None:
        """None for the one scan too many that a doubled trigger gives."""
        if self._last_ns is None or (self._gap_ns is not None and stamp_ns - self._last_ns > self._gap_ns):
            self._since_pause = 0
        at, self._since_pause, self._last_ns = self._since_pause, self._since_pause + 1, stamp_ns
        surplus = self._gap_ns is not None and at >= self._scans_per_item
        if surplus and at == self._scans_per_item:
            return None
        # Any more belong to an item that followed without a pause, and nobody knows where it began.
        scan = (at - surplus) % self._scans_per_item
        self._item += scan == 0
        return Place(self._item, scan, surplus)
