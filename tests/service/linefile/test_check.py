import re

import pytest

from sortline.calibrations.archive import save
from sortline.calibrations.errors import InputError
from sortline.calibrations.training import calibrate
from sortline.service.check import check_line
from sortline.service.linefile.reading import read_line
from tests.lines import FRUIT, sortline

PREMIUM, SWEET, PLAIN = FRUIT["grades"]
OCEAN = {"kind": "ocean", "exposure_ms": 5, "trigger_mode": 1, "serial": "NQ1"}
COILS = {"kind": "modbus", "host": "127.0.0.1", "health_coil": 40, "heartbeat_coil": 41}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"belt": {"speed_ms": 1}}, "belt.speed_ms: unknown key. Did you mean speed_m_s?"),
        ({"sensors": {"nir": {"Lanes": 2}}}, "sensors.nir.Lanes: unknown key. Did you mean lanes?"),
        ({"sensors": {"nir": {"kind": "laser"}}}, "sensors.nir.kind: 'laser' is not one of"),
        ({"sensors": {"../x": {"kind": "simulator"}}}, "a name has up to 32 letters"),
        ({"default_outlet": None}, "the key default_outlet is missing"),
        ({"default_outlet": "bin"}, "default_outlet: there is no outlet 'bin'"),
        ({"belt": {"speed_m_s": "fast"}}, "belt.speed_m_s: Input should be a valid number"),
        ({"grades": [PREMIUM, PLAIN]}, "none takes ssc from 7 with vitc below 25"),
        ({"grades": [PREMIUM, SWEET, PLAIN | {"when": {"ssc": {"below": 7.5}}}]}, "both take ssc from 7 and below 7.5"),
        ({"grades": [PREMIUM | {"when": {"ssc": {"max": 3}}}]}, "grades[1].when.ssc.max: unknown key"),
        ({"grades": [PREMIUM | {"when": {"brix": {"min": 3}}}]}, "no calibration gives 'brix'. They give ssc, vitc"),
        ({"grades": [PREMIUM, SWEET, PLAIN | {"outlet": "A"}]}, "an earlier rule sends this grade to B"),
        (
            {"outlets": {"A": {"distance_mm": 69}}},
            "outlets.A: too near sensor nir to reach in time at 1 m/s. Move it to 70 mm",
        ),
        ({"outlets": {"A": {"dwell_ms": 120}}}, "could hit a neighbour"),
        ({"actuators": {"gates": COILS | {"pulse_timer_ms": None}}}, "actuators.gates: a coil latches"),
        ({"actuators": {"gates": COILS}}, "outlets.A.coils: give the first of 4 coils"),
        (
            {"actuators": {"gates": COILS}, "outlets": {"A": {"coils": 0}, "B": {"coils": 3}}},
            "coil 3 of 127.0.0.1 is used 2",
        ),
        ({"grades": [PREMIUM | {"when": {"ssc": 7}}]}, "grades[1].when.ssc: give a range, such as"),
        ({"grades": [PREMIUM | {"when": {"ssc": {"min": True}}}]}, "grades[1].when.ssc.min: give a number"),
        ({"belt": {"health_ms": 200}}, "belt.health_ms: unknown key. It belongs at the top"),
        ({"sensors": {"x": {"kind": "plugin", "plugin": "p", "lanes": 0}}}, "sensors.x.lanes: Input should be"),
        ({"sensors": {"x": {"kind": "ocean", "exposure_ms": 5}}}, "sensors.x: the key trigger_mode is missing"),
        ({"sensors": dict.fromkeys("xy", OCEAN)}, "2 of them are the instrument NQ1"),
        ({"actuators": {"gates": COILS | {"host": "127.0..1"}}}, "is not an address or a host's name"),
        ({"calibrations": ["~tomato.cal"]}, "cannot be read"),
        (
            {
                "belt": {"tracking": "encoder", "mm_per_count": 40},
                "actuators": {"gates": {"kind": "soft-plc", "pulse_timer_ms": None}},
            },
            "outlet A's pulse is 2 counts long",
        ),
        ({"network": {"publish": "tcp://0.0.0.0:5570"}}, "is not encrypted"),
        ({"calibrations": ["tomato.cal", "tomato.cal"]}, "two of them give ssc"),
    ],
)
def test_a_fault_is_named_with_its_file_and_place(line_file, changes, message):
    with pytest.raises(InputError) as refusal:
        check_line(line_file(**changes))
    assert message in str(refusal.value)
    assert re.search(r"line\.toml|~tomato\.cal", str(refusal.value))


def test_a_file_saved_by_notepad_reads_the_same(line_file):
    path = line_file()
    clean = read_line(path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_line(path).model_dump() == clean.model_dump()


def test_a_live_sensor_refuses_a_calibration_of_unknown_signal(line_file, tomatoes, tmp_path):
    save(calibrate(tomatoes(30), ["ssc", "vitc"], method="pls", preprocess="snv"), tmp_path / "unknown.cal")
    with pytest.raises(InputError, match=r"unknown\.cal.*Calibrate again with --signal"):
        check_line(line_file(calibrations=["unknown.cal"]))


def test_the_commands_refuse_damaged_files_at_the_start(line_file, tmp_path):
    path = line_file()
    assert "outlet A: 600 mm along, 540 ms to decide" in sortline("check", path).stdout
    (tmp_path / "tomato.cal").write_bytes((tmp_path / "tomato.cal").read_bytes()[:-200])
    for command in "check", "run", "worker":
        result = sortline(command, path)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert "tomato.cal: damaged" in result.stderr
    path.write_text("[belt\n")
    result = sortline("sink", path)
    assert result.returncode == 2
    assert "not valid TOML" in result.stderr and "line 1" in result.stderr
