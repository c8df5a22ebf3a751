"""Where the belt is, and where it was when an item was scanned. Positions are millimetres from any fixed start."""

from bisect import bisect_left, bisect_right
from collections import deque

import numpy as np
from numpy.typing import NDArray

from sortline.drivers.actuator import REBASE_MM, Motion
from sortline.drivers.gige.timeline import UNCOUNTED_LINES
from sortline.drivers.plc import counts_between

from ..linefile.line import Line
from ..wire import Message

Positions = NDArray[np.float64]
UNKNOWN = Motion(0, np.nan, np.nan)
FUTURE_NS = 50_000_000  # a stamp further ahead than this is not of our clock
SPEED_WINDOW_NS = 30_000_000
WIDEST_GAP_NS = 100_000_000  # between two readings, for the belt's path between them to be trusted
CAMERA_PAUSE_NS = 50_000_000  # without a line, after which the belt is taken to stand
KEPT_READINGS = 4000


class Tracker:
    """By time and belt speed. The others track a count."""

    def __init__(self, line: Line, clock: str) -> None:
        self._line, self._clock = line, clock
        self._steady = Motion(0, 0.0, line.speed_mm_s)
        self.was_misled = False  # it gave a position that proved wrong. Whoever reads this clears it

    def add_reading(self, stamp_ns: int, position_mm: float, count: int = 0) -> None:
        """From a PLC, on any thread."""

    def hear(self, header: dict[str, object]) -> None:
        """The header of a worker's block or heartbeat."""

    def motion(self, now_ns: int) -> Motion:
        return self._steady

    def locate(self, block: Message, now_ns: int) -> Positions | None:
        """The belt's position when each item's centre passed its sensor: NaN if unknown, and None if not known yet."""
        stamps_ns = block.rows["stamp_ns"]
        if block.header["clock"] != self._clock:
            return np.full(len(stamps_ns), np.nan)
        return self.at(stamps_ns, now_ns)

    def at(self, stamps_ns: NDArray[np.int64], now_ns: int) -> Positions | None:
        return np.where(stamps_ns <= now_ns + FUTURE_NS, stamps_ns * (self._steady.speed_mm_s / 1e9), np.nan)


class EncoderTracker(Tracker):
    """Items are placed by their stamps between two readings. No trigger is counted, so a missed one shifts nothing."""

    def __init__(self, line: Line, clock: str) -> None:
        super().__init__(line, clock)
        self._arrived: deque[tuple[int, float, int]] = deque(maxlen=KEPT_READINGS)
        self._latest_count = 0
        self._stamps_ns: list[int] = []
        self._positions_mm: list[float] = []
        self._latest, self._window_ns = UNKNOWN, SPEED_WINDOW_NS
        self._leap_mm = REBASE_MM / 2  # a longer step is the count starting again, and no travel

    def add_reading(self, stamp_ns: int, position_mm: float, count: int = 0) -> None:
        self._arrived.append((stamp_ns, position_mm, count))

    def motion(self, now_ns: int) -> Motion:
        self._take_readings()
        return self._latest if now_ns - self._latest.stamp_ns < WIDEST_GAP_NS else UNKNOWN

    def _take_readings(self) -> None:
        stamps_ns, positions_mm = self._stamps_ns, self._positions_mm
        while self._arrived:
            stamp_ns, position_mm, count = self._arrived.popleft()
            if positions_mm and abs(position_mm - positions_mm[-1]) > self._leap_mm:
                del stamps_ns[:], positions_mm[:]
            elif len(stamps_ns) > KEPT_READINGS:
                del stamps_ns[: KEPT_READINGS // 2], positions_mm[: KEPT_READINGS // 2]
            if not stamps_ns or stamp_ns > stamps_ns[-1]:
                stamps_ns.append(stamp_ns)
                positions_mm.append(position_mm)
                earlier = max(0, bisect_right(stamps_ns, stamp_ns - self._window_ns) - 1)
                speed_mm_s = 1e9 * (position_mm - positions_mm[earlier]) / max(1, stamp_ns - stamps_ns[earlier])
                self._latest, self._latest_count = Motion(stamp_ns, position_mm, speed_mm_s), count

    def locate(self, block: Message, now_ns: int) -> Positions | None:
        if block.header["clock"] == self._clock and not self._line.is_far(block.header["sensor"]):
            return self.at(block.rows["stamp_ns"], now_ns)
        # Its driver read the PLC's count itself. One that the belt cannot have had lately is from before a restart.
        now_mm, line = self.motion(now_ns).position_mm, self._line
        ahead = counts_between(self._latest_count, block.rows["position"])
        positions_mm = now_mm + ahead * line.mm_per_count
        lately_mm = self._positions_mm[-KEPT_READINGS // 8 :: 8] + self._positions_mm[-1:] or [np.nan]
        margin_mm = line.mm_per_count + line.speed_mm_s * WIDEST_GAP_NS / 1e9
        return np.where(
            (min(lately_mm) <= positions_mm) & (positions_mm < max(lately_mm) + margin_mm), positions_mm, np.nan
        )

    def at(self, stamps_ns: NDArray[np.int64], now_ns: int) -> Positions | None:
        self._take_readings()
        newest_ns = int(stamps_ns.max(initial=0))
        if newest_ns >= self._latest.stamp_ns and -FUTURE_NS < now_ns - newest_ns < WIDEST_GAP_NS:
            return None
        first = max(0, bisect_left(self._stamps_ns, int(stamps_ns.min(initial=newest_ns))) - 1)
        times_ns, places_mm = (
            np.array([0, *self._stamps_ns[first:], 2**62]),
            np.array([np.nan, *self._positions_mm[first:], np.nan]),
        )
        after = times_ns.searchsorted(stamps_ns, "right").clip(1, times_ns.size - 1)
        gaps_ns = times_ns[after] - times_ns[after - 1]
        positions_mm = self._between(
            places_mm[after - 1], places_mm[after], (stamps_ns - times_ns[after - 1]) / gaps_ns
        )
        return np.where(gaps_ns < WIDEST_GAP_NS, positions_mm, np.nan)

    def _between(self, before_mm: Positions, after_mm: Positions, share: Positions) -> Positions:
        return before_mm + share * (after_mm - before_mm)


class CupTracker(EncoderTracker):
    """The PLC counts whole cups, and must do so between scans: an item scanned as the count changes has no sure cup."""

    def __init__(self, line: Line, clock: str) -> None:
        super().__init__(line, clock)
        self._window_ns = int(4e6 * line.cup_period_ms)

    def _between(self, before_mm: Positions, after_mm: Positions, share: Positions) -> Positions:
        return np.where(before_mm == after_mm, before_mm, np.nan)


class CameraTracker(EncoderTracker):
    """The encoder triggers the camera, so that its count of lines is the position. It cannot see a reversal."""

    def __init__(self, line: Line, clock: str) -> None:
        super().__init__(line, clock)
        (camera,) = line.cameras.values()
        self._mm_per_line, self._origin_mm = camera.mm_per_line, 0.0
        self._leap_mm = min(self._leap_mm, UNCOUNTED_LINES / 2 * camera.mm_per_line)
        self._stood: Motion | None = None  # the last reading, while the belt is taken to stand
        self._count_name: int | None = None  # changes when the count starts again

    def hear(self, header: dict[str, object]) -> None:
        match header.get("reading"):
            case [int(name), int(stamp_ns), float(lines), str(clock)] if clock == self._clock and abs(lines) < 1e15:
                if name != self._count_name:
                    self._take_readings()
                    self._origin_mm = (
                        float(np.nan_to_num(self._latest.position_mm)) + REBASE_MM - lines * self._mm_per_line
                    )
                    self._count_name = name
                self.add_reading(stamp_ns, self._origin_mm + lines * self._mm_per_line)

    def motion(self, now_ns: int) -> Motion:
        self._take_readings()
        latest, usual_mm_s = self._latest, self._line.speed_mm_s
        # Lines that stop at full speed are more likely held up on their way than a belt that stopped dead.
        pause_ns = CAMERA_PAUSE_NS * (2 if latest.speed_mm_s > usual_mm_s / 2 else 1)
        moving = now_ns - latest.stamp_ns < pause_ns
        if self._stood and latest.position_mm > self._stood.position_mm:
            unseen_mm = latest.position_mm - self._stood.position_mm
            self.was_misled |= unseen_mm < self._leap_mm and (not moving or unseen_mm > usual_mm_s * pause_ns / 1e9)
        self._stood = None if moving else latest
        return latest if moving else Motion(0, float(np.nan_to_num(latest.position_mm)), 0.0)

    def locate(self, block: Message, now_ns: int) -> Positions:
        known = block.header["clock"] == self._clock and self._count_name is not None
        return np.asarray(block.rows["position"] * self._mm_per_line + (self._origin_mm if known else np.nan))


def tracker_for(line: Line, clock: str) -> Tracker:
    return {"time": Tracker, "encoder": EncoderTracker, "cup": CupTracker, "camera": CameraTracker}[line.belt.tracking](
        line, clock
    )
