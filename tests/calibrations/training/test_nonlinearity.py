import numpy as np
import pytest
from statsmodels.sandbox.stats.runs import runstest_1samp
from statsmodels.stats import stattools

from sortline.calibrations.training.nonlinearity import durbin_watson, is_linear, runs_test


@pytest.mark.parametrize("curve", [0, 2])
def test_both_statistics_agree_with_statsmodels(curve):
    residuals = np.random.default_rng(0).normal(size=70) + curve * np.sin(np.arange(70) / 10)
    assert durbin_watson(residuals) == pytest.approx(stattools.durbin_watson(residuals))
    assert runs_test(residuals) == pytest.approx(runstest_1samp(residuals, cutoff=0, correction=False))


def linear_share(law, noise, scans=1):
    verdicts = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        amounts = random.uniform(size=(40, 3))
        spectra = np.repeat(
            (amounts + noise * random.normal(size=(40, 3))) @ random.normal(size=(3, 25)), scans, axis=0
        )
        spectra += 1e-3 * noise * random.normal(size=spectra.shape)
        verdicts.append(is_linear(spectra, np.repeat(law(amounts[:, 0]), scans)))
    return np.mean(verdicts)


@pytest.mark.parametrize(("noise", "scans"), [(0, 1), (0.02, 1), (0.3, 1), (0.02, 4)])
def test_a_linear_law_is_seldom_called_curved_even_if_noisy_or_scanned_again(noise, scans):
    assert linear_share(lambda amount: 3 * amount, noise, scans) >= 0.9


def test_a_curved_law_is_found():
    assert linear_share(lambda amount: np.exp(3 * amount), 0.02) <= 0.1
