"""What every process of a line does: hold its lock, log, serve metrics, say when it is ready, and stop when told."""

import fcntl
import gc
import json
import os
import signal
import socket
import sys
import time
from collections.abc import MutableMapping
from contextlib import suppress
from typing import Any

import structlog
import zmq
from prometheus_client import CollectorRegistry, Counter, ProcessCollector, disable_created_metrics, start_http_server

from sortline.calibrations.errors import InputError

from ..folders import run_dir
from ..linefile.line import Line
from ..wire import BadMessageError

LOG_REPEAT_S = 5


class Process:
    """A context manager around a process's loop, which runs while `running`."""

    def __init__(self, line: Line, role: str, sensor: str | None = None) -> None:
        self._line, self._role, self._sensor = line, role, sensor
        self.name = f"{role}.{sensor}" if sensor else role
        self.running = True
        self.registry = CollectorRegistry()
        self._last_logged: dict[object, tuple[float, int]] = {}
        self.log = structlog.wrap_logger(
            structlog.WriteLogger(sys.stderr),
            [
                self._limit_rate,
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper("iso"),
                structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "process", "event"]),
            ],
        ).bind(process=self.name)
        disable_created_metrics()  # type: ignore[no-untyped-call]
        ProcessCollector(registry=self.registry)
        self._dropped = self.counter("dropped_messages", "Messages that were refused.", "reason")

    def __enter__(self) -> "Process":
        folder = run_dir(self._line)
        # A second bind to an ipc path would silently take it over, and two sinks would share the gates.
        self._lock = (folder / f"{self.name}.lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"{self._line.path}: a line named {self._line.name} already runs its {self.name}. "
                "Stop it, or give this one another name"
            ) from None
        host, port = self._line.network.metrics_host, self._metrics_port()
        try:
            server, _ = start_http_server(port, host, self.registry)
        except OSError as error:
            raise InputError(
                f"{self._line.path}: network.metrics_port: cannot listen on {host}:{port}: {error.strerror}. "
                "Choose another"
            ) from error
        self._metrics_address = f"{host}:{server.server_port}"
        self._target_file = folder / f"{self.name}.metrics.json"  # for Prometheus's file_sd_configs
        labels = {"line": self._line.name, "process": self.name}
        self._target_file.write_text(json.dumps([{"targets": [self._metrics_address], "labels": labels}]))
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            signal.signal(number, self._stop)
        return self

    def __exit__(self, *error: object) -> None:
        zmq.Context.instance().destroy()  # sends what is queued, within the sockets' linger
        self._lock.close()

    def counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"sortline_{name}", about, labels, registry=self.registry)

    def ready(self) -> None:
        """Tells the supervisor, in systemd's way."""
        gc.freeze()  # a full collection over all that was imported would take tens of milliseconds
        sys.setswitchinterval(2e-4)  # a scrape's thread holds up the loop for no longer than this
        if address := os.environ.get("NOTIFY_SOCKET"):
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify, suppress(OSError):  # it may be gone
                notify.sendto(b"READY=1", "\0" + address[1:] if address.startswith("@") else address)
        self.log.info("ready", metrics=f"http://{self._metrics_address}/metrics")

    def drop(self, error: BadMessageError) -> None:
        self._dropped.labels(error.reason).inc()
        self.log.warning("message dropped", reason=error.reason, detail=str(error))

    def _metrics_port(self) -> int:
        first = self._line.network.metrics_port
        step = ("sink", "console", "belt", "driver", "worker").index(self._role)
        return first and first + step + (2 * list(self._line.sensors).index(self._sensor) if self._sensor else 0)

    def _stop(self, number: int, frame: object) -> None:
        self.running = False

    def _limit_rate(self, logger: object, level: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
        """Warnings may come by the thousand. A change of state is logged at another level, and always."""
        if level != "warning":
            return event
        key, now_s = (event["event"], event.get("reason")), time.monotonic()
        logged_s, skipped = self._last_logged.get(key, (-LOG_REPEAT_S, 0))
        if now_s - logged_s < LOG_REPEAT_S:
            self._last_logged[key] = logged_s, skipped + 1
            raise structlog.DropEvent
        self._last_logged[key] = now_s, 0
        return {**event, "repeats_not_logged": skipped} if skipped else event
