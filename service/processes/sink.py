"""The sink: takes every worker's grades, fires the actuators, and publishes grades, outcomes and health."""

import time
from collections import defaultdict
from contextlib import ExitStack

import numpy as np
import zmq
from numpy.typing import NDArray

from sortline.calibrations.errors import InputError
from sortline.drivers.actuator import OUTCOME_NAMES, Actuator
from sortline.drivers.rows import joined

from .. import wire
from ..control import Control, Reply
from ..devices.actuators import open_actuator
from ..ledger.sink_runs import note_sink_run
from ..linefile.line import Line
from ..sequence import Gaps, Numbering
from ..sockets import Socket, grades_endpoint, open_socket, publish_endpoint, readable, receive, send
from ..stages.backlog import Backlog
from ..stages.health import HEARTBEAT_NS
from ..stages.sink import Sink
from ..stages.tracking import tracker_for
from ..wire import BadMessageError, Message
from .metrics import LATENCY_BUCKETS_S, BlockHistogram, ItemCounts, count_by_name
from .process import Process

QUEUED_BLOCKS = 500
PUBLISH_NS = 100_000_000  # health, unless it changes, and metrics
SLACK_BUCKETS_S = (0, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)
ERROR_BUCKETS_S = (5e-6, 1e-5, 2.5e-5, *LATENCY_BUCKETS_S[:-3])


def run(line: Line) -> None:
    with Process(line, "sink") as process:
        # Bound before the slow part of starting, so that clients are back by the time the first outcome is.
        out = open_socket(zmq.PUB, publish_endpoint(line), bind=True, queue=QUEUED_BLOCKS)
        with ExitStack() as outputs:
            tracker = tracker_for(line, wire.clock_id())
            actuators = {name: open_actuator(line, name, tracker.add_reading) for name in line.actuators}
            for name, actuator in actuators.items():
                outputs.callback(_switch_off, process, name, actuator)
            loop = _Loop(process, line, Sink(line, actuators, tracker, wire.clock_id()), out)
            loop.run()
        loop.finish()


def _switch_off(process: Process, name: str, actuator: Actuator) -> None:
    try:
        actuator.close()
    except OSError as error:
        process.log.error("outputs left to the device's own timer or watchdog", actuator=name, problem=str(error))


class _Loop:
    def __init__(self, process: Process, line: Line, sink: Sink, out: Socket) -> None:
        self._process, self._sink, self._out = process, sink, out
        self._in = open_socket(zmq.PULL, grades_endpoint(line), bind=True, queue=QUEUED_BLOCKS)
        self._gaps = {sensor: Gaps() for sensor in line.sensors}
        self._grades, self._outcomes = Numbering(), Numbering()
        self._published: tuple[list[str], int] = [], 0  # the problems last published, and when to do so again
        self._settled: defaultdict[tuple[str, tuple[str, ...]], list[NDArray[np.void]]] = defaultdict(list)
        self._transits_ns: list[int] = []
        self._has_sorted = False
        self._backlog, self._previous_run = Backlog(), note_sink_run(line, self._outcomes.run)
        self._control = Control(line, "sink", {"status": self._status, "replay": self._replay})
        registry = process.registry
        self._items = ItemCounts("sink", line.sensors, registry)
        self._outcome_counts = process.counter(
            "sink_outcomes", "Items by what became of them.", sensor=line.sensors, outcome=OUTCOME_NAMES[1:]
        )
        self._lost = process.counter(
            "sink_lost_items", "Items that a worker sent and the sink did not take.", sensor=line.sensors
        )
        self._neighbours = process.counter("sink_lost_neighbours", "Good seeds under a pulse meant for another.")
        self._healthy = process.gauge("healthy", "1 while the line can be trusted to sort.")
        self._speed = process.gauge("belt_speed_meters_per_second", "As the sink tracks it.")
        self._actuator_up = process.gauge("actuator_up", "1 while the PLC or output module answers.", "actuator")
        self._latency = BlockHistogram(
            "sortline_stage_seconds", "Time a block spends in a stage.", LATENCY_BUCKETS_S, registry, "stage"
        )
        self._decision = BlockHistogram(
            "sortline_decision_seconds", "From an item's last scan to the sink's decision.", LATENCY_BUCKETS_S, registry
        )
        self._slack = BlockHistogram(
            "sortline_slack_seconds", "From the decision until the pulse is due.", SLACK_BUCKETS_S, registry
        )
        self._error = BlockHistogram(
            "sortline_firing_error_seconds", "How long after it was due a pulse was sent.", ERROR_BUCKETS_S, registry
        )

    def run(self) -> None:
        sink, tick_ns = self._sink, 0
        sink.step(time.monotonic_ns())  # outputs go off before anything else
        self._process.ready()
        while self._process.running:
            if (now_ns := time.monotonic_ns()) >= sink.due_ns:
                sink.step(now_ns)
            if readable(self._in, (min(sink.due_ns, tick_ns) - time.monotonic_ns()) / 1e9):
                try:
                    self._take(receive(self._in, needs_crc=True))
                except BadMessageError as error:
                    self._process.drop(error)
            if (now_ns := time.monotonic_ns()) >= tick_ns:
                tick_ns = now_ns + HEARTBEAT_NS // 2
                self._tick(now_ns)

    def finish(self) -> None:
        """Accounts for the items that were still on their way."""
        self._sink.problems = ["the sink has stopped"]
        self._publish_outcomes(stopping=True)
        self._publish_health(time.monotonic_ns())

    def _take(self, message: Message) -> None:
        topic, header, rows, results = message
        gaps = self._gaps.get(header["sensor"]) if topic in (wire.GRADES, wire.HEARTBEAT) else None
        if gaps is None:
            raise BadMessageError("other_line", f"{topic.decode()} from a sensor that the line file does not have")
        now_ns = time.monotonic_ns()
        if topic == wire.HEARTBEAT:
            self._sink.heartbeat(header, now_ns)
            lost = gaps.rows_lost_before(header, None)
        elif gaps.is_repeat(header):
            raise BadMessageError("repeated", f"block {header['seq']} again, or out of order")
        else:
            header["unix_ns"] = time.time_ns()  # for records only: nothing is timed by the wall clock
            self._sink.accept(message, now_ns)
            lost = gaps.rows_lost_before(header, len(rows))
            send(self._out, wire.encode(wire.GRADES, header | self._grades.block(len(rows)), rows.tobytes(), results))
            if header["clock"] == wire.clock_id():
                self._transits_ns.append(now_ns - header["sent_ns"])
        if lost:
            self._lost.labels(header["sensor"]).inc(lost)
            self._sink.health.fault("grades were lost between a worker and the sink", now_ns)

    def _tick(self, now_ns: int) -> None:
        self._sink.review_health(now_ns)
        self._sink.step(now_ns)
        self._publish_outcomes()
        self._control.answer()
        problems, again_ns = self._published
        if self._sink.problems != problems or now_ns >= again_ns:
            self._publish_health(now_ns)
            self._update_metrics()

    def _publish_outcomes(self, stopping: bool = False) -> None:
        for _, header, rows, results in self._sink.settled(stopping):
            parts = wire.encode(wire.OUTCOMES, header | self._outcomes.block(len(rows)), rows.tobytes(), results)
            send(self._out, parts)
            self._backlog.add(parts[1], parts[2], results.tobytes())
            self._settled[header["sensor"], tuple(header["legend"]["grades"])].append(rows)

    def _publish_health(self, now_ns: int) -> None:
        sink, problems = self._sink, self._sink.problems
        if problems != self._published[0]:
            log = self._process.log
            if not problems:
                log.info("sorting")
            else:  # at start and stop it is no fault
                (log.error if self._has_sorted and self._process.running else log.info)(
                    "not sorting", problems="; ".join(problems)
                )
            self._has_sorted |= not problems
        self._published = problems, now_ns + PUBLISH_NS
        state = {"healthy": not problems, "problems": problems, "ended": sink.health.ended and not sink.in_flight}
        send(self._out, wire.encode(wire.HEALTH, self._outcomes.so_far() | state))

    def _status(self, request: Reply) -> Reply:
        sink = self._sink
        return self._outcomes.so_far() | {"healthy": not sink.problems, "problems": sink.problems}

    def _replay(self, request: Reply) -> Reply:
        if type(seq := request.get("seq")) is not int or not 0 <= seq < 1 << 62:
            raise InputError("replay needs the seq of the first block wanted")
        run = self._outcomes.run
        held = self._backlog.since(seq if request.get("run") == run else 0)
        return {"run": run, "previous_run": self._previous_run} | held

    def _update_metrics(self) -> None:
        self._neighbours.inc(self._sink.take_lost_neighbours(time.monotonic_ns()))
        self._healthy.set(not self._sink.problems)
        self._speed.set(self._sink.tracker.motion(time.monotonic_ns()).speed_mm_s / 1e3)
        for name, actuator in self._sink.actuators.items():
            self._actuator_up.labels(name).set(not actuator.problem)
        for (sensor, grades), blocks in self._settled.items():
            rows = joined(blocks)
            self._items.add(sensor, rows, grades)
            count_by_name(self._outcome_counts, sensor, rows["outcome"], OUTCOME_NAMES)
            for histogram, field in (
                (self._decision, "latency_us"),
                (self._slack, "slack_us"),
                (self._error, "error_us"),
            ):
                histogram.observe(rows[field] / 1e6)
        if self._transits_ns:
            self._latency.observe(np.divide(self._transits_ns, 1e9), "to_sink")
        self._settled.clear()
        self._transits_ns.clear()
