"""The spectrometer driver, through seabreeze's real code on fake transports."""

import time

import numpy as np
import pytest
import usb.backend.libusb1
from hypothesis import given
from hypothesis import strategies as st

from sortline.drivers.errors import SetupError
from sortline.drivers.ocean import OceanSettings, OceanSpectrometer
from sortline.drivers.ocean.sequences import Sequences
from sortline.drivers.references import Referenced, ReferenceSettings
from tests.peers.fake_spectrometer import FakeHdx, FakeNirquest, UsbBus
from tests.peers.namespace import in_namespace
from tests.peers.reading import Reader


def spectrometer(hdx=None, **settings):
    place = {"address": "127.0.0.1", "port": hdx.port} if hdx else {}
    return OceanSpectrometer(OceanSettings(**{"exposure_ms": 6} | place | settings))


def assert_refused(sensor, cause):
    with Reader(sensor) as reader, pytest.raises(SetupError, match=cause):
        reader.scans(1)


@in_namespace(conftest=False)
def test_over_tcp_through_silence_and_a_closed_connection():
    hdx = FakeHdx(view=np.arange(2068) + 100)
    with hdx:
        assert_refused(spectrometer(hdx, exposure_ms=2), "HDX takes 6 to")
        assert_refused(spectrometer(hdx, trigger_mode=9), "takes one of")
        assert_refused(spectrometer(hdx, trigger_mode=3), "it refused")
    with Reader(spectrometer(hdx, exposure_ms=6.5, scans_per_item=2)) as reader:
        with hdx:
            scans = reader.scans(4)
            assert (scans.values == hdx.view).all() and hdx.exposure_us == 6500  # and so none is stale
            assert scans.rows[["item", "scan"]].tolist() == [(0, 0), (0, 1), (1, 0), (1, 1)]
            assert np.allclose(reader.descriptors[0].axis, hdx.wavelengths_nm)
            hdx.silent = True
            reader.until(lambda: "silent" in reader.error)
            hdx.silent = False
            reader.scans(2)
        reader.until(lambda: "refused" in reader.error)
        with hdx:
            again = reader.scans(2)
    assert (again.values == hdx.view).all() and again.rows["item"][0] > 1


@in_namespace(conftest=False)
def test_over_usb_with_a_trigger_beside_other_lanes_spectrometers(monkeypatch, tmp_path):
    busy, other, own = FakeNirquest(serial="A"), FakeNirquest(serial="B"), FakeNirquest(serial="C")
    busy.held_by_another, bus = True, UsbBus(busy, other, own)
    monkeypatch.setattr(usb.backend.libusb1, "get_backend", lambda: bus)
    assert_refused(spectrometer(), "3 spectrometers are plugged in")
    assert_refused(spectrometer(serial="C", exposure_ms=2.999), "in steps of 1")
    settings = ReferenceSettings(warm_up_s=0, reference_scans=3, settle_ms=50)
    sensor = Referenced(spectrometer(serial="C", trigger_mode=3, silence_ms=1000), settings, tmp_path / "references")
    with Reader(sensor) as reader:
        reader.until(lambda: reader.descriptors)
        for kind, counts in (("dark", 1000), ("white", 50_000)):
            own.view = counts
            sensor.take(kind)
            reader.until(lambda: sensor.state.phase != "taking")
            assert sensor.state.phase == "accepted"
        assert reader.descriptors[-1].references[:, 0, 0].tolist() == [1000, 50_000]
        until_s = time.monotonic() + 1.5
        reader.until(lambda: reader.error or time.monotonic() > until_s)
        assert not reader.error and not reader.blocks  # a stopped belt
        own.trigger(np.arange(512) * 100, 2000)
        scans = reader.scans(2)
        assert np.array_equal(scans.values, [np.arange(512) * 100, [2000] * 512])
        own.plugged_in = False
        reader.until(lambda: "not plugged in" in reader.error)
        own.plugged_in = True
        reader.until(lambda: not reader.error)
        own.trigger(3000)
        assert reader.scans(1).rows["item"] == scans.rows["item"][-1] + 1
        assert reader.descriptors[-1].references is not None
    assert (busy.resets, other.resets) == (0, 0)


@given(st.integers(1, 5), st.lists(st.sampled_from([0, 0, -1, 1]), min_size=1, max_size=30))
def test_a_missed_or_doubled_trigger_harms_no_other_fruit(scans, slips):
    sequences = Sequences(scans)
    sequences.restart(gap_ns=30)
    pulses = [count for slip in slips if (count := scans + slip)]
    for fruit, count in enumerate(pulses):
        places = [sequences.place(1000 * fruit + 10 * pulse) for pulse in range(count)]
        assert [place for place in places if place] == [(fruit, scan, False) for scan in range(min(count, scans))]


def test_fruit_that_follow_without_a_pause_are_spoiled_not_dropped():
    sequences = Sequences(2)
    sequences.restart(gap_ns=30)
    places = [sequences.place(stamp) for stamp in (0, 10, 20, 30, 40, 50, 500)]
    assert places == [(0, 0, False), (0, 1, False), None, (1, 0, True), (1, 1, True), (2, 0, True), (3, 0, False)]
