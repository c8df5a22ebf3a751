"""The hand-off to a PLC, and the soft PLC's register map."""

import random
import socket
import time
from collections import Counter

import numpy as np
import pytest

from sortline.drivers.actuator import ORDER, Gate, Motion, Outcome
from sortline.drivers.plc import PlcActuator
from sortline.drivers.simulator.module import OutputModule
from sortline.drivers.simulator.plc import SoftPlc, serve
from tests.peers import mbpoll

MS, ITEMS = 10**6, 150


class Network:
    """Loses requests and replies, delivers lost requests late, and may have the PLC act only once in a while."""

    def __init__(self, seed):
        self.random, self.now_ns, self.delayed, self.pending, self.scanned_ns = random.Random(seed), 0, [], None, 0
        self.loss, self.scan_ms = self.random.choice([0, 0.1, 0.3]), self.random.choice([0, 8, 25])
        self.restarts = self.random.choice([0, 0, 0.002])
        self.module, self.taken = OutputModule(ITEMS, None, None, 150 * MS), []
        first_count = 2**32 - self.random.randrange(2000)
        self.plc = SoftPlc(self.module, lambda stamps_ns: first_count + stamps_ns // MS, lambda: self.now_ns)
        accept = self.plc._accept
        self.plc._accept = lambda entries, now_ns: (
            self.taken.extend(entries["item"].tolist()),
            accept(entries, now_ns),
        )

    def _lose(self):
        if self.random.random() < self.loss / 2:
            raise ConnectionError("lost")

    def _scan(self):
        if self.pending and self.now_ns >= self.scanned_ns + self.scan_ms * MS:
            self.plc.write_registers(*self.pending)
            self.pending, self.scanned_ns = None, self.now_ns

    def write_registers(self, *request):
        if self.random.random() < self.loss / 2:
            self.delayed.append(request)
            raise ConnectionError("delayed")
        self.pending = request
        self._scan()
        self._lose()

    def read_registers(self, address, count):
        if self.random.random() < self.restarts:
            self.plc.restart()
        self._scan()
        if self.delayed and self.random.random() < 0.3:
            self.plc.write_registers(*self.delayed.pop(0))
        self._lose()
        return self.plc.read_registers(address, count)


@pytest.mark.parametrize("seed", range(24))
def test_whatever_is_lost_each_item_is_reported_once_and_never_fired_twice_or_elsewhere(seed):
    network, readings, reports, due_ms = Network(seed), [], [], {}
    gates = [Gate(range(ITEMS), 0)]  # an output for each item
    actuator = PlcActuator(network, gates, 1, False, 150, lambda *read: readings.append(read), lambda: network.now_ns)
    for now_ms in range(3000):
        network.now_ns = now_ms * MS
        if readings and not actuator.problem and now_ms < 2000 and network.random.random() < 0.02:
            items = range(len(due_ms), min(ITEMS, len(due_ms) + network.random.choice([1, 2, 20])))
            due_ms |= {item: now_ms + network.random.randrange(400) for item in items}
            stamp_ns, position_mm, _ = readings[-1]
            orders = [(item, position_mm + due_ms[item] - stamp_ns // MS, 40, 0, item, 1) for item in items]
            actuator.submit(np.array(orders, ORDER))
        reports += actuator.step(Motion(0, 0, 0), True)[["item", "outcome"]].tolist()
    network.plc.poll()
    assert sorted(item for item, _ in reports) == list(due_ms) and len(set(network.taken)) == len(network.taken)
    for item, outcome in reports:
        on_ms = [ms for ms in range(0, 3000, 4) if network.module.outputs[item].on_throughout(ms * MS, ms * MS)]
        assert all(abs(ms - due_ms[item]) <= 21 for ms in on_ms)
        assert outcome != Outcome.FIRED or network.module.was_on(item, due_ms[item] * MS)
        assert outcome != Outcome.LATE or not on_ms
    outcomes = Counter(outcome for _, outcome in reports)
    assert outcomes[Outcome.FIRED] and (network.loss or network.restarts or not outcomes[Outcome.FAILED])


def test_the_soft_plc_follows_the_published_map_under_mbpoll():
    """Every number here is from docs/plc.md, and none from sortline's own tables."""
    module, belt = OutputModule(4, None, None, 10**12), {"count": 2**32 - 100, "ahead_ns": 0}

    def clock_ns():
        return time.monotonic_ns() + belt["ahead_ns"]

    def outputs_at(count):
        plc.poll()
        belt["count"] = count
        time.sleep(0.002)
        plc.poll()
        return [output for output in range(4) if module.was_on(output, clock_ns())]

    plc = SoftPlc(module, lambda stamps_ns: np.full(len(stamps_ns), belt["count"]), clock_ns)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve(plc, port)
    mbpoll(port, 4, 100, write=[7, 2, 60_000, 0, 0, 0])
    version, epoch, *count, acknowledged, _, echo = mbpoll(port, 4, 0, 7)
    assert (version, count, echo) == (1, [65535, 65436], 7)
    after_the_wrap, gone_by = [0, 1, 0, 1, 2, 0, 50, 20, 0], [0, 2, 0, 0, 1, 65535, 65400, 20, 0]
    for heartbeat in 8, 9:  # the second is a retry
        mbpoll(port, 4, 100, write=[heartbeat, 1, 60_000, epoch, acknowledged + 1, 2, *after_the_wrap, *gone_by])
        assert mbpoll(port, 4, 4, 3) == [acknowledged + 1, 0b10, heartbeat]
    assert [outputs_at(2**32 + count) for count in (39, 40, 59, 60, 50)] == [[], [1, 2], [1, 2], [], []]
    assert module.health.on_throughout(clock_ns(), clock_ns())
    mbpoll(port, 4, 100, write=[10, 1, 60_000, epoch, acknowledged + 2, 1, 0, 3, 0, 3, 1, 0, 100, 20, 0])
    assert outputs_at(2**32 + 100) == [3]
    belt["ahead_ns"] = 61 * 10**9  # the heartbeat has stopped
    assert outputs_at(2**32 + 100) == [] and mbpoll(port, 4, 1) == [(epoch + 1) % 2**16]
