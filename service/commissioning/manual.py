"""A line's outputs, worked by hand. The line is never shown as healthy meanwhile, so its feed stays stopped."""

import signal
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from sortline.calibrations.errors import InputError
from sortline.drivers.actuator import ORDER, Actuator, Gate, Motion, Outcome
from sortline.drivers.plc import PlcActuator
from sortline.drivers.threaded import ThreadedActuator

from ..devices.actuators import OnReading, open_actuator
from ..folders import run_dir, try_lock
from ..linefile.line import Line

CONNECT_S, STEP_S = 3, 0.001
HELD_COUNTS, PAST_COUNTS = 60_000, 1000  # so wide a stretch of belt that only switching off ends the pulse
STANDING = Motion(0, 0.0, 0.0)


def gate_of(line: Line, outlet: str) -> tuple[str, int, Gate]:
    """The outlet's actuator, its number there, and its gate."""
    for actuator in line.actuators:
        if outlet in (gates := line.gates_of(actuator)):
            return actuator, list(gates).index(outlet), gates[outlet]
    raise InputError(f"{line.path}: no outlet with a gate is named {outlet!r}. Name one of {', '.join(line.outlets)}")


@contextmanager
def taken_over(line: Line, name: str, on_reading: OnReading, gates: Sequence[Gate] = ()) -> Iterator[Actuator]:
    """Stands in the sink's place, and switches the outputs off however it ends."""
    if not (lock := try_lock(run_dir(line) / "sink.lock")):
        raise InputError(f"{line.path}: the line is sorting, and its sink owns the outputs. Stop it first")
    with lock, ExitStack() as stack:
        _refuse_other_hosts(line)
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        actuator = open_actuator(line, name, on_reading, gates)
        _step_until(actuator, lambda: not actuator.problem, CONNECT_S)
        if problem := actuator.problem:
            with suppress(OSError):
                actuator.close()
            raise InputError(f"{line.path}: actuators.{name}: {problem}")
        try:
            yield actuator
        finally:
            _switch_off(actuator, name)


def fire(line: Line, outlet: str, number: int, pulse_ms: float) -> None:
    """One pulse, whether the belt moves or not. `number` is a lane or a nozzle, from 1."""
    name, gate_number, gate = gate_of(line, outlet)
    gates, places_mm = [Gate(each.outputs, 0) for each in line.gates_of(name).values()], [0.0]
    with taken_over(line, name, lambda stamp_ns, position_mm, count: places_mm.append(position_mm), gates) as actuator:
        inner = actuator.inner if isinstance(actuator, ThreadedActuator) else None
        if plc := inner if isinstance(inner, PlcActuator) else None:
            _step_until(actuator, lambda: len(places_mm) > 1, CONNECT_S)
        order, count_mm = np.zeros(1, ORDER), line.mm_per_count or 1
        order["target_mm"] = places_mm[-1] + (HELD_COUNTS / 2 - PAST_COUNTS) * count_mm
        order["span_mm"], order["outlet"] = HELD_COUNTS * count_mm, gate_number
        order["output"], order["outputs"] = gate.outputs[number - 1], 1
        actuator.submit(order)
        outcomes: list[int] = []
        # The pulse is timed from when the device has it, or a PLC's scan could miss a short one.
        _step_until(actuator, lambda: bool(outcomes or (plc and plc.has_queued)), line.health_ms / 1e3, outcomes)
        if confirmed := outcomes == [Outcome.FIRED] or (plc and plc.has_queued):
            _step_until(actuator, bool, pulse_ms / 1e3, outcomes)
        if not confirmed or actuator.problem:
            raise ChildProcessError(f"actuator {name} did not confirm the pulse: {actuator.problem or 'it refused it'}")


def _step_until(
    actuator: Actuator, done: Callable[[], bool], timeout_s: float, outcomes: list[int] | None = None
) -> None:
    deadline_s = time.monotonic() + timeout_s
    while True:
        reports = actuator.step(STANDING, False)
        if outcomes is not None:
            outcomes += reports["outcome"].tolist()
        if done() or time.monotonic() >= deadline_s:
            return
        time.sleep(STEP_S)


def _switch_off(actuator: Actuator, name: str) -> None:
    for_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second Ctrl-C must not leave a gate open
    try:
        actuator.close()
    except OSError as error:
        raise ChildProcessError(
            f"actuator {name}: {error}. Its outputs are left to its own timer or watchdog"
        ) from None
    finally:
        signal.signal(signal.SIGINT, for_interrupt)


def _refuse_other_hosts(line: Line) -> None:
    """The sink's lock says nothing of a sink on another host."""
    if host := line.host_of("sink"):
        try:
            socket.create_server((host, 0)).close()
        except OSError:
            raise InputError(f"{line.path}: network.host: run this on the sink's host, {host}") from None
