"""What a user waits for: commands, a first run, a restart, and the Python interface on narrow and wide spectra."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from sortline.calibrations.axis import Axis
from sortline.calibrations.tables import Table
from sortline.calibrations.training import calibrate
from sortline.drivers.simulator.tomato import Tomatoes
from sortline.service.client import Client
from sortline.service.linefile.reading import read_line
from sortline.service.supervisor import Supervisor

from .timing import seconds_per_call

BANDS = (100, 256, 1024, 4096)
BLOCK = 256


def command_s(*arguments, **environment) -> float:
    start_s = time.perf_counter()
    command = [sys.executable, "-m", "sortline.service", *map(str, arguments)]
    subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return time.perf_counter() - start_s


def while_running(path: Path) -> dict[str, float]:
    """From a kill, with the process started again at once, to the grade of a fruit scanned since."""
    figures = {}
    with Client(path, ["grades"]) as client, Supervisor(read_line(path), subprocess.DEVNULL) as supervisor:
        for name in "driver.nir", "worker.nir", "sink":
            while not (block := client.receive(1)):
                pass
            supervisor.processes[name].kill()
            supervisor.processes[name].wait()
            killed_ns = time.monotonic_ns()
            supervisor.start(name)
            ready_ns = time.monotonic_ns()
            while not ((block := client.receive(1)) and block.rows["stamp_ns"].max() > ready_ns):
                pass
            figures[f"{name.split('.')[0]}_restart_to_grade_s"] = (time.monotonic_ns() - killed_ns) / 1e9
        figures["ctl_lot_s"] = command_s("ctl", path, "lot", "7")
        figures["ctl_calibration_s"] = command_s("ctl", path, "calibration", path.with_name("demo.cal"))
        figures["lot_report_s"] = command_s("lot", path, "", "--html", path.with_name("lot.html"))
    items_s = seconds_per_call({"items": lambda: list(block.items())}, 5)["items"]
    return figures | {"client_items_per_second": len(block.rows) / items_s}


def by_width() -> dict[str, float]:
    figures = {}
    for bands in BANDS:
        tomatoes = Tomatoes(0, bands)
        spectra, values = tomatoes.lab_samples(BLOCK)
        table = Table(spectra, Axis(tomatoes.axis_nm), {"ssc": values[:, 0]})
        predict, rows = calibrate(table, "ssc", preprocess="snv,savgol:9:2:1").predict, spectra.astype(np.float32)
        times_s = seconds_per_call({"one": partial(predict, rows[0]), "block": partial(predict, rows)}, 5)
        figures |= {f"one_us_{bands}": 1e6 * times_s["one"], f"in_blocks_us_{bands}": 1e6 * times_s["block"] / BLOCK}
    return figures


def run() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder, demo = Path(name, "demo"), ("demo", "--items", 10)
        path, table = folder / "line.toml", folder / "lab.csv"
        figures = {"first_demo_s": command_s(*demo, NUMBA_CACHE_DIR=f"{name}/cold")}
        figures["demo_s"] = command_s(*demo, "--keep", folder)
        for key, arguments in {
            "help": ["--help"],
            "check": ["check", path],
            "predict": ["predict", folder / "demo.cal", table],
            "calibrate_pls": ["calibrate", table, "--target", "ssc_brix", "--method", "pls", "--out", folder / "a.cal"],
            "calibrate_auto": ["calibrate", table, "--target", "ssc_brix", "--out", folder / "b.cal"],
        }.items():
            figures[f"{key}_s"] = command_s(*arguments)
        path.write_text(path.read_text().replace("items = 10\n", ""))
        return figures | while_running(path) | by_width()
