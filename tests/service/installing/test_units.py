"""The files that `sortline install` writes, judged by systemd's own tools."""

import json
import subprocess

import pytest

from sortline.calibrations.errors import InputError
from sortline.service.installing.install import remove, write_under
from sortline.service.linefile.reading import read_line
from tests.peers import program

NOT_SIMULATED = {"bands": None, "lanes": 1}
PLANT = {
    "sensors": {
        "nir": {"kind": "ocean", "exposure_ms": 2, "trigger_mode": 0, **NOT_SIMULATED},
        "wired": {"kind": "ocean", "exposure_ms": 6, "trigger_mode": 1, "address": "192.0.2.7"},
        "own": {"kind": "plugin", "plugin": "own"},
        "theirs": {"kind": "external"},
    },
    "actuators": {"gates": {"kind": "modbus", "host": "192.0.2.9", "health_coil": 8, "heartbeat_coil": 9}},
    "outlets": {"A": {"coils": 0}, "B": {"coils": 4}},
    "network": {"metrics_port": 9470},
}


def units_of(path, root, host=None):
    """Only text is made, so no device is looked for."""
    list(write_under(root, read_line(path), host))
    return {unit.stem.partition(".")[2]: unit for unit in root.glob("etc/systemd/system/*")}


def setting(unit, key):
    return [text.partition("=")[2] for text in unit.read_text().splitlines() if text.startswith(f"{key}=")]


@pytest.mark.parametrize("changes", [{}, PLANT], ids=["simulated", "plant"])
def test_systemd_accepts_every_unit_and_rates_it_3_or_less(line_file, tmp_path, changes):
    units, analyze = units_of(line_file(**changes), tmp_path / "root"), program("systemd-analyze")
    assert ("belt" in units) == (not changes)
    verified = subprocess.run([analyze, "verify", "--recursive-errors=no", *units.values()], capture_output=True)
    assert (verified.returncode, verified.stderr) == (0, b"")
    for unit in filter(lambda unit: unit.suffix == ".service", units.values()):
        rated = subprocess.run([analyze, "security", "--offline=true", "--threshold=30", unit], capture_output=True)
        assert rated.returncode == 0, rated.stdout.decode()


def test_each_process_reaches_only_its_own_devices(line_file, tmp_path):
    units = units_of(line_file(**PLANT), tmp_path / "root")
    assert "driver.theirs" not in units and "worker.theirs" in units
    reach = {name: (setting(unit, "IPAddressAllow"), setting(unit, "DeviceAllow")) for name, unit in units.items()}
    assert reach["sink"] == (["localhost 192.0.2.9"], [])
    assert reach["driver.nir"] == (["localhost"], ["char-usb_device rw"])
    assert reach["driver.wired"] == (["localhost 192.0.2.7"], [])
    assert reach["worker.nir"] == reach["console"] == (["localhost"], [])
    shown = units_of(line_file(console={"address": "0.0.0.0"}), tmp_path / "other")
    assert setting(shown["sink"], "IPAddressDeny") and not setting(shown["console"], "IPAddressDeny")
    assert not setting(units["driver.own"], "IPAddressDeny") and "char-ttyUSB rw" in reach["driver.own"][1]


def test_each_host_gets_its_own_processes_and_old_units_go(line_file, tmp_path):
    root = tmp_path / "root"
    with pytest.raises(InputError, match="Leave out --host"):
        units_of(line_file(), root, "192.0.2.1")
    path = line_file(
        sensors={"nir": {"worker_host": "192.0.2.2"}},
        network={"host": "192.0.2.1", "keys": "keys", "metrics_host": "0.0.0.0", "metrics_port": 9470},
    )
    with pytest.raises(InputError, match=r"--host: 192\.0\.2\.1, 192\.0\.2\.2"):
        units_of(path, root)
    assert set(units_of(path, root, "192.0.2.1")) == {"", "sink", "console", "belt", "driver.nir"}
    assert set(units_of(path, root, "192.0.2.2")) == {"", "worker.nir"}
    assert json.loads((root / "etc/sortline/targets/line.json").read_text()) == [
        {"targets": ["192.0.2.2:9474"], "labels": {"line": "line", "process": "worker.nir"}}
    ]


def test_removing_a_line_leaves_one_whose_name_begins_alike(sortline, line_file, tmp_path):
    root = tmp_path / "root"
    for name in "east-2", "east":
        assert "the service cannot see" in sortline("install", line_file(name=name), "--root", root).out
    sortline("install", tmp_path / "line.toml", "--root", root, "--remove")
    assert {path.name.split(".")[0] for path in root.rglob("*.*") if path.is_file()} == {"sortline", "sortline-east-2"}
    with pytest.raises(InputError, match="no line named east"):
        list(remove("east", root))


@pytest.mark.parametrize("folder", ["a\nUser=root", "all*"])
def test_a_path_that_systemd_would_misread_is_refused(line_file, tmp_path, folder):
    with pytest.raises(InputError, match="Rename it"):
        units_of(line_file(state_dir=folder), tmp_path / "root")
    assert not (tmp_path / "root").exists()
