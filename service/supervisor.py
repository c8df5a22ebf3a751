"""Starts a line's processes for a trial, and makes sure that none outlives it."""

import json
import os
import select
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import IO, Any, Self

from sortline.calibrations.errors import InputError

from .linefile.line import Line
from .processes.notify import SUPERVISOR_PID
from .sockets import socket_path

STOP_TIMEOUT_S = 10


class Supervisor:
    """A context manager. On entry every process is ready, and on exit none is left."""

    def __init__(
        self,
        line: Line,
        log: IO[bytes] | int | None = None,
        interrupted: Callable[[], bool] = bool,
        console: bool = True,
    ) -> None:
        self._line, self._log, self._interrupted = line, log, interrupted
        self._first = ["sink", *["belt"] * line.simulated]
        if console and line.host_of("console") == line.host_of("sink"):
            self._first.append("console")
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.entry = ["sortline.service"]  # the module that each process runs, and its first arguments
        self.score: dict[str, Any] | None = None  # the simulated belt's, after the exit

    def __enter__(self) -> Self:
        line = self._line
        try:
            # Drivers come last: a replay starts as soon as its worker listens.
            self.start(*self._first, *(f"worker.{name}" for name in line.sensors))
            self.start(*(f"driver.{name}" for name, keys in line.sensors.items() if keys.kind != "external"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def start(self, *names: str) -> None:
        """Starts these processes side by side, and waits until each is ready."""
        path = socket_path(self._line, f"notify.{os.getpid()}")
        path.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
            notify.bind(str(path))
            try:
                for name in names:
                    role, *sensor = name.split(".")
                    self.processes[name] = subprocess.Popen(
                        [sys.executable, "-P", "-m", *self.entry, role, str(self._line.path), *sensor],
                        stdin=subprocess.DEVNULL,
                        stdout=subprocess.PIPE if role == "belt" else subprocess.DEVNULL,
                        stderr=self._log,
                        env=os.environ | {"NOTIFY_SOCKET": str(path), SUPERVISOR_PID: str(os.getpid())},
                        process_group=0,  # Ctrl-C reaches only the supervisor, which stops them in order
                    )
                for _ in names:
                    while not select.select([notify], [], [], 0.1)[0]:
                        self.check(names)
                        if self._interrupted():
                            raise KeyboardInterrupt
                    notify.recv(64)
            finally:
                path.unlink()

    @property
    def belt_finished(self) -> bool:
        output = self.processes["belt"].stdout
        return bool(output and select.select([output], [], [], 0)[0])

    def check(self, names: tuple[str, ...] = ()) -> None:
        """Raises if one has stopped. Once the line runs, sorting goes on without the console."""
        for name in names or [name for name in self.processes if name != "console"]:
            status = self.processes[name].poll()
            if status is not None:
                message = f"the {name} process stopped with status {status}, so the line was stopped"
                raise InputError(message) if status == 2 else ChildProcessError(message)

    def revive_console(self) -> str | None:
        """Starts a dead console again, which then catches up from the sink. Says what happened, if anything."""
        if "console" not in self.processes or self.processes["console"].poll() is None:
            return None
        try:
            self.start("console")
        except (InputError, ChildProcessError):
            del self.processes["console"]
            return "The console stopped and cannot start. Sorting goes on without the ledger and the page."
        return "The console stopped, and was started again."

    def __exit__(self, *error: object) -> None:
        # The sink first, so that outputs go off at once and with the belt still there. The console hears it out.
        for role in "sink", "driver", ("worker", "belt"), "console":
            stopping = [process for name, process in self.processes.items() if name.startswith(role)]
            for process in stopping:
                process.terminate()
            for process in stopping:
                try:
                    process.wait(STOP_TIMEOUT_S)
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.wait()
        if "belt" in self.processes:
            self.score = json.loads(self.processes["belt"].communicate()[0] or "null")
