"""A sensor on another host than the sink has no clock in common with it, so it gives each scan the PLC's count."""

import threading
import time
from collections import deque

from sortline.drivers import plc
from sortline.drivers.sensor import Descriptor, Scans, Sensor

from ..linefile.line import Line
from ..stages.tracking import CupTracker, EncoderTracker

COUNTS = 2**32


class Counted:
    """Holds scans until a later reading of the count has come. Without one, their position is NaN."""

    def __init__(self, sensor: Sensor, line: Line, link: plc.Registers) -> None:
        self._sensor, self._link = sensor, link
        self._tracker = (CupTracker if line.belt.tracking == "cup" else EncoderTracker)(line, "")
        self._held: deque[Descriptor | Scans] = deque()
        self._closing = threading.Event()
        self.problem = "the PLC's count has not been read yet"
        self._thread = threading.Thread(target=self._poll, daemon=True)
        self._thread.start()

    def read(self, timeout_s: float) -> Descriptor | Scans | None:
        if (ready := self._ready()) is not None:
            return ready
        try:
            if (found := self._sensor.read(min(timeout_s, 0.001) if self._held else timeout_s)) is not None:
                self._held.append(found)
        except EOFError:
            if not self._held:
                raise
        return self._ready()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._link.close()
        self._sensor.close()

    def _ready(self) -> Descriptor | Scans | None:
        self._tracker.motion(now_ns := time.monotonic_ns())
        if not self._held:
            return None
        if isinstance(first := self._held[0], Scans):
            if (counts := self._tracker.at(first.rows["stamp_ns"], now_ns)) is None:
                return None
            self._held[0] = Scans(rows := first.rows.copy(), first.values)
            rows["position"] = counts
        return self._held.popleft()

    def _poll(self) -> None:
        position, last_epoch = 0, None
        while not self._closing.wait(plc.POLL_NS / 1e9):
            asked_ns = time.monotonic_ns()
            try:
                epoch, count, *_ = plc.read_status(self._link)
            except OSError as error:
                self.problem = str(error)
                continue
            answered_ns, self.problem = time.monotonic_ns(), ""
            position += plc.counts_between(position, count)
            if epoch != last_epoch:  # the count may have started again, so the tracker must see a leap
                position, last_epoch = count + COUNTS * (3 if position < 2 * COUNTS else 0), epoch
            if answered_ns - asked_ns < plc.SLOWEST_READING_NS:
                self._tracker.add_reading((asked_ns + answered_ns) // 2, position)
