"""Numbers and stamps a camera's frames from what the camera says of them."""

ID_PERIOD = 65_535  # 16-bit ids skip 0
WINDOW_NS = 1_000_000_000  # short enough that crystals 100 ppm apart drift 0.2 ms in two of them
# Nobody counted the encoder's pulses while the camera was away. A jump longer than any belt makes the items in
# flight late, so that none is fired at the wrong place.
UNCOUNTED_LINES = 1 << 16


class FrameNumbers:
    """Counts from 0, through wraps and lost frames."""

    def __init__(self) -> None:
        self._number = -1
        self._last_id: int | None = None

    def reconnect(self, frames_missed: int) -> None:
        self._last_id = None
        if self._number >= 0:
            self._number += frames_missed

    def number(self, frame_id: int) -> int | None:
        """None for a frame that came twice."""
        step = 1 if self._last_id is None else frame_id - self._last_id
        if step == 0:
            return None
        self._last_id = frame_id
        self._number += step if step > 0 else step % ID_PERIOD or ID_PERIOD
        return self._number


class DeviceClock:
    """Delays only add, so the frame that came soonest after its own stamp gives the offset between the clocks."""

    def __init__(self) -> None:
        self._earlier_offset_ns = self._offset_ns = self._window_end_ns = self._host_ns = 0
        self._device_ns: int | None = None

    def host_ns(self, device_ns: int, arrived_ns: int) -> int:
        """When the frame would have arrived with the least delay seen lately."""
        offset_ns = arrived_ns - device_ns
        stopped_or_reset = self._device_ns is None or device_ns <= self._device_ns
        if stopped_or_reset or arrived_ns > self._window_end_ns + WINDOW_NS:
            self._earlier_offset_ns, self._offset_ns, self._window_end_ns = offset_ns, offset_ns, arrived_ns + WINDOW_NS
        elif arrived_ns > self._window_end_ns:
            self._earlier_offset_ns, self._offset_ns = self._offset_ns, offset_ns
            self._window_end_ns = arrived_ns + WINDOW_NS
        self._device_ns, self._offset_ns = device_ns, min(self._offset_ns, offset_ns)
        self._host_ns = max(device_ns + min(self._offset_ns, self._earlier_offset_ns), self._host_ns + 1)
        return self._host_ns
