import numpy as np
import pytest
from chemotools.baseline import PolynomialCorrection
from chemotools.derivative import SavitzkyGolay
from chemotools.feature_selection import RangeCut
from chemotools.physics import IntensityConversion
from chemotools.scatter import MultiplicativeScatterCorrection, StandardNormalVariate
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from scipy.signal import savgol_filter
from sklearn.pipeline import make_pipeline

from sortline.calibrations.axis import Axis
from sortline.calibrations.errors import InputError
from sortline.calibrations.training import Preprocess

PEERS = {
    "snv": StandardNormalVariate,
    "msc": MultiplicativeScatterCorrection,
    "detrend": lambda: PolynomialCorrection(order=2),
    "savgol:7:3:1": lambda: SavitzkyGolay(7, 3, 1, mode="interp"),
    "savgol:9:2:0": lambda: SavitzkyGolay(9, 2, 0, mode="interp"),
}


@given(st.lists(st.sampled_from(sorted(PEERS)), min_size=1, max_size=4))
def test_steps_in_any_order_agree_with_chemotools_on_new_spectra(tomatoes, steps):
    training, new = tomatoes(20).spectra, tomatoes(5, seed=1).spectra
    expected = make_pipeline(*(PEERS[step]() for step in steps)).fit(training).transform(new)
    found = Preprocess(",".join(steps)).fit(training).transform(new)
    np.testing.assert_allclose(found, expected, atol=1e-7 * np.abs(expected).max())


@given(st.integers(1, 20), st.integers(0, 4), st.integers(0, 2), st.integers(0, 70))
def test_savitzky_golay_agrees_with_scipy_to_the_ends(half, order, derivative, spare_bands):
    window = 2 * half + 1
    order = min(order, window - 1)
    derivative = min(derivative, order)
    spectra = np.random.default_rng(0).normal(size=(3, window + spare_bands))
    found = Preprocess(f"savgol:{window}:{order}:{derivative}").fit_transform(spectra)
    np.testing.assert_allclose(found, savgol_filter(spectra, window, order, derivative), atol=1e-8)


@pytest.mark.parametrize("sigma", [0.25, 1, 2.3, 9])
def test_gaussian_agrees_with_scipy(tomatoes, sigma):
    spectra = tomatoes(4).spectra
    found = Preprocess(f"gaussian:{sigma}").fit_transform(spectra)
    np.testing.assert_allclose(found, gaussian_filter1d(spectra, sigma, mode="nearest"), atol=1e-12)


def test_absorbance_and_crop_agree_with_chemotools(tomatoes):
    table = tomatoes(4)
    reflectance = 10**-table.spectra
    peer = make_pipeline(IntensityConversion("reflectance", "pseudoabsorbance"), RangeCut(10, 50))
    low, high = table.axis.values[[10, 49]]
    found = Preprocess(f"absorbance, crop:{low - 1}:{high + 1}", table.axis).fit_transform(reflectance)
    np.testing.assert_allclose(found, peer.fit_transform(reflectance), atol=1e-12)


def test_detrend_removes_a_parabola_in_wavelength_on_an_uneven_axis():
    axis = Axis(np.geomspace(900, 2500, 60))
    parabola = 3 - 0.002 * axis.values + 1e-6 * axis.values**2
    np.testing.assert_allclose(Preprocess("detrend", axis).fit_transform(parabola[None]), 0, atol=1e-12)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("smooth", "unknown preprocessing step 'smooth'"),
        ("savgol:10", "odd number"),
        ("savgol:nan", "odd number"),
        ("savgol:301", "from 3 to 128"),
        ("savgol:5:2:3", "derivative at most the order"),
        ("savgol:five", "savgol:WINDOW:ORDER:DERIVATIVE"),
        ("crop:5", "crop:LOW:HIGH"),
        ("crop:2000:2100", "leaves 0 bands"),
        ("gaussian:0", "sigma"),
    ],
)
def test_a_bad_step_is_named(tomatoes, steps, cause):
    table = tomatoes(4)
    with pytest.raises(InputError, match=cause):
        Preprocess(steps, table.axis).fit(table.spectra)
