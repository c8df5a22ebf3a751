"""Slips in a million items on simulated time, and the real sink's firing error against a plain sleep's."""

import tempfile
from pathlib import Path

import numpy as np
import tomli_w

from sortline.service.commissioning.twin import write_twin
from sortline.service.linefile.reading import read_line

from .firing import firing_errors_us, sleep_overshoots_us
from .simulated_time import SimulatedLine

ITEMS, BELTS, LANES, MM_PER_COUNT = 1_000_000, 10, 100, 0.25
ROUNDS, ROUND_S = 3, 6
PATHS = {"coils": (True, True), "dry_run": (False, False), "coils_at_random": (True, False)}  # Modbus? In cups?


def changing_speeds(random) -> list[list[float]]:
    """Spells at any speed up to 1.5 m/s, with stops and reversals, joined by ramps of 0.5 to 3 m/s²."""
    speeds = [[0.0, 1.5]]
    spells = random.permutation([*random.uniform(0.2, 1.5, 10), *[1.5] * 6, 0, 0, *random.uniform(-0.5, -0.1, 2)])
    for speed in [*spells.tolist(), 1.5]:
        time_s = speeds[-1][0] + 0.01 + abs(speed - speeds[-1][1]) / random.uniform(0.5, 3)
        speeds += [[time_s, speed], [time_s + random.uniform(0.3, 4 if speed > 0 else 1), speed]]
    return speeds


def slipped(folder: Path, items: int, seed: int) -> int:
    """Items that missed the outlet that the line chose for them, for whatever reason. The count wraps on the way."""
    random = np.random.default_rng(seed)
    outlets = {name: {"distance_mm": 430 * at, "lead_ms": 15, "dwell_ms": 50} for at, name in enumerate("ABC", 1)}
    ranges = {"A": {"min": 8}, "B": {"min": 6, "below": 8}, "C": {"below": 6}}
    travel_counts = items / LANES * 100 / MM_PER_COUNT
    document = {
        "default_outlet": "C",  # so that every item needs its pulse
        "unactuated_outlet": "end",
        "calibrations": ["absent.cal"],
        "belt": {"speed_m_s": 1.5, "cup_pitch_mm": 100, "tracking": "encoder", "mm_per_count": MM_PER_COUNT},
        "sensors": {"nir": {"kind": "simulator", "lanes": LANES}},
        "grades": [{"name": name, "outlet": name, "when": {"ssc": span}} for name, span in ranges.items()],
        "outlets": outlets,
        "actuators": {"plc": {"kind": "soft-plc"}},
        "simulation": {
            "speeds": changing_speeds(random),
            "first_count": 2**32 - int(random.uniform(0.3, 0.8) * travel_counts),
        },
    }
    (folder / "line.toml").write_text(tomli_w.dumps(document))
    line = SimulatedLine(write_twin(read_line(folder / "line.toml"), folder, items))
    score = line.run()
    assert score["fed"] == items and line.plant.plcs["plc"].read_registers(2, 1)[0] < 2**15, "it must have wrapped"
    return items - score["as_graded"] - score["defaulted"].get("outlier", 0)


def run() -> dict[str, float]:
    errors_us, sleeps_us = {path: [] for path in PATHS}, []
    with tempfile.TemporaryDirectory() as name:
        slips = sum(slipped(Path(name), ITEMS // BELTS, seed) for seed in range(BELTS))
        for seed in range(ROUNDS):
            sleeps_us += sleep_overshoots_us(ROUND_S)
            for path, options in PATHS.items():
                errors_us[path] += firing_errors_us(Path(name), ROUND_S, *options, seed).tolist()
    sleep_us = float(np.percentile(sleeps_us, 99))
    p99_us = {path: float(np.percentile(errors, 99, method="higher")) for path, errors in errors_us.items()}
    return {
        "firing_error_vs_sleep": p99_us["coils"] / sleep_us,
        "slipped_per_million": slips * 1e6 / ITEMS,
        "sleep_p99_us": sleep_us,
        **{f"{path}_p99_us": error_us for path, error_us in p99_us.items()},
        **{f"{path}_median_us": float(np.median(errors)) for path, errors in errors_us.items()},
    }
