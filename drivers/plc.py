"""Hands items to a PLC ahead of time, through an acknowledged queue. docs/plc.md publishes the register map."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from .actuator import NO_REPORTS, ORDER, REBASE_MM, REPORT, Gate, Motion, Outcome
from .rows import joined

Rows = NDArray[np.void]
_Counts = TypeVar("_Counts", int, NDArray[np.float64])
MAP_VERSION = 1
STATUS_ADDRESS, COMMAND_ADDRESS = 0, 100
UNHEALTHY, HEALTHY, CLEAR = range(3)
# Registers are big-endian, and so are the pairs that hold 32 bits.
STATUS = np.dtype(
    [
        *[("version", ">u2"), ("epoch", ">u2"), ("count", ">u4")],
        *[("acknowledged", ">u2"), ("refused", ">u2"), ("echo", ">u2")],
    ]
)
COMMAND = np.dtype([(name, ">u2") for name in ("heartbeat", "state", "timeout_ms", "epoch", "sequence", "entries")])
ENTRY = np.dtype(
    [
        ("item", ">u4"),
        ("outlet", ">u2"),
        ("output", ">u2"),
        ("outputs", ">u2"),
        ("target", ">u4"),
        ("span", ">u2"),
        ("lead", ">u2"),
    ]
)
MAX_ENTRIES = 13  # one Modbus write holds 123 registers
LEAD_UNITS_A_MS = 10
RELEASE_WHEN_STOPPED = 0x8000  # added to the outlet's number
POLL_NS, HEARTBEAT_NS, RETRY_NS = 5_000_000, 20_000_000, 20_000_000
SLOWEST_READING_NS = 20_000_000  # a slower reply says too little about when its count was true


class Registers(Protocol):
    def write_registers(self, address: int, values: list[int]) -> None: ...
    def read_registers(self, address: int, count: int) -> list[int]: ...
    def close(self) -> None: ...


def counts_between(first: _Counts | int, second: _Counts) -> _Counts:
    """The shorter way round the 32-bit counter, negative if that is backwards."""
    return (second - first + 2**31) % 2**32 - 2**31


def to_registers(*tables: Rows) -> list[int]:
    values: list[int] = np.frombuffer(b"".join(table.tobytes() for table in tables), ">u2").tolist()
    return values


def from_registers(values: Sequence[int], dtype: np.dtype[np.void]) -> Rows:
    return np.array(values, ">u2").view(dtype)


def read_status(link: Registers) -> list[int]:
    """The fields of STATUS after its version."""
    version, *fields = from_registers(link.read_registers(STATUS_ADDRESS, STATUS.itemsize // 2), STATUS).item()
    if version != MAP_VERSION:
        raise OSError(f"the PLC has version {version} of the register map, and sortline speaks {MAP_VERSION}")
    return fields


class PlcActuator:
    """`on_reading(stamp_ns, position_mm, count)` hears where the belt is. With `cups`, a count is a whole cup."""

    def __init__(
        self,
        link: Registers,
        gates: Sequence[Gate],
        mm_per_count: float,
        cups: bool,
        timeout_ms: int,
        on_reading: Callable[[int, float, int], None],
        clock_ns: Callable[[], int] = time.monotonic_ns,
    ) -> None:
        self._link, self._mm_per_count, self._timeout_ms = link, mm_per_count, timeout_ms
        self._on_reading, self._clock_ns = on_reading, clock_ns
        self._leads = np.array([0 if cups else round(gate.lead_ms * LEAD_UNITS_A_MS) for gate in gates])
        self._outlets = np.array([at + RELEASE_WHEN_STOPPED * (not gate.holds) for at, gate in enumerate(gates)])
        self._waiting = self._sent = self._queued = np.empty(0, ORDER)  # here, unacknowledged, and in the PLC
        self._reports: list[bytes] = []
        self._epoch: int | None = None  # None until the PLC's queue is known to be empty
        self._sequence = self._count = self._position = self._beat_ns = 0
        self._echo, self._echoed_ns = -1, clock_ns()
        self._heartbeat = self._echoed_ns // 1000 % 2**16  # unlike the one that the last sink left
        self._state = UNHEALTHY
        self.problem: str | None = "not connected yet"
        self.due_ns = 0

    @property
    def has_queued(self) -> bool:
        """Whether the PLC has taken an order that the belt has not reached."""
        return bool(len(self._queued))

    def submit(self, orders: Rows) -> None:
        self._waiting, self.due_ns = joined([self._waiting, orders]), 0

    def step(self, motion: Motion, healthy: bool) -> Rows:
        now_ns, state = self._clock_ns(), HEALTHY if healthy else UNHEALTHY
        if now_ns < self.due_ns and state == self._state:
            return NO_REPORTS
        try:
            if self._epoch is None:
                self._write(CLEAR)
            else:
                self._next_batch()
                if len(self._sent) or now_ns >= self._beat_ns or state != self._state:
                    self._write(state)  # a batch that is sent again keeps its number, so the PLC takes it once
            self._read()
            if self._overdue():
                raise OSError("the PLC answers, but does not echo the heartbeat: check that its program runs")
            self.problem = "the PLC has not emptied its queue yet" if self._epoch is None else None
            self.due_ns = 0 if len(self._waiting) and not len(self._sent) else now_ns + POLL_NS
        except OSError as error:
            self.problem, self.due_ns = str(error), self._clock_ns() + RETRY_NS
            if self._overdue():
                self._start_again()
        self._state, reports, self._reports = state, self._reports, []
        return np.frombuffer(bytearray().join(reports), REPORT)

    def close(self) -> None:
        try:
            self._start_again()
            self._write(CLEAR)
        finally:
            self._link.close()

    def _overdue(self) -> bool:
        return self._clock_ns() - self._echoed_ns > self._timeout_ms * 1e6

    def _start_again(self) -> None:
        if self._epoch is not None:
            self._epoch, self._heartbeat = None, (self._heartbeat + 1) % 2**16
        self._fail_all()

    def _targets(self, orders: Rows) -> NDArray[np.int64]:
        return np.asarray(np.rint(orders["target_mm"] / self._mm_per_count), np.int64)

    def _next_batch(self) -> None:
        if len(self._waiting) and not len(self._sent):
            late = self._targets(self._waiting) < self._position  # the PLC would take a count long past for one ahead
            self._report(self._waiting[late], Outcome.LATE)
            self._sent, self._waiting = np.split(self._waiting[~late], [MAX_ENTRIES])

    def _write(self, state: int) -> None:
        orders = self._sent[:0] if state == CLEAR else self._sent
        entries = np.zeros(len(orders), ENTRY)
        if len(orders):
            entries["item"], entries["output"], entries["outputs"] = orders["item"], orders["output"], orders["outputs"]
            entries["outlet"], entries["lead"] = self._outlets[orders["outlet"]], self._leads[orders["outlet"]]
            entries["target"] = (self._targets(orders) - self._position + self._count) % 2**32
            entries["span"] = np.rint(orders["span_mm"] / self._mm_per_count).clip(1, 65535)
        if state != CLEAR:  # that command stays as it is, until a scan of the PLC has seen it
            self._heartbeat, self._beat_ns = (self._heartbeat + 1) % 2**16, self._clock_ns() + HEARTBEAT_NS
        command = self._heartbeat, state, self._timeout_ms, self._epoch or 0, (self._sequence + 1) % 2**16, len(orders)
        self._link.write_registers(COMMAND_ADDRESS, to_registers(np.array([command], COMMAND), entries))

    def _read(self) -> None:
        asked_ns = self._clock_ns()
        epoch, count, acknowledged, refused, echo = read_status(self._link)
        answered_ns = self._clock_ns()
        if echo != self._echo or (self._epoch is None and echo == self._heartbeat):
            self._echo, self._echoed_ns = echo, answered_ns
        if self._epoch is None and echo != self._heartbeat:
            return
        expected = self._sequence, (self._sequence + bool(len(self._sent))) % 2**16
        if self._epoch is not None and (epoch != self._epoch or acknowledged not in expected):
            self._start_again()
            raise OSError("the PLC restarted, or emptied its queue")
        moved, self._count = counts_between(self._count, count), count
        self._position += moved if epoch == self._epoch else round(REBASE_MM / self._mm_per_count)
        if self._epoch is None:  # its count may have started again
            self._fail_all()
            self._epoch, self._sequence = epoch, acknowledged
        elif len(self._sent) and acknowledged == (self._sequence + 1) % 2**16:
            taken = refused >> np.arange(len(self._sent)) & 1 == 0
            self._report(self._sent[~taken], Outcome.LATE)
            self._queued, self._sent, self._sequence = (
                joined([self._queued, self._sent[taken]]),
                self._sent[:0],
                acknowledged,
            )
        if len(self._queued) and (passed := self._targets(self._queued) <= self._position).any():
            self._report(self._queued[passed], Outcome.FIRED)
            self._queued = self._queued[~passed]
        if answered_ns - asked_ns < SLOWEST_READING_NS:
            self._on_reading((asked_ns + answered_ns) // 2, self._position * self._mm_per_count, count)

    def _fail_all(self) -> None:
        for orders in self._waiting, self._sent, self._queued:
            self._report(orders, Outcome.FAILED)
        self._waiting = self._sent = self._queued = self._waiting[:0]

    def _report(self, orders: Rows, outcome: Outcome) -> None:
        if len(orders):
            reports = np.empty(len(orders), REPORT)
            reports["item"], reports["error_us"], reports["outcome"] = orders["item"], np.nan, outcome
            self._reports.append(reports.tobytes())
