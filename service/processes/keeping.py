"""The console's side of the ledger: its writer, the changes and spectra that feed it, and its metrics."""

from contextlib import ExitStack

import zmq

from sortline.calibrations.errors import InputError

from .. import wire
from ..control import Control, Reply
from ..folders import state_dir
from ..ledger.history import History
from ..ledger.writer import Writer
from ..linefile.line import Line
from ..sockets import Socket, endpoint, open_socket, readable, receive
from .process import Process

QUEUED_SPECTRA = 100  # blocks, of all sensors


class Keeping:
    def __init__(self, process: Process, line: Line, stack: ExitStack) -> None:
        self._process, self._line = process, line
        self.writer = stack.enter_context(Writer(line))
        self._history = stack.enter_context(History(line, self.writer.log))
        self._wish = state_dir(line) / "keep-spectra"  # a request outlives a restart
        self._spectra: list[Socket] = []
        self._listen(line.console.keep_spectra or self._wish.exists())
        self._control = Control(line, "console", {"status": self._status, "spectra": self._keep_spectra})
        self._problem = ""
        process.gauge("ledger_up", "1 while the ledger is being written.").set_function(lambda: not self.writer.problem)
        self._counted = dict.fromkeys(("items", "spectra", "gaps", "missed_items"), 0)
        self._counters = {
            "items": process.counter("ledger_items", "Items committed to the ledger."),
            "spectra": process.counter("ledger_spectra", "Spectra committed to the ledger."),
            "gaps": process.counter("ledger_gaps", "Gaps recorded in the ledger."),
            "missed_items": process.counter("ledger_missed_items", "Items in the gaps whose size is known."),
        }

    def take(self, message: wire.Message) -> None:
        self.writer.take(message)
        if message.topic == wire.OUTCOMES:
            self._history.see(message.header["sensor"], message.header.get("change"))

    def turn(self) -> None:
        self.writer.check()
        self._control.answer()
        for socket in self._spectra:
            for _ in range(QUEUED_SPECTRA):
                if not readable(socket):
                    break
                try:
                    self.writer.take(receive(socket))
                except wire.BadMessageError as error:
                    self._process.drop(error)
        for name, counted in self._counted.items():
            if (count := getattr(self.writer, name)) > counted:
                self._counters[name].inc(count - counted)
                self._counted[name] = count
                if name == "gaps":
                    self._process.log.warning("the ledger has a gap", see="sortline changes")
        if (problem := self.writer.problem) != self._problem:
            self._problem = problem
            if problem:
                self._process.log.error("ledger stopped", problem=problem)
            else:
                self._process.log.info("ledger written again")

    def _listen(self, wanted: bool) -> None:
        if not wanted:
            while self._spectra:
                self._spectra.pop().close()
        elif not self._spectra:
            queue = max(16, QUEUED_SPECTRA // len(self._line.sensors))
            for name in self._line.sensors:
                socket = open_socket(
                    zmq.SUB, endpoint(self._line, f"worker.{name}", "spectra"), bind=False, queue=queue
                )
                socket.linger = 0
                socket.subscribe(wire.SPECTRA)
                self._spectra.append(socket)

    def _keep_spectra(self, request: Reply) -> Reply:
        if type(keep := request.get("keep")) is not bool:
            raise InputError("spectra needs keep, which is true or false")
        if self._line.console.keep_spectra and not keep:
            raise InputError(f"{self._line.path}: console.keep_spectra is true. Remove it, and restart the console")
        if keep != bool(self._spectra):
            self._wish.touch() if keep else self._wish.unlink(missing_ok=True)
            self._listen(keep)
            source = str(request.get("source") or "a request to the console")[:200]
            self.writer.note(source, "spectra are kept" if keep else "spectra are no longer kept")
        return self._status(request)

    def _status(self, request: Reply) -> Reply:
        return self._counted | {"problem": self.writer.problem, "keeps_spectra": bool(self._spectra)}
