"""References while running, on simulated time."""

import time

import numpy as np
import pytest

from sortline.drivers.errors import SetupError
from sortline.drivers.references import Referenced, ReferenceSettings
from sortline.drivers.sensor import SCAN, Descriptor, Scans
from tests.peers.reading import Reader

S = 10**9
DARK, WHITE, FRUIT = 100, 3100, 1500


class Bench:
    """A camera of 8 bands and 6 pixels, or a sensor of 6 lanes. Each read takes 1 ms."""

    def __init__(self, folder, camera=True):
        self.now_ns, self.boot_wall_ns, self.item, self.view = 1000 * S, 1_700_000_000 * S, 0, FRUIT
        self.store, self.features, self.camera, self.shown = folder / "references", [], camera, None
        self.expose(2)

    def expose(self, exposure_ms):
        self.exposure_ms, self.described = exposure_ms, False

    def start(self, **settings):
        self.described = False
        settings = ReferenceSettings(**{"warm_up_s": 0, "reference_scans": 4, "settle_ms": 5} | settings)
        clocks = (lambda: self.now_ns), (lambda: self.boot_wall_ns + self.now_ns)
        self.reader = Reader(Referenced(self, settings, self.store, *clocks))
        self.reader.step()
        return self.reader.sensor

    def take(self, kind, view, **options):
        self.view, sensor = view, self.reader.sensor
        sensor.take(kind, **options)
        self.reader.until(lambda: sensor.state.phase != "taking")
        self.view = FRUIT
        return sensor.state.reason

    def take_both(self):
        assert not self.take("dark", DARK) and not self.take("white", WHITE)
        return self.reader.descriptors[-1]

    def set_features(self, features):
        self.features += features
        self.shown = {"Close": DARK, "Open": None}[features[-1]]

    def read(self, timeout_s):
        if not self.described:
            self.described, shape = True, {"pixels" if self.camera else "lanes": 6}
            facts = {"axis": tuple(range(8)), "axis_unit": "index", "signal": "counts", "live": True}
            return Descriptor(**facts, **shape, exposure_ms=self.exposure_ms, saturation=4095)
        time.sleep(0.001)  # so that simulated time cannot run away from the helper thread
        self.now_ns, self.item = self.now_ns + S // 1000, self.item + 1
        view = self.shown or (self.view() if callable(self.view) else self.view)
        values = np.broadcast_to(np.float32(view), (8, 6))
        rows = np.array([(self.item, self.now_ns, np.nan, lane, 0, 0) for lane in range(1 if self.camera else 6)], SCAN)
        return Scans(rows, values[None] if self.camera else values.T)

    def close(self):
        pass


@pytest.fixture(params=[True, False], ids=["camera", "lanes"])
def bench(request, tmp_path):
    made = Bench(tmp_path, request.param)
    yield made
    made.reader.sensor.close()


def test_references_are_taken_on_command_and_their_scans_withheld(bench):
    sensor = bench.start()
    assert "no valid dark or white" in sensor.problem and "dark reference first" in bench.take("white", WHITE)
    white = WHITE + np.arange(48).reshape(8, 6)
    assert not bench.take("dark", DARK) and not bench.take("white", white)
    assert not bench.reader.blocks
    descriptor = Descriptor.from_parts(*bench.reader.descriptors[-1].parts())
    assert np.array_equal(descriptor.references[1], white if bench.camera else white.T)
    assert bench.reader.scans(1).rows["item"][0] == bench.item > 8
    assert (sensor.problem, sensor.lamp_level) == ("", 1)
    assert not bench.take("white", DARK + 0.95 * (white - DARK)) and sensor.lamp_level == pytest.approx(0.95)


STAINED = np.where(np.arange(8) < 3, 2500, WHITE)[:, None]
SPECK = np.where(np.arange(6) == 4, 2000, WHITE)


@pytest.mark.parametrize(
    ("kind", "view", "cause"),
    [
        ("dark", FRUIT, "not dark"),
        ("dark", 400, "has risen by 10%"),
        ("white", 4095, "saturated"),
        ("white", 130, "hardly brighter"),
        ("white", 2200, "dirty"),
        ("white", STAINED, "stained"),
        ("white", SPECK, "dirty"),
        ("white", np.nan, "not numbers"),
    ],
)
def test_a_bad_reference_is_refused_and_the_old_one_kept(bench, kind, view, cause):
    sensor, good = bench.start(), bench.take_both()
    assert cause in bench.take(kind, view)
    assert bench.reader.descriptors[-1] is good and not sensor.problem and sensor.lamp_level == 1


def test_fruit_passing_over_the_first_tile_is_refused(bench):
    bench.start()
    bench.take("dark", DARK)
    assert "something moved" in bench.take("white", lambda: (WHITE, FRUIT)[bench.item % 2])


def test_a_new_lamp_is_accepted_with_reset(bench):
    sensor, _ = bench.start(), bench.take_both()
    assert not bench.take("white", 2200, reset=True) and sensor.lamp_level == 1


def test_a_restart_keeps_them_with_their_age_and_a_new_exposure_does_not(bench):
    bench.start()
    taken = bench.take_both()
    bench.now_ns += 500 * S
    assert not bench.start().problem
    assert abs(bench.reader.descriptors[-1].references_ns - taken.references_ns) < S  # simulated time ran on
    assert np.array_equal(bench.reader.descriptors[-1].references, taken.references)
    bench.expose(3)
    bench.reader.step()
    assert bench.reader.descriptors[-1].references is None and "no valid" in bench.reader.sensor.problem


@pytest.mark.parametrize("wall_step_s", [2000, -5000], ids=["reboot", "clock set back"])
def test_references_of_unknown_age_are_absent_but_still_show_a_dirty_tile(bench, wall_step_s):
    bench.start()
    bench.take_both()
    bench.boot_wall_ns += wall_step_s * S
    assert "no valid dark or white" in bench.start().problem
    assert not bench.take("dark", DARK) and "dirty" in bench.take("white", 2200)
    assert "no valid white" in bench.start().problem


def test_a_damaged_store_names_itself(bench):
    bench.store.write_bytes(b"PK\3\4 and no more")
    with pytest.raises(SetupError, match="delete it"):
        bench.start()


def test_warm_up_gates_a_cold_start_but_not_a_restart(bench):
    sensor = bench.start(warm_up_s=30)
    bench.reader.step()
    assert sensor.problem == "warming up" and "another 30 s" in bench.take("dark", DARK) and not bench.reader.blocks
    bench.now_ns += 30 * S
    bench.take_both()
    assert not bench.start(warm_up_s=30).problem
    bench.now_ns += 3600 * S
    assert bench.start(warm_up_s=30).problem == "warming up"


def test_the_shutter_works_on_schedule(bench):
    dark = {"features": ["Close"], "features_after": ["Open"], "every_s": 5000}
    sensor = bench.start(dark=dark)
    bench.reader.until(lambda: "no valid white" in sensor.problem)
    assert bench.features == ["Open", "Close", "Open"]
    bench.take("white", WHITE)
    first, bench.reader.blocks = bench.reader.descriptors[-1], []
    bench.now_ns += 5000 * S
    bench.reader.until(lambda: bench.reader.descriptors[-1] is not first and not sensor.problem)
    assert bench.features[3:] == ["Close", "Open"] and bench.reader.descriptors[-1].references_ns > first.references_ns
    assert all((block.values == FRUIT).all() for block in bench.reader.blocks)


def test_a_tile_that_does_not_go_back_holds_the_line_until_it_does(bench, tmp_path):
    arm = tmp_path / "arm; $HOME"
    sensor = bench.start(white={"command": ["true"], "command_after": ["ls", str(arm)]})
    bench.reader.until(lambda: "in the way: ls failed" in sensor.problem)
    bench.reader.step()
    assert not bench.reader.blocks
    arm.touch()
    bench.now_ns += 60 * S
    bench.reader.until(lambda: "no valid" in sensor.problem and bench.reader.blocks)
