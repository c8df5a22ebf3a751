"""Fires one trial pulse at one test piece. It has no sockets and no clock."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sortline.calibrations.status import Status
from sortline.drivers.actuator import ORDER, Actuator, Outcome

from ..linefile.line import Line
from ..stages.tracking import Tracker
from ..wire import Message
from .manual import gate_of


class Piece(NamedTuple):
    across_mm: float
    speed_m_s: float


class Shot(NamedTuple):
    from_mm: float  # along the belt, from where the line file puts the outlet
    until_mm: float
    outputs: range  # of the outlet's own, from 0


class Trial(NamedTuple):
    piece: Piece
    shot: Shot


Aim = Callable[[Piece], Shot | str]  # or why this piece will not do


class Rig:
    """After `arm`, `step` gives the trial once the pulse is over, or why there was none."""

    def __init__(self, line: Line, outlet: str, lane: int, actuator: Actuator, tracker: Tracker) -> None:
        self.actuator, self.tracker, self._lane = actuator, tracker, lane
        self.sensor = next(name for name, lanes in line.lanes.items() if lane in lanes)
        _, self._gate_number, self._gate = gate_of(line, outlet)
        self._distance_mm = line.outlets[outlet].distance_mm - line.sensors[self.sensor].offset_mm
        self._blocks: deque[Message] = deque()
        self._aim: Aim | None = None
        self._trial: Trial | None = None
        self._armed_ns, self._over_mm, self._fired = 0, math.inf, False

    def arm(self, aim: Aim, now_ns: int) -> None:
        self._blocks.clear()
        self._aim, self._armed_ns, self._trial, self._fired = aim, now_ns, None, False

    def accept(self, block: Message) -> None:
        rows = block.rows
        pieces = (rows["lane"] == self._lane) & ~np.isin(rows["status"], [Status.GAP, Status.DARK, Status.TOO_OLD])
        if self._aim and (pieces := pieces & (rows["scanned_ns"] > self._armed_ns)).any():
            self._blocks.append(block._replace(rows=rows[pieces][:1]))

    def step(self, now_ns: int) -> Trial | str | None:
        motion = self.tracker.motion(now_ns)
        if self._aim and self._blocks and (places_mm := self.tracker.locate(self._blocks[0], now_ns)) is not None:
            (row,), aim, self._aim = self._blocks[0].rows, self._aim, None
            piece = Piece(float(row["left_mm"] + row["right_mm"]) / 2, motion.speed_mm_s / 1e3)
            if not np.isfinite([places_mm[0], piece.speed_m_s]).all():
                return "The belt's position was not known."
            if isinstance(shot := aim(piece), str):
                return shot
            self._submit(Trial(piece, shot), float(places_mm[0]) + self._distance_mm)
        for outcome in self.actuator.step(motion, False)["outcome"].tolist():
            if outcome != Outcome.FIRED:
                return f"The pulse was not fired: {self.actuator.problem or Outcome(outcome).name.lower()}."
            self._fired = True
        return self._trial if self._fired and motion.position_at(now_ns) > self._over_mm else None

    def _submit(self, trial: Trial, outlet_mm: float) -> None:
        from_mm, until_mm, outputs = trial.shot
        order = np.zeros(1, ORDER)
        order["target_mm"], order["span_mm"] = outlet_mm + (from_mm + until_mm) / 2, until_mm - from_mm
        order["outlet"], order["output"], order["outputs"] = (
            self._gate_number,
            self._gate.outputs[outputs[0]],
            len(outputs),
        )
        self._trial, self._over_mm = trial, outlet_mm + until_mm
        self.actuator.submit(order)
