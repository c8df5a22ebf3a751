"""`python -m sortline.service.faults BOARD SEED ROLE LINE.toml [NAME]`: a process of the line, open to faults.

The faults wrap the real code from outside, so that it holds no hook that a real line could trip.
"""

import random
import sys
import time
from pathlib import Path
from typing import Any

from .. import sockets
from ..cli import main
from .board import Board

SPOILED_SHARE = 0.5  # of the messages, while a fault lasts


def spoil_messages(board: Board, process: str, dice: random.Random) -> None:
    send, held = sockets.send, list[list[Any]]()

    def spoiled_send(socket: sockets.Socket, parts: list[Any]) -> None:
        kind = board.fault_of(process)[0]
        match kind if kind and dice.random() < SPOILED_SHARE else "":
            case "lost":
                return
            case "repeated":
                send(socket, parts)
                held.append(parts)  # and once more, behind the next
                return send(socket, parts)
            case "reordered":
                return held.append(parts)
            case "garbled":
                at = dice.choice([at for at in range(3) if parts[at]])
                damaged = bytearray(parts[at])
                for _ in range(dice.randint(1, 3)):
                    damaged[dice.randrange(len(damaged))] ^= 1 << dice.randrange(8)
                parts = [*parts[:at], bytes(damaged), *parts[at + 1 :]]
        send(socket, parts)
        while held:
            send(socket, held.pop())

    sockets.send = spoiled_send


def shift_wall_clock(board: Board) -> None:
    """Setting the host's own clock would disturb everything else on it."""
    true_ns = time.time_ns
    time.time_ns = lambda: true_ns() + board.wall_ns
    time.time = lambda: time.time_ns() / 1e9


def slow_the_worker(board: Board, process: str) -> None:
    """Grading takes twice as long as the scans took to come, which is twice the load that it can sustain."""
    from ..stages.worker import Worker

    push, previous_ns = Worker.push, [0]

    def slow_push(self: Worker, scans: Any, values: Any, now_ns: int | None) -> Any:
        graded, stamp_ns = push(self, scans, values, now_ns), int(scans["stamp_ns"].max(initial=0))
        if board.fault_of(process)[0] == "overload" and self.shed_ns != now_ns:
            time.sleep(2 * min(max(stamp_ns - previous_ns[0], 0) / 1e9, 0.25))
        previous_ns[0] = stamp_ns
        return graded

    Worker.push = slow_push  # type: ignore[method-assign]


if __name__ == "__main__":
    board_path, seed, *sys.argv[1:] = sys.argv[1:]
    role, name, shared = sys.argv[1], ".".join([sys.argv[1], *sys.argv[3:]]), Board(Path(board_path))
    if role == "belt":
        from .plant import spoil_plant

        spoil_plant(shared)
    else:
        shift_wall_clock(shared)
    if role in ("driver", "worker"):
        spoil_messages(shared, name, random.Random(f"{seed} {name}"))
    if role == "worker":
        slow_the_worker(shared, name)
    main()
