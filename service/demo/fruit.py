"""The fruit demo: calibrate, write a line file, and sort on a simulated belt."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sortline.calibrations.archive import save
from sortline.calibrations.axis import Axis
from sortline.calibrations.calibration import Calibration
from sortline.calibrations.matching import Signal
from sortline.calibrations.tables import Table, read_table
from sortline.calibrations.training import calibrate
from sortline.calibrations.training.folds import fold_numbers, sample_groups
from sortline.drivers.simulator.tomato import TRAITS, Tomatoes

from ..client import Block
from .common import write_line, write_table

LANES = 10
LAB_SAMPLES = 240
LINE_FILE = """\
name = {name}
calibrations = ["demo.cal"]
allow_unfit = true              # a demo runs however poor its calibration is
default_outlet = "recheck"      # where a doubtful fruit goes
unactuated_outlet = "recheck"   # where a fruit goes if no gate opens

[belt]
speed_m_s = 1.0
cup_pitch_mm = 100

[sensors.nir]
{sensor}
lanes = {lanes}
items = {items}

{grades}
[outlets.A]
distance_mm = 600
lead_ms = 15
dwell_ms = 80

[outlets.B]
distance_mm = 900
lead_ms = 15
dwell_ms = 80

[outlets.C]
distance_mm = 1200
lead_ms = 15
dwell_ms = 80

[actuators.gates]
kind = "simulator"
pulse_timer_ms = 80
watchdog_ms = 200

[network]
metrics_port = 0   # any free ports
"""


def _grades(rules: Sequence[tuple[str, str]]) -> str:
    return "\n".join(
        f'[[grades]]\nname = "{name}"\noutlet = "{outlet}"\nwhen = {{ {when} }}\n'
        for (name, when), outlet in zip(rules, "ABC", strict=True)
    )


def _write_line(folder: Path, calibration: Calibration, sensor: str, grades: str, items: int) -> None:
    save(calibration, folder / "demo.cal")
    write_line(folder, LINE_FILE, sensor=sensor, lanes=LANES, items=items, grades=grades)


def simulated_tomatoes(folder: Path, items: int, method: str, seed: int) -> Calibration:
    tomatoes = Tomatoes(seed)
    spectra, values = tomatoes.lab_samples(LAB_SAMPLES)
    table = Table(
        spectra.astype(np.float32), Axis(tomatoes.axis_nm.round(3)), dict(zip(TRAITS, values.T, strict=True)), "lab.csv"
    )
    write_table(table, folder / "lab.csv")
    calibration = calibrate(table, TRAITS, signal="absorbance", method=method, units=["°Brix", "mg/100 g"], seed=seed)
    rules = [
        ("premium", "ssc_brix = { min = 7 }, vitc_mg_100g = { min = 25 }"),
        ("sweet", "ssc_brix = { min = 7 }, vitc_mg_100g = { below = 25 }"),
        ("standard", "ssc_brix = { below = 7 }"),
    ]
    _write_line(
        folder, calibration, f'kind = "simulator"\nseed = {seed + 1}\nscans_per_item = 3', _grades(rules), items
    )
    return calibration


class RealTable:
    """Calibrates on two thirds of a table's samples, and streams the rest round and round."""

    def __init__(
        self,
        folder: Path,
        path: Path,
        target: str,
        group: str | None,
        signal: Signal | None,
        items: int,
        method: str,
        seed: int,
    ) -> None:
        table = read_table(path)
        target = table.find(target)
        streamed = fold_numbers(sample_groups(table.spectra, table.labels(group) if group else None), 3, seed) == 0
        training, self._table = table.take(~streamed), table.take(streamed)
        self.calibration = calibrate(training, target, group=group, signal=signal, method=method, seed=seed)
        self._measured = self._table.numbers(target)
        self._expected = self.calibration.predict(self._table.spectra)[target]
        self._differences: list[float] = []
        write_table(replace(self._table, columns={target: self._measured}), folder / "streamed.csv")
        low, high = np.nanquantile(training.numbers(target), [1 / 3, 2 / 3]).tolist()
        high, key = max(high, float(np.nextafter(low, np.inf))), json.dumps(target, ensure_ascii=False)
        ranges = {"high": f"min = {high}", "middle": f"min = {low}, below = {high}", "low": f"below = {low}"}
        grades = _grades([(name, f"{key} = {{ {span} }}") for name, span in ranges.items()])
        _write_line(folder, self.calibration, 'kind = "replay"\ntable = "streamed.csv"', grades, items)

    def compare(self, block: Block) -> None:
        rows = (block.rows["item"] * LANES + block.rows["lane"] - 1) % len(self._table)
        differences = np.abs(block.results[:, 0, 0] - self._expected[rows])
        self._differences += differences[np.isfinite(differences)].tolist()

    def figures(self) -> dict[str, Any]:
        residuals = self._expected - self._measured
        residuals = residuals[np.isfinite(residuals)]
        return {
            "streamed_rows": len(self._table),
            "streamed_rmse": float(np.sqrt(np.mean(residuals**2))) if residuals.size else None,
            "estimates_compared": len(self._differences),
            "max_difference_from_predict": max(self._differences, default=None),
        }
