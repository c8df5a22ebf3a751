import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sortline.calibrations.axis import Axis
from sortline.calibrations.errors import InputError
from sortline.calibrations.training import calibrate


@pytest.fixture(scope="module")
def new(tomatoes):
    return tomatoes(60, seed=9).spectra


def test_spoiled_spectra_get_their_reason_and_an_outlier_keeps_its_estimate(calibration, new):
    spectra = np.tile(new.mean(axis=0), (6, 1))
    spectra[1, 7], spectra[2, 0], spectra[3], spectra[4] = np.nan, np.inf, 0.4, 0
    spectra[5, 60] += 0.05
    found = calibration.predict(spectra)
    assert list(found["status"]) == ["ok", "not_finite", "not_finite", "flat", "flat", "outlier"]
    assert list(np.isfinite(found["ssc"])) == [True, False, False, False, False, True]


@given(st.lists(st.integers(0, 60), max_size=8))
def test_results_are_bit_for_bit_the_same_however_rows_are_cut_into_blocks(calibration, new, cuts):
    whole = calibration.predict(new)
    parts = [calibration.predict(block) for block in np.split(new, sorted(cuts))]
    np.testing.assert_array_equal(np.concatenate([part.results for part in parts]), whole.results)
    np.testing.assert_array_equal(np.concatenate([part.distances[0] for part in parts]), whole.distances[0])


def test_a_block_of_many_chunks_gives_each_row_its_own_result(calibration, new):
    many = calibration.predict(np.tile(new, (100, 1)))
    np.testing.assert_array_equal(many.results, np.tile(calibration.predict(new).results, (100, 1, 1)))


def test_reversed_and_wavenumber_axes_give_the_same_estimates(calibration, new):
    expected, nm = calibration.predict(new)["ssc"], calibration.axis.values
    np.testing.assert_array_equal(calibration.predict(new[:, ::-1], Axis(nm[::-1]))["ssc"], expected)
    np.testing.assert_array_equal(calibration.predict(new, Axis(1e7 / nm, "cm-1"))["ssc"], expected)


def test_another_axis_is_resampled_as_numpy_would(calibration, tomatoes):
    fine = tomatoes(10, seed=2, bands=333)
    resampled = [np.interp(calibration.axis.values, fine.axis.values, row) for row in fine.spectra]
    found = calibration.predict(fine.spectra, fine.axis)["ssc"]
    np.testing.assert_allclose(found, calibration.predict(resampled)["ssc"], atol=1e-3)


@pytest.mark.parametrize(
    ("axis", "cause"),
    [
        (Axis(np.linspace(950, 1700, 128)), "reads 900 to 1700 nm"),
        (Axis(np.arange(128), "index"), "numbered bands"),
        (Axis(np.r_[900:1200:5, 1400:1705:5]), "no band for 205 nm"),
    ],
)
def test_an_axis_that_does_not_cover_it_is_refused(calibration, axis, cause):
    with pytest.raises(InputError, match=cause):
        calibration.predictor(axis)


def test_bands_outside_a_crop_may_be_missing_or_spoiled(tomatoes, new):
    cropped = calibrate(tomatoes(60), "ssc", crop=(1000, 1600), preprocess="snv")
    expected, spoiled = cropped.predict(new), new.copy()
    spoiled[:, :10] = np.nan
    np.testing.assert_array_equal(cropped.predict(spoiled).results, expected.results)
    shorter = cropped.predict(new[:, 10:], Axis(cropped.axis.values[10:]))
    np.testing.assert_array_equal(shorter.results, expected.results)


def test_reflectance_is_converted_and_counts_are_refused(calibration, new):
    found = calibration.predict(10**-new, signal="reflectance")["ssc"]
    np.testing.assert_allclose(found, calibration.predict(new)["ssc"], atol=1e-3)
    with pytest.raises(InputError, match="takes absorbance, and counts cannot be converted"):
        calibration.predictor(signal="counts")


def test_an_array_of_the_wrong_width_is_refused(calibration, new):
    with pytest.raises(InputError, match="expected spectra of 128 bands"):
        calibration.predict(new.T)
