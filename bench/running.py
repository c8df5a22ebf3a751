"""Watches a real line's processes, and finds the most that they can carry."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tomli_w

from sortline.calibrations.status import Status
from sortline.drivers.rows import joined
from sortline.service.client import Client
from sortline.service.linefile.reading import read_line
from sortline.service.supervisor import Supervisor


class Run(NamedTuple):
    rows: np.ndarray  # every item that the sink decided
    results: np.ndarray
    peak_mb: dict[str, float]

    def kept_up(self, items: int) -> bool:
        """Nothing was lost or shed, and the last items waited no longer than a busy machine explains."""
        rows = self.rows
        whole = len(rows) == items and not np.isin(rows["status"], [Status.GAP, Status.TOO_OLD]).any()
        return whole and np.median(rows["latency_us"][-len(rows) // 10 :]) < 20_000


def run_line(folder: Path, document: dict, console: bool = False) -> Run:
    """Plays a finite line to its end. This process sleeps meanwhile, and reads the outcomes from its queue."""
    (folder / "line.toml").write_text(tomli_w.dumps(document | {"network": {"run_dir": "run", "metrics_port": 0}}))
    line, blocks = read_line(folder / "line.toml"), []
    with Client(line.path) as client, Supervisor(line, subprocess.DEVNULL, console=console) as supervisor:
        while not client.ended:
            time.sleep(1)
            supervisor.check()
            while client.wait(0):
                blocks += filter(None, [client.receive(0)])
        statuses = {
            name: Path(f"/proc/{process.pid}/status").read_text() for name, process in supervisor.processes.items()
        }
    peak_mb = {name: int(text.split("VmHWM:")[1].split()[0]) * 1024 / 1e6 for name, text in statuses.items()}
    return Run(joined([block.rows for block in blocks]), np.concatenate([block.results for block in blocks]), peak_mb)


def highest_rate(keeps_up: Callable[[float], bool], low: float, high: float, steps: int = 6) -> float:
    """The highest rate that was really sustained, by bisection on a log scale. 0 if none was."""
    best = 0.0
    for _ in range(steps):
        rate = (low * high) ** 0.5
        if keeps_up(rate):
            best = low = rate
        else:
            high = rate
    return best
