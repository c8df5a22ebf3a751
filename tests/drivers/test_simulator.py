import numpy as np
import pytest

from sortline.drivers.actuator import OFF, ON
from sortline.drivers.simulator.module import OutputModule
from sortline.drivers.simulator.score import Promises, Word, verdict
from sortline.drivers.simulator.tomato import Tomatoes


def test_an_output_latches_until_the_watchdog_or_the_pulse_timer_ends_it():
    for timer, watchdog, last_on in (None, 100, 159), (30, None, 39):
        module = OutputModule(1, timer, watchdog, heartbeat_timeout_ns=150)
        module.switch(10, np.array([ON]))
        module.beat(60, True)
        for _ in range(2):  # the same before and after the sink comes back
            assert [module.was_on(0, stamp) for stamp in (9, 10, last_on, last_on + 1)] == [False, True, True, False]
            module.switch(1000, np.array([OFF]))
        assert module.health.on_throughout(60, 159)
        assert not module.health.on_throughout(60, 211)


@pytest.mark.parametrize(
    ("landed", "said", "healthy", "expected"),
    [
        ("A", ("A", None, "fired"), True, ("as_graded", "")),
        ("eject", ("eject", "outlier", "fired"), True, ("defaulted", "outlier")),
        ("eject", ("keep", None, "passed"), True, ("defaulted", "neighbour")),
        ("keep", ("eject", None, "late"), True, ("escaped", "late")),
        ("keep", None, False, ("escaped", "line_down")),
        ("keep", None, True, ("unaccounted", "")),
        ("keep", ("eject", None, "fired"), True, ("unaccounted", "")),
        ("A", ("keep", None, "passed"), False, ("wrong_outlet", "")),
        ("A", None, False, ("wrong_outlet", "")),
    ],
)
def test_each_landing_has_its_count(landed, said, healthy, expected):
    assert verdict(Promises("eject", "keep", 0), landed, said and Word(0, 1, *said), healthy) == expected


def test_the_lamp_drifts_and_references_follow_it():
    tomatoes = Tomatoes()
    first, later = tomatoes.descriptor(0), tomatoes.descriptor(150 * 10**9)
    assert tomatoes.descriptor(151 * 10**9) is later
    (dark, white), (_, later_white) = first.references[:, 0], later.references[:, 0]
    assert np.mean((later_white - dark) / (white - dark)) == pytest.approx(1.005, abs=0.001)


def test_water_absorbs_most_at_1450_nm_and_sugar_shows_near_1585():
    tomatoes = Tomatoes()
    absorbance, values = tomatoes.lab_samples(3000)
    assert tomatoes.axis_nm[absorbance.mean(axis=0).argmax()] == pytest.approx(1450, abs=10)
    at = {nm: absorbance[:, np.searchsorted(tomatoes.axis_nm, nm)] for nm in (1600, 1650)}
    assert np.corrcoef(at[1600] - at[1650], values[:, 0])[0, 1] > 0.2
