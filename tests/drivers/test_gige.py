"""The camera driver, against Aravis's fake camera over the real protocol."""

import signal
import time

import numpy as np
import pytest

from sortline.drivers.errors import SetupError
from sortline.drivers.gige import GigeCamera, GigeSettings
from sortline.drivers.references import Referenced, ReferenceSettings
from tests.peers.fake_camera import fake_camera
from tests.peers.namespace import in_namespace
from tests.peers.reading import Reader, write_cube

NM = np.arange(900, 1700, 20)
LINES = np.random.default_rng(1).integers(300, 3000, (97, len(NM), 64), np.uint16)
LINES[:, :, 0] = np.arange(97)[:, None]


@pytest.fixture
def cube(tmp_path):
    write_cube(tmp_path / "DARKREF_belt.hdr", np.full_like(LINES[:1], 200))
    write_cube(tmp_path / "WHITEREF_belt.hdr", np.full_like(LINES[:1], 3500))
    return write_cube(tmp_path / "belt.hdr", LINES, wavelength=NM)


def camera(**settings):
    return GigeCamera(GigeSettings(address="127.0.0.1", **settings))


def assert_numbered_as_served(scans, bands=slice(None)):
    served = scans.values[:, 0, 0]
    assert np.array_equal(scans.values, LINES[served][:, bands])
    assert len(set((scans.rows["item"] - served) % len(LINES))) == 1
    assert (np.diff(scans.rows["item"]) > 0).all()


@in_namespace(conftest=False)
def test_frames_arrive_whole_through_the_id_wrap_and_spoiled_ones_are_gaps(cube):
    with fake_camera(cube, 25, "--lose", 0.02):
        before_ns, regions = time.monotonic_ns(), [(1000, 1100), (1400, 1500)]
        with Reader(camera(exposure_ms=2, lines_per_s=400, wavelengths=cube, bands_nm=regions)) as reader:
            scans = reader.scans(300)  # the fake's ids wrap after 135
            assert reader.descriptors[0].axis == (*range(1000, 1101, 20), *range(1400, 1501, 20))
            assert_numbered_as_served(scans, np.isin(NM, reader.descriptors[0].axis))
            assert (reader.descriptors[0].exposure_ms, reader.descriptors[0].pixels) == (2, 64)
            assert (np.diff(scans.rows["item"]) > 1).any()
            assert np.isnan(scans.rows["position"]).all()
            assert (np.diff([before_ns, *scans.rows["stamp_ns"], time.monotonic_ns()]) > 0).all()
        # The camera was released, and the narrow region that it kept misleads nobody.
        with Reader(camera(wavelengths=cube, features=["Width=32"])) as reader:
            scans = reader.scans(3)
            assert np.array_equal(scans.values, LINES[scans.values[:, 0, 0], :, :32])


@in_namespace(conftest=False)
def test_bad_settings_name_their_cause(cube, tmp_path):
    (tmp_path / "short.wls").write_text("900.0\n950.0\n1000.0\n")
    with fake_camera(cube, 100):
        for settings, cause in [
            ({"features": ["Gian=2"]}, "Gian=2: it has no such feature"),
            ({"features": ["GainRaw=high"]}, "whole number"),
            ({"features": ["TestBoolean=yes"]}, "true or false"),
            ({"features": ["Width=5000"]}, "Width=5000.*maximum"),
            ({"features": ["PixelFormat=Mono99"]}, "Mono99"),
            ({"lines_per_s": 50_000}, "lines_per_s is 50000, and the nearest"),
            ({"wavelengths": tmp_path / "short.wls"}, "lists 3 wavelengths, and a frame has 40 rows"),
            ({"wavelengths": cube, "bands_nm": [(400, 500)]}, "holds no band"),
            ({"features": ["PixelFormat=RGB8"]}, "it sends RGB8"),
        ]:
            with Reader(camera(**settings)) as reader, pytest.raises(SetupError, match=cause):
                reader.scans(1)


@in_namespace(conftest=False)
def test_an_absent_or_dead_camera_is_reported_until_it_is_back(cube):
    with Reader(camera()) as reader:
        reader.until(lambda: reader.error)
        with fake_camera(cube, 200):
            before = reader.scans(20)
        reader.until(lambda: "sends no frames" in reader.error)
        for _ in range(20):
            with pytest.raises(OSError, match=r"camera 127\.0\.0\.1"):
                reader.sensor.read(0.01)
        with fake_camera(cube, 200):
            after = reader.scans(20)
    assert_numbered_as_served(after)
    assert after.rows["item"][0] > before.rows["item"][-1] + 1
    assert len(reader.descriptors) >= 2


@in_namespace(conftest=False)
def test_a_stopped_belt_is_not_silence_and_references_are_taken_on_it(cube, tmp_path):
    shutter = {"features": ["MotorShutter_PulseFwd=200"], "features_after": ["MotorShutter_PulseRev=200"]}
    tile = {"features": ["WhiteTile=1"], "features_after": ["WhiteTile=0"]}
    settings = ReferenceSettings(warm_up_s=0, reference_scans=5, settle_ms=50, dark=shutter, white=tile)
    triggered = camera(encoder_trigger="Line0", saturation=4095, silence_ms=1000)
    with fake_camera(cube, 200) as fake, Reader(Referenced(triggered, settings, tmp_path / "references")) as reader:
        fake.send_signal(signal.SIGUSR1)
        reader.until(lambda: reader.descriptors and not reader.sensor.problem)
        dark, white = reader.descriptors[-1].references
        assert (dark == 200).all() and (white == 3500).all()
        reader.blocks, until_s = [], time.monotonic() + 3.5  # past the point of reconnecting
        described = len(reader.descriptors)
        reader.until(lambda: reader.error or time.monotonic() > until_s)
        assert not reader.error and len(reader.descriptors) == described
        fake.send_signal(signal.SIGUSR1)
        scans = reader.scans(20)
        assert np.array_equal(scans.values, LINES[scans.values[:, 0, 0]])
        assert np.array_equal(scans.rows["position"], scans.rows["item"])
        fake.kill()
        reader.until(lambda: reader.error)
