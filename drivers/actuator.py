"""What an actuator takes: (item, outlet, target position). And what it reports back."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

ORDER = np.dtype(
    [
        ("item", "<i8"),  # the sink's running number
        ("target_mm", "<f8"),  # the belt's position when the item's centre is at the outlet
        ("span_mm", "<f4"),  # the outputs are on for this much of the belt, centred on the target
        ("outlet", "<u4"),  # which of the actuator's gates
        ("output", "<u4"),  # the first of the actuator's outputs to pulse
        ("outputs", "<u4"),  # how many: one gate, or the nozzles under a seed
    ]
)
REPORT = np.dtype([("item", "<i8"), ("error_us", "<f4"), ("outcome", "<u4")])
NO_REPORTS = np.empty(0, REPORT)
MAX_IN_FLIGHT = 1 << 18
NEVER_NS = 2**62
REBASE_MM = 1e6  # a position leaps by this when its count starts again, which leaves every waiting order late
KEEP, ON, OFF = 0, 1, 2  # commands to an output. ON may repeat, where pulses merge


class Outcome(IntEnum):
    """What became of an item. The numbers travel on the wire: add new ones at the end."""

    PENDING = 0
    PASSED = 1  # it belongs at the unactuated outlet
    FIRED = 2
    LATE = 3  # left alone, since a late pulse would hit its neighbour
    VALVE_LIMIT = 4
    FAILED = 5  # the device did not confirm the pulse in time
    UNTRACKED = 6  # its position on the belt is unknown
    STOPPED = 7  # the sink stopped first
    REPEAT = 8  # a second sight of one fruit, after a doubled trigger or a reversal. The first one counts


OUTCOME_NAMES = tuple(outcome.name.lower() for outcome in Outcome)


class Motion(NamedTuple):
    """Where the belt was at one moment of the sink's monotonic clock. NaN where that is not known."""

    stamp_ns: int
    position_mm: float
    speed_mm_s: float

    def position_at(self, now_ns: int) -> float:
        return self.position_mm + self.speed_mm_s * (now_ns - self.stamp_ns) / 1e9


@dataclass(frozen=True)
class Gate:
    """One outlet's valves."""

    outputs: range  # among the actuator's, in the order of lanes or nozzles
    lead_ms: float  # from switching an output until its valve acts
    holds: bool = True  # stays open if the belt stops under a pulse. A nozzle does not


class Actuator(Protocol):
    """Outputs are off when it is made. One thread calls it, at least every 25 ms."""

    problem: str | None  # why it cannot be relied on now
    due_ns: int  # when `step` is next needed

    def submit(self, orders: NDArray[np.void]) -> None:
        """Takes rows of ORDER, ahead of time. Each is reported exactly once."""

    def step(self, motion: Motion, healthy: bool) -> NDArray[np.void]:
        """Does what is due, shows the line's health to the plant, and returns rows of REPORT."""

    def close(self) -> None:
        """Switches every output off."""


class Outputs(Protocol):
    """Each method raises OSError if the device does not confirm it."""

    def reset(self) -> None:
        """Connects if need be, and switches everything off."""

    def switch(self, commands: NDArray[np.uint8]) -> None:
        """KEEP, ON or OFF for each output."""

    def beat(self, healthy: bool) -> None:
        """Shows the line's health, and feeds the device's watchdog."""

    def close(self) -> None: ...


class NoOutputs:
    """For a dry run: pulses are timed and reported, and nothing moves."""

    def reset(self) -> None: ...
    def switch(self, commands: NDArray[np.uint8]) -> None: ...
    def beat(self, healthy: bool) -> None: ...
    def close(self) -> None: ...
