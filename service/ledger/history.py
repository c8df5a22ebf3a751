"""Copies the changes that workers and drivers remember into the ledger, so a console that was away misses none."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from sortline.calibrations.errors import InputError

from ..control import Reply, ask
from ..linefile.line import Line
from ..linefile.sensors import LiveKeys
from .batch import Entry
from .store import opened

POLL_S = 1
TIMEOUT_S = 0.5
REMEMBERED = 100  # changes, by each process


class History:
    """A context manager. It asks in its own thread, since a process that is down takes a while not to answer."""

    def __init__(self, line: Line, log: Callable[[Entry], None]) -> None:
        self._line, self._log = line, log
        drivers = [f"driver.{name}" for name, keys in line.sensors.items() if isinstance(keys, LiveKeys)]
        self._latest: dict[str, str | None] = dict.fromkeys([*(f"worker.{name}" for name in line.sensors), *drivers])
        self._seen: dict[str, object] = {}
        self._due, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopping = True
        self._due.set()
        self._thread.join()

    def see(self, sensor: str, change: object) -> None:
        """A block names its worker's latest change. A new one is fetched at once."""
        if self._seen.get(sensor) != change:
            self._seen[sensor] = change
            self._due.set()

    def _run(self) -> None:
        with suppress(InputError), opened(self._line) as database:
            for process, change, _ in database.execute("SELECT process, change, max(id) FROM changes GROUP BY process"):
                if process in self._latest:
                    self._latest[process] = change
        while not self._stopping:
            self._due.clear()
            for process, latest in self._latest.items():
                with suppress(InputError):
                    if not self._stopping:
                        reply = ask(self._line, process, "history", timeout_s=TIMEOUT_S, after=latest)
                        self.copy(process, reply["changes"])
            if not self._stopping:
                self._due.wait(POLL_S)

    def copy(self, process: str, changes: list[Reply]) -> None:
        if len(changes) >= REMEMBERED:
            what = f"earlier changes may be missing: it remembers only its last {REMEMBERED}"
            self._log(Entry(process, f"before {changes[0]['id']}", changes[0]["unix_ns"] - 1, "console", what))
        for change in changes:
            when, source, what = (change.pop(key) for key in ("unix_ns", "source", "what"))
            self._latest[process] = identity = change.pop("id")
            self._log(Entry(process, identity, when, source, what, change.get("rules"), json.dumps(change)))
