import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sortline.drivers.actuator import KEEP, NEVER_NS, OFF, ON, ORDER, Gate, Motion, NoOutputs, Outcome
from sortline.drivers.pulses import PulseQueue
from sortline.drivers.timed import TimedActuator

MS = 10**6
BELT = Motion(0, 0.0, 1000.0)  # a millimetre each millisecond


def orders(*targets_mm, outlet=0, output=0, outputs=1, span_mm=40):
    return np.array([(at, mm, span_mm, outlet, output, outputs) for at, mm in enumerate(targets_mm)], ORDER)


def play(queue, now_ns=1, motion=BELT, delays_ns=()):
    """Wakes whenever the queue asks, or after the given delays. Gives edges (ms, output, command) and outcomes."""
    edges, outcomes, delays_ns = [], {}, list(delays_ns)
    while now_ns < NEVER_NS:
        for report in queue.advance(now_ns, motion):
            assert report["item"] not in outcomes
            outcomes[report["item"]] = Outcome(report["outcome"])
        edges += [(round(now_ns / MS, 3), at, command) for at, command in enumerate(queue.commands) if command]
        now_ns = queue.due_ns + (delays_ns.pop() if delays_ns else 0)
    return edges, outcomes


def test_a_pulse_is_centred_on_its_item_and_early_by_the_lead():
    queue = PulseQueue([Gate(range(2), lead_ms=15), Gate(range(2, 4), lead_ms=0)])
    queue.add(orders(500, output=1))
    queue.add(np.array([(1, 300, 14, 1, 2, 2)], ORDER))
    edges, _ = play(queue)
    assert edges == [(293, 2, ON), (293, 3, ON), (307, 2, OFF), (307, 3, OFF), (465, 1, ON), (505, 1, OFF)]


def test_a_slightly_late_pulse_still_ends_on_time_and_a_later_one_is_left_alone():
    for now_ms, expected, outcome in (489, [(489, 0, ON), (520, 0, OFF)], Outcome.FIRED), (491, [], Outcome.LATE):
        queue = PulseQueue([Gate(range(1), lead_ms=0)])
        queue.add(orders(500))
        assert play(queue, now_ms * MS) == (expected, {0: outcome})


def test_overlapping_pulses_merge():
    queue = PulseQueue([Gate(range(1), lead_ms=0)])
    queue.add(orders(530, 500))
    assert play(queue)[0] == [(480, 0, ON), (510, 0, ON), (550, 0, OFF)]


def test_orders_wait_while_the_belt_stands_and_follow_its_new_speed():
    queue = PulseQueue([Gate(range(1), lead_ms=10)])
    queue.add(orders(500, span_mm=20))
    assert play(queue, 5000 * MS, Motion(100 * MS, 100.0, 0.0)) == ([], {})
    assert play(queue, 6000 * MS, Motion(6000 * MS, 100.0, 500.0))[0] == [(6770, 0, ON), (6810, 0, OFF)]


def test_a_gate_holds_its_fruit_through_a_stop_and_a_nozzle_lets_go():
    queue = PulseQueue([Gate(range(1), lead_ms=0), Gate(range(1, 2), lead_ms=0, holds=False)])
    queue.add(np.array([(0, 100, 40, 0, 0, 1), (1, 100, 40, 1, 1, 1)], ORDER))
    commands = []
    for motion in Motion(0, 81.0, 1000.0), Motion(0, 90.0, 0.0), Motion(0, 91.0, 1000.0), Motion(0, 70.0, -1000.0):
        queue.advance(0, motion)
        commands.append(queue.commands.tolist())
    assert commands == [[ON, ON], [KEEP, OFF], [KEEP, ON], [OFF, OFF]]


@given(st.lists(st.integers(0, 2000), max_size=40), st.lists(st.sampled_from([0, 0, MS, 4 * MS, 30 * MS, 500 * MS])))
def test_whatever_the_delays_each_order_is_reported_and_no_pulse_starts_late(targets_mm, delays_ns):
    queue = PulseQueue([Gate(range(40), lead_ms=5)])
    queue.add(np.array([(at, mm, 20, 0, at, 1) for at, mm in enumerate(targets_mm)], ORDER))
    edges, outcomes = play(queue, delays_ns=delays_ns)
    assert sorted(outcomes) == list(range(len(targets_mm)))
    for item, outcome in outcomes.items():
        own = [(time_ms, command) for time_ms, output, command in edges if output == item]
        assert [command for _, command in own] == ([ON, OFF] if outcome == Outcome.FIRED else [])
        assert not own or 0 <= own[0][0] - (targets_mm[item] - 15) <= 5
        assert outcome == Outcome.FIRED or any(delays_ns) or targets_mm[item] <= 10


def test_an_actuator_that_is_stepped_early_still_starts_its_pulse_on_time():
    clock, switched = itertools.count(step=1000), []

    class Recorded(NoOutputs):
        def switch(self, commands):
            switched.append((next(clock), commands.tolist()))

    actuator = TimedActuator([Gate(range(1), 0)], Recorded(), lambda: next(clock), early_ns=700_000)
    actuator.submit(np.array([(0, 10, 4, 0, 0, 1)], ORDER))
    while next(clock) < 20e6:
        actuator.step(Motion(0, 0, 1000), True)
    (on_ns, on), (off_ns, off) = switched
    assert (on, off) == ([ON], [OFF]) and 0 <= on_ns - 8e6 < 5000 and -700_000 <= off_ns - 12e6 <= 0


def test_dense_pulses_all_fire_and_leave_the_core_mostly_free():
    def clock_ns():
        times_ns["now"] += 1000
        times_ns["awake"] += 1000
        return times_ns["now"]

    times_ns, outcomes = {"now": 0, "awake": 0}, []
    actuator = TimedActuator([Gate(range(1), lead_ms=0)], NoOutputs(), clock_ns, early_ns=400_000)
    actuator.submit(orders(*np.arange(50, 1050, 0.3), span_mm=8))
    while times_ns["now"] < 1100 * MS:
        outcomes += actuator.step(BELT, True)["outcome"].tolist()
        times_ns["now"] = max(times_ns["now"], actuator.due_ns)
    assert outcomes == [Outcome.FIRED] * 3334
    assert 0.005 < times_ns["awake"] / times_ns["now"] < 0.05
