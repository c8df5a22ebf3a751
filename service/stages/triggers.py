"""Notices a sensor that gives no scans while the PLC's count shows the belt moving, as with a broken trigger wire."""

from collections.abc import Iterator

from sortline.drivers.actuator import REBASE_MM

from ..linefile.line import Line

QUIET_CUPS = 2.5  # one missed trigger leaves a gap of two
NEWS_DELAY_S = 0.1


class TriggerWatch:
    def __init__(self, line: Line) -> None:
        counted = line.belt.tracking in ("encoder", "cup")
        self._most_mm = QUIET_CUPS * (line.belt.cup_pitch_mm or 0) + NEWS_DELAY_S * line.speed_mm_s
        self._sensors = [name for name, keys in line.sensors.items() if counted and keys.scans_empty_belt]
        self._latest: dict[str, tuple[object, float]] = {}  # each sensor's last word, and where the belt then was
        self.scanned: dict[str, object] = {}  # from each worker's heartbeat: changes with every scan

    def problems(self, position_mm: float) -> Iterator[str]:
        for sensor in self._sensors:
            word, then_mm = self._latest.get(sensor, (None, float("nan")))
            if word != self.scanned.get(sensor) or not abs(position_mm - then_mm) < REBASE_MM / 2:
                self._latest[sensor] = self.scanned.get(sensor), position_mm
            elif position_mm - then_mm > self._most_mm:
                yield f"sensor {sensor}: the belt moves, but no scans come"
