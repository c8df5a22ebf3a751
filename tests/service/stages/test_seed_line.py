"""The simulated seed belt, worker and sink together, on simulated time."""

import pytest

from bench.simulated_time import SimulatedLine
from sortline.drivers.sensor import ScanFlag, Scans
from sortline.service.faults.plant import dimmed
from sortline.service.linefile.reading import read_line
from sortline.service.stages import camera
from tests.lines import assert_sound, merged
from tests.seeds import seed_line

FED = 400


@pytest.fixture
def seed_belt(line_file, tmp_path):
    def make(meddle=lambda scans, now_ns: scans, **changes):
        keys = merged(seed_line(tmp_path), {"sensors": {"camera": {"items": FED}}})
        return SimulatedLine(read_line(line_file(keys, **changes)), meddle)

    return make


def nozzles(**keys):
    return {"reject": {"nozzles": keys}}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"outlets": nozzles(first_mm=62, pitch_mm=-4)},
        {"outlets": nozzles(first_mm=-29, pitch_mm=2, count=32), "sensors": {"camera": {"camera": {"left_mm": -30}}}},
        {"belt": {"tracking": "camera"}, "simulation": {"speeds": [[0, 0.335], [2, 0.2], [4, 0.335]]}},
    ],
)
def test_wet_and_low_vigor_seeds_are_ejected(seed_belt, changes):
    score = seed_belt(**changes).run()
    assert_sound(score, FED)
    assert not score["escaped"]
    assert set(score["defaulted"]) <= {"outlier", "neighbour", "double"}
    assert 0.15 * FED < score["by_outlet"]["reject"] < 0.35 * FED
    assert score["true_grade_share"] > 0.88


def test_the_belt_catches_nozzles_that_are_not_where_the_file_says(seed_belt):
    assert seed_belt(simulation={"outlets": {"reject": {"first_mm": 14}}}).run()["unaccounted"] > 30


def test_wide_nozzles_lose_more_good_seed(seed_belt):
    lines = [seed_belt(outlets=nozzles(count=count, pitch_mm=64 / count, first_mm=32 / count)) for count in (16, 2)]
    narrow, wide = (line.run() for line in lines)
    assert lines[1].lost_neighbours == pytest.approx(wide["defaulted"]["neighbour"], rel=0.1)
    assert_sound(wide, FED)
    assert narrow["defaulted"].get("neighbour", 0) < 10 < 40 < wide["defaulted"]["neighbour"]


def test_a_seed_that_a_valve_limit_lets_by_is_counted(seed_belt):
    score = seed_belt(outlets=nozzles(max_open=4)).run()
    assert_sound(score, FED)
    assert set(score["escaped"]) == {"valve_limit"}


@pytest.mark.parametrize(("lines", "spoiled"), [(1, False), (5, False), (5, True), (40, False)])
def test_no_seed_slips_through_lost_lines(seed_belt, lines, spoiled):
    def meddle(scans, now_ns):
        lost = scans.rows["item"] % 150 >= 150 - lines
        if spoiled:
            scans.rows["flags"][lost] = ScanFlag.SPOILED
            return scans
        return Scans(scans.rows[~lost], scans.values[~lost])

    score = seed_belt(meddle).run()
    assert_sound(score, FED)
    assert not score["escaped"]
    assert score["defaulted"]["gap"] > 25


def test_nothing_is_left_to_compile_once_the_worker_is_ready(seed_belt):
    seed_belt().run()
    assert [len(kernel.signatures) for kernel in (camera._next_run, camera._remember, camera._place)] == [1] * 3


def test_a_lamp_that_fades_drops_health_before_seeds_pass_unseen(seed_belt):
    def fade(scans, now_ns):
        level = min(1, max(0.1, 3 - (now_ns - started_ns) / 1e9))
        return Scans(scans.rows, dimmed(line.plant.cargoes["camera"].descriptor(now_ns), scans, level))

    line = seed_belt()
    line.meddle, started_ns = fade, line.now_ns
    score = line.run()
    assert_sound(score, FED)
    assert score["as_graded"] > 30 and score["escaped"]["line_down"] > 100
    assert "the lamp is failing" in line.workers["camera"].problem(line.workers["camera"].progress()["scanned_ns"])
