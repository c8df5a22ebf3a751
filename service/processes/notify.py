"""systemd's notification protocol, which the supervisor of a trial also speaks."""

import ctypes
import math
import os
import signal
import socket
import time
from contextlib import suppress

FEEDS_A_TIMEOUT = 4
SUPERVISOR_PID = "SORTLINE_SUPERVISOR_PID"
_PR_SET_PDEATHSIG = 1


def end_with_the_supervisor() -> None:
    """Should a trial be killed outright, its processes still stop."""
    if supervisor := os.environ.get(SUPERVISOR_PID):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        if int(supervisor) != os.getppid():
            raise SystemExit(1)


def notify(state: bytes) -> None:
    """The listener may be gone. A work loop never waits for it, as another feed soon follows."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            manager.setblocking(state != b"WATCHDOG=1")
            manager.sendto(state, "\0" + address[1:] if address.startswith("@") else address)


class Watchdog:
    """Call `feed` once the monotonic clock has passed `due_s`. It never does, unless systemd watches this process."""

    def __init__(self) -> None:
        watched = os.environ.get("WATCHDOG_PID") == str(os.getpid())
        self._every_s = int(os.environ["WATCHDOG_USEC"]) / 1e6 / FEEDS_A_TIMEOUT if watched else math.inf
        self.due_s = time.monotonic() + self._every_s

    def feed(self) -> None:
        self.due_s = time.monotonic() + self._every_s
        notify(b"WATCHDOG=1")
