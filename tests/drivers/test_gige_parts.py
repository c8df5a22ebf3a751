"""The camera driver's parts that need no camera."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sortline.drivers.errors import SetupError
from sortline.drivers.gige.timeline import DeviceClock, FrameNumbers
from sortline.drivers.gige.wavelengths import read_wavelengths_nm


@given(st.integers(0, 70_000), st.lists(st.integers(1, 60_000), max_size=30), st.booleans())
def test_frame_numbers_follow_the_true_count(first, steps, wide_ids):
    counts, numbers = first + np.cumsum([0, *steps]), FrameNumbers()
    ids = (counts if wide_ids else counts % 65_535) + 1
    assert [numbers.number(int(frame_id)) for frame_id in ids] == list(counts - first)
    assert numbers.number(int(ids[-1])) is None


@pytest.mark.parametrize("drift", [-1e-4, 0, 1e-4])
def test_stamps_follow_the_exposures_not_the_arrivals(drift):
    exposed_ns = 10**12 + np.arange(20_000) * 1_500_000
    delays_ns = np.random.default_rng(0).exponential(2e6, len(exposed_ns)).astype(int)
    delays_ns[5000:5200] += np.arange(200, 0, -1) * 1_500_000  # the host stalls for 300 ms
    device_ns = ((exposed_ns - 10**12) * (1 + drift)).astype(int)
    device_ns[12_000:] -= device_ns[12_000]  # someone resets the camera's clock
    clock = DeviceClock()
    stamps_ns = np.array(list(map(clock.host_ns, device_ns.tolist(), (exposed_ns + delays_ns).tolist())))
    assert np.abs(stamps_ns - exposed_ns)[np.r_[100:12_000, 12_100:20_000]].max() < 300_000
    assert (np.diff(stamps_ns) > 0).all()


def test_a_camera_without_a_clock_is_stamped_on_arrival():
    assert list(map(DeviceClock().host_ns, [0, 0, 0], [50, 70, 200])) == [50, 70, 200]


@pytest.mark.parametrize(
    "text",
    [
        "900.5\n904\n907.25\n",
        "\ufeffwavelength\tfwhm\r\n900.5\t3.1\r\n\r\n904.0\t3.1\r\n907.25\t3.1\r\n",
        "# from the maker\nband;nm\n1;900.5\n2;904.0\n3;907.25",
        "3.1 900.5\n3.2 904\n3.3 907.25",
        "900.5, 904, 907.25",
    ],
)
def test_wavelength_files(tmp_path, text):
    (tmp_path / "a.wls").write_text(text)
    assert read_wavelengths_nm(tmp_path / "a.wls").tolist() == [900.5, 904, 907.25]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("900,5\n904,0\n907,25", "decimal comma"),
        ("0.9\n1.0\n1.1", "in nm"),
        ("900\n950\n920", "rise or fall"),
        ("900\noops\n920", "line 2"),
        ("1,n/a\n2,904.5\n3,907.5\n4,910.5", "line 1"),
        ("", "lists no wavelengths"),
    ],
)
def test_bad_wavelength_files(tmp_path, text, cause):
    (tmp_path / "a.wls").write_text(text)
    with pytest.raises(SetupError, match=cause):
        read_wavelengths_nm(tmp_path / "a.wls")
