"""The console: keeps the ledger and serves the operator's page. Sorting never waits for it."""

import os
import time
from contextlib import ExitStack

import zmq

from .. import wire
from ..client import Block
from ..linefile.line import Line
from ..page.server import Page
from ..sockets import open_socket, publish_endpoint, readable, receive
from ..wire import BadMessageError
from .keeping import Keeping
from .process import Process

NICENESS = 10
QUEUED_BLOCKS = 200  # each may be 300 kB. The sink queues more, and holds what is dropped
TURN_S = 0.02  # waking for each block would take more from the line than the work does
LAST_WORDS_S = 2


def run(line: Line) -> None:
    os.nice(max(0, NICENESS - os.nice(0)))  # before any thread starts, as each has its own
    with Process(line, "console") as process, ExitStack() as stack:
        _Loop(process, line, stack).run()


class _Loop:
    def __init__(self, process: Process, line: Line, stack: ExitStack) -> None:
        self._process = process
        self._in = open_socket(zmq.SUB, publish_endpoint(line), bind=False, queue=QUEUED_BLOCKS)
        self._in.linger = 0
        for topic in wire.OUTCOMES, wire.HEALTH:
            self._in.subscribe(topic)
        self._keeping = Keeping(process, line, stack)
        self._writer = self._keeping.writer
        self._page = stack.enter_context(Page(line, lambda: self._writer.problem, process.log))

    def run(self) -> None:
        self._process.ready()
        while self._process.running:
            self._keeping.turn()
            if self._take_waiting():
                time.sleep(TURN_S)
        self._keeping.turn()
        deadline_s = time.monotonic() + LAST_WORDS_S
        while time.monotonic() < deadline_s and self._in.poll(50):
            self._take_waiting()

    def _take_waiting(self) -> bool:
        """Whether that was all."""
        for _ in range(QUEUED_BLOCKS):
            if not readable(self._in):
                return True
            try:
                message = receive(self._in)
            except BadMessageError as error:
                self._process.drop(error)
                continue
            self._keeping.take(message)
            topic, header, rows, results = message
            if topic == wire.HEALTH:
                self._page.hear(header)
            else:
                self._page.add(Block(topic.decode(), header["sensor"], header["legend"], rows, results))
        return False
