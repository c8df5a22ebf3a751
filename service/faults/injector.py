"""Draws faults from a seed, injects them one after another, and times the line's way back from each."""

import random
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import zmq

from ..control import ask
from ..linefile.line import Line
from ..sockets import frames_endpoint, open_socket, publish_endpoint
from ..supervisor import Supervisor
from .board import Board

_ON_PROCESSES = [
    f"{what} {role}" for what in ("killed", "frozen", "restarted") for role in ("driver", "worker", "sink")
]
KINDS = (
    *(*_ON_PROCESSES, "killed console", "frozen console", "killed several"),
    *("lost", "repeated", "reordered", "garbled", "stalled subscriber"),
    *("plc_slow", "plc_gone", "wall clock", "lamp", "overload"),
)
STEADY_S = 0.3  # of health, before the next fault
RECOVERY_TIMEOUT_S = 60


class Injector:
    """It starts a dead process again, as systemd would. All other recovery is the line's own."""

    def __init__(self, line: Line, supervisor: Supervisor, board: Board, seed: int) -> None:
        self._line, self._supervisor, self._board, self._dice = line, supervisor, board, random.Random(seed)
        self._recoveries_s: defaultdict[str, list[float]] = defaultdict(list)
        self._health_drops_ms: list[float] = []

    def run(self, going_on: Callable[[int], bool], tell: Callable[[str], None]) -> None:
        """`going_on` is asked before each fault, with the number so far."""
        self._wait_until_steady(0, "its start")
        for count, kind in enumerate(self._kinds()):
            if not going_on(count):
                return self._wait_until_scored()
            ended_ns = self._inject(kind)
            self._recoveries_s[kind].append(recovery_s := self._wait_until_steady(ended_ns, kind))
            tell(f"{count + 1:3}. {kind.replace('_', ' ')}: sorting again after {recovery_s:.2f} s")

    def summary(self) -> dict[str, Any]:
        return {
            "faults_injected": sum(map(len, self._recoveries_s.values())),
            "health_drops_ms": [round(drop_ms, 1) for drop_ms in self._health_drops_ms],
            "recovery_s": {kind: [round(time_s, 2) for time_s in own] for kind, own in self._recoveries_s.items()},
        }

    def _kinds(self) -> Iterator[str]:
        while True:
            yield from self._dice.sample(KINDS, len(KINDS))

    def _inject(self, kind: str) -> int:
        """Returns when the fault ended. For a death, that is the death itself."""
        dice, (what, _, role) = self._dice, kind.partition(" ")
        lasts_s, sensor = dice.choice([0.05, 0.12, 0.3, 0.8]), dice.choice(list(self._line.sensors))
        names = {"sink": "sink", "console": "console", "driver": f"driver.{sensor}", "worker": f"worker.{sensor}"}
        match what:
            case "killed" | "restarted":
                victims = dice.sample(list(names.values()), dice.randint(2, 4)) if role == "several" else [names[role]]
                return self._end(victims, signal.SIGKILL if what == "killed" else signal.SIGTERM)
            case "frozen":
                self._supervisor.processes[names[role]].send_signal(signal.SIGSTOP)
                try:
                    time.sleep(lasts_s)
                finally:
                    self._supervisor.processes[names[role]].send_signal(signal.SIGCONT)
            case "stalled":
                with ExitStack() as stack:
                    for endpoint in publish_endpoint(self._line), frames_endpoint(self._line, sensor):
                        stack.enter_context(open_socket(zmq.SUB, endpoint, bind=False, queue=1)).subscribe(b"")
                    time.sleep(2)
            case "wall":
                self._board.set_wall_clock(int(dice.choice([-1, 1]) * dice.choice([1, 3600, 86_400]) * 1e9))
            case _:
                lasts_s = 1.5 if kind in ("lamp", "overload") else lasts_s
                target = "belt" if kind in ("plc_slow", "plc_gone", "lamp") else names["worker"]
                if kind in ("lost", "repeated", "reordered", "garbled"):
                    target = names[dice.choice(["driver", "worker"])]
                self._board.post(kind, target, lasts_s)
                time.sleep(lasts_s)
        return time.monotonic_ns()

    def _end(self, names: list[str], number: signal.Signals) -> int:
        healthy, died_ns = self._health()[0], time.monotonic_ns()
        for name in names:
            self._supervisor.processes[name].send_signal(number)
        for name in names:
            self._supervisor.processes[name].wait()
        if healthy and names != ["console"]:
            while (state := self._health())[0] and time.monotonic_ns() - died_ns < 2e9:
                time.sleep(0.02)
            self._health_drops_ms.append(max(0, (time.monotonic_ns() if state[0] else state[1]) - died_ns) / 1e6)
        for name in self._dice.sample(names, len(names)):
            self._supervisor.start(name)
        return died_ns

    def _health(self) -> tuple[bool, int]:
        """As the simulated PLC sees it, and since when."""
        reply = ask(self._line, "belt", "health", timeout_s=RECOVERY_TIMEOUT_S)
        return reply["healthy"], reply["since_ns"]

    def _wait_until_scored(self) -> None:
        """Until every item that the last fault may have touched has left the belt."""
        end_ns = time.monotonic_ns()
        while ask(self._line, "belt", "health", timeout_s=RECOVERY_TIMEOUT_S)["oldest_item_ns"] < end_ns:
            time.sleep(0.1)

    def _wait_until_steady(self, ended_ns: int, after: str) -> float:
        deadline_s = time.monotonic() + RECOVERY_TIMEOUT_S
        while True:
            healthy, since_ns = self._health()
            if healthy and time.monotonic_ns() - max(since_ns, ended_ns) > 1e9 * STEADY_S:
                return max(0, since_ns - ended_ns) / 1e9
            self._supervisor.check()
            if time.monotonic() > deadline_s:
                problems = "; ".join(ask(self._line, "sink", "status")["problems"]) or "its health keeps dropping"
                raise ChildProcessError(f"the line was not sorting {RECOVERY_TIMEOUT_S} s after {after}: {problems}")
            time.sleep(0.05)
