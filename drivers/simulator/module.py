"""A simulated output module, with the PLC that watches its health output. It keeps what each output did, and when."""

from bisect import bisect_right

import numpy as np
from numpy.typing import NDArray

from ..actuator import NEVER_NS, OFF, ON


class History:
    """The spells for which one signal was on."""

    def __init__(self) -> None:
        self._starts_ns: list[int] = []
        self._ends_ns: list[int] = []

    def on(self, now_ns: int, until_ns: int) -> None:
        if self._ends_ns and self._ends_ns[-1] >= now_ns:
            self._ends_ns[-1] = until_ns
        else:
            self._starts_ns.append(now_ns)
            self._ends_ns.append(until_ns)

    def off(self, now_ns: int) -> None:
        if self._ends_ns:
            self._ends_ns[-1] = min(self._ends_ns[-1], now_ns)

    def on_throughout(self, first_ns: int, last_ns: int) -> bool:
        spell = bisect_right(self._starts_ns, first_ns) - 1
        return spell >= 0 and last_ns < self._ends_ns[spell]

    def state(self, now_ns: int) -> tuple[bool, int]:
        """Whether it is on, and since when."""
        on = self.on_throughout(now_ns, now_ns)
        return on, (self._starts_ns if on else self._ends_ns or [0])[-1]

    def forget_before(self, stamp_ns: int) -> None:
        old = bisect_right(self._ends_ns, stamp_ns)
        del self._starts_ns[:old], self._ends_ns[:old]


class OutputModule:
    """Outputs latch, as coils do, but for the pulse timer and the watchdog."""

    def __init__(
        self, outputs: int, pulse_timer_ns: int | None, watchdog_ns: int | None, heartbeat_timeout_ns: int
    ) -> None:
        self._pulse_timer_ns, self._watchdog_ns = pulse_timer_ns or NEVER_NS, watchdog_ns or NEVER_NS
        self._heartbeat_timeout_ns = min(heartbeat_timeout_ns, self._watchdog_ns)
        self._written_ns = 0
        self.outputs = [History() for _ in range(outputs)]
        self.health = History()

    def switch(self, now_ns: int, commands: NDArray[np.uint8]) -> None:
        self._written(now_ns)
        for output in np.flatnonzero(commands == ON):
            self.outputs[output].on(now_ns, now_ns + self._pulse_timer_ns)
        for output in np.flatnonzero(commands == OFF):
            self.outputs[output].off(now_ns)

    def reset(self, now_ns: int) -> None:
        self.switch(now_ns, np.full(len(self.outputs), OFF, np.uint8))

    def beat(self, now_ns: int, healthy: bool) -> None:
        self._written(now_ns)
        if healthy:
            self.health.on(now_ns, now_ns + self._heartbeat_timeout_ns)
        else:
            self.health.off(now_ns)

    def was_on(self, output: int, stamp_ns: int) -> bool:
        return stamp_ns - self._written_ns < self._watchdog_ns and self.outputs[output].on_throughout(
            stamp_ns, stamp_ns
        )

    def forget_before(self, stamp_ns: int) -> None:
        for history in *self.outputs, self.health:
            history.forget_before(stamp_ns)

    def _written(self, now_ns: int) -> None:
        if now_ns - self._written_ns > self._watchdog_ns:
            for history in self.outputs:
                history.off(self._written_ns + self._watchdog_ns)
        self._written_ns = now_ns
