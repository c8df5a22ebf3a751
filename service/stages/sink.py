"""The sink's work: graded items in, orders to the actuators, and each item's outcome out."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sortline.calibrations.status import STATUS_NAMES, Status
from sortline.drivers.actuator import MAX_IN_FLIGHT, ORDER, REPORT, Actuator, Motion, Outcome

from ..linefile.line import Line
from ..wire import GRADES, ITEM, NO_GRADE, BadMessageError, Message
from .aiming import Aim
from .health import Health
from .neighbours import Neighbours
from .tracking import Tracker
from .triggers import TriggerWatch
from .valves import ValveLimits

Rows = NDArray[np.void]
_STATUS_COUNT = len(STATUS_NAMES)


class Sink:
    """Items wait in a ring, so that outcomes leave in the blocks and the order that their grades came in."""

    def __init__(self, line: Line, actuators: Mapping[str, Actuator], tracker: Tracker, clock: str) -> None:
        self._line, self.actuators, self.tracker, self._clock = line, actuators, tracker, clock
        self.health, self._aim = Health(line.sensors, line.health_ms), Aim(line)
        banks = [outlet.nozzles for outlet in line.outlets.values() if outlet.nozzles]  # the only outlet, if any
        self._valves = ValveLimits(banks[0], line.belt.speed_m_s) if banks else None
        self._neighbours = Neighbours(line, self._valves) if self._valves else None
        self._ring = np.zeros(MAX_IN_FLIGHT, REPORT)
        self._triggers = TriggerWatch(line)
        self._blocks: deque[Message] = deque()
        self._unplaced: deque[Message] = deque()  # waiting for a reading of the belt's position
        self._oldest = self._placed = self._next = 0  # running numbers of the items in flight
        self._legends: dict[str, dict[str, Any]] = {}
        self.problems = ["starting"]
        self._warm_up()

    @property
    def due_ns(self) -> int:
        return min([actuator.due_ns for actuator in self.actuators.values()])

    @property
    def in_flight(self) -> int:
        return self._next - self._oldest

    def accept(self, block: Message, now_ns: int) -> None:
        """Decides each item of a block of grades, and writes its latency into the block."""
        _, header, rows, results = block
        sensor, legend = header["sensor"], header["legend"]
        if legend != self._legends.get(sensor):
            self._check_legend(sensor, legend)
        if results.shape[1:] != (len(legend["traits"]), 2) or results.dtype != np.float32:
            raise BadMessageError("malformed", f"results of shape {results.shape} for {len(legend['traits'])} traits")
        if self.in_flight + len(rows) > MAX_IN_FLIGHT:
            raise BadMessageError("overflow", f"over {MAX_IN_FLIGHT} items are between the sensors and the gates")
        lanes, decided_ns = self._line.lanes[sensor], now_ns if header["clock"] == self._clock else -1
        if not _admit(rows, lanes.start, lanes.stop, len(legend["grades"]), len(legend["outlets"]), decided_ns):
            raise BadMessageError("malformed", "an item's lane, status, grade, outlet or size is out of range")
        self.tracker.hear(header)
        self._unplaced.append(block)
        self._next += len(rows)
        self._place(now_ns)

    def heartbeat(self, header: dict[str, Any], now_ns: int) -> None:
        """A worker's."""
        sensor = header["sensor"]
        self.health.heartbeat(sensor, header["problem"][:400], header["ended"], now_ns, str(header.get("rules", "")))
        self._triggers.scanned[sensor] = header.get("scanned_ns")
        self.tracker.hear(header)

    def step(self, now_ns: int) -> None:
        self._place(now_ns)
        motion = self.tracker.motion(now_ns)
        for actuator in self.actuators.values():
            self._record(actuator.step(motion, not self.problems), now_ns)

    def review_health(self, now_ns: int) -> None:
        if self.tracker.was_misled:
            self.tracker.was_misled = False
            self.health.fault("the camera's lines came too late to time the nozzles", now_ns)
        self.problems = self.health.problems(now_ns)
        self.problems += self._triggers.problems(position_mm := self.tracker.motion(now_ns).position_mm)
        if math.isnan(position_mm):
            self.problems.append("the belt's position is not known")
        self.problems += [f"actuator {name}: {each.problem}" for name, each in self.actuators.items() if each.problem]

    def take_lost_neighbours(self, now_ns: int) -> int:
        """Good seeds that have been blown out with another since the last call. Call it every so often."""
        return self._neighbours.take_count(self.tracker.motion(now_ns).position_at(now_ns)) if self._neighbours else 0

    def settled(self, stopping: bool = False) -> Iterator[Message]:
        """The oldest blocks, once each of their items has its outcome."""
        while stopping and self._unplaced:
            self._hold(self._unplaced.popleft())
        while self._blocks and _settle(self._blocks[0].rows, self._oldest, self._ring, stopping):
            self._oldest += len(self._blocks[0].rows)
            yield self._blocks.popleft()

    def _place(self, now_ns: int) -> None:
        while self._unplaced and (positions_mm := self.tracker.locate(self._unplaced[0], now_ns)) is not None:
            block = self._unplaced.popleft()
            motion, first_number = self.tracker.motion(now_ns), self._hold(block)
            all_orders, untracked, repeats = self._aim.orders(
                block.header["sensor"], block.rows, positions_mm, motion, now_ns, first_number
            )
            if self._neighbours:
                self._neighbours.add(block.header["sensor"], block.rows, positions_mm)
            self.health.count_repeats(len(block.rows), repeats, now_ns)
            if untracked:
                self.health.fault(
                    "items cannot be placed on the belt: check the tracking, and the sensor's clock", now_ns
                )
            for actuator, orders in zip(self.actuators.values(), all_orders, strict=True):
                if self._valves and not (admitted := self._valves.admit(orders)).all():
                    refused = [(item, np.nan, Outcome.VALVE_LIMIT) for item in orders["item"][~admitted]]
                    self._record(np.array(refused, REPORT), now_ns)
                    if (block.rows["status"][orders["item"][~admitted] - first_number] == Status.GAP).any():
                        self.health.fault("lines were lost, and the nozzles could not clear that stretch", now_ns)
                    orders = orders[admitted]
                if len(orders):
                    actuator.submit(orders)

    def _hold(self, block: Message) -> int:
        """Gives the block's items their running numbers, and returns the first."""
        self._blocks.append(block)
        self._placed += len(block.rows)
        return self._placed - len(block.rows)

    def _record(self, reports: Rows, now_ns: int) -> None:
        if len(reports):
            missed, failed = _record(reports, self._ring)
            self.health.count(len(reports), missed, now_ns)
            if failed:
                self.health.fault("an actuator did not confirm a pulse in time", now_ns)

    def _check_legend(self, sensor: str, legend: dict[str, Any]) -> None:
        lists = [legend.get(key) for key in ("traits", "grades", "outlets")]
        if not all(
            isinstance(names, list) and len(names) <= NO_GRADE and all(isinstance(name, str) for name in names)
            for names in lists
        ):
            raise BadMessageError("malformed", "the legend lacks its lists of names")
        if sensor not in self._line.sensors or legend["outlets"] != self._line.outlet_names:
            raise BadMessageError("other_line", "the worker's sensor or outlets are not those of the sink's line file")
        self._legends[sensor] = legend

    def _warm_up(self) -> None:
        legend = {"traits": [], "grades": [], "outlets": self._line.outlet_names}
        header = {"sensor": next(iter(self._line.sensors)), "legend": legend, "clock": self._clock}
        self.accept(Message(GRADES, header, np.zeros(0, ITEM), np.zeros((0, 0, 2), np.float32)), 0)
        _record(np.zeros(0, REPORT), self._ring)
        self._aim.orders(next(iter(self._line.sensors)), np.zeros(0, ITEM), np.zeros(0), Motion(0, 0.0, 0.0), 0, 0)
        if self._valves:
            self._valves.admit(np.zeros(0, ORDER))
        list(self.settled(stopping=True))


@njit(cache=True)
def _admit(rows: Rows, first_lane: int, stop_lane: int, grades: int, outlets: int, now_ns: int) -> bool:
    """Whether every row is valid. `now_ns` is -1 if their stamps are of another clock."""
    for row in rows:
        if not (
            first_lane <= row["lane"] < stop_lane
            and row["outlet"] < outlets
            and row["status"] < _STATUS_COUNT
            and (row["grade"] < grades or row["grade"] == NO_GRADE)
            and 0 <= row["length_mm"] < 1e9
            and -1e6 < row["left_mm"] <= row["right_mm"] < 1e6
        ):
            return False
        row["latency_us"] = (now_ns - row["scanned_ns"]) / 1e3 if now_ns >= 0 else np.nan
        row["slack_us"], row["error_us"], row["outcome"] = np.nan, np.nan, Outcome.PENDING.value
    return True


@njit(cache=True)
def _record(reports: Rows, ring: Rows) -> tuple[int, int]:
    missed = failed = 0
    for report in reports:
        ring[report["item"] % ring.size] = report
        missed += report["outcome"] != Outcome.FIRED
        failed += report["outcome"] == Outcome.FAILED
    return missed, failed


@njit(cache=True)
def _settle(rows: Rows, first_number: int, ring: Rows, stopping: bool) -> bool:
    for at, row in enumerate(rows):
        report = ring[(first_number + at) % ring.size]
        if row["outcome"] != Outcome.PENDING:
            continue
        if report["item"] == first_number + at and report["outcome"] != Outcome.PENDING:
            row["outcome"], row["error_us"] = report["outcome"], report["error_us"]
        elif stopping:
            row["outcome"] = Outcome.STOPPED.value
        else:
            return False
    return True
