"""Runs a simulated line while faults are injected."""

import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

from ..client import Block, Client
from ..linefile.line import Line
from ..sockets import publish_endpoint
from ..supervisor import Supervisor
from .board import Board
from .injector import Injector

ENDLESS_ITEMS = 10**9


def run_with_faults(
    line: Line, seed: int, faults: int | None, on_block: Callable[[Block], None], tell: Callable[[str], None]
) -> dict[str, Any]:
    """The belt's score and the faults' figures. With no number of faults, they go on until the feed has ended."""
    board, done = Board(line.path.with_name("faults.board")), Event()
    supervisor = Supervisor(line, subprocess.DEVNULL)
    supervisor.entry = ["sortline.service.faults", str(board.path), str(seed)]

    def listen() -> None:
        with Client(publish_endpoint(line)) as client:
            while not done.wait(0.1):
                while client.wait(0):
                    if block := client.receive(0):
                        on_block(block)

    with ThreadPoolExecutor(1) as thread:
        listening = thread.submit(listen)
        try:
            with supervisor:
                injector = Injector(line, supervisor, board, seed)
                injector.run(lambda count: not supervisor.belt_finished and count != faults, tell)
        finally:
            done.set()
        listening.result()
    return (supervisor.score or {}) | injector.summary()
