"""The guided procedure that measures an outlet: its distance, its valve's delay, and where its nozzles are."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from sortline.calibrations.errors import InputError

from ..linefile.actuators import NozzleKeys
from ..linefile.layout import decision_budget_ms
from ..linefile.line import Line
from .rig import Aim, Piece, Shot, Trial
from .search import Search

MOST_PIECES = 40  # in each round
REACH_SHARE, PRECISION_SHARE = 0.2, 1 / 50  # of the distance that is searched each way, and of that reach
REACH_NOZZLES, PRECISION_NOZZLES = 4, 0.25
FULL_SPEED, SLOW_SPEED = (0.85, 1.15), (0.2, 0.4)  # shares of the line file's


class Operator(Protocol):
    """The machine, and whoever stands at it."""

    def say(self, text: str) -> None: ...

    def shoot(self, aim: Aim) -> Trial | str:
        """Fires at the next piece."""

    def was_hit(self) -> bool | None:
        """None if nobody saw."""


class Value(NamedTuple):
    measured: float
    within: float  # 99 %


class _Found(NamedTuple):
    error: float  # of the line file, in millimetres along or in nozzles across
    within: float
    piece: Piece  # the round's mean


def measure(line: Line, outlet: str, lane: int, operator: Operator) -> dict[str, Value]:
    """The outlet's true keys. A lead shows only as the speed changes, and a PLC that counts cups has none."""
    keys, procedure = line.outlets[outlet], _Procedure(line, outlet, lane, operator)
    fast = procedure.along(FULL_SPEED)
    values = {"distance_mm": Value(keys.distance_mm + fast.error, fast.within)}
    if line.belt.tracking == "cup":
        values["distance_mm"] = Value(keys.distance_mm + line.mm_per_count * round(fast.error / line.mm_per_count), 0)
    if bank := keys.nozzles:
        left, right = (procedure.across(bank, share, fast.error) for share in (0.2, 0.8))
        near, far = (_nozzle_under(bank, each.piece) + each.error for each in (left, right))
        pitch_mm, within = (right.piece.across_mm - left.piece.across_mm) / (far - near), left.within + right.within
        values["first_mm"] = Value(left.piece.across_mm - near * pitch_mm, abs(pitch_mm) * (left.within + within / 3))
        values["pitch_mm"] = Value(pitch_mm, abs(pitch_mm * within / (far - near)))
    if line.belt.tracking in ("encoder", "camera"):
        slow = procedure.along(SLOW_SPEED)
        faster_m_s = fast.piece.speed_m_s - slow.piece.speed_m_s
        # A slower valve than filed must be switched earlier, and more so the faster the belt.
        slower_ms = max((slow.error - fast.error) / faster_m_s, -keys.lead_ms)
        within_mm = np.hypot(slow.within * fast.piece.speed_m_s, fast.within * slow.piece.speed_m_s) / faster_m_s
        values["distance_mm"] = Value(keys.distance_mm + fast.error + slower_ms * fast.piece.speed_m_s, within_mm)
        values["lead_ms"] = Value(keys.lead_ms + slower_ms, np.hypot(slow.within, fast.within) / faster_m_s)
    return values


def _nozzle_under(bank: NozzleKeys, piece: Piece) -> float:
    return (piece.across_mm - bank.first_mm) / bank.pitch_mm


def _wrong_speed(piece: Piece, speeds_m_s: tuple[float, float]) -> str | None:
    low, high = speeds_m_s
    fits = low <= piece.speed_m_s <= high
    return None if fits else f"The belt ran at {piece.speed_m_s:.2g} m/s. Run it at {(low + high) / 2:.2g}."


class _Procedure:
    def __init__(self, line: Line, outlet: str, lane: int, operator: Operator) -> None:
        self._line, self._outlet, self._lane, self._operator = line, outlet, lane, operator
        self._keys = keys = line.outlets[outlet]
        sensor = next(name for name, lanes in line.lanes.items() if lane in lanes)
        distance_mm, speed_m_s = keys.distance_mm - line.sensors[sensor].offset_mm, line.belt.speed_m_s
        self._reach_mm = max(REACH_SHARE * distance_mm, 1.5 * (line.belt.cup_pitch_mm or 0))
        spare_ms = line.time_to_decide_ms(sensor, outlet) - decision_budget_ms(line)
        self._earliest_mm = -(spare_ms + keys.dwell_ms / 2) * speed_m_s
        timers_ms = [getattr(actuator, "pulse_timer_ms", None) for actuator in line.actuators.values()]
        self._span_mm = min([self._reach_mm, *(timer_ms * speed_m_s for timer_ms in timers_ms if timer_ms)])

    def along(self, shares: tuple[float, float]) -> _Found:
        line, reach_mm, span_mm, bank = self._line, self._reach_mm, self._span_mm, self._keys.nozzles
        if line.belt.tracking == "cup":
            cups, span_mm = np.ceil(reach_mm / line.mm_per_count), line.mm_per_count
            search, highs = Search(cups * span_mm, span_mm / 2, (0, 0)), (np.arange(-cups, cups + 1) + 0.5) * span_mm
        else:
            precision_mm = max(PRECISION_SHARE * reach_mm, line.mm_per_count)
            search = Search(reach_mm, precision_mm, (-span_mm / 8, reach_mm / 3))
            highs = np.arange(-1.3 * reach_mm, 1.3 * reach_mm + span_mm, precision_mm / 2)
        lows = np.maximum(highs - span_mm, self._earliest_mm)
        lows, highs = lows[highs - lows > span_mm / 4], highs[highs - lows > span_mm / 4]
        speeds_m_s = shares[0] * line.belt.speed_m_s, shares[1] * line.belt.speed_m_s

        def aim_next() -> Aim:
            best = search.best_of(lows, highs)  # before the piece comes, as it takes a while

            def aim(piece: Piece) -> Shot | str:
                outputs = range(self._lane - 1, self._lane)
                if bank:
                    count = min(2 * REACH_NOZZLES + 3, bank.count, bank.max_open or bank.count)
                    first = int(np.clip(round(_nozzle_under(bank, piece)) - count // 2, 0, bank.count - count))
                    outputs = range(first, first + count)
                return _wrong_speed(piece, speeds_m_s) or Shot(lows[best], highs[best], outputs)

            return aim

        where = "near the middle of the belt" if bank else f"on lane {self._lane}"
        self._operator.say(f"Run the belt at {sum(speeds_m_s) / 2:.2g} m/s. Lay one piece at a time {where}.")
        return self._round(search, aim_next, lambda trial: trial.shot[:2])

    def across(self, bank: NozzleKeys, share: float, along_mm: float) -> _Found:
        search, mark = Search(REACH_NOZZLES, PRECISION_NOZZLES, (0, 1.5)), share * (bank.count - 1)
        low_mm, high_mm = sorted(
            bank.first_mm + (mark + side * max(2, bank.count / 16)) * bank.pitch_mm for side in (-1, 1)
        )
        speeds_m_s = FULL_SPEED[0] * self._line.belt.speed_m_s, FULL_SPEED[1] * self._line.belt.speed_m_s
        runs = [
            range(first, first + count)
            for count in range(1, min(REACH_NOZZLES, bank.max_open or bank.count) + 1)
            for first in range(bank.count - count + 1)
            if abs(first - mark) < 3 * REACH_NOZZLES + bank.count / 16
        ]
        lows, highs = np.array([(run.start, run.stop) for run in runs]).T - 0.5

        def aim(piece: Piece) -> Shot | str:
            if not low_mm <= piece.across_mm <= high_mm:
                return f"That one lay at {piece.across_mm:.0f} mm. Lay it between {low_mm:.0f} and {high_mm:.0f}."
            under = _nozzle_under(bank, piece)
            from_mm, run = (
                max(along_mm - self._span_mm / 2, self._earliest_mm),
                search.best_of(lows - under, highs - under),
            )
            return _wrong_speed(piece, speeds_m_s) or Shot(from_mm, along_mm + self._span_mm / 2, runs[run])

        def ends(trial: Trial) -> tuple[float, float]:
            under = _nozzle_under(bank, trial.piece)
            return trial.shot.outputs.start - 0.5 - under, trial.shot.outputs.stop - 0.5 - under

        self._operator.say(f"Now lay them between {low_mm:.0f} and {high_mm:.0f} mm across, each at another place.")
        return self._round(search, lambda: aim, ends)

    def _round(
        self, search: Search, aim_next: Callable[[], Aim], ends: Callable[[Trial], tuple[float, float]]
    ) -> _Found:
        pieces: list[Piece] = []
        aim = aim_next()
        while not search.done and len(pieces) < MOST_PIECES:
            if isinstance(trial := self._operator.shoot(aim), str):
                self._operator.say(trial)
            elif (hit := self._operator.was_hit()) is not None:
                search.learn(*ends(trial), hit)
                pieces.append(trial.piece)
                aim = aim_next()
        if not 1 < search.hits < len(pieces):
            raise InputError(
                f"{self._line.path}: outlets.{self._outlet}: {search.hits} of {len(pieces)} pieces were hit, so it is "
                "not near where the file says. Check its wiring with `sortline fire`, and its distance with a tape"
            )
        return _Found(*search.estimate(), Piece(*np.mean(pieces, axis=0).tolist()))
