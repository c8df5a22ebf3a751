"""The worker: subscribes to one driver, grades its items, and pushes them to the sink."""

import time
from collections import defaultdict

import numpy as np
import zmq
from numpy.typing import NDArray
from pydantic import ValidationError

from sortline.calibrations.errors import InputError
from sortline.drivers.rows import joined
from sortline.drivers.sensor import Descriptor

from .. import wire
from ..control import Control
from ..linefile.line import Line
from ..page.glimpse import Glimpse
from ..programs import FILE, Programs
from ..sequence import Gaps, Numbering
from ..sockets import frames_endpoint, grades_endpoint, open_socket, readable, receive, send
from ..stages.far_clock import FarClock
from ..stages.grading import Graded, Tapped
from ..stages.health import HEARTBEAT_NS, HOLD_NS, silence_ns
from ..stages.plan import Plan
from ..stages.worker import Worker
from ..wire import BadMessageError, Message
from .changes import Changes
from .metrics import LATENCY_BUCKETS_S, BlockHistogram, ItemCounts
from .process import Process
from .taps import Taps

QUEUED_FRAMES = 16
QUEUED_GRADES = 1000
RECONNECT_NS = 1_000_000_000
METRICS_NS = 200_000_000


def run(line: Line, name: str) -> None:
    with Process(line, "worker", name) as process:
        _Loop(process, line, name).run()


class _Loop:
    def __init__(self, process: Process, line: Line, name: str) -> None:
        programs = Programs(line, name)
        program, edited = programs.at_start()
        self._process, self._name, self._worker = process, name, Worker(line, name, program)
        try:
            if edited:
                programs.write_draft(program, edited)
                programs.keep_draft(edited)
        except OSError as error:  # a full disk must not stop the sorting
            process.log.error("the program cannot be stored", problem=str(error))
        if (last := programs.stored.changes[-1]).source != FILE:
            process.log.info("changes made while running still hold", last=last.what, source=last.source)
        self._changes = Changes(line, name, self._worker, programs)
        self._taps = Taps(line, name, self._worker)
        verbs = self._changes.verbs | {"divert": self._taps.divert, "glimpse": Glimpse(self._worker).answer}
        self._control = Control(line, process.name, verbs)
        self._far_clock, self._needs_crc = FarClock(), line.sensors[name].kind != "external"
        self._silence_ns, self._endpoint = silence_ns(line.health_ms), frames_endpoint(line, name)
        self._out = open_socket(zmq.PUSH, grades_endpoint(line), bind=False, queue=QUEUED_GRADES)
        self._subscribe()
        self._gaps, self._numbering = Gaps(), Numbering()
        self._setup = (-1, -1)  # the run and number of the descriptor in use
        self._refusal = "the driver has not described its sensor"
        self._clock, self._driver_problem, self._ended = wire.clock_id(), "", False
        self._heard_ns = self._lost_ns = -HOLD_NS - self._silence_ns
        self._sent: defaultdict[Plan, list[NDArray[np.void]]] = defaultdict(list)
        self._stages_ns: list[tuple[float, int]] = []
        self._items = ItemCounts("worker", [name], process.registry)
        self._empty_cups = process.counter("worker_empty_cups", "Cups that held nothing.")
        self._lost = process.counter("worker_lost_scans", "Scans that the driver sent and the worker did not take.")
        self._latency = BlockHistogram(
            "sortline_stage_seconds", "Time a block spends in a stage.", LATENCY_BUCKETS_S, process.registry, "stage"
        )

    def run(self) -> None:
        self._process.ready()
        beat_ns = metrics_ns = 0
        while self._process.running:
            if readable(self._in, (beat_ns - time.monotonic_ns()) / 1e9):
                try:
                    self._take(time.monotonic_ns(), receive(self._in, self._needs_crc))
                except BadMessageError as error:
                    self._process.drop(error)
            if (now_ns := time.monotonic_ns()) >= beat_ns:
                beat_ns = now_ns + HEARTBEAT_NS
                self._beat(now_ns)
                self._control.answer()
                self._taps.beat()
                if now_ns >= metrics_ns:
                    metrics_ns = now_ns + METRICS_NS
                    self._update_metrics()

    def _subscribe(self) -> None:
        self._in = open_socket(zmq.SUB, self._endpoint, bind=False, queue=QUEUED_FRAMES)
        self._in.linger = 0
        self._in.subscribe(b"")
        self._subscribed_ns = time.monotonic_ns()

    def _take(self, now_ns: int, message: Message) -> None:
        topic, header, rows, values = message
        if topic == wire.FRAMES:
            if (header["run"], header["setup"]) != self._setup:
                self._ask_for_descriptor(now_ns)
                raise BadMessageError("undescribed", "frames came before their descriptor")
            if self._gaps.is_repeat(header):
                raise BadMessageError("repeated", f"block {header['seq']} again, or out of order")
            self._clock = header["clock"]
            same_clock = self._clock == wire.clock_id()
            self._send(self._worker.push(rows, values, now_ns if same_clock else self._far_clock.hear(header, now_ns)))
            self._stages_ns.append((now_ns - header["sent_ns"] if same_clock else np.nan, time.monotonic_ns() - now_ns))
            self._note_gap(self._gaps.rows_lost_before(header, len(rows)), now_ns)
        elif topic == wire.HEARTBEAT:
            self._driver_problem, self._ended = header["problem"][:200], header["ended"]
            self._note_gap(self._gaps.rows_lost_before(header, None), now_ns)
            if header["run"] != self._setup[0]:
                self._driver_problem = self._driver_problem or self._refusal
                self._ask_for_descriptor(now_ns)
        elif topic == wire.DESCRIPTOR:
            self._describe(message)
        else:
            raise BadMessageError("malformed", f"a worker takes no {topic.decode()}")
        self._heard_ns = now_ns

    def _describe(self, message: Message) -> None:
        setup = message.header["run"], message.header["setup"]
        if setup != self._setup:
            try:
                descriptor = Descriptor.from_parts(message.header["descriptor"], message.array)
                self._send(self._worker.describe(descriptor, same_run=setup[0] == self._setup[0]))
            except (ValidationError, InputError) as error:
                self._refusal = f"its descriptor is refused: {error!s:.300}"
                raise BadMessageError("malformed", self._refusal) from error
            self._setup = setup

    def _ask_for_descriptor(self, now_ns: int) -> None:
        if now_ns - self._subscribed_ns > 5 * HEARTBEAT_NS:
            self._in.subscribe(b"")  # the driver answers each subscription
            self._subscribed_ns = now_ns

    def _note_gap(self, scans: int, now_ns: int) -> None:
        if scans:
            self._lost.inc(scans)
            self._lost_ns = now_ns
            self._process.log.warning("scans lost", scans=scans)

    def _send(self, blocks: list[Graded]) -> None:
        for graded in blocks:
            for start in range(0, len(graded.rows), wire.MAX_ROWS):
                rows, results = (
                    graded.rows[start : start + wire.MAX_ROWS],
                    graded.results[start : start + wire.MAX_ROWS],
                )
                header = self._numbering.block(len(rows)) | self._reading()
                spectra = graded.spectra[start : start + wire.MAX_ROWS] if isinstance(graded, Tapped) else None
                if spectra is not None:
                    header |= self._taps.pick(rows, results, spectra)
                header.update(
                    sensor=self._name,
                    clock=self._clock,
                    legend=self._worker.plan.legend,
                    change=self._changes.latest,
                    sent_ns=time.monotonic_ns(),
                )
                send(self._out, wire.encode(wire.GRADES, header, rows.tobytes(), results))
                self._sent[self._worker.plan].append(rows)
                if spectra is not None:
                    self._taps.publish(header, rows, spectra)

    def _reading(self) -> dict[str, object]:
        reading = self._worker.reading
        return {"reading": [self._setup[0], *reading, self._clock]} if reading else {}

    def _beat(self, now_ns: int) -> None:
        sensor_ns = now_ns if self._clock == wire.clock_id() else self._far_clock.at(now_ns)
        idle = not readable(self._in)  # a backlog may still hold what seems to be missing
        if self._ended or (sensor_ns and idle):
            self._send(self._worker.flush(None if self._ended else sensor_ns))
        problem = self._driver_problem or self._worker.problem(sensor_ns)
        if now_ns - self._lost_ns < HOLD_NS:
            problem = problem or "scans were lost"
        if now_ns - self._heard_ns > self._silence_ns:
            problem = "its driver is silent"
            # libzmq does not reconnect after hanging up on an oversized part, nor notice a peer that lost power.
            if idle and now_ns - max(self._heard_ns, self._subscribed_ns) > RECONNECT_NS:
                self._in.close()
                self._subscribe()
        state = {"sensor": self._name, "problem": problem, "ended": self._ended} | self._worker.progress()
        send(self._out, wire.encode(wire.HEARTBEAT, self._numbering.so_far() | state | self._reading()))

    def _update_metrics(self) -> None:
        self._empty_cups.inc(self._worker.take_empty_cups())
        for plan, blocks in self._sent.items():
            self._items.add(self._name, joined(blocks), plan.grading.rules.names)
        if self._stages_ns:
            for stage, times_ns in zip(("to_worker", "grading"), np.transpose(self._stages_ns), strict=True):
                self._latency.observe(times_ns / 1e9, stage)
        self._sent.clear()
        self._stages_ns.clear()
