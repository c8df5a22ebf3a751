"""Coils through pymodbus, against a libmodbus device that mbpoll reads."""

import signal
import time

import numpy as np
import pytest

from sortline.drivers.actuator import ORDER, Gate, Motion, Outcome
from sortline.drivers.modbus import ModbusCoils, ModbusLink
from sortline.drivers.threaded import ThreadedActuator
from sortline.drivers.timed import TimedActuator
from tests.peers import mbpoll, wait_for

MS = 10**6
BELT = Motion(0, 0.0, 1000.0)
HEALTH, HEARTBEAT = 40, 41


class Rig:
    """Gates on coils 3, 4 and 9, on a clock that the test sets."""

    def __init__(self, device, timeout_s=5, coils=(3, 4, 9)):
        self.now_ns = MS
        outputs = ModbusCoils(ModbusLink("127.0.0.1", device.port, 1, timeout_s), coils, HEALTH, HEARTBEAT)
        self.actuator = TimedActuator([Gate(range(3), lead_ms=0)], outputs, lambda: self.now_ns)

    def at(self, time_ms, healthy=True):
        self.now_ns = time_ms * MS
        return [Outcome(outcome) for outcome in self.actuator.step(BELT, healthy)["outcome"]]

    def order(self, target_mm, output):
        self.actuator.submit(np.array([(0, target_mm, 40, 0, output, 1)], ORDER))


def test_coils_are_off_at_start_pulse_on_time_and_are_off_at_stop(libmodbus):
    mbpoll(libmodbus.port, 0, 3, write=[1] * 7)
    rig = Rig(libmodbus)
    rig.at(1, healthy=False)
    assert mbpoll(libmodbus.port, 0, 3, 7) == [0, 0, 1, 1, 1, 1, 0]  # those between are not ours
    assert mbpoll(libmodbus.port, 0, HEALTH, 2) == [0, 1]
    rig.order(100, 2), rig.order(200, 0)
    assert rig.at(80) == [Outcome.FIRED]
    assert mbpoll(libmodbus.port, 0, 3, 7) == [0, 0, 1, 1, 1, 1, 1]
    assert mbpoll(libmodbus.port, 0, HEALTH, 2) == [1, 0]
    rig.at(120), rig.at(180)
    assert mbpoll(libmodbus.port, 0, 3, 7) == [1, 0, 1, 1, 1, 1, 0]
    rig.actuator.close()
    assert mbpoll(libmodbus.port, 0, 3, 2) + mbpoll(libmodbus.port, 0, HEALTH, 2) == [0, 0, 0, 0]


def test_a_write_that_times_out_is_reported_never_repeated_and_switched_off_again(libmodbus):
    rig = Rig(libmodbus, timeout_s=0.3)
    wait_for(lambda: rig.at(rig.now_ns // MS + 300) == [] and not rig.actuator.problem)
    start_ms = rig.now_ns // MS
    rig.order(start_ms + 100, 1)
    libmodbus.process.send_signal(signal.SIGSTOP)
    assert rig.at(start_ms + 80) == [Outcome.FAILED]
    assert "does not answer" in rig.actuator.problem
    libmodbus.process.send_signal(signal.SIGCONT)
    wait_for(lambda: (4, 1) in [write[1:] for write in libmodbus.writes()])
    wait_for(lambda: rig.at(rig.now_ns // MS + 300) == [] and not rig.actuator.problem)
    assert [level for _, coil, level in libmodbus.writes() if coil == 4].count(1) == 1
    assert mbpoll(libmodbus.port, 0, 4) == [0]


def test_a_refused_address_is_named(libmodbus):
    rig = Rig(libmodbus, coils=(3, 4, 900))
    rig.at(1)
    assert "refuses address 900 with exception 2" in rig.actuator.problem


def test_a_frozen_device_does_not_hold_up_the_caller_and_a_silent_caller_drops_health(libmodbus):
    outputs = ModbusCoils(ModbusLink("127.0.0.1", libmodbus.port, 1, 30), [0], HEALTH, HEARTBEAT)
    actuator = ThreadedActuator(TimedActuator([Gate(range(1), 0)], outputs))
    wait_for(lambda: actuator.step(BELT, True).size == 0 and (HEALTH, 1) in [write[1:] for write in libmodbus.writes()])
    wait_for(lambda: mbpoll(libmodbus.port, 0, HEALTH) == [0])
    libmodbus.process.send_signal(signal.SIGSTOP)
    start_s = time.monotonic()
    wait_for(lambda: actuator.step(BELT, True).size == 0 and actuator.problem == "it does not answer")
    assert time.monotonic() - start_s == pytest.approx(0, abs=20)  # the device's timeout has not passed
    libmodbus.process.send_signal(signal.SIGCONT)
    actuator.close()


def test_coils_that_switch_together_share_a_request_and_leave_others_coils_alone(libmodbus):
    coils = ModbusCoils(ModbusLink("127.0.0.1", libmodbus.port, 1, 10), [0, 1, 2, 3, 5], 20, 21)
    coils.switch(np.array([0, 1, 0, 0, 0], np.uint8))
    coils.switch(np.array([1, 0, 0, 1, 1], np.uint8))
    coils.close()
    wait_for(lambda: len(libmodbus.writes()) == 6)
    _, *writes = libmodbus.writes()
    assert [write[1:] for write in writes] == [(0, 1), (1, 1), (2, 0), (3, 1), (5, 1)]
    assert len({stamp_ns for stamp_ns, _, _ in writes}) == 2
