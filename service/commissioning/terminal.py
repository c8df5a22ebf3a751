"""The guided procedure on the real machine, with someone at a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import typer
import zmq

from .. import wire
from ..devices.actuators import open_actuator
from ..folders import run_dir, try_lock
from ..linefile.line import Line
from ..sockets import Socket, grades_endpoint, open_socket, readable, receive
from ..stages.tracking import tracker_for
from ..supervisor import Supervisor
from .manual import gate_of, taken_over
from .rig import Aim, Rig, Trial

STEP_NS = 2_000_000
ANSWERS = {"y": True, "yes": True, "n": False, "no": False, "s": None, "skip": None}


class Terminal:
    def __init__(self, rig: Rig, grades: Socket, supervisor: Supervisor) -> None:
        self._rig, self._grades, self._supervisor, self._problem = rig, grades, supervisor, ""

    def say(self, text: str) -> None:
        typer.echo(text, err=True)

    def shoot(self, aim: Aim) -> Trial | str:
        rig = self._rig
        rig.arm(aim, time.monotonic_ns())
        self.say("Waiting for a piece.")
        while (found := rig.step(time.monotonic_ns())) is None:
            self._supervisor.check()
            wait_ns = min(rig.actuator.due_ns - time.monotonic_ns(), STEP_NS)
            while readable(self._grades, wait_ns / 1e9):
                wait_ns = 0
                with suppress(wire.BadMessageError):
                    self._take(receive(self._grades, needs_crc=True))
        return found

    def was_hit(self) -> bool | None:
        while True:
            typer.echo("Did it leave by the outlet? [y]es, [n]o or [s]kip: ", err=True, nl=False)
            if not (answer := sys.stdin.readline()):
                raise typer.Abort
            if (answer := answer.strip().lower()) in ANSWERS:
                return ANSWERS[answer]

    def _take(self, message: wire.Message) -> None:
        if message.header.get("sensor") == self._rig.sensor:
            self._rig.tracker.hear(message.header)
            if message.topic == wire.GRADES:
                self._rig.accept(message)
            elif message.topic == wire.HEARTBEAT and message.header["problem"] != self._problem:
                self._problem = message.header["problem"]
                self.say(f"Sensor {self._rig.sensor}: {self._problem or 'ready'}.")


@contextmanager
def at_the_machine(line: Line, outlet: str, lane: int) -> Iterator[Terminal]:
    """Starts the lane's driver and worker, unless they run already or belong to another host."""
    tracker, name = tracker_for(line, wire.clock_id()), gate_of(line, outlet)[0]
    with ExitStack() as stack:
        rig = Rig(line, outlet, lane, stack.enter_context(taken_over(line, name, tracker.add_reading)), tracker)
        for other, keys in line.actuators.items():
            if other != name and keys.kind == "plc":  # it counts the encoder
                stack.callback(open_actuator(line, other, tracker.add_reading).close)
        grades = stack.enter_context(open_socket(zmq.PULL, grades_endpoint(line), bind=True, queue=100))
        supervisor = Supervisor(line)
        stack.push(supervisor)
        for role in ("worker",) if line.sensors[rig.sensor].kind == "external" else ("worker", "driver"):
            process = f"{role}.{rig.sensor}"
            if line.host_of(process) == line.host_of("sink") and (lock := try_lock(run_dir(line) / f"{process}.lock")):
                lock.close()
                supervisor.start(process)
        yield Terminal(rig, grades, supervisor)
