"""What the page works out from outcomes, on simulated time."""

import re
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sortline.calibrations.errors import InputError
from sortline.calibrations.status import STATUS_NAMES, Status
from sortline.drivers.actuator import OUTCOME_NAMES, Outcome
from sortline.drivers.sensor import SCAN, Descriptor
from sortline.service import stages
from sortline.service.client import Block
from sortline.service.linefile.line import GradeKeys
from sortline.service.linefile.reading import read_line
from sortline.service.page import alarms, cuts, glance, glimpse, recent
from sortline.service.stages.grading import Grading
from sortline.service.stages.program import Program
from sortline.service.stages.worker import Worker
from sortline.service.wire import ITEM

SENSORS = {"nir": {"traits": [{"name": name, "classes": []} for name in ("ssc", "vitc")]}}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now_s=0.0, time=lambda: 0, monotonic=lambda: clock.now_s)
    for module in glance, glimpse, recent:
        monkeypatch.setattr(module, "time", clock)
    return clock


def block(lanes, sensor="nir", lot="", **columns):
    rows = np.zeros(len(lanes), ITEM)
    for name, values in ({"lane": lanes, "outcome": Outcome.FIRED, "outlet": 1, "latency_us": 500} | columns).items():
        rows[name] = values
    legend = {"traits": ["ssc", "vitc"], "grades": ["premium"], "outlets": ["recheck", "A"], "calibrations": ["1"]}
    return Block("outcomes", sensor, legend | {"lot": lot}, rows, np.ones((len(lanes), 2, 2), np.float32))


def test_counts_lanes_and_alarms_follow_the_outcomes(line_file, clock):
    line = read_line(line_file(sensors={"second": {"kind": "simulator"}}))
    lately = recent.Recent(line)
    view = glance.Glance(line, lately)
    lately.add(block([5], "second"))
    for _ in range(800):
        clock.now_s += 1 / 128
        lately.add(block([1, 2] * 15))
        lately.add(block([3], status=Status.DARK, grade=255, outlet=0, outcome=Outcome.PASSED))
    lately.add(block([1], outcome=Outcome.LATE, latency_us=9000))
    clock.now_s += recent.GATHER_S
    view.hear({"problems": []})
    seen = view.look("the disk is full")
    assert [tuple(row.values()) for row in seen["pack_out"]] == [
        ("grade", "premium", "A", 24_001),
        ("ungraded", "too dark", "recheck", 800),
        ("missed", "too late", "recheck", 1),
    ]
    assert seen["sorting"] and seen["rate"] == pytest.approx(31 * 128, rel=0.07)
    assert seen["lanes"][:4] == ["good", "good", "poor", "idle"]
    assert [alarm["title"] for alarm in seen["alarms"]] == [
        "Items are not being recorded",
        "Lane 3: many items unsorted",
    ]
    assert (seen["latency"]["median_ms"], seen["latency"]["slowest"][-1][1]) == (0.5, 9)
    assert len(lately.samples["nir"].values) == recent.RECENT_ITEMS * 4 // 5

    lately.add(block([1, 2], lot="new"))
    lately.add(block([5], "second"))  # still on its way when the lot began
    view.hear({"problems": ["sensor second: its driver is silent"]})
    clock.now_s += 1
    seen = view.look("")
    assert (seen["lot"], [row["items"] for row in seen["pack_out"]]) == ("new", [2])
    assert not seen["sorting"] and (seen["lanes"][0], seen["lanes"][4]) == ("good", "down")
    clock.now_s += 60
    seen = view.look("")
    assert (seen["rate"], set(seen["lanes"]), seen["alarms"][0]["detail"]) == (0, {"down"}, "the sink is silent")


def test_a_preview_is_what_the_worker_would_grade(line_file):
    line, random = read_line(line_file()), np.random.default_rng(0)
    values = random.normal([7, 25], [1, 4], (3000, 2)).round(1).astype(np.float32)  # many lie on a cut point
    samples = {"nir": recent.Sample(["ssc", "vitc"], values, np.arange(3000) >= 100)}
    for trait, old, new in ("ssc", 7, 7.1), ("ssc", 7, 6.3), ("vitc", 25, 27.7), ("vitc", 25, -1):
        grades = cuts.moved(line.grades, trait, old, new)
        grading = Grading(line, Program(Program.filed(line, "nir").calibrations, tuple(grades)))
        expected = Counter(grading.rules.names[number] for number in grading.grades_of(values[100:]))
        assert cuts.yield_of(grades, samples, SENSORS) == expected
        (histogram,) = (each for each in cuts.histograms(grades, samples, SENSORS) if each["name"] == trait)
        assert histogram["cuts"] == [new] and histogram["low"] < new
        assert np.sum(histogram["counts"], axis=1) == pytest.approx([expected["premium"], expected["plain"]], abs=12)


def test_a_cut_point_cannot_pass_its_neighbour():
    spans = {"below": 5}, {"min": 5, "below": 7}, {"min": 7}
    grades = [GradeKeys(name=str(at), outlet="A", when={"ssc": span}) for at, span in enumerate(spans)]
    for old, new, cause in (5, 7, "its side"), (7, 4, "its side"), (6, 5.5, "no cut point"), (7, 1e39, "a number"):
        with pytest.raises(InputError, match=cause):
            cuts.moved(grades, "ssc", old, new)


def test_every_fault_of_the_line_has_a_remedy_of_its_own():
    source = "".join(path.read_text() for path in Path(stages.__file__).parents[1].glob("[sp]*/*.py"))
    faults = re.findall(r'(?:\.fault\(\s*|problems\.append\(|\bproblem = (?:problem or )?)"([^"]+)"', source)
    worker = Path(stages.__file__).with_name("worker.py").read_text()
    faults += re.findall(r'return "([^"]+)"', worker)
    assert len(faults) > 10
    assert not [fault for fault in faults if alarms.alarms_of([fault])[0]["title"] == alarms.REMEDIES[-1][1]]
    assert alarms.REASONS.keys() == {*STATUS_NAMES[1:], *OUTCOME_NAMES[Outcome.LATE :]}
    (many,) = alarms.alarms_of([f"sensor {number}: its driver is silent" for number in range(64)])
    assert many["detail"] == "sensor 0: its driver is silent, and 63 more"


def test_a_worker_keeps_spectra_only_while_a_page_asks(line_file, tomatoes, clock):
    table, worker = tomatoes(4), Worker(read_line(line_file()), "nir")
    worker.describe(Descriptor(axis=table.axis.values, axis_unit="nm", signal="absorbance", live=False, lanes=4))
    view, scans = glimpse.Glimpse(worker), np.zeros(4, SCAN)
    scans["lane"] = range(4)

    def push():
        scans["item"] += 1
        worker.push(scans, table.spectra.astype(np.float32), None)

    push()
    assert view.answer({})["spectra"] == b""
    push()
    assert np.frombuffer(view.answer({})["spectra"], np.float32) == pytest.approx(table.spectra.ravel())
    clock.now_s += glimpse.WATCH_S + 1
    push()
    assert worker.onlooker is None and view.answer({})["spectra"] == b""
