"""What every process of a line does: hold its lock, log, serve metrics, say when it is ready, and stop when told."""

import ctypes
import gc
import json
import signal
import sys
import time
from collections.abc import Iterable

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    ProcessCollector,
    disable_created_metrics,
    start_http_server,
)

from sortline.calibrations.errors import InputError

from ..folders import is_installed, run_dir, try_lock
from ..linefile.line import Line
from ..sockets import close_all
from ..wire import BadMessageError
from .log import open_log
from .metrics import counter_at_zero, metrics_port
from .notify import Watchdog, end_with_the_supervisor, notify

USUAL_GC_THRESHOLD = 700
DROP_REASONS = (
    "garbled",
    "malformed",
    "other_line",
    "overflow",
    "oversized",
    "repeated",
    "undescribed",
    "wrong_version",
)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _PR_SET_TIMERSLACK = -1, -3, 29


class Process:
    """A context manager around a process's loop, which runs while `running`."""

    def __init__(self, line: Line, role: str, sensor: str | None = None) -> None:
        self._line = line
        self.name = f"{role}.{sensor}" if sensor else role
        self._stopping, self._watchdog = False, Watchdog()
        self.registry = CollectorRegistry()
        self.log = open_log(self.name)
        disable_created_metrics()  # type: ignore[no-untyped-call]
        ProcessCollector(registry=self.registry)
        self._dropped = self.counter("dropped_messages", "Messages that were refused.", reason=DROP_REASONS)

    @property
    def running(self) -> bool:
        """Each turn of the work loop reads this, which feeds the watchdog. So no other thread may read it."""
        if time.monotonic() >= self._watchdog.due_s:
            self._watchdog.feed()
        return not self._stopping

    def __enter__(self) -> "Process":
        end_with_the_supervisor()
        folder = run_dir(self._line)
        # A second bind to an ipc path would silently take it over, and two sinks would share the gates.
        if not (lock := try_lock(folder / f"{self.name}.lock")):
            how = f" with `systemctl stop sortline-{self._line.name}.target`" * is_installed(self._line)
            raise InputError(
                f"{self._line.path}: a line named {self._line.name} already runs its {self.name}. "
                f"Stop it{how}, or give this one another name"
            )
        self._lock = lock
        host, port = self._line.network.metrics_host, metrics_port(self._line, self.name)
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
        self._target_file.unlink(missing_ok=True)  # it may be another user's
        self._target_file.write_text(json.dumps([{"targets": [self._metrics_address], "labels": labels}]))
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            signal.signal(number, self._stop)
        return self

    def __exit__(self, *error: object) -> None:
        close_all()
        self._lock.close()

    def counter(self, name: str, about: str, *labels: str, **known: Iterable[str]) -> Counter:
        """`known` gives labels with their values, whose series then exist from the start."""
        return counter_at_zero(self.registry, name, about, *labels, **known)

    def gauge(self, name: str, about: str, *labels: str) -> Gauge:
        return Gauge(f"sortline_{name}", about, labels, registry=self.registry)

    def ready(self) -> None:
        """Tells the supervisor, in systemd's way."""
        gc.freeze()  # a full collection over all that was imported would take tens of milliseconds
        gc.set_threshold(USUAL_GC_THRESHOLD)  # it was raised for the start, and rare collections are long ones
        sys.setswitchinterval(2e-4)  # a scrape's thread holds up the loop for no longer than this
        _tune_libc()
        notify(b"READY=1")
        self.log.info("ready", metrics=f"http://{self._metrics_address}/metrics")

    def drop(self, error: BadMessageError) -> None:
        self._dropped.labels(error.reason).inc()
        self.log.warning("message dropped", reason=error.reason, detail=str(error))

    def _stop(self, number: int, frame: object) -> None:
        self._stopping = True


def _tune_libc() -> None:
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_TIMERSLACK, 1000)  # ns. By default every sleep may end 50 µs late
    libc.malloc_trim(0)  # what starting needed
    # Or malloc gives each block's megabyte back to the system, and the next one faults it in page by page.
    libc.mallopt(_M_MMAP_THRESHOLD, 8 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 16 << 20)
