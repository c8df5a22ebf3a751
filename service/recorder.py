"""Listens to a driver, and writes what it sends into a recording."""

import time
from collections.abc import Callable
from typing import BinaryIO

from . import recording, wire
from .sequence import Gaps
from .sockets import Socket, readable, receive

SILENCE_S = 10


class Recorder:
    """`stop` says why it has finished. `seconds` count from the first scan, by the scans' own stamps."""

    def __init__(self, file: BinaryIO, seconds: float | None, scans: int | None) -> None:
        self._file, self._seconds, self._most_scans = file, seconds, scans
        self._gaps, self._setup = Gaps(), (-1, -1)
        self._first_ns: int | None = None
        self._camera, self._next_line = False, -1
        self.scans = self.lost = 0
        self.lines_missing = 0  # of a camera, wherever they were lost
        self.stop = self.problem = ""
        recording.start(file)

    def listen(self, socket: Socket, interrupted: Callable[[], bool], on_problem: Callable[[str], None]) -> None:
        heard_s, told = time.monotonic(), ""
        while not self.stop:
            if readable(socket, 0.1):
                try:
                    self.take(receive(socket))
                except wire.BadMessageError:
                    continue  # it shows as a gap
                heard_s = time.monotonic()
            elif time.monotonic() - heard_s > SILENCE_S:
                self.stop = "the driver is silent"
            if self.problem and self.problem != told:
                on_problem(told := self.problem)
            if interrupted():
                self.stop = "it was told to stop"

    def take(self, message: wire.Message) -> None:
        header = message.header
        if self.scans and header["run"] != self._setup[0]:
            self.stop = "the driver started again"
        elif message.topic == wire.DESCRIPTOR and (header["run"], header["setup"]) != self._setup:
            self._setup, self._camera = (header["run"], header["setup"]), bool(header["descriptor"].get("pixels"))
            recording.append(self._file, message)
        elif message.topic == wire.FRAMES and (header["run"], header["setup"]) == self._setup and len(message.rows):
            self.lost += self._gaps.rows_lost_before(header, len(message.rows))
            self._keep(message)
        elif message.topic == wire.HEARTBEAT:
            self.lost += self._gaps.rows_lost_before(header, None) if self.scans else 0
            self.problem, self.stop = header["problem"][:200], "the source ended" if header["ended"] else ""

    def _keep(self, message: wire.Message) -> None:
        stamps_ns = message.rows["stamp_ns"]
        if self._first_ns is None:
            self._first_ns = int(stamps_ns[0])
        count = len(stamps_ns)
        if self._seconds and (late := (stamps_ns - self._first_ns >= 1e9 * self._seconds).nonzero()[0]).size:
            count, self.stop = int(late[0]), "its time was up"
        if self._most_scans and self.scans + count >= self._most_scans:
            count, self.stop = self._most_scans - self.scans, "it had all its scans"
        if not count:
            return
        rows = message.rows[:count]
        recording.append(self._file, message._replace(rows=rows, array=message.array[:count]))
        if self._camera:
            first, stop = self._next_line if self.scans else int(rows["item"][0]), int(rows["item"][-1]) + 1
            self.lines_missing, self._next_line = self.lines_missing + max(0, stop - first - count), stop
        self.scans += count
