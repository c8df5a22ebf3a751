"""The right item at the right outlet while the belt changes speed, on simulated time."""

import numpy as np
import pytest

from bench.simulated_time import SimulatedLine
from sortline.drivers.gige.timeline import UNCOUNTED_LINES
from sortline.drivers.sensor import Scans
from sortline.service.linefile.reading import read_line
from tests.lines import assert_sound, merged
from tests.seeds import seed_line

ITEMS, START_NS = 200, 10**12
# Ramps, a stop, a reversal of three cups, and a spell over the line file's speed.
SPEEDS = [[0, 1], [1.2, 1], [1.7, 0], [2.1, 0], [2.4, -0.5], [2.7, -0.5], [3.6, 1.3], [4.3, 1.3], [4.6, 0.3], [5, 1]]
BELTS = {"encoder": {"tracking": "encoder", "mm_per_count": 0.25}, "cup": {"tracking": "cup"}}
WRAPPING_COUNTS = {"encoder": 2**32 - 6000, "cup": 2**32 - 15}
on_both = pytest.mark.parametrize("tracking", BELTS)


@pytest.fixture
def plc_line(line_file):
    def read(tracking, **changes):
        keys = {
            "default_outlet": "B",
            "unactuated_outlet": "end",
            "belt": BELTS[tracking],
            "sensors": {"nir": {"items": ITEMS}},
            "outlets": {"B": {"lead_ms": 20}},
            "actuators": {"gates": {"kind": "soft-plc", "pulse_timer_ms": None}},
            "simulation": {"speeds": SPEEDS, "first_count": WRAPPING_COUNTS[tracking]},
        }
        return read_line(line_file(**merged(keys, changes)))

    return read


def seconds(now_ns):
    return (now_ns - START_NS) / 1e9


def assert_none_slipped(score, fed=ITEMS):
    assert_sound(score, fed)
    assert not score["escaped"] and set(score["defaulted"]) <= {"outlier"}, score


@on_both
def test_through_ramps_a_stop_a_reversal_and_the_counters_wrap(plc_line, tracking):
    line = SimulatedLine(plc_line(tracking))
    assert_none_slipped(line.run())
    high_word = line.plant.plcs["gates"].read_registers(2, 1)
    assert high_word == [0] and line.outcomes == {"fired": ITEMS}


def test_tracking_by_time_fails_on_the_same_belt(line_file):
    score = SimulatedLine(read_line(line_file(sensors={"nir": {"items": ITEMS}}, simulation={"speeds": SPEEDS}))).run()
    assert score["wrong_outlet"] + score["unaccounted"] > ITEMS / 4


@on_both
def test_a_missed_trigger_costs_only_its_own_fruit(plc_line, tracking):
    def miss(scans, now_ns):
        """Nothing tells the sensor, so its numbers run on."""
        rows = scans.rows.copy()
        rows["item"] -= rows["item"] > 5
        return Scans(*(part[scans.rows["item"] != 5] for part in (rows, scans.values)))

    score = SimulatedLine(plc_line(tracking, sensors={"nir": {"empty_share": 0}}), meddle=miss).run()
    assert (score["unaccounted"], score["wrong_outlet"], score["escaped"]) == (4, 0, {})  # a cup on each lane


@on_both
def test_a_doubled_trigger_is_fired_once(plc_line, tracking):
    def double(scans, now_ns):
        rows = scans.rows.copy()
        rows["item"] += rows["item"] > 5
        again = scans.rows["item"] == 5
        echoes = rows[again]
        echoes["item"], echoes["stamp_ns"] = 6, echoes["stamp_ns"] + 2_000_000
        return Scans(np.concatenate([rows, echoes]), np.concatenate([scans.values, scans.values[again]]))

    line = SimulatedLine(plc_line(tracking, sensors={"nir": {"empty_share": 0, "scans_per_item": 1}}), meddle=double)
    assert_none_slipped(line.run())
    assert line.outcomes == {"fired": ITEMS, "repeat": 4}


class Cable:
    """To a soft PLC that goes wrong from 3.7 s to 4.2 s."""

    def __init__(self, fault):
        self.fault, self.line, self.status = fault, None, None

    def __call__(self, plc):
        self.plc = plc
        return self

    def _broken(self):
        broken = 3.7 <= seconds(self.line.now_ns) < 4.2
        if broken and self.fault == "slow":
            self.line.now_ns += 25_000_000
        if broken and self.fault == "dead":
            raise ConnectionError("no answer")
        return broken

    def read_registers(self, address, count):
        if not (self._broken() and self.fault == "program stopped"):
            self.status = self.plc.read_registers(address, count)
        return self.status

    def write_registers(self, address, values):
        if self._broken() and self.fault == "restarted":
            self.fault = None
            self.plc.restart()
        elif not (self._broken() and self.fault == "program stopped"):
            self.plc.write_registers(address, values)


@on_both
@pytest.mark.parametrize("fault", ["slow", "dead", "program stopped", "restarted"])
def test_a_failing_plc_drops_health_misplaces_nothing_and_recovers(plc_line, tracking, fault):
    cable = Cable(fault)
    line = cable.line = SimulatedLine(plc_line(tracking), cable=cable)
    score = line.run()
    assert_sound(score, ITEMS)
    assert 0 < sum(score["escaped"].values()) < 70 and not line.sink.problems, score
    assert line.outcomes["fired"] <= ITEMS - sum(score["escaped"].values())


SEED_SPEEDS = [[0, 0.335], [1.5, 0.335], [2, 0], [2.4, 0], [3, 0.15], [3.4, 0.15], [3.8, 0.335]]
SEED_BELTS = {
    "camera": {"belt": {"tracking": "camera"}},
    "encoder": {"belt": {"tracking": "encoder", "mm_per_count": 0.1}, "actuators": {"ejector": {"kind": "soft-plc"}}},
}


@pytest.fixture
def seeds(line_file, tmp_path):
    def read(tracking, speeds=SEED_SPEEDS):
        changes = {"sensors": {"camera": {"items": ITEMS}}, "simulation": {"speeds": speeds}, **SEED_BELTS[tracking]}
        return read_line(line_file(seed_line(tmp_path), **changes))

    return read


@pytest.mark.parametrize("tracking", SEED_BELTS)
def test_seeds_through_ramps_and_a_stop(seeds, tracking):
    line = SimulatedLine(seeds(tracking))
    score = line.run()
    assert_sound(score, ITEMS)
    assert not score["escaped"] and set(line.outcomes) == {"fired", "passed"} and score["by_outlet"]["reject"] > 30


def test_a_camera_that_comes_back_fires_at_nothing_it_lost_track_of(seeds):
    def reconnect(scans, now_ns):
        rows = scans.rows.copy()
        for field in "item", "position":
            rows[field] += UNCOUNTED_LINES * (seconds(now_ns) > 2.5)
        if seconds(now_ns) > 2.2:
            speeds_mm_s.append(line.sink.tracker.motion(now_ns).speed_mm_s)
        return None if 2.2 < seconds(now_ns) <= 2.5 else Scans(rows, scans.values)

    line, speeds_mm_s = SimulatedLine(seeds("camera", [[0, 0.335], [1, 0.335]]), meddle=reconnect), []
    score = line.run()
    assert 300 < max(speeds_mm_s) < 400
    assert_sound(score, ITEMS)
    assert line.outcomes["late"] > 5 and line.outcomes["fired"] > 5


@pytest.mark.parametrize("held_up_s", [0.07, 0.13])
def test_lines_that_are_held_up_cut_no_pulse_short_unnoticed(seeds, held_up_s):
    def hold_up(scans, now_ns):
        held.append(scans)
        if seconds(now_ns) % 0.9 < held_up_s:
            return None
        rows, values = (np.concatenate(part) for part in zip(*held, strict=True))
        held.clear()
        return Scans(rows, values)

    held = []
    assert_sound(SimulatedLine(seeds("camera", [[0, 0.335], [1, 0.335]]), meddle=hold_up).run(), ITEMS)
