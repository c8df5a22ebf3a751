"""Turns orders into the moments at which outputs switch. It has no clock and touches no device."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .actuator import KEEP, MAX_IN_FLIGHT, NEVER_NS, OFF, ON, ORDER, REPORT, Gate, Motion, Outcome

LATE_SHARE = 0.25  # a pulse starts within this share of its length, or not at all
REPORTS_A_STEP = 4096

_GATE = np.dtype([("first", "i8"), ("stop", "i8"), ("lead_ns", "f8"), ("holds", "i8"), ("waiting", "i8")])
_OUTPUT = np.dtype([("from_mm", "f8"), ("until_mm", "f8"), ("on", "i8")])
Rows = NDArray[np.void]


class PulseQueue:
    """Outputs follow the belt's position like cams, so ramps, stops and reversals move the pulses with the items."""

    def __init__(self, gates: Sequence[Gate]) -> None:
        rows = [(gate.outputs.start, gate.outputs.stop, gate.lead_ms * 1e6, gate.holds, 0) for gate in gates]
        self._gates = np.array(rows, _GATE)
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
        self._outputs[:] = 0


@njit(cache=True)
def _start_mm(order: np.void) -> float:
    return float(order["target_mm"] - order["span_mm"] / 2)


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
    count, wait_ns, useful_ns = 0, 1e12, 1e12
    ns_a_mm = 1 / speed_mm_ns if speed_mm_ns > 0 else np.inf
    commands[:] = KEEP
    for number, gate in enumerate(gates):
        heap, at_mm = heaps[number], position_mm + speed_mm_ns * gate["lead_ns"]  # where it is once a valve has acted
        while gate["waiting"] and not np.isnan(at_mm):
            order = heap[0]
            overdue_mm = at_mm - _start_mm(order)
            if overdue_mm < 0:
                wait_ns = min(wait_ns, -overdue_mm * ns_a_mm)
                break
            if count == reports.size:
                wait_ns = 0.0
                break
            report = reports[count]
            report["item"], report["outcome"], report["error_us"] = order["item"], Outcome.LATE.value, np.nan
            if overdue_mm <= LATE_SHARE * order["span_mm"]:
                report["outcome"] = Outcome.FIRED.value
                report["error_us"] = overdue_mm * ns_a_mm / 1e3 if speed_mm_ns > 0 else np.nan
                useful_ns = min(useful_ns, (order["span_mm"] / 2 - overdue_mm) * ns_a_mm)
                for at in range(order["output"], order["output"] + order["outputs"]):
                    output = outputs[at]
                    if not output["from_mm"] <= at_mm < output["until_mm"]:
                        output["from_mm"], output["until_mm"] = _start_mm(order), -np.inf
                    output["until_mm"] = max(output["until_mm"], _start_mm(order) + order["span_mm"])
                    commands[at] = ON  # even if it is on, to start a device's pulse timer again
            count += 1
            _pop(heap, gate)
        for at in range(gate["first"], gate["stop"]):
            output = outputs[at]
            if at_mm >= output["until_mm"]:
                output["until_mm"] = output["from_mm"]  # done, even if the belt comes back
            on = output["from_mm"] <= at_mm < output["until_mm"] and (
                gate["holds"] or speed_mm_ns > 0 or commands[at] == ON
            )
            if on != output["on"]:
                commands[at], output["on"] = ON if on else OFF, on
            if output["from_mm"] < output["until_mm"] and speed_mm_ns > 0:
                wait_ns = min(wait_ns, ((output["until_mm"] if on else output["from_mm"]) - at_mm) * ns_a_mm)
    due_ns = now_ns + int(np.ceil(wait_ns)) if wait_ns < 1e12 else NEVER_NS
    return count, due_ns, now_ns + int(useful_ns)
