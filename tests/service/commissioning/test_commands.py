"""init, commission, fire and measure, as a user runs them."""

import json
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from bench.simulated_time import SimulatedLine
from sortline.calibrations.errors import InputError
from sortline.drivers.simulator.module import OutputModule
from sortline.drivers.simulator.plc import SoftPlc, serve
from sortline.service.commissioning.margins import fastest_belt
from sortline.service.commissioning.twin import write_twin, write_twin_with_notes
from sortline.service.linefile.reading import read_line
from tests.lines import FRUIT, SORTLINE, assert_sound
from tests.peers import wait_for

EXAMPLES = Path(__file__).parents[3] / "deploy" / "lines"


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def wired(line_file, libmodbus):
    """A line whose outputs are real."""
    keys = {"kind": "modbus", "host": "127.0.0.1", "port": libmodbus.port, "timeout_ms": 1000, "watchdog_ms": 200}
    document = FRUIT | {"actuators": {"gates": keys | {"health_coil": 20, "heartbeat_coil": 21}}}
    return lambda **changes: line_file(document, outlets={"A": {"coils": 0}, "B": {"coils": 10}}, **changes)


def switched_on(device):
    return {coil for _, coil, level in device.writes() if level and coil != 21}


def all_off(device):
    return not any({coil: level for _, coil, level in device.writes()}.values())


@pytest.mark.parametrize(("kind", "missing"), [("fruit", "fruit.cal"), ("seeds", "moisture.cal")])
def test_an_example_lacks_only_its_calibration_and_its_twin_sorts(sortline, tmp_path, folder, kind, missing):
    sortline("init", kind)
    path = tmp_path / f"{kind}.toml"
    assert path.read_text() == (EXAMPLES / path.name).read_text()
    assert "File exists" in sortline("init", kind, status=2).err
    assert f"{missing}: cannot be read" in sortline("check", path, status=2).err
    twin, notes = write_twin_with_notes(line := read_line(path), folder, 300)
    assert "stand-in calibration" in notes[0] and "192.168" not in twin.path.read_text()
    assert (twin.lane_count, twin.belt) == (line.lane_count, line.belt)
    score = SimulatedLine(twin).run()
    assert_sound(score, 300)
    assert set(score["by_outlet"]) == set(line.outlet_names) and not score["escaped"] and score["as_graded"] > 250


def test_commissioning_uses_the_lines_calibration_and_nothing_else_of_it(sortline, wired, libmodbus, tmp_path):
    path = wired(health_ms=1000)
    score = json.loads(sortline("commission", path, "--items", 60, "--json").out.splitlines()[-1])
    assert_sound(score, 60)
    assert "own calibrations" in score["notes"][0] and score["faults_injected"] == 0
    assert 0 < score["slack_ms"]["A"]["min"] <= score["slack_ms"]["A"]["p50"] < 600 - 40 - 15 - 5
    assert score["fastest_belt_m_s"] == 1.25 and "dwell_ms" in score["fastest_belt_limit"]
    assert not libmodbus.writes() and not [*read_line(path).network.run_dir.iterdir(), *tmp_path.glob("*.state")]


def test_commissioning_through_the_soft_plc_fails_when_a_gate_is_misplaced(sortline, line_file):
    path = line_file(
        health_ms=1000,
        belt={"tracking": "encoder", "mm_per_count": 0.25},
        actuators={"gates": {"kind": "plc", "host": "127.0.0.1", "port": 1, "pulse_timer_ms": None}},
        simulation={"outlets": {"A": {"distance_mm": 700}}},
    )
    printed = sortline("commission", path, "--items", 60, status=1).out
    assert " 0 at a wrong outlet" not in printed and "ms of slack" in printed


def test_a_twin_refuses_rules_with_a_gap_even_without_the_calibration(line_file, folder):
    line = read_line(line_file(calibrations=["absent.cal"], grades=FRUIT["grades"][:2]))
    with pytest.raises(InputError, match="none takes ssc below 7"):
        write_twin(line, folder, 10)


def test_the_fastest_belt_is_the_last_that_a_line_file_may_name(line_file):
    near = {"outlets": {"A": {"distance_mm": 75}}}
    speed_m_s = fastest_belt(read_line(line_file(**near)))["fastest_belt_m_s"]
    assert speed_m_s == pytest.approx(75 / (40 + 15 + 5 + 10), abs=0.001)
    read_line(line_file(belt={"speed_m_s": speed_m_s}, **near))
    with pytest.raises(InputError, match="too near"):
        read_line(line_file(belt={"speed_m_s": speed_m_s + 0.001}, **near))


def test_fire_pulses_one_coil_and_never_shows_health(sortline, wired, libmodbus):
    sortline("fire", wired(health_ms=2000), "B", "--lane", 3, "--ms", 300)
    assert switched_on(libmodbus) == {12} and all_off(libmodbus)
    *_, (on_ns, _, _), (off_ns, _, _) = (write for write in libmodbus.writes() if write[1] == 12)
    assert off_ns - on_ns >= 300e6
    for arguments, cause in {
        ("C",): "Name one of A, B",
        ("A", "--lane", 5): "1 to 4",
        ("A", "--nozzle", 1): "lanes",
    }.items():
        assert cause in sortline("fire", wired(), *arguments, status=2).err
    assert "only instruments" in sortline("reference", wired(), "dark", status=2).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_fire_leaves_the_outputs_off(wired, libmodbus, number):
    with subprocess.Popen([SORTLINE, "fire", wired(health_ms=2000), "A", "--ms", "10000"]) as process:
        wait_for(lambda: switched_on(libmodbus))
        process.send_signal(number)
    assert process.returncode and all_off(libmodbus)


@pytest.mark.parametrize("counts_a_ms", [0, 4])
def test_fire_through_a_plc_whether_the_belt_moves_or_not(sortline, line_file, counts_a_ms):
    module, start_ns = OutputModule(8, None, None, 10**9), time.monotonic_ns()
    plc = SoftPlc(module, lambda stamps_ns: stamps_ns * counts_a_ms // 10**6, time.monotonic_ns)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        keys = {"kind": "plc", "host": "127.0.0.1", "port": probe.getsockname()[1], "timeout_ms": 1000}
    serve(plc, keys["port"])
    belt = {"tracking": "encoder", "mm_per_count": 0.25}
    sortline(
        "fire",
        line_file(FRUIT | {"actuators": {"plc": keys}}, belt=belt, health_ms=2000),
        "B",
        "--lane",
        2,
        "--ms",
        300,
    )
    time.sleep(0.002)  # a scan
    plc.poll()
    moments_ns = np.linspace(start_ns, time.monotonic_ns(), 1000)
    assert [output for output in range(8) if any(module.was_on(output, at) for at in moments_ns)] == [5]
    assert not module.was_on(5, time.monotonic_ns())


def test_measure_fires_at_one_piece_for_each_question(wired, libmodbus):
    command = [SORTLINE, "measure", wired(), "B", "--lane", "2"]
    ran = subprocess.run(command, input="what\nY\nskip\n", capture_output=True, text=True, timeout=200)
    assert ran.returncode == 1 and ran.stderr.count("Did it leave") == 4, ran.stderr
    pulses = [coil for _, coil, level in libmodbus.writes() if level and coil != 21]
    assert set(pulses) == {11} and len(pulses) >= 3 and all_off(libmodbus)
