"""The sink's work: graded items in, orders to the actuators, and each item's outcome out."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sortline.calibrations.status import STATUS_NAMES
from sortline.drivers.actuator import MAX_IN_FLIGHT, ORDER, REPORT, Actuator, Motion, Outcome

from ..linefile.line import Line
from ..wire import GRADES, ITEM, NO_GRADE, BadMessageError, Message
from .health import Health

Rows = NDArray[np.void]
FUTURE_NS = 50_000_000  # a stamp further ahead than this is not of our clock
_STATUS_COUNT = len(STATUS_NAMES)
_ROUTE = np.dtype(
    [("actuator", "i8"), ("gate", "i8"), ("first_output", "i8"), ("distance_mm", "f8"), ("ahead_ms", "f8")]
)


class Sink:
    """Items wait in a ring, so that outcomes leave in the blocks and the order that their grades came in."""

    def __init__(self, line: Line, actuators: Mapping[str, Actuator], clock: str) -> None:
        self._line, self._actuators, self._clock = line, actuators, clock
        self.health = Health(line.sensors, line.health_ms)
        self._motion = Motion(0, 0.0, line.speed_mm_s)
        self._routes = np.zeros(len(line.outlet_names), _ROUTE)
        for number, name in enumerate(actuators):
            for gate_number, (outlet, gate) in enumerate(line.gates_of(name).items()):
                route = (
                    number,
                    gate_number,
                    gate.outputs.start,
                    line.outlets[outlet].distance_mm,
                    gate.lead_ms + gate.dwell_ms / 2,
                )
                self._routes[line.outlet_names.index(outlet)] = route
        self._ring = np.zeros(MAX_IN_FLIGHT, REPORT)
        self._blocks: deque[Message] = deque()
        self._oldest = self._next = 0  # running numbers of the items in flight
        self._legends: dict[str, dict[str, Any]] = {}
        self.problems = ["starting"]
        self._warm_up()

    @property
    def due_ns(self) -> int:
        return min([actuator.due_ns for actuator in self._actuators.values()])

    @property
    def in_flight(self) -> int:
        return self._next - self._oldest

    def accept(self, block: Message, now_ns: int) -> None:
        """Decides each item of a block of grades, and writes its latency and slack into the block."""
        _, header, rows, results = block
        sensor, legend = header["sensor"], header["legend"]
        if legend != self._legends.get(sensor):
            self._check_legend(sensor, legend)
        if results.shape[1:] != (len(legend["traits"]), 2) or results.dtype != np.float32:
            raise BadMessageError("malformed", f"results of shape {results.shape} for {len(legend['traits'])} traits")
        if self.in_flight + len(rows) > MAX_IN_FLIGHT:
            raise BadMessageError("overflow", f"over {MAX_IN_FLIGHT} items are between the sensors and the gates")
        lanes = self._line.lanes[sensor]
        orders = np.empty((len(self._actuators), len(rows)), ORDER)
        counts = np.zeros(len(self._actuators), np.int64)
        same_clock = header["clock"] == self._clock
        untracked = _decide(
            rows, self._routes, lanes.start, lanes.stop, len(legend["grades"]), self._line.sensors[sensor].offset_mm,
            self._motion.speed_mm_s, now_ns if same_clock else -1, self._next, self._ring, orders, counts,
        )  # fmt: skip
        if untracked < 0:
            raise BadMessageError("malformed", "an item's lane, status, grade, outlet or size is out of range")
        if untracked:
            self.health.fault("items cannot be placed on the belt: their stamps are not of the sink's clock", now_ns)
        for number, actuator in enumerate(self._actuators.values()):
            if counts[number]:
                actuator.submit(orders[number, : counts[number]])
        self._blocks.append(block)
        self._next += len(rows)

    def step(self, now_ns: int) -> None:
        for actuator in self._actuators.values():
            reports = actuator.step(self._motion, not self.problems)
            if len(reports):
                missed, failed = _record(reports, self._ring)
                self.health.count(len(reports), missed, now_ns)
                if failed:
                    self.health.fault("an actuator did not confirm a pulse in time", now_ns)

    def review_health(self, now_ns: int) -> None:
        self.problems = self.health.problems(now_ns)
        self.problems += [f"actuator {name}: {each.problem}" for name, each in self._actuators.items() if each.problem]

    def settled(self, stopping: bool = False) -> Iterator[Message]:
        """The oldest blocks, once each of their items has its outcome."""
        while self._blocks and _settle(self._blocks[0].rows, self._oldest, self._ring, stopping):
            self._oldest += len(self._blocks[0].rows)
            yield self._blocks.popleft()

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
        list(self.settled())


@njit(cache=True)
def _decide(
    rows: Rows,
    routes: Rows,
    first_lane: int,
    stop_lane: int,
    grades: int,
    offset_mm: float,
    speed_mm_s: float,
    now_ns: int,
    first_number: int,
    ring: Rows,
    orders: Rows,
    counts: NDArray[np.int64],
) -> int:
    """Returns how many items could not be placed, or -1 if a row is not valid. `now_ns` is -1 for another clock."""
    untracked = 0
    for at, row in enumerate(rows):
        if not (
            first_lane <= row["lane"] < stop_lane
            and row["outlet"] < routes.size
            and row["status"] < _STATUS_COUNT
            and (row["grade"] < grades or row["grade"] == NO_GRADE)
            and 0 <= row["length_mm"] < 1e6
        ):
            return -1
        report, route = ring[(first_number + at) % ring.size], routes[row["outlet"]]
        row["latency_us"] = (now_ns - row["scanned_ns"]) / 1e3 if now_ns >= 0 else np.nan
        row["slack_us"] = row["error_us"] = report["error_us"] = np.nan
        report["outcome"] = row["outcome"] = Outcome.PENDING.value
        if row["outlet"] == 0:
            report["outcome"] = Outcome.PASSED.value
        elif now_ns < 0 or row["stamp_ns"] > now_ns + FUTURE_NS:
            report["outcome"] = Outcome.UNTRACKED.value
            untracked += 1
        else:
            order = orders[route["actuator"], counts[route["actuator"]]]
            counts[route["actuator"]] += 1
            order["item"], order["outlet"], order["length_mm"] = first_number + at, route["gate"], row["length_mm"]
            order["output"], order["outputs"] = route["first_output"] + row["lane"] - 1, 1
            order["target_mm"] = row["stamp_ns"] / 1e9 * speed_mm_s - offset_mm + route["distance_mm"]
            to_go_mm = order["target_mm"] - row["length_mm"] / 2 - now_ns / 1e9 * speed_mm_s
            row["slack_us"] = 1e6 * to_go_mm / speed_mm_s - 1e3 * route["ahead_ms"]
    return untracked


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
        if report["outcome"] == Outcome.PENDING and not stopping:
            return False
        row["outcome"], row["error_us"] = report["outcome"] or Outcome.STOPPED.value, report["error_us"]
    return True
