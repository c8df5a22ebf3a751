"""Gives an actuator its own thread, so that a slow or dead device holds up nothing else."""

import threading
import time
from collections import deque

import numpy as np
from numpy.typing import NDArray

from .actuator import NEVER_NS, NO_REPORTS, REPORT, Actuator, Motion

LONGEST_WAIT_NS = 20_000_000
SILENCE_NS = 100_000_000  # after which either thread stops trusting the other
CLOSE_TIMEOUT_S = 5


class ThreadedActuator:
    due_ns = NEVER_NS

    def __init__(self, actuator: Actuator) -> None:
        self.inner = actuator
        self._orders: deque[NDArray[np.void]] = deque()  # both are bounded by the items the sink has in flight
        self._reports: deque[bytes] = deque()
        self._told = Motion(0, 0.0, 0.0), False, 0
        self._stepped_ns = 0
        self._wake, self._closing = threading.Event(), False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        self.problem = actuator.problem

    def submit(self, orders: NDArray[np.void]) -> None:
        self._orders.append(orders)
        self._wake.set()

    def step(self, motion: Motion, healthy: bool) -> NDArray[np.void]:
        if not self._thread.is_alive():
            raise RuntimeError("the actuator's thread has died")
        now_ns, changed = time.monotonic_ns(), (motion, healthy) != self._told[:2]
        self._told = motion, healthy, now_ns
        if changed:
            self._wake.set()
        stalled = now_ns - self._stepped_ns > SILENCE_NS
        self.problem = self.inner.problem or ("it does not answer" if stalled else None)
        if not self._reports:
            return NO_REPORTS
        return np.frombuffer(bytearray().join([self._reports.popleft() for _ in range(len(self._reports))]), REPORT)

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join(CLOSE_TIMEOUT_S)
        if self._thread.is_alive():
            raise TimeoutError("the actuator does not answer")
        self.inner.close()

    def _run(self) -> None:
        while not self._closing:
            self._wake.clear()
            while self._orders:
                self.inner.submit(self._orders.popleft())
            motion, healthy, told_ns = self._told
            reports = self.inner.step(motion, healthy and time.monotonic_ns() - told_ns < SILENCE_NS)
            if len(reports):
                self._reports.append(reports.tobytes())
            self._stepped_ns = time.monotonic_ns()
            self._wake.wait(min(self.inner.due_ns - self._stepped_ns, LONGEST_WAIT_NS) / 1e9)
