"""Line files and running lines for tests."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

import tomli_w
from prometheus_client.parser import text_string_to_metric_families

from sortline.service.folders import run_dir

SORTLINE = str(Path(sys.executable).with_name("sortline"))
FRUIT = {
    "default_outlet": "recheck",
    "unactuated_outlet": "recheck",
    "belt": {"speed_m_s": 1.0, "cup_pitch_mm": 100},
    "sensors": {"nir": {"kind": "simulator", "lanes": 4, "scans_per_item": 3, "bands": 128}},
    "grades": [
        {"name": "premium", "outlet": "A", "when": {"ssc": {"min": 7}, "vitc": {"min": 25}}},
        {"name": "plain", "outlet": "B", "when": {"ssc": {"min": 7}, "vitc": {"below": 25}}},
        {"name": "plain", "outlet": "B", "when": {"ssc": {"below": 7}}},
    ],
    "outlets": {
        "A": {"distance_mm": 600, "lead_ms": 15, "dwell_ms": 80},
        "B": {"distance_mm": 900, "lead_ms": 25, "dwell_ms": 80},
    },
    "actuators": {"gates": {"kind": "simulator", "pulse_timer_ms": 80}},
    "network": {"metrics_port": 0},
}


def merged(base, changes):
    """None removes a key."""
    both = base | {
        key: merged(base[key], new) if isinstance(new, dict) and key in base else new for key, new in changes.items()
    }
    return {key: value for key, value in both.items() if value is not None}


def write_line(folder, document):
    path = folder / "line.toml"
    path.write_text(tomli_w.dumps(document))
    return path


def sortline(*arguments, **options):
    return subprocess.run([SORTLINE, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options)


def last_json(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def scrape(line, process):
    (entry,) = json.loads((run_dir(line) / f"{process}.metrics.json").read_text())
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://{entry['targets'][0]}/metrics"
    ) as reply:
        return reply.read().decode()


def metric(line, process, name, **labels):
    samples = [sample for family in text_string_to_metric_families(scrape(line, process)) for sample in family.samples]
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def assert_sound(score, fed):
    counts = score["as_graded"], sum(score["defaulted"].values()), sum(score["escaped"].values())
    assert (score["fed"], sum(counts), score["wrong_outlet"], score["unaccounted"]) == (fed, fed, 0, 0), score
