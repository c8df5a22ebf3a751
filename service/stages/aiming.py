"""Turns an item and its place on the belt into an order: which outputs, and over which stretch of belt."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sortline.calibrations.status import Status
from sortline.drivers.actuator import ORDER, Motion, Outcome

from ..linefile.line import Line

Rows = NDArray[np.void]
_ROUTE = np.dtype(
    [
        *[(name, "i8") for name in ("actuator", "gate", "first_output", "nozzles")],
        *[(name, "f8") for name in ("distance_mm", "dwell_mm", "lead_ms", "first_mm", "pitch_mm")],
    ]
)


class Aim:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._routes = np.zeros(len(line.outlet_names), _ROUTE)
        for number, actuator in enumerate(line.actuators):
            for gate_number, (name, gate) in enumerate(line.gates_of(actuator).items()):
                outlet = line.outlets[name]
                count, *across_mm = (
                    (bank.count, bank.first_mm, bank.pitch_mm) if (bank := outlet.nozzles) else (0, 0, 0)
                )
                along = outlet.distance_mm, outlet.dwell_ms * line.belt.speed_m_s, outlet.lead_ms
                self._routes[line.outlet_names.index(name)] = (
                    number,
                    gate_number,
                    gate.outputs.start,
                    count,
                    *along,
                    *across_mm,
                )
        self._furthest_mm = np.full(line.lane_count + 1, -np.inf)  # of the fruit seen on each lane
        self._least_step_mm = -np.inf if line.cameras else (line.belt.cup_pitch_mm or 0) / 2

    def orders(
        self, sensor: str, rows: Rows, positions_mm: NDArray[np.float64], motion: Motion, now_ns: int, first_number: int
    ) -> tuple[Sequence[Rows], int, int]:
        """Orders for each actuator, and the counts of untracked and repeated items. Gives the rest their outcome."""
        line = self._line
        orders, counts = np.empty((len(line.actuators), len(rows)), ORDER), np.zeros(len(line.actuators), np.int64)
        untracked, repeats = _aim(
            rows, positions_mm, self._routes, line.sensors[sensor].offset_mm, self._least_step_mm, self._furthest_mm,
            motion.position_at(now_ns), line.speed_mm_s, first_number, orders, counts,
        )  # fmt: skip
        return [own[:count] for own, count in zip(orders, counts.tolist(), strict=True)], untracked, repeats


@njit(cache=True)
def _aim(
    rows: Rows,
    positions_mm: NDArray[np.float64],
    routes: Rows,
    offset_mm: float,
    least_step_mm: float,
    furthest_mm: NDArray[np.float64],
    now_mm: float,
    usual_mm_s: float,
    first_number: int,
    orders: Rows,
    counts: NDArray[np.int64],
) -> tuple[int, int]:
    untracked = repeats = 0
    for at, row in enumerate(rows):
        route, position_mm = routes[row["outlet"]], positions_mm[at]
        first = last = row["lane"] - 1
        if route["nozzles"]:
            left, right = (
                (row["left_mm"] - route["first_mm"]) / route["pitch_mm"],
                (row["right_mm"] - route["first_mm"]) / route["pitch_mm"],
            )
            first, last = max(round(min(left, right)), 0), min(round(max(left, right)), route["nozzles"] - 1)
        placed = abs(position_mm) < 1e15 and first <= last
        if placed and row["status"] != Status.GAP:  # a lost cup's place is only a guess
            if position_mm < furthest_mm[row["lane"]] + least_step_mm:
                row["outcome"] = Outcome.REPEAT.value
                repeats += 1
                continue
            furthest_mm[row["lane"]] = position_mm
        if row["outlet"] == 0:
            row["outcome"] = Outcome.PASSED.value
        elif not placed:
            row["outcome"] = Outcome.UNTRACKED.value
            untracked += 1
        else:
            order = orders[route["actuator"], counts[route["actuator"]]]
            counts[route["actuator"]] += 1
            order["item"], order["outlet"] = first_number + at, route["gate"]
            order["output"], order["outputs"] = route["first_output"] + first, last + 1 - first
            order["target_mm"], order["span_mm"] = (
                position_mm - offset_mm + route["distance_mm"],
                row["length_mm"] + route["dwell_mm"],
            )
            row["slack_us"] = (
                1e6 * (order["target_mm"] - order["span_mm"] / 2 - now_mm) / usual_mm_s - 1e3 * route["lead_ms"]
            )
    return untracked, repeats
