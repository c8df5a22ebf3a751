"""Faults of the machine that leave every process running. Health must drop for each."""

import numpy as np
import pytest

from bench.simulated_time import SimulatedLine
from sortline.drivers.sensor import Scans
from sortline.service.linefile.reading import read_line
from sortline.service.stages.health import Health
from tests.lines import assert_sound

SECOND_NS, START_NS = 10**9, 10**12


@pytest.fixture
def line(line_file):
    plc = {"gates": {"kind": "soft-plc", "pulse_timer_ms": None}}
    sensors = {"nir": {"items": 200, "scans_empty_belt": True}}
    return read_line(line_file(belt={"tracking": "encoder", "mm_per_count": 0.25}, actuators=plc, sensors=sensors))


def problems_between(simulated, first_s, last_s):
    """What the sink said at each review in that time, and the belt's score."""
    said, review = [], simulated.sink.review_health

    def noting(now_ns):
        review(now_ns)
        said.extend(["; ".join(simulated.sink.problems)] * (first_s < (now_ns - START_NS) / SECOND_NS < last_s))

    simulated.sink.review_health = noting
    score = simulated.run()
    return set(said), score


def test_a_sound_line_stays_healthy(line):
    assert problems_between(SimulatedLine(line), 1.5, 6)[0] == {""}


@pytest.mark.parametrize("share_of_counts", [0, -1, 0.25])
def test_an_encoder_that_stalls_runs_backwards_or_is_misscaled(line, share_of_counts):
    simulated = SimulatedLine(line)
    true_count = simulated.plant.plcs["gates"]._counter
    simulated.plant.plcs["gates"]._counter = lambda stamps_ns: (true_count(stamps_ns) * share_of_counts).astype(
        np.int64
    )
    said, score = problems_between(simulated, 1.5, 6)
    assert all("does not advance" in problems for problems in said) and not score["unaccounted"]


def test_a_broken_trigger_wire(line):
    simulated = SimulatedLine(line, meddle=lambda scans, now_ns: scans if now_ns < START_NS + 2 * SECOND_NS else None)
    said, score = problems_between(simulated, 2.4, 6)
    assert said == {"sensor nir: the belt moves, but no scans come"}
    assert_sound(score, 200)


def test_a_driver_whose_item_number_sticks_loses_no_fruit(line):
    def stuck(scans, now_ns):
        (rows := scans.rows.copy())["item"] = 0
        return Scans(rows, scans.values)

    score = SimulatedLine(line, meddle=stuck).run()
    assert_sound(score, 200)
    assert score["as_graded"] > 185


def test_a_slow_line_that_misses_every_gate():
    health = Health([], 250)
    for second in range(5):
        health.count(1, 1, second * SECOND_NS)
    assert health.problems(4 * SECOND_NS) == ["many items are missing their gates"]


def test_sensors_may_differ_in_their_rules_only_while_a_change_goes_round():
    health, said = Health("ab", 250), []
    for second in 1, 2, 9:
        for sensor in "ab":
            health.heartbeat(sensor, "", False, second * SECOND_NS, rules=sensor)
        said.append(health.problems(second * SECOND_NS))
    assert said == [[], [], ["the sensors sort by different grade rules"]]
