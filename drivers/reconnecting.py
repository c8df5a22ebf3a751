"""Reads a device on its own thread, so that `read` returns on time whatever the device's library does."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque

from .errors import SetupError
from .sensor import Descriptor, Scans

QUEUED_SCANS = 512  # past this the oldest are dropped, and show as skipped numbers
RECONNECT_S = 0.3
GIVE_UP_NS = 2_000_000_000  # of silence past the limit, after which the connection is made again
COMMAND_TIMEOUT_S = 20
CLOSE_TIMEOUT_S = 3  # Aravis takes longer to let go of a dead camera


class ReconnectingSensor(ABC):
    fingerprint = ""  # what the descriptor omits, and references depend on: the serial number, the gain

    def __init__(self, name: str, has_trigger: bool) -> None:
        self._name, self._has_trigger = name, has_trigger
        self._triggered = has_trigger  # as the next connection will be
        self._connected_triggered: bool | None = None
        self._changed = threading.Condition()
        self._descriptor: Descriptor | None = None  # not yet read
        self._scans: deque[Scans] = deque(maxlen=QUEUED_SCANS)
        self._lost = ""
        self._refusal: SetupError | None = None
        self._silent_at_ns: int | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def read(self, timeout_s: float) -> Descriptor | Scans | None:
        if self._thread.ident is None:
            self._thread.start()
        with self._changed:
            self._changed.wait_for(lambda: self._descriptor or self._scans or self._lost or self._refusal, timeout_s)
            if descriptor := self._descriptor:
                self._descriptor = None
                return descriptor
            if self._scans:
                return self._scans.popleft()
            if self._refusal:
                raise self._refusal
            if not self._thread.is_alive():
                raise RuntimeError(f"the thread that reads {self._name} has died")
            if self._lost or self._silent_for_ns() > 0:
                raise OSError(f"{self._name}: {self._lost or self._silence()}")
            return None

    def free_run(self, on: bool) -> None:
        """Scans without the trigger, as references on a stopped belt need. Blocks until the device does so."""
        if not self._has_trigger:
            return
        with self._changed:
            self._triggered = not on
            if not self._changed.wait_for(
                lambda: self._connected_triggered == self._triggered or self._closing.is_set(), COMMAND_TIMEOUT_S
            ):
                raise OSError(f"{self._name} does not answer")

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(CLOSE_TIMEOUT_S)

    @abstractmethod
    def _connection(self, triggered: bool) -> None:
        """Connects, calls `_describe`, then `_deliver`s while `_wanted`. Releases the device however it ends."""

    def _silence(self) -> str:
        return "it is silent: check its power and cable"

    def _wanted(self, triggered: bool) -> bool:
        if self._silent_for_ns() > GIVE_UP_NS:
            raise OSError(self._silence())
        return triggered == self._triggered and not self._closing.is_set()

    def _describe(self, descriptor: Descriptor, triggered: bool) -> None:
        with self._changed:
            self._scans.clear()
            self._descriptor, self._connected_triggered = descriptor, triggered
            self._changed.notify_all()

    def _deliver(self, scans: Scans | None, patience_ns: int) -> None:
        """None is a sign of life from a device that waits for its trigger."""
        with self._changed:
            self._lost, self._silent_at_ns = "", time.monotonic_ns() + patience_ns
            if scans:
                self._scans.append(scans)
                self._changed.notify_all()

    def _expect(self, within_ns: int) -> None:
        self._silent_at_ns = time.monotonic_ns() + within_ns

    def _silent_for_ns(self) -> int:
        silent_at_ns = self._silent_at_ns
        return 0 if silent_at_ns is None else time.monotonic_ns() - silent_at_ns

    def _run(self) -> None:
        while not (self._closing.is_set() or self._refusal):
            lost, refusal = "", None
            try:
                self._connection(self._triggered)
            except OSError as error:
                lost = str(error)
            except SetupError as error:
                refusal = SetupError(f"{self._name}: {error}")
            with self._changed:
                self._lost, self._refusal = lost or self._lost, refusal
                self._connected_triggered = self._silent_at_ns = None
                self._changed.notify_all()
            if lost:
                self._closing.wait(RECONNECT_S)
