"""A small seed line for tests: `line_file(seed_line(tmp_path), sensors={"camera": {"items": 100}})`."""

import tempfile
from functools import cache
from pathlib import Path

from sortline.drivers.simulator.seeds import SeedCamera
from sortline.service.demo.seeds import calibrate_seeds, lab_table

PIXELS, BANDS = 128, 32
SEEDS = {
    "calibrations": ["moisture_pct.cal", "vigor.cal"],
    "default_outlet": "reject",
    "unactuated_outlet": "accept",
    "belt": {"speed_m_s": 0.335},
    "sensors": {
        "camera": {
            "kind": "seed-simulator",
            "pixels": PIXELS,
            "bands": BANDS,
            "coverage": 0.2,  # about 60 seeds a second
            "camera": {"mm_per_line": 0.5, "mm_per_pixel": 0.5},
        }
    },
    "grades": [
        {"name": "sound", "outlet": "accept", "when": {"moisture_pct": {"below": 14}, "vigor": ["high"]}},
        {"name": "low vigor", "outlet": "reject", "when": {"moisture_pct": {"below": 14}, "vigor": ["low"]}},
        {"name": "wet", "outlet": "reject", "when": {"moisture_pct": {"min": 14}}},
    ],
    "outlets": {
        "reject": {
            "distance_mm": 400,
            "lead_ms": 2,
            "dwell_ms": 8,
            "nozzles": {"count": 16, "first_mm": 2, "pitch_mm": 4},
        }
    },
    "actuators": {"ejector": {"kind": "simulator"}},
    "network": {"metrics_port": 0},
}


@cache
def _calibration_files():
    with tempfile.TemporaryDirectory() as folder:
        calibrate_seeds(Path(folder), lab_table(SeedCamera(PIXELS, BANDS), 300, seed=0))
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def seed_line(folder):
    """Puts the two calibrations in the folder, and gives the line file's keys."""
    for name, content in _calibration_files().items():
        (folder / name).write_bytes(content)
    return SEEDS
