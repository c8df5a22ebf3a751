"""Turns orders into the moments at which outputs switch. It has no clock and touches no device."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .actuator import KEEP, MAX_IN_FLIGHT, NEVER_NS, OFF, ON, ORDER, REPORT, Gate, Motion, Outcome

LATE_SHARE = 0.25  # a pulse starts within this share of its length, or not at all
DUTY_WINDOW_NS = 1e9
REPORTS_A_STEP = 4096

_GATE = np.dtype(
    [
        ("first", "i8"),
        ("stop", "i8"),
        ("ahead_ns", "f8"),
        ("dwell_ns", "f8"),
        ("max_open", "i8"),
        ("max_duty", "f8"),
        ("waiting", "i8"),
    ]
)
_OUTPUT = np.dtype([("off_ns", "i8"), ("used_ns", "f8"), ("used_at_ns", "i8")])  # off_ns is 0 while it is off
Rows = NDArray[np.void]


class PulseQueue:
    """Orders wait by belt position, not by time, so a change of speed moves their pulses with the items."""

    def __init__(self, gates: Sequence[Gate]) -> None:
        self._gates = np.array(
            [
                (
                    gate.outputs.start,
                    gate.outputs.stop,
                    (gate.lead_ms + gate.dwell_ms / 2) * 1e6,
                    gate.dwell_ms * 1e6,
                    gate.max_open or len(gate.outputs),
                    gate.max_duty,
                    0,
                )
                for gate in gates
            ],
            _GATE,
        )
        self._heaps = np.empty((len(gates), MAX_IN_FLIGHT + 1), ORDER)  # memory is taken only as it fills
        self._outputs = np.zeros(max(gate.outputs.stop for gate in gates), _OUTPUT)
        self._reports = np.empty(REPORTS_A_STEP, REPORT)
        self.commands = np.zeros(self._outputs.size, np.uint8)
        self.due_ns = NEVER_NS
        self.useful_until_ns = NEVER_NS  # after this, one of the pulses just started would miss its item
        self.add(np.empty(0, ORDER))  # compiles both kernels
        self.advance(0, Motion(0, 0.0, 0.0))

    def add(self, orders: Rows) -> None:
        _push(self._heaps, self._gates, orders)

    def advance(self, now_ns: int, motion: Motion) -> Rows:
        """Sets `commands` to what must be written now, and reports the orders that came due."""
        count, self.due_ns, self.useful_until_ns = _advance(
            self._heaps,
            self._gates,
            self._outputs,
            now_ns,
            motion.position_at(now_ns),
            motion.speed_mm_s / 1e9,
            self.commands,
            self._reports,
        )
        return self._reports[:count]

    def forget_outputs(self) -> None:
        """The device has switched everything off."""
        self._outputs["off_ns"] = 0


@njit(cache=True)
def _start_mm(order: np.void) -> float:
    return float(order["target_mm"] - order["length_mm"] / 2)


@njit(cache=True)
def _push(heaps: Rows, gates: Rows, orders: Rows) -> None:
    for order in orders:
        gate, heap = gates[order["outlet"]], heaps[order["outlet"]]
        at = gate["waiting"]
        if at == MAX_IN_FLIGHT:
            raise OverflowError("more orders than the sink may hold")
        while at and _start_mm(heap[(at - 1) // 2]) > _start_mm(order):
            heap[at] = heap[(at - 1) // 2]
            at = (at - 1) // 2
        heap[at] = order
        gate["waiting"] += 1


@njit(cache=True)
def _pop(heap: Rows, gate: np.void) -> None:
    gate["waiting"] -= 1
    size, at = gate["waiting"], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _start_mm(heap[child + 1]) < _start_mm(heap[child]):
            child += 1
        if _start_mm(heap[size]) <= _start_mm(heap[child]):
            break
        heap[at] = heap[child]
        at = child
    heap[at] = heap[size]


@njit(cache=True)
def _open(gate: np.void, outputs: Rows, order: np.void, now_ns: int, off_ns: int, commands: NDArray[np.uint8]) -> bool:
    """Opens all of the order's valves, or none if that would pass a limit."""
    wanted = range(order["output"], order["output"] + order["outputs"])
    if gate["max_open"] < gate["stop"] - gate["first"]:
        opened = 0
        for at in range(gate["first"], gate["stop"]):
            opened += outputs[at]["off_ns"] > 0 or wanted.start <= at < wanted.stop
        if opened > gate["max_open"]:
            return False
    for at in wanted:
        # A leaky bucket of open time: it drains at the duty allowed.
        output = outputs[at]
        output["used_ns"] = max(0.0, output["used_ns"] - gate["max_duty"] * (now_ns - output["used_at_ns"]))
        output["used_at_ns"] = now_ns
        more_ns = max(0, off_ns - max(output["off_ns"], now_ns))
        if gate["max_duty"] < 1 and output["used_ns"] + more_ns > gate["max_duty"] * DUTY_WINDOW_NS:
            return False
    for at in wanted:
        output = outputs[at]
        output["used_ns"] += max(0, off_ns - max(output["off_ns"], now_ns))
        output["off_ns"] = max(output["off_ns"], off_ns)
        commands[at] = ON
    return True


@njit(cache=True)
def _advance(
    heaps: Rows,
    gates: Rows,
    outputs: Rows,
    now_ns: int,
    position_mm: float,
    speed_mm_ns: float,
    commands: NDArray[np.uint8],
    reports: Rows,
) -> tuple[int, int, int]:
    count, due_ns, useful_until_ns = 0, NEVER_NS, NEVER_NS
    for at, output in enumerate(outputs):
        commands[at] = KEEP
        if 0 < output["off_ns"] <= now_ns:
            commands[at], output["off_ns"] = OFF, 0
    for number, gate in enumerate(gates):
        heap = heaps[number]
        while gate["waiting"] and speed_mm_ns > 0:
            order = heap[0]
            overdue_ns = (position_mm - _start_mm(order)) / speed_mm_ns + gate["ahead_ns"]
            if overdue_ns < 0 or count == reports.size:
                due_ns = min(due_ns, now_ns + int(np.ceil(min(-overdue_ns, 1e12))))
                break
            length_ns = min(gate["dwell_ns"] + order["length_mm"] / speed_mm_ns, 1e12)
            report = reports[count]
            report["item"], report["error_us"] = order["item"], np.nan
            if overdue_ns > LATE_SHARE * length_ns:
                report["outcome"] = Outcome.LATE.value
            elif _open(gate, outputs, order, now_ns, now_ns + int(length_ns - overdue_ns), commands):
                report["outcome"], report["error_us"] = Outcome.FIRED.value, overdue_ns / 1e3
                useful_until_ns = min(useful_until_ns, now_ns + int(length_ns / 2 - overdue_ns))
            else:
                report["outcome"] = Outcome.VALVE_LIMIT.value
            count += 1
            _pop(heap, gate)
    for output in outputs:
        if output["off_ns"]:
            due_ns = min(due_ns, output["off_ns"])
    return count, due_ns, useful_until_ns
