"""The seed demo: extract a lab table from the simulated belt, calibrate, and write an ejector line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.archive import save
from sortline.calibrations.axis import Axis
from sortline.calibrations.calibration import Calibration
from sortline.calibrations.imaging.segmenter import Objects
from sortline.calibrations.status import Status
from sortline.calibrations.tables import Table
from sortline.calibrations.training import calibrate
from sortline.drivers.cups import steady
from sortline.drivers.simulator.seeds import TRAITS, VIGOR_CLASSES, SeedBelt, SeedCamera

from ..devices.samples import feed_sample, learn
from ..extraction import objects_in
from ..linefile.sensors import SegmentingKeys
from .common import write_line, write_table

PIXELS, BANDS = 256, 56
LAB_SEEDS, LAB_COVERAGE = 600, 0.2
LINE_FILE = """\
name = {name}
calibrations = ["moisture_pct.cal", "vigor.cal"]
allow_unfit = true            # a demo runs however poor its calibration is
default_outlet = "reject"     # doubtful seed is ejected
unactuated_outlet = "accept"  # where a seed goes if no nozzle fires

[belt]
speed_m_s = 0.335             # 670 lines a second

[sensors.camera]
kind = "seed-simulator"
pixels = {pixels}
bands = {bands}
coverage = 0.2
seed = {seed}
items = {items}
camera = {{ mm_per_line = 0.5, mm_per_pixel = 0.5 }}

[[grades]]
name = "sound"
outlet = "accept"
when = {{ moisture_pct = {{ below = 14 }}, vigor = ["high"] }}

[[grades]]
name = "low vigor"
outlet = "reject"
when = {{ moisture_pct = {{ below = 14 }}, vigor = ["low"] }}

[[grades]]
name = "wet"
outlet = "reject"
when = {{ moisture_pct = {{ min = 14 }} }}

[outlets.reject]
distance_mm = 600             # generous, so that a busy computer keeps up
lead_ms = 2
dwell_ms = 8                  # added to the seed's own length
nozzles = {{ count = 32, first_mm = 2, pitch_mm = 4 }}

[actuators.ejector]
kind = "simulator"
watchdog_ms = 200

[network]
metrics_port = 0   # any free ports
"""


def lab_table(camera: SeedCamera, count: int, seed: int) -> Table:
    """Scans this many seeds. Each sound object gets the true values of the seed that lay nearest to its centre."""
    laid: list[NDArray[np.float64]] = []

    def witness(lanes: object, lines: NDArray[np.int64], truth: NDArray[np.float64], pixels: NDArray[Any]) -> None:
        laid.append(np.column_stack([lines, pixels, truth]))

    def blocks() -> Iterator[NDArray[Any]]:
        belt = SeedBelt(camera, seed, LAB_COVERAGE, steady(0, 1), count, witness)  # so a stamp is a line's number
        while (line := belt.next_ns()) is not None:
            yield belt.take(2 * line + 1).values

    settings = learn(SegmentingKeys(), *feed_sample(SeedBelt(camera, seed, LAB_COVERAGE, steady(0, 1), count)))
    rows, spectra = Objects.joined(objects_in(blocks(), camera.descriptor, settings))
    rows, spectra, seeds = rows[rows["status"] == Status.OK], spectra[rows["status"] == Status.OK], np.vstack(laid)
    nearest = np.hypot(rows["line"][:, None] - seeds[:, 0], rows["pixel"][:, None] - seeds[:, 1]).argmin(axis=1)
    moisture_pct, aged = seeds[nearest, 2:].T
    values = moisture_pct.round(2), [VIGOR_CLASSES[int(number)] for number in aged]
    return Table(spectra, Axis(camera.axis_nm.round(3)), dict(zip(TRAITS, values, strict=True)), "lab.csv")


def calibrate_seeds(folder: Path, table: Table, method: str = "pls", seed: int = 0) -> list[Calibration]:
    """Saves `moisture_pct.cal` and `vigor.cal`."""
    calibrations = []
    for trait, classes in zip(TRAITS, (False, True), strict=True):
        units = [] if classes else ["%"]
        calibrations.append(
            calibrate(table, trait, classes=classes, signal="reflectance", method=method, units=units, seed=seed)
        )
        save(calibrations[-1], folder / f"{trait}.cal")
    return calibrations


def simulated_seeds(folder: Path, items: int, method: str, seed: int) -> list[Calibration]:
    table = lab_table(SeedCamera(PIXELS, BANDS), LAB_SEEDS, seed)
    write_table(table, folder / "lab.csv")
    write_line(folder, LINE_FILE, pixels=PIXELS, bands=BANDS, seed=seed + 1, items=items)
    return calibrate_seeds(folder, table, method, seed)
