"""Runs a whole line in the foreground, and shows it."""

import json
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO, Any

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from .client import Block, Client
from .linefile.line import Line
from .page.address import announcement
from .sockets import publish_endpoint
from .supervisor import Supervisor
from .tally import Tally

REFRESH_S = 0.2


def run_trial(
    line: Line,
    title: str,
    quiet: bool = False,
    on_block: Callable[[Block], None] | None = None,
    show_secret: bool = False,
) -> tuple[Tally, dict[str, Any] | None]:
    """Until a finite feed ends, or Ctrl-C. Returns the sink's word, and the simulated belt's score if there is one."""
    console, tally, stops = Console(stderr=True), Tally(title), list[int]()
    with ExitStack() as stack:
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            stack.callback(signal.signal, number, signal.signal(number, lambda number, frame: stops.append(number)))
        # The processes log through a pipe, so that their lines appear above the live view instead of through it.
        log_reader, log_writer = (
            stack.enter_context(os.fdopen(end, mode)) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True)
        )
        relay = threading.Thread(target=_relay, args=(log_reader, console, quiet), daemon=True)
        relay.start()
        stack.callback(relay.join)
        stack.callback(log_writer.close)
        client = stack.enter_context(Client(publish_endpoint(line)))
        live = stack.enter_context(Live(tally.live(None), console=console, auto_refresh=False, transient=True))

        def take(timeout_s: float) -> None:
            if block := client.receive(timeout_s):
                tally.add(block)
                if on_block:
                    on_block(block)

        with Supervisor(line, log_writer, interrupted=lambda: bool(stops)) as supervisor:
            refresh_s, page = 0.0, Text(announcement(line, show_secret))
            if page:  # also outside the live view, whose redrawing makes it hard to copy
                console.print(page, soft_wrap=True)
            while not (stops or (supervisor.belt_finished if line.simulated else client.ended)):
                take(REFRESH_S)
                if time.monotonic() >= refresh_s:
                    refresh_s = time.monotonic() + REFRESH_S
                    supervisor.check()
                    if news := supervisor.revive_console():
                        console.print(news)
                    if console.is_terminal:
                        live.update(Group(tally.live(client.health), "", page), refresh=True)
            supervisor.check()
        while client.wait(0):
            take(0)
    if client.lost:
        console.print(f"This view fell behind, and its counts lack {client.lost:,} items. The metrics have them all.")
    return tally, supervisor.score


def _relay(log: IO[bytes], console: Console, quiet: bool) -> None:
    for entry in log:
        if not (quiet and b" level=info " in entry):
            console.print(Text(entry.decode(errors="replace").rstrip()), soft_wrap=True)


def print_result(tally: Tally, score: dict[str, Any] | None, as_json: bool) -> None:
    if as_json:
        print(json.dumps(score or tally.summary()))
        return
    console = Console(highlight=False, markup=False)
    console.print(tally.pack_out())
    if score:
        counts = [f"{score['as_graded']:,} landed as graded"]
        for name in "defaulted", "escaped":
            reasons = ", ".join(f"{count} {reason}" for reason, count in score[name].items())
            counts.append(f"{sum(score[name].values()):,} {name}" + f" ({reasons})" * bool(reasons))
        counts += [f"{score['wrong_outlet']} at a wrong outlet", f"{score['unaccounted']} unaccounted"]
        console.print(f"The simulated belt fed {score['fed']:,}: {', '.join(counts)}.", soft_wrap=True)
        if score["true_grade_share"] is not None:
            console.print(f"{score['true_grade_share']:.1%} landed where their true values belong.")
