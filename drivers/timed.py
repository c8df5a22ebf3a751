"""An actuator whose pulses this host times, on plain on/off outputs."""

import sys
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from .actuator import Gate, Motion, Outcome, Outputs
from .pulses import PulseQueue

HEARTBEAT_NS = 20_000_000
RETRY_NS = 200_000_000
BEAT_GIVES_WAY_NS = 3_000_000  # a heartbeat waits this long for a pulse, which would otherwise queue behind it
SPIN_SHARE, SPIN_BURST_NS = 0.2, 5_000_000  # a sink that filled its core would be paused by the kernel
DENSE_SPELL_NS = 1_000_000_000
DENSE_STEP_NS = 100_000  # past that share it only sleeps for a spell, and edges this close are switched together
_SPINNING = threading.Lock()


class TimedActuator:
    """It asks to be stepped `early_ns` before each edge. It works the edge out, then spins to start a pulse."""

    def __init__(
        self,
        gates: Sequence[Gate],
        outputs: Outputs,
        clock_ns: Callable[[], int] = time.monotonic_ns,
        early_ns: int = 0,
    ) -> None:
        self._queue, self._outputs, self._clock_ns = PulseQueue(gates), outputs, clock_ns
        self._early_ns, self._beat_due_ns = early_ns, 0
        self._advanced_ns = 0  # never goes back, or a pulse just started would be switched off again
        self._spun_until_ns = 0  # when its spinning so far is paid for
        self._shown_healthy = False
        self.problem: str | None = "not connected yet"
        self.due_ns = 0

    def submit(self, orders: NDArray[np.void]) -> None:
        self._queue.add(orders)
        self.due_ns = 0

    def step(self, motion: Motion, healthy: bool) -> NDArray[np.void]:
        queue, now_ns = self._queue, self._clock_ns()
        may_spin = self._spun_until_ns < now_ns + SPIN_BURST_NS / SPIN_SHARE
        if may_spin and now_ns < queue.due_ns <= now_ns + self._early_ns:
            now_ns = queue.due_ns
        reports = queue.advance(now_ns := max(now_ns, self._advanced_ns), motion)
        self._advanced_ns = now_ns
        confirmed = self.problem is None
        try:
            if confirmed and np.count_nonzero(queue.commands):
                confirmed, called_ns = False, self._wait_until(now_ns if len(reports) else 0)
                self._outputs.switch(queue.commands)
                confirmed = self._clock_ns() <= queue.useful_until_ns
                reports["error_us"] += (called_ns - now_ns) / 1e3
            if now_ns >= self._beat_ns() or (self._shown_healthy and not healthy):
                if self.problem:
                    self._outputs.reset()
                    queue.forget_outputs()
                self._outputs.beat(healthy)
                self.problem, self._shown_healthy, self._beat_due_ns = None, healthy, now_ns + HEARTBEAT_NS
        except OSError as error:
            # A write is never repeated, as it may have been carried out. The next step resets the device instead.
            self._beat_due_ns = self._clock_ns() + (RETRY_NS if self.problem else 0)
            self.problem, self._shown_healthy = str(error), False
        if not confirmed:
            reports["outcome"][reports["outcome"] == Outcome.FIRED] = Outcome.FAILED
        wake_ns = queue.due_ns - self._early_ns if may_spin else max(queue.due_ns, now_ns + DENSE_STEP_NS)
        self.due_ns = min(wake_ns, self._beat_ns())
        return reports

    def close(self) -> None:
        try:
            self._outputs.reset()
        finally:
            self._outputs.close()

    def _beat_ns(self) -> int:
        edge_ns = self._queue.due_ns
        return max(edge_ns, self._beat_due_ns) if edge_ns < self._beat_due_ns + BEAT_GIVES_WAY_NS else self._beat_due_ns

    def _wait_until(self, due_ns: int) -> int:
        clock_ns = self._clock_ns
        if (now_ns := clock_ns()) < due_ns:
            self._spun_until_ns = max(self._spun_until_ns, now_ns) + int((due_ns - now_ns) / SPIN_SHARE)
            if self._spun_until_ns >= now_ns + SPIN_BURST_NS / SPIN_SHARE:
                self._spun_until_ns += DENSE_SPELL_NS
            with _SPINNING:
                interval_s = sys.getswitchinterval()
                sys.setswitchinterval(1e-2)  # or a thread that woke meanwhile would take the interpreter
                while clock_ns() < due_ns:
                    pass
                sys.setswitchinterval(interval_s)
            now_ns = clock_ns()
        return now_ns
