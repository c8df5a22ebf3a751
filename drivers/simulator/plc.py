"""A soft PLC that implements the register map of docs/plc.md, on the simulated belt's encoder."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .. import plc
from ..actuator import NEVER_NS
from .module import OutputModule

Rows = NDArray[np.void]
Counter = Callable[[NDArray[np.int64]], NDArray[np.int64]]  # the encoder's count at these stamps, before it wraps
SCAN_NS = 500_000
SPEED_SCANS = 40
QUEUE_ENTRIES = 8192
REGISTERS = plc.COMMAND_ADDRESS + 123
_CAM = np.dtype([(name, "i8") for name in ("start", "span", "lead_ns", "output", "outputs", "holds")])


class SoftPlc:
    """It works out its past scans when it is next asked, so that a busy host does not disturb its timing."""

    def __init__(self, module: OutputModule, counter: Counter, clock_ns: Callable[[], int]) -> None:
        self._module, self._counter, self._clock_ns = module, counter, clock_ns
        self._cams, self._cam_count, self._zero_count = np.zeros(QUEUE_ENTRIES, _CAM), 0, 0
        self._levels = np.zeros(len(module.outputs), np.bool_)
        self._registers = [0] * REGISTERS
        self._events: deque[Callable[[], None]] = deque()  # for the module, which belongs to the belt's own thread
        self._lock = threading.Lock()
        self._scanned_ns, self._timeout_ns = clock_ns(), NEVER_NS
        self._epoch, self._acknowledged, self._refused, self._heartbeat = self._scanned_ns % 2**16, 0, 0, 0
        self._scan_until(self._scanned_ns + SCAN_NS)  # compiles it

    def poll(self) -> None:
        with self._lock:
            self._catch_up()
        while self._events:
            self._events.popleft()()

    def read_registers(self, address: int, count: int) -> list[int]:
        with self._lock:
            now_ns = self._catch_up()
            status = (
                plc.MAP_VERSION,
                self._epoch,
                (self._counter(np.array([now_ns]))[0] - self._zero_count) % 2**32,
                self._acknowledged,
                self._refused,
                self._heartbeat,
            )
            self._registers[: plc.STATUS.itemsize // 2] = plc.to_registers(np.array([status], plc.STATUS))
            return self._registers[address : address + count]

    def write_registers(self, address: int, values: list[int]) -> None:
        with self._lock:
            now_ns = self._catch_up()
            self._registers[address : address + len(values)] = values
            first_entry = plc.COMMAND_ADDRESS + plc.COMMAND.itemsize // 2
            command = plc.from_registers(self._registers[plc.COMMAND_ADDRESS : first_entry], plc.COMMAND)
            heartbeat, state, timeout_ms, epoch, sequence, entries = command.item()
            if heartbeat == self._heartbeat:
                return
            self._heartbeat, self._timeout_ns = heartbeat, now_ns + timeout_ms * 1_000_000
            self._events.append(partial(self._module.beat, now_ns, state == plc.HEALTHY))
            if state == plc.CLEAR:
                self._clear()
            elif 0 < entries <= plc.MAX_ENTRIES and (epoch, sequence) == (
                self._epoch,
                (self._acknowledged + 1) % 2**16,
            ):
                self._accept(plc.from_registers(self._registers[first_entry:], plc.ENTRY)[:entries], now_ns)
                self._acknowledged = sequence

    def close(self) -> None:
        pass

    def restart(self) -> None:
        """As after a cut in its power. Only the epoch is retained, and the count starts again."""
        with self._lock:
            now_ns = self._catch_up()
            self._clear()
            self._registers, self._acknowledged, self._refused, self._heartbeat = [0] * REGISTERS, 0, 0, 0
            self._zero_count = int(self._counter(np.array([now_ns]))[0])
            self._events.append(partial(self._module.beat, now_ns, False))

    def _accept(self, entries: Rows, now_ns: int) -> None:
        earlier, count = self._counter(np.array([now_ns - SPEED_SCANS * SCAN_NS, now_ns])).tolist()
        self._refused = 0
        for at, (_, outlet, output, outputs, target, span, lead) in enumerate(entries.tolist()):
            start, lead_ns = (
                count + plc.counts_between(count, target + self._zero_count) - span // 2,
                lead * 1e6 / plc.LEAD_UNITS_A_MS,
            )
            overdue = count + 1 + (count - earlier) * lead_ns / (SPEED_SCANS * SCAN_NS) - start
            if overdue > span / 4 or self._cam_count == QUEUE_ENTRIES or output + outputs > self._levels.size:
                self._refused |= 1 << at
            else:
                self._cams[self._cam_count] = start, span, lead_ns, output, outputs, outlet < plc.RELEASE_WHEN_STOPPED
                self._cam_count += 1

    def _clear(self) -> None:
        self._cam_count, self._epoch, self._timeout_ns = 0, (self._epoch + 1) % 2**16, NEVER_NS

    def _catch_up(self) -> int:
        now_ns = self._clock_ns()
        if now_ns >= self._timeout_ns:
            self._scan_until(self._timeout_ns)
            self._clear()
        self._scan_until(now_ns)
        return now_ns

    def _scan_until(self, now_ns: int) -> None:
        if (scans := (now_ns - self._scanned_ns) // SCAN_NS) > 0:
            stamps_ns = self._scanned_ns + SCAN_NS * np.arange(1 - SPEED_SCANS, scans + 1)
            self._cam_count, edges = _scan(self._counter(stamps_ns), self._cams, self._cam_count, self._levels)
            self._scanned_ns = int(stamps_ns[-1])
            if len(edges):
                self._events.append(partial(self._switch, stamps_ns, edges))

    def _switch(self, stamps_ns: NDArray[np.int64], edges: NDArray[np.int64]) -> None:
        for stamp_ns, (_, output, on) in zip(stamps_ns[edges[:, 0]].tolist(), edges.tolist(), strict=True):
            history = self._module.outputs[output]
            history.on(stamp_ns, NEVER_NS) if on else history.off(stamp_ns)


@njit(cache=True)
def _scan(
    counts: NDArray[np.int64], cams: Rows, cam_count: int, levels: NDArray[np.bool_]
) -> tuple[int, NDArray[np.int64]]:
    """Returns how many entries are left, and each edge as (scan, output, level)."""
    edges, wanted = [(0, 0, 0)][:0], np.empty_like(levels)
    for scan in range(SPEED_SCANS, counts.size):
        counts_a_ns, kept = (counts[scan] - counts[scan - SPEED_SCANS]) / (SPEED_SCANS * SCAN_NS), 0
        wanted[:] = False
        for at in range(cam_count):
            cam = cams[at]
            into = counts[scan] + counts_a_ns * cam["lead_ns"] - cam["start"]
            if into < cam["span"]:
                if into >= 0 and (cam["holds"] or counts_a_ns > 0):
                    wanted[cam["output"] : cam["output"] + cam["outputs"]] = True
                cams[kept] = cam
                kept += 1
        cam_count = kept
        for output in range(levels.size):
            if wanted[output] != levels[output]:
                levels[output] = wanted[output]
                edges.append((scan, output, int(wanted[output])))
    return cam_count, np.array(edges).reshape(-1, 3) if edges else np.empty((0, 3), np.int64)


def serve(soft_plc: SoftPlc, port: int, host: str = "127.0.0.1") -> None:
    """Over Modbus TCP, from a thread of its own. Raises OSError if it cannot listen."""
    from pymodbus.server import ModbusTcpServer
    from pymodbus.simulator import DataType, SimData, SimDevice

    async def access(
        code: int, first: int, address: int, count: int, registers: list[int], values: list[int] | list[bool] | None
    ) -> None:
        if values:
            soft_plc.write_registers(address, list(values))
        else:
            registers[address : address + count] = soft_plc.read_registers(address, count)

    async def listen() -> None:
        device = SimDevice(0, SimData(0, count=REGISTERS, datatype=DataType.REGISTERS), action=access)
        try:
            await ModbusTcpServer(device, address=(host, port)).serve_forever(background=True)
        except (RuntimeError, OSError):
            listening.set_exception(OSError(f"the soft PLC cannot listen on {host}:{port}"))
        else:
            listening.set_result(None)
            await asyncio.Event().wait()

    listening: Future[None] = Future()
    threading.Thread(target=asyncio.run, args=[listen()], daemon=True).start()
    listening.result()
