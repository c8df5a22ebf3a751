"""The guided procedure, on a simulated belt whose true geometry is not the line file's."""

import numpy as np
import pytest

from bench.simulated_time import SimulatedLine, simulated_actuators
from sortline.calibrations.errors import InputError
from sortline.service import wire
from sortline.service.commissioning.measuring import measure
from sortline.service.commissioning.rig import Rig
from sortline.service.linefile.reading import read_line
from sortline.service.stages.plant import Plant
from sortline.service.stages.tracking import tracker_for
from tests.lines import assert_sound, merged
from tests.seeds import seed_line

STEP_NS, CLOCK = 5_000_000, "simulated"


class Operator:
    """Does as told, watches where each piece lands, and gives every `mistake_every`th answer wrongly."""

    def __init__(self, line, outlet, mistake_every=1000):
        self.line, self.outlet, self.mistake_every = line, outlet, mistake_every
        self.random, self.now_ns, self.answers, self.across_mm = np.random.default_rng(1), 10**12, 0, (30, 40)

    def say(self, text):
        words = text.split()
        if text.startswith("Run the belt at"):
            speeds = [(0, float(words[4])), (1, float(words[4]))]
            line = self.line.model_copy(
                update={"simulation": self.line.simulation.model_copy(update={"speeds": speeds})}
            )
            self.plant, tracker = Plant(line, lambda: self.now_ns), tracker_for(line, CLOCK)
            (actuator,) = simulated_actuators(line, self.plant, tracker, lambda: self.now_ns).values()
            self.rig, self.across_mm = Rig(line, self.outlet, 1, actuator, tracker), (30, 40)
        else:
            assert text.startswith("Now lay them between"), text
            self.across_mm = float(words[4]) + 1, float(words[6]) - 1

    def shoot(self, aim):
        self.rig.arm(lambda piece: "", self.now_ns)
        self._run(self.now_ns + 100_000_000)
        self.rig.arm(aim, self.now_ns - 1)
        self._run(self.now_ns + 1)
        rows, motion, camera = np.zeros(1, wire.ITEM), self.plant.motion, self.line.cameras.get("camera")
        seen_mm = motion.position_mm(self.now_ns) + 5
        if pitch_mm := self.line.belt.cup_pitch_mm:
            seen_mm = np.ceil(seen_mm / pitch_mm) * pitch_mm
        rows["lane"], rows["position"] = 1, seen_mm / camera.mm_per_line if camera else np.nan
        rows["stamp_ns"] = rows["scanned_ns"] = motion.first_reached_ns(seen_mm)
        rows["left_mm"] = rows["right_mm"] = self.random.uniform(*self.across_mm) if camera else 0
        self._run(rows["stamp_ns"][0])
        self.rig.accept(wire.Message(wire.GRADES, {"clock": CLOCK, "sensor": self.rig.sensor}, rows, wire.NO_ARRAY))
        (self.piece,) = self.plant.items(self.rig.sensor, np.ones(1, int), rows["stamp_ns"], rows["left_mm"])
        return self._run(self.now_ns + 60 * 10**9)

    def was_hit(self):
        self.answers += 1
        self.rig.arm(None, self.now_ns)
        self._run(max(self.now_ns, self.piece.gates[-1][3]) + STEP_NS)
        for plc in self.plant.plcs.values():
            plc.poll()
        return (self.piece.lands_at("") == self.outlet) != (self.answers % self.mistake_every == 0)

    def _run(self, until_ns):
        while self.now_ns < until_ns:
            self.now_ns = int(max(self.now_ns + 1, min(self.now_ns + STEP_NS, self.rig.actuator.due_ns, until_ns)))
            for camera in self.line.cameras.values():
                lines = float(self.plant.motion.position_mm(self.now_ns)) / camera.mm_per_line
                self.rig.tracker.hear({"reading": [0, self.now_ns, lines, CLOCK]})
            if found := self.rig.step(self.now_ns):
                return found


def measured(line, outlet, **options):
    return measure(line, outlet, 1, Operator(line, outlet, **options))


def assert_within(values, truth, most):
    assert values.keys() == truth.keys()
    for key, value in values.items():
        assert abs(value.measured - truth[key]) <= value.within <= most[key], (key, value)


PLC = {"gates": {"kind": "soft-plc", "pulse_timer_ms": None}}


@pytest.mark.parametrize("mistake_every", [1000, 9])
def test_a_gates_distance_and_delay_by_encoder(line_file, mistake_every):
    truth = {"distance_mm": 683, "lead_ms": 47}
    belt = {"tracking": "encoder", "mm_per_count": 0.25}
    line = read_line(line_file(belt=belt, actuators=PLC, simulation={"outlets": {"A": truth}}))
    assert_within(measured(line, "A", mistake_every=mistake_every), truth, {"distance_mm": 5, "lead_ms": 7})


def test_by_time_the_delay_goes_into_the_distance(line_file):
    line = read_line(line_file(simulation={"outlets": {"B": {"distance_mm": 810, "lead_ms": 45}}}))
    assert_within(measured(line, "B"), {"distance_mm": 790}, {"distance_mm": 4})


def test_by_cup_the_distance_is_whole_cups(line_file):
    line = read_line(
        line_file(belt={"tracking": "cup"}, actuators=PLC, simulation={"outlets": {"A": {"distance_mm": 700}}})
    )
    assert measured(line, "A") == {"distance_mm": (700, 0)}


def test_a_gate_far_from_its_place_is_not_guessed(line_file):
    line = read_line(line_file(simulation={"outlets": {"A": {"distance_mm": 200}}}))
    with pytest.raises(InputError, match="0 of 40 pieces were hit"):
        measured(line, "A")


def test_a_nozzle_bank_sorts_once_its_measured_keys_are_in_the_file(line_file, tmp_path):
    truth = {"distance_mm": 231, "lead_ms": 30, "first_mm": -4.5, "pitch_mm": 4.4}
    wrong = merged(
        seed_line(tmp_path),
        {
            "belt": {"tracking": "camera"},
            "sensors": {"camera": {"items": 100}},
            "outlets": {"reject": {"distance_mm": 200, "nozzles": {"count": 18}}},
            "simulation": {"outlets": {"reject": truth}},
        },
    )
    line = read_line(line_file(wrong))
    assert SimulatedLine(line).run()["unaccounted"] > 10
    values = measured(line, "reject")
    assert_within(values, truth, {"distance_mm": 1.5, "lead_ms": 6, "first_mm": 2, "pitch_mm": 0.25})
    keys = {key: float(value.measured) for key, value in values.items()}
    keys["nozzles"] = {key: keys.pop(key) for key in ("first_mm", "pitch_mm")}
    assert_sound(SimulatedLine(read_line(line_file(wrong, outlets={"reject": keys}))).run(), 100)
