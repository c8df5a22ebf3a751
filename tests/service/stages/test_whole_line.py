"""Plant, worker and sink together, on simulated time."""

import numpy as np
import pytest

from bench.simulated_time import SimulatedLine
from sortline.drivers.actuator import Outcome
from sortline.drivers.sensor import Scans
from sortline.service import wire
from sortline.service.demo import simulated_tomatoes
from sortline.service.faults.plant import dimmed
from sortline.service.linefile.reading import read_line
from tests.lines import assert_sound

ITEMS = {"nir": {"items": 400}}
EJECTING = {"default_outlet": "B", "unactuated_outlet": "end"}
SECOND_NS, START_NS = 10**9, 10**12


def between(first_s, last_s):
    return lambda now_ns: first_s <= (now_ns - START_NS) / SECOND_NS < last_s


def test_every_fruit_lands_as_graded_across_sensors_and_actuators(line_file):
    second = {
        "kind": "simulator",
        "lanes": 2,
        "seed": 8,
        "items": 100,
        "offset_mm": 130,
        "scans_per_item": 3,
        "bands": 128,
    }
    path = line_file(
        sensors=ITEMS | {"second": second},
        outlets={"A": {"actuator": "gates"}, "B": {"actuator": "more"}},
        actuators={"more": {"kind": "simulator"}},
    )
    score = SimulatedLine(read_line(path)).run()
    assert_sound(score, 500)
    assert set(score["defaulted"]) == {"outlier"}
    assert score["as_graded"] > 450


def test_most_of_the_demos_tomatoes_land_where_their_true_values_belong(tmp_path):
    simulated_tomatoes(tmp_path, 1000, "pls", seed=0)
    assert 0.85 < SimulatedLine(read_line(tmp_path / "line.toml")).run()["true_grade_share"] < 0.97


def test_the_belt_catches_a_gate_that_is_not_where_the_file_says(line_file):
    score = SimulatedLine(
        read_line(line_file(sensors=ITEMS, simulation={"outlets": {"A": {"distance_mm": 700}}}))
    ).run()
    assert score["wrong_outlet"] > 20


@pytest.mark.parametrize(("frozen_s", "reason"), [(0.07, "late"), (1.0, "late"), (5.0, "line_down")])
def test_a_frozen_sink_never_fires_late(line_file, frozen_s, reason):
    line = read_line(line_file(sensors=ITEMS, **EJECTING))
    score = SimulatedLine(line, sink_frozen=between(2.13, 2.13 + frozen_s)).run()
    assert_sound(score, 400)
    assert score["escaped"].get(reason), score


def test_fruit_whose_scans_were_lost_is_ejected(line_file):
    line, lost = read_line(line_file(sensors=ITEMS, **EJECTING)), between(2.002, 2.35)
    score = SimulatedLine(line, meddle=lambda scans, now_ns: None if lost(now_ns) else scans).run()
    assert_sound(score, 400)
    assert score["defaulted"]["gap"] >= 10 and not score["escaped"]


def test_a_failing_lamp_grades_nothing(line_file):
    def dim(scans, now_ns):
        return Scans(scans.rows, scans.values // 200 + 1400)

    score = SimulatedLine(read_line(line_file(sensors=ITEMS, **EJECTING)), meddle=dim).run()
    assert score["defaulted"] == {"dark": 400}


@pytest.mark.parametrize("level", [0.3, 0.15, 0.05])
def test_under_a_dim_lamp_no_fruit_is_taken_for_an_empty_cup(line_file, level):
    def dim(scans, now_ns):
        own_level = level if between(3, 99)(now_ns) else 1
        return Scans(scans.rows, dimmed(line.plant.cargoes["nir"].descriptor(now_ns), scans, own_level))

    line = SimulatedLine(read_line(line_file(sensors=ITEMS, **EJECTING)), meddle=dim)
    assert_sound(line.run(), 400)


@pytest.fixture
def sink(line_file):
    return SimulatedLine(read_line(line_file())).sink


def grades(header=(), **fields):
    rows = np.zeros(1, wire.ITEM)
    for name, value in ({"lane": 1, "outlet": 1} | fields).items():
        rows[name] = value
    legend = {"traits": ["ssc"], "grades": ["premium"], "outlets": ["recheck", "A", "B"]}
    header = {"sensor": "nir", "clock": "simulated", "legend": legend} | dict(header)
    return wire.Message(wire.GRADES, header, rows, np.zeros((1, 1, 2), np.float32))


@pytest.mark.parametrize("block", [grades({"clock": "another host"}), grades(stamp_ns=2 * START_NS)])
def test_a_stamp_of_another_clock_fires_nothing_and_drops_health(sink, block):
    sink.accept(block, START_NS)
    sink.review_health(START_NS)
    assert [block.rows["outcome"][0] for block in sink.settled()] == [Outcome.UNTRACKED]
    assert any("cannot be placed" in problem for problem in sink.problems)


@pytest.mark.parametrize(
    "block",
    [
        grades(lane=5),
        grades(outlet=3),
        grades(status=99),
        grades(length_mm=np.nan),
        grades({"legend": {}}),
        grades({"legend": {"traits": ["ssc"], "grades": ["premium"], "outlets": ["recheck", "B", "A"]}}),
    ],
)
def test_grades_that_do_not_fit_the_line_are_refused(sink, block):
    with pytest.raises(wire.BadMessageError):
        sink.accept(block, START_NS)
    assert sink.in_flight == 0


def test_health_drops_in_time_after_a_worker_falls_silent(sink):
    sink.health.heartbeat("nir", "", False, START_NS)
    assert sink.health.problems(START_NS + 100 * 10**6) == []
    assert sink.health.problems(START_NS + 200 * 10**6) == ["sensor nir: its worker is silent"]
