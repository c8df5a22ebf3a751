"""Writes the ledger in a thread of its own, so that a slow or full disk holds up nothing else."""

import sqlite3
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Self

from sortline.calibrations.errors import InputError

from .. import wire
from ..control import Reply, ask
from ..linefile.line import Line
from ..wire import Message
from .batch import Batch, Entry, size_of, stored_position
from .follower import STOPPED, Follower
from .retention import check_room, expire
from .store import Database, ledger_path, open_to_write

COMMIT_S = 1
TURN_S = 0.05
EXPIRING_S = 0.2  # of each second, at most
BATCH_BYTES = 4 << 20  # these two keep the console under 300 MB while its disk is full
QUEUE_BYTES = 10 << 20
QUEUED_ENTRIES = 20_000
REPLAY_TIMEOUT_S, REPLAY_TRIES = 2, 5
FINISH_S = 5


class _Queue:
    """For one thread that puts and one that takes. When it is full, the oldest go."""

    def __init__(self) -> None:
        self._messages, self._bytes, self._lock = deque[Message](), 0, threading.Lock()

    def put(self, message: Message) -> None:
        with self._lock:
            self._messages.append(message)
            self._bytes += size_of(message)
            while self._bytes > QUEUE_BYTES:
                self._bytes -= size_of(self._messages.popleft())

    def take(self) -> Message | None:
        with self._lock:
            if not self._messages:
                return None
            self._bytes -= size_of(self._messages[0])
            return self._messages.popleft()


class Writer:
    """A context manager. Any thread may hand it things, and none of them waits for the disk."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self.problem = ""  # why the ledger is not being written, and what to do
        self.items = self.spectra = self.gaps = self.missed_items = 0  # committed by this process
        self._outcomes, self._spectra, self._entries = _Queue(), _Queue(), deque[Entry](maxlen=QUEUED_ENTRIES)
        self._batch, self._follower = Batch(), Follower(None, self._replay)
        self._next: Message | None = None  # taken from the queue, and not yet reached
        self._live_run: int | None = None
        self._unanswered, self._resumed = 0, False
        self._stopping, self._finish_s = threading.Event(), float("inf")

    def __enter__(self) -> Self:
        self._thread = ThreadPoolExecutor(1)
        self._job = self._thread.submit(self._run)
        return self

    def __exit__(self, *error: object) -> None:
        self._finish_s = time.monotonic() + FINISH_S
        self._stopping.set()
        self._thread.shutdown()
        self.check()

    def check(self) -> None:
        """Raises what ended the thread, if anything did."""
        if self._job.done():
            self._job.result()

    def take(self, message: Message) -> None:
        """Outcomes, the sink's health, or spectra."""
        if message.topic == wire.SPECTRA:
            self._spectra.put(message)
        else:
            self._live_run = None if message.header.get("problems") == STOPPED else message.header["run"]
            self._outcomes.put(message)

    def note(self, source: str, what: str) -> None:
        """Logs a change that no process keeps a history of."""
        self.log(Entry.now(source, what))

    def log(self, entry: Entry) -> None:
        self._entries.append(entry)

    def _run(self) -> None:
        while True:
            is_last = self._stopping.is_set()
            try:
                with closing(open_to_write(self._line)) as database:
                    return self._write(database)
            except InputError as error:
                self.problem = f"the ledger is not being written: {error}"
            except (sqlite3.Error, OSError) as error:
                cause = getattr(error, "strerror", None) or error
                self.problem = f"the ledger is not being written: {cause}. Check {ledger_path(self._line)} and its disk"
            if is_last:
                return
            self._stopping.wait(COMMIT_S)

    def _write(self, database: Database) -> None:
        if not self._resumed:  # later, the follower is ahead of the file by the batch in hand
            self._follower, self._resumed = Follower(stored_position(database), self._replay), True
        commit_s = 0.0
        while time.monotonic() < self._finish_s:
            is_last = self._stopping.is_set()
            has_all = self._gather()
            if is_last or not has_all or self._batch.has_sample or time.monotonic() >= commit_s:
                commit_s = time.monotonic() + COMMIT_S
                self._commit(database)
            if has_all:
                if is_last:
                    return
                self._stopping.wait(TURN_S)

    def _gather(self) -> bool:
        """Whether the batch now has all that there is."""
        batch = self._batch
        while self._entries and len(batch.entries) < QUEUED_ENTRIES:
            batch.entries.append(self._entries.popleft())
        while batch.size_bytes < BATCH_BYTES and (message := self._next or self._outcomes.take()):
            self._next = message
            try:
                if self._follower.follow(message, batch):
                    self._next = None
            except TimeoutError:
                return False
        while batch.size_bytes < BATCH_BYTES and (message := self._spectra.take()):
            batch.spectra.append(message)
            batch.size_bytes += size_of(message)
        return batch.size_bytes < BATCH_BYTES

    def _commit(self, database: Database) -> None:
        batch, until_s = self._batch, time.monotonic() + EXPIRING_S
        while expire(database, self._line.console, time.time_ns()) and time.monotonic() < until_s:
            pass
        check_room(database, ledger_path(self._line), 4 * BATCH_BYTES)
        if batch:
            batch.commit(database)
            self.items += sum(len(block.rows) for block in batch.blocks)
            self.spectra += sum(len(block.rows) for block in batch.spectra)
            self.gaps += len(batch.gaps)
            self.missed_items += sum(gap.items or 0 for gap in batch.gaps)
        self._batch, self.problem = Batch(), ""

    def _replay(self, run: int, seq: int) -> Reply | None:
        if run != self._live_run:
            return None
        try:
            reply = ask(self._line, "sink", "replay", timeout_s=REPLAY_TIMEOUT_S, run=run, seq=seq)
        except InputError as error:
            self._unanswered += 1
            if self._unanswered < REPLAY_TRIES:
                raise TimeoutError from error
            return None
        self._unanswered = 0
        return reply if reply["run"] == run else None
