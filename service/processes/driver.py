"""The driver: reads one sensor, and publishes its scans."""

import time
from contextlib import ExitStack

import numpy as np
import zmq

from sortline.drivers.references import Referenced
from sortline.drivers.rows import joined
from sortline.drivers.sensor import Descriptor, Scans, Sensor

from .. import wire
from ..control import Control, Reply
from ..devices.actuators import modbus_link
from ..devices.counting import Counted
from ..devices.sensors import open_sensor
from ..linefile.actuators import PlcKeys, SoftPlcKeys
from ..linefile.line import Line
from ..sequence import Numbering
from ..sockets import frames_endpoint, open_socket, readable, send
from ..stages.health import HEARTBEAT_NS
from .process import Process
from .reference_gauges import ReferenceGauges
from .reference_log import ReferenceLog

FLUSH_NS = 1_000_000
FLUSH_BYTES = 1 << 17  # a block this large is not worth copying into a larger one
FULL_BYTES = 1 << 20
FLUSH_ROWS = 4096
QUEUED_BLOCKS = 128
RETRY_S = 0.02


def run(line: Line, name: str) -> None:
    with Process(line, "driver", name) as process, ExitStack() as stack:
        sensor, counted = open_sensor(line, name), None
        if line.is_far(name):
            (keys,) = (keys for keys in line.actuators.values() if isinstance(keys, PlcKeys | SoftPlcKeys))
            counted = Counted(sensor, line, modbus_link(keys))
        stack.callback((counted or sensor).close)
        _Driver(process, line, name, sensor, counted).run()


class _Driver:
    def __init__(self, process: Process, line: Line, name: str, sensor: Sensor, counted: Counted | None) -> None:
        self._process, self._name, self._sensor, self._counted = process, name, counted or sensor, counted
        self._socket = open_socket(zmq.XPUB, frames_endpoint(line, name), bind=True, queue=QUEUED_BLOCKS)
        self._socket.xpub_verbose = True  # tells of every new subscriber, not only the first
        self._live = sensor if isinstance(sensor, Referenced) else None
        self._numbering = Numbering()
        self._descriptor: Descriptor | None = None
        self._setup = 0
        self._held: list[Scans] = []
        self._held_bytes = self._held_rows = self._scans_sent = self._flushed_ns = self._gather_until_ns = 0
        self._problem, self._ended, self._subscribed = "", False, False
        self._scans = process.counter("driver_scans", "Scans published.")
        self._reference_gauges = ReferenceGauges(process.registry, line.sensors[name].max_reference_age_s, self._live)
        self._reference_log = ReferenceLog(self._live)
        verbs = {"reference": self._take_reference, "status": self._status, "history": self._reference_log.history}
        self._control = Control(line, process.name, verbs)
        self._errors = process.counter("driver_sensor_errors", "Reads on which the sensor was lost.")

    def run(self) -> None:
        self._process.ready()
        beat_ns = 0
        while self._process.running:
            now_ns = time.monotonic_ns()
            if now_ns >= beat_ns:
                beat_ns = now_ns + HEARTBEAT_NS
                self._beat()
            # A replay that began before anyone listened would lose its first rows.
            if self._ended or not (self._subscribed or self._live):
                time.sleep(RETRY_S)
            else:
                self._read((beat_ns - now_ns) / 1e9)

    def _read(self, timeout_s: float) -> None:
        try:
            gather_s = (self._gather_until_ns - time.monotonic_ns()) / 1e9
            found = self._sensor.read(0 if self._held or gather_s > 0 else timeout_s)
            if found is None and gather_s > 0:
                time.sleep(gather_s)
        except EOFError:
            found, self._ended = None, True
        except OSError as error:
            if str(error) != self._problem:
                self._process.log.error("sensor lost", problem=str(error))
            found, self._problem = None, str(error)
            self._errors.inc()
            time.sleep(RETRY_S)
        else:
            if self._problem:
                self._process.log.info("sensor found again")
            self._problem = ""
        if isinstance(found, Descriptor):
            self._flush()
            self._descriptor, self._setup = found, self._setup + 1
            self._reference_gauges.describe(found)
            self._describe()
        elif found is not None:
            self._held.append(found)
            self._held_bytes += found.values.nbytes
            self._held_rows += len(found.rows)
            wait_ns = self._flushed_ns + FLUSH_NS - time.monotonic_ns()
            if self._held_bytes >= FLUSH_BYTES or self._held_rows >= FLUSH_ROWS or wait_ns < -FLUSH_NS:
                self._flush()  # a full block, or a slow source
                if wait_ns > 0 or (wait_ns > -FLUSH_NS and len(found.rows) > 1):  # a fast camera's lines go together
                    self._gather_until_ns = self._flushed_ns + FLUSH_NS * (found.values.nbytes < FULL_BYTES)
            elif wait_ns > 0:
                time.sleep(wait_ns / 1e9)  # a fast source: take all that it gathers in the meantime
        else:
            self._flush()
        self._reference_log.review()

    def _flush(self) -> None:
        if not self._held:
            return
        rows, values = self._held[0]
        if len(self._held) > 1:
            rows, values = (
                joined([scans.rows for scans in self._held]),
                np.concatenate([scans.values for scans in self._held]),
            )
        self._flushed_ns = time.monotonic_ns()
        header = self._numbering.block(len(rows))
        header.update(sensor=self._name, setup=self._setup, clock=wire.clock_id(), sent_ns=self._flushed_ns)
        send(self._socket, wire.encode(wire.FRAMES, header, rows.tobytes(), np.ascontiguousarray(values)))
        self._scans_sent += len(rows)
        self._held, self._held_bytes, self._held_rows = [], 0, 0

    def _describe(self) -> None:
        if self._descriptor:
            fields, references = self._descriptor.parts()
            header = {"run": self._numbering.run, "setup": self._setup, "descriptor": fields}
            send(self._socket, wire.encode(wire.DESCRIPTOR, header, array=references))

    def _beat(self) -> None:
        while readable(self._socket):
            if self._socket.recv().startswith(b"\x01"):
                self._subscribed = True
                self._describe()
        self._control.answer()
        problem = self._problem or next(
            (part.problem for part in (self._live, self._counted) if part and part.problem), ""
        )
        state = {"sensor": self._name, "problem": problem, "ended": self._ended}
        send(self._socket, wire.encode(wire.HEARTBEAT, self._numbering.so_far() | state))
        self._scans.inc(self._scans_sent)
        self._scans_sent = 0

    def _take_reference(self, request: Reply) -> Reply:
        if self._live is None or request.get("kind") not in ("dark", "white"):
            return {"phase": "refused", "reason": "only an instrument takes references, and they are dark or white"}
        self._reference_log.asked(request)
        return self._live.take(request["kind"], bool(request.get("reset")))._asdict()

    def _status(self, request: Reply) -> Reply:
        return self._live.state._asdict() if self._live else {}
