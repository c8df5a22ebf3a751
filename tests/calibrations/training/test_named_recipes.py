import numpy as np
import pytest

from sortline.calibrations.archive import load, save
from tests.named_recipes import CASES, tables, trained


def skill(calibration):
    (trait,) = calibration.traits
    return trait.figures["cross_validation"]["kappa" if trait.classes else "r2"]


@pytest.mark.parametrize("recipe", CASES)
def test_it_trains_saves_loads_and_predicts_new_samples(data, tmp_path, recipe):
    case, calibration, (training, new, _) = CASES[recipe], trained(data, recipe), tables(data, recipe)
    save(calibration, tmp_path / "trait.cal")
    loaded = load(tmp_path / "trait.cal")
    estimates = loaded.predict(new.spectra)[case.target]
    assert loaded.traits[0].method == recipe
    np.testing.assert_array_equal(estimates, calibration.predict(new.spectra)[case.target])
    if case.options.get("classes"):
        assert np.mean(estimates == new.labels(case.target)) > 0.7
    else:
        measured, guess = new.numbers(case.target), training.numbers(case.target).mean()
        assert np.mean((estimates - measured) ** 2) < 0.8 * np.mean((guess - measured) ** 2)
    assert skill(loaded) > 0.3


@pytest.mark.parametrize("recipe", CASES)
def test_shuffled_lab_values_show_no_skill(data, recipe):
    assert skill(trained(data, recipe, shuffled=True)) < 0.1
