"""Injected faults on real processes, scored by the simulated belt. And memory over ten million items."""

import sys
import tempfile
import time
import tomllib
from collections import defaultdict
from pathlib import Path

import numpy as np
import psutil
import tomli_w

from sortline.calibrations.archive import save
from sortline.calibrations.axis import Axis
from sortline.calibrations.tables import Table
from sortline.calibrations.training import calibrate
from sortline.drivers.simulator.tomato import Tomatoes
from sortline.service.commissioning.twin import write_twin
from sortline.service.control import ask
from sortline.service.demo.common import write_table
from sortline.service.faults.injector import KINDS
from sortline.service.faults.trial import ENDLESS_ITEMS, run_with_faults
from sortline.service.linefile.reading import read_line
from sortline.service.supervisor import Supervisor

from .line import line_file

EXAMPLES = Path(__file__).parents[1] / "deploy/lines"
MEMORY_RATE, FEW_ITEMS, MANY_ITEMS = 120_000, 10**6, 10**7


def lines() -> dict[str, tuple[dict, int]]:
    """The example lines, each with its rounds of every kind of fault. One sensor reads all ten lanes of fruit."""
    fruit, seeds = (tomllib.loads((EXAMPLES / f"{name}.toml").read_text()) for name in ("fruit", "seeds"))
    fruit["sensors"] = {"nir": {"kind": "simulator", "lanes": 10, "scans_per_item": 3}}
    coils = {
        "belt": {"speed_m_s": 1, "cup_pitch_mm": 100},
        "actuators": {"gates": {"kind": "simulator", "pulse_timer_ms": 80}},
    }
    return {"fruit by PLC": (fruit, 3), "fruit by coils": (fruit | coils, 2), "seeds": (seeds, 5)}


def score_of(document: dict, faults: int, seed: int) -> dict:
    with tempfile.TemporaryDirectory() as name:
        (path := Path(name, "line.toml")).write_text(tomli_w.dumps(document))
        twin = write_twin(read_line(path), Path(name), ENDLESS_ITEMS)
        return run_with_faults(twin, seed, faults, lambda block: None, lambda news: print(news, file=sys.stderr))


def memory_growth() -> dict[str, float]:
    """Resident memory of each process after ten million items, over that after one million."""
    tomatoes = Tomatoes(0)
    spectra, values = tomatoes.lab_samples(2000)
    table = Table(spectra, Axis(tomatoes.axis_nm), {"ssc": values[:, 0]})
    with tempfile.TemporaryDirectory() as name:
        folder, resident = Path(name), []
        save(calibrate(table, "ssc", signal="absorbance", method="pls"), folder / "ssc.cal")
        write_table(table, folder / "spectra.csv")
        own = {"network": {"run_dir": "run", "metrics_port": 0}, "console": {"port": 0}}
        (folder / "line.toml").write_text(tomli_w.dumps(line_file(MEMORY_RATE, 2 * MANY_ITEMS, 10) | own))
        with Supervisor(line := read_line(folder / "line.toml")) as supervisor:
            for items in FEW_ITEMS, MANY_ITEMS:
                while ask(line, "sink", "status")["first"] < items:
                    time.sleep(0.2)
                processes = supervisor.processes.items()
                resident.append({name: psutil.Process(each.pid).memory_info().rss for name, each in processes})
    return {name: resident[1][name] / resident[0][name] for name in resident[0]}


def run() -> dict[str, float]:
    scores = {
        name: score_of(document, rounds * len(KINDS), seed)
        for seed, (name, (document, rounds)) in enumerate(lines().items())
    }
    recoveries_s = defaultdict(list)
    for name, score in scores.items():
        print(name, {key: value for key, value in score.items() if key != "recovery_s"}, file=sys.stderr)
        for kind, times_s in score["recovery_s"].items():
            recoveries_s[kind] += times_s
    growth = memory_growth()
    print(growth, file=sys.stderr)
    return {
        "faults_survived": sum(score["faults_injected"] for score in scores.values()),  # one that is not ends the run
        **{key: sum(score[key] for score in scores.values()) for key in ("wrong_outlet", "unaccounted", "fed")},
        "health_drop_ms": float(
            np.percentile([ms for score in scores.values() for ms in score["health_drops_ms"]], 99)
        ),
        "memory_growth": max(growth.values()),
    } | {
        f"recovery_{name}_s_{kind.replace(' ', '_')}": float(measure(recoveries_s[kind]))
        for kind in KINDS
        for name, measure in (("median", np.median), ("max", max))
    }
