from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sortline.calibrations.archive import save
from sortline.service.client import Client
from sortline.service.demo.common import write_table
from sortline.service.linefile.reading import read_line
from sortline.service.supervisor import Supervisor
from tests.named_recipes import CASES, tables, trained

ITEMS = 12


@pytest.mark.parametrize("recipes", [[name for name in CASES if name != "seed-vigor"], ["seed-vigor"]])
def test_each_named_recipe_grades_real_spectra_on_a_running_line(data, line_file, tmp_path, recipes):
    sensors, expected = {}, {}
    for recipe in recipes:
        calibration, new = trained(data, recipe), tables(data, recipe)[1].take(np.arange(ITEMS))
        calibration = replace(calibration, traits=(trait := calibration.traits[0].model_copy(update={"name": "y"}),))
        save(calibration, tmp_path / f"{recipe}.cal")
        write_table(replace(new, columns={}), tmp_path / f"{recipe}.csv")
        sensors[recipe] = {"kind": "replay", "table": f"{recipe}.csv", "calibrations": [f"{recipe}.cal"]}
        expected[recipe] = calibration.predict(new.spectra)
    high, low = (list(trait.classes[1:]), list(trait.classes[:1])) if trait.classes else ({"min": 10}, {"below": 10})
    grades = [{"name": "high", "outlet": "A", "when": {"y": high}}, {"name": "low", "outlet": "B", "when": {"y": low}}]
    document = {
        **{"default_outlet": "end", "unactuated_outlet": "end", "allow_unfit": True, "grades": grades},
        "belt": {"speed_m_s": 1, "cup_pitch_mm": 20},
        "sensors": sensors,
        "outlets": {"A": {"distance_mm": 60_000, "dwell_ms": 10}, "B": {"distance_mm": 60_000, "dwell_ms": 10}},
        "actuators": {"gates": {"kind": "none"}},
        "network": {"metrics_port": 0},
    }
    line, seen = read_line(line_file(document)), dict.fromkeys(recipes, 0)
    with Client(line.path, ["grades"]) as client, Supervisor(line, console=False) as supervisor:
        while min(seen.values()) < ITEMS:
            supervisor.check()
            if block := client.receive(1):
                rows, own = block.rows, expected[block.sensor]
                seen[block.sensor] += len(rows)
                np.testing.assert_allclose(block.results, own.results[rows["item"]], rtol=1e-5)
                by_rule = np.where(block.results[:, 0, 0] >= (1 if trait.classes else 10), 1, 2)
                np.testing.assert_array_equal(rows["outlet"], np.where(own.status[rows["item"]], 0, by_rule))
        for recipe in recipes:
            loaded = Path(f"/proc/{supervisor.processes[f'worker.{recipe}'].pid}/maps").read_text()
            assert "/onnxruntime/" in loaded and not any(
                f"/{name}/" in loaded for name in ("sklearn", "jaxlib", "onnx")
            )
