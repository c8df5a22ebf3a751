"""Follows another host's clock, to tell how old its scans are. It never places an item."""

from typing import Any

DRIFT = 1e-3  # more than any two crystals differ


class FarClock:
    """The quickest message lately is taken to have needed no time, so an age is never overstated."""

    def __init__(self) -> None:
        self._clock: str | None = None
        self._offset_ns = self._heard_ns = 0

    def hear(self, header: dict[str, Any], now_ns: int) -> int:
        """Takes a block's header, and returns the time on its sender's clock."""
        offset_ns: int = now_ns - header["sent_ns"]
        if header["clock"] == self._clock:
            offset_ns = min(offset_ns, self._offset_ns + int(DRIFT * (now_ns - self._heard_ns)))
        self._clock, self._offset_ns, self._heard_ns = header["clock"], offset_ns, now_ns
        return now_ns - self._offset_ns

    def at(self, now_ns: int) -> int | None:
        return now_ns - self._offset_ns if self._clock else None
