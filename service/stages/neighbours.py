"""Counts the good seeds that lie under a pulse meant for another."""

import numpy as np
from numpy.typing import NDArray

from sortline.drivers.actuator import Outcome
from sortline.drivers.rows import joined

from ..linefile.line import Line
from .valves import ValveLimits


class Neighbours:
    """A seed is judged once it is at the nozzles, when every pulse that could take it has been booked."""

    def __init__(self, line: Line, valves: ValveLimits) -> None:
        ((self._outlet, self._bank),) = ((outlet, outlet.nozzles) for outlet in line.outlets.values() if outlet.nozzles)
        self._line, self._valves = line, valves
        self._new: list[tuple[str, NDArray[np.void], NDArray[np.float64]]] = []
        self._waiting = np.empty((2, 0))  # where the belt will be when each is at the nozzles, and which nozzle

    def add(self, sensor: str, rows: NDArray[np.void], positions_mm: NDArray[np.float64]) -> None:
        self._new.append((sensor, rows, positions_mm))

    def take_count(self, now_mm: float) -> int:
        parts, bank = [self._waiting], self._bank
        for sensor in {sensor for sensor, _, _ in self._new}:
            own = [(rows, positions_mm) for name, rows, positions_mm in self._new if name == sensor]
            rows = joined([rows for rows, _ in own])
            ahead_mm = self._outlet.distance_mm - self._line.sensors[sensor].offset_mm
            targets_mm = np.concatenate([positions_mm for _, positions_mm in own]) + ahead_mm
            nozzles = np.rint(((rows["left_mm"] + rows["right_mm"]) / 2 - bank.first_mm) / bank.pitch_mm)
            good = (rows["outcome"] == Outcome.PASSED) & np.isfinite(targets_mm)
            parts.append(np.array([targets_mm, nozzles.clip(0, bank.count - 1)])[:, good])
        self._new, seeds = [], np.hstack(parts)
        waits = seeds[0] > now_mm
        self._waiting = seeds[:, waits]
        return int(self._valves.is_booked(*seeds[:, ~waits]).sum())
