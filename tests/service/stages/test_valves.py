import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sortline.drivers.actuator import ORDER
from sortline.service.linefile.actuators import NozzleKeys
from sortline.service.stages.valves import ValveLimits


def admitted(pulses, **limits):
    """Pulses are (target in mm, first nozzle, nozzles), each 10 mm long on a belt of 1 m/s."""
    orders = np.array([(0, target_mm, 10, 0, first, count) for target_mm, first, count in pulses], ORDER)
    return ValveLimits(NozzleKeys(count=8, first_mm=0, pitch_mm=5, **limits), 1.0).admit(orders)


def test_no_more_valves_open_at_once_than_allowed():
    pulses = [(100, 0, 2), (101, 4, 2), (102, 1, 2), (120, 4, 2)]
    assert admitted(pulses, max_open=3).tolist() == [True, False, True, True]


def test_a_valve_keeps_to_its_duty():
    assert admitted([(mm, 0, 1) for mm in range(100, 20_100, 20)], max_duty=0.2).sum() == 400


@given(st.lists(st.tuples(st.integers(10, 2500), st.integers(0, 5), st.integers(1, 3)), max_size=200))
def test_what_is_admitted_keeps_both_limits_in_any_order(pulses):
    open_at = np.zeros((8, 2600), int)
    for (mm, first, count), taken in zip(pulses, admitted(pulses, max_open=4, max_duty=0.05), strict=True):
        open_at[first : first + count, mm - 5 : mm + 5] |= taken
    assert open_at.sum(axis=0).max() <= 4
    assert np.lib.stride_tricks.sliding_window_view(open_at, 1000, axis=1).sum(axis=2).max() <= 50
    assert open_at.any() == bool(pulses)
