import pytest

from sortline.calibrations.manifest import verdict_in_words, verdict_of
from sortline.calibrations.tables import read_table
from sortline.calibrations.training import calibrate


@pytest.mark.parametrize(
    ("figures", "verdict", "words"),
    [
        ({"rpd": 2.5}, "fit", "fit for sorting: RPD 2.50"),
        ({"rpd": 2.499}, "screening", "RPD 2.49 is under the 2.5"),
        ({"rpd": 1.4}, "screening", "rough screening only"),
        ({"rpd": 1.39}, "unfit", "is under the 1.4"),
        ({"kappa": 0.8}, "fit", "kappa 0.80"),
        ({"kappa": 0.4}, "screening", "is under the 0.8"),
        ({"kappa": -0.1}, "unfit", "is under the 0.4"),
        ({}, "unvalidated", "no lab values"),
    ],
)
def test_the_thresholds(figures, verdict, words):
    assert verdict_of(figures) == verdict
    assert words in verdict_in_words(figures)


@pytest.mark.parametrize(
    ("table", "target", "verdict"),
    [("mango_vitamin_c", "vitc_mg_100g", "unfit"), ("maize_bulk", "moisture_pct", "fit")],
)
def test_the_default_method_tells_a_negative_control_from_a_real_signal(data, table, target, verdict):
    assert calibrate(read_table(data / f"spectra/{table}.csv"), target).traits[0].verdict == verdict
