import subprocess
import sys

from sortline.drivers.plc import CLEAR, COMMAND_ADDRESS
from tests.peers import mbpoll


def module(port, **more):
    keys = {"kind": "modbus", "host": "127.0.0.1", "port": port, "timeout_ms": 1000}
    return keys | {"health_coil": 8, "heartbeat_coil": 9, "pulse_timer_ms": 80} | more


def test_only_the_lines_own_coils_go_off_and_numba_stays_unloaded(line_file, libmodbus):
    path = line_file(actuators={"gates": module(libmodbus.port)}, outlets={"A": {"coils": 0}, "B": {"coils": 4}})
    mbpoll(libmodbus.port, 0, 0, write=[1] * 11)
    command = [sys.executable, "-X", "importtime", "-m", "sortline.service", "off", path]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "pymodbus" in imported and "numba" not in imported
    assert mbpoll(libmodbus.port, 0, 0, 11) == [0] * 10 + [1]


def test_a_device_that_refuses_is_named_and_the_others_still_go_off(sortline, line_file, libmodbus):
    wrong = module(libmodbus.port, device_id=2, health_coil=65_000, heartbeat_coil=65_001)
    path = line_file(
        actuators={"gates": wrong, "more": module(libmodbus.port)},
        outlets={"A": {"coils": 65_010, "actuator": "gates"}, "B": {"coils": 4, "actuator": "more"}},
    )
    mbpoll(libmodbus.port, 0, 4, write=[1] * 6)
    assert "actuator gates" in sortline("off", path, status=1).err
    assert mbpoll(libmodbus.port, 0, 4, 6) == [0] * 6


def test_a_plc_is_told_to_empty_its_queue(sortline, line_file, libmodbus):
    plc = {"kind": "plc", "host": "127.0.0.1", "port": libmodbus.port, "timeout_ms": 1000, "pulse_timer_ms": None}
    sortline("off", line_file(actuators={"gates": plc}, belt={"tracking": "encoder", "mm_per_count": 0.5}))
    assert mbpoll(libmodbus.port, 4, COMMAND_ADDRESS + 1) == [CLEAR]
