from dataclasses import replace

import numpy as np
import pytest

from sortline.calibrations import archive
from sortline.calibrations.axis import Axis
from sortline.calibrations.errors import InputError
from sortline.calibrations.tables import Table, read_table
from sortline.calibrations.training import calibrate
from sortline.calibrations.training.auto.budget import OPERATIONS_PER_US, operations
from sortline.calibrations.training.auto.search import Auto, fit_auto
from sortline.calibrations.training.samples import Pool


def peaks(rows, seed=0, bands=40):
    """Three peaks, and a trait that no linear model of their heights can follow."""
    random, at = np.random.default_rng(seed), np.linspace(0, 1, bands)
    heights = random.uniform(0.2, 1, (rows, 3))
    spectra = (
        1 + heights @ np.exp(-(((at - [[0.2], [0.5], [0.8]]) / 0.08) ** 2)) + random.normal(0, 2e-3, (rows, bands))
    )
    trait = np.sin(6 * heights[:, 0]) + heights[:, 1] + random.normal(0, 0.05, rows)
    ring = np.where(np.hypot(*(heights[:, :2] - 0.6).T) < 0.3, "inner", "outer")
    return Table(spectra, Axis(900 + 800 * at), {"y": trait, "ring": ring})


def rmse(calibration, table):
    return np.sqrt(np.mean((calibration.predict(table.spectra)["y"] - table.numbers("y")) ** 2))


def quoted(calibration):
    return calibration.traits[0].figures["cross_validation"]


@pytest.fixture(scope="module")
def blend():
    return calibrate(peaks(100), "y")


def test_the_default_follows_a_curve_that_pls_cannot(blend, tmp_path):
    archive.save(blend, tmp_path / "y.cal")
    loaded, new = archive.load(tmp_path / "y.cal"), peaks(1000, 1)
    assert (loaded.traits[0].method, loaded.precision) == ("auto", "float32")
    assert rmse(loaded, new) < 0.35 * rmse(calibrate(peaks(100), "y", method="pls"), new)


def test_its_own_figure_and_interval_hold_on_new_samples(blend):
    new = peaks(1000, 1)
    found, measured = blend.predict(new.spectra), new.numbers("y")
    assert 0.7 < rmse(blend, new) / quoted(blend)["rmse"] < 1.2
    assert 0.85 < np.mean((found["y_low"] <= measured) & (measured <= found["y_high"])) < 0.99


def test_a_change_of_level_or_of_noise_is_an_outlier(blend):
    spectra = peaks(200, 1).spectra
    noise = np.random.default_rng(0).normal(0, 0.02, spectra.shape)
    rejected = [
        np.mean(blend.predict(rows)["status"] == "outlier") for rows in (spectra, 1.2 * spectra, spectra + noise)
    ]
    assert rejected[0] < 0.1 and min(rejected[1:]) > 0.95


def test_the_search_finds_no_skill_in_noise():
    table = replace(peaks(40, bands=200), columns={"y": np.random.default_rng(1).normal(size=40)})
    assert quoted(calibrate(table, "y"))["r2"] < 0.05


def test_classes_with_a_curved_border():
    new = peaks(500, 1)
    found = calibrate(peaks(120), "ring", classes=True, effort=1).predict(new.spectra)
    right = found["ring"] == new.labels("ring")
    assert right.mean() > 0.88
    assert found["ring_probability"].mean() == pytest.approx(right.mean(), abs=0.06)


def test_a_seed_repeats_exactly():
    first, again, other = (calibrate(peaks(30), "y", effort=1, seed=seed) for seed in (3, 3, 4))
    assert (first.model, first.traits) == (again.model, again.traits)
    assert first.traits != other.traits


def test_the_blend_is_pruned_to_its_budget():
    samples, new = Pool([peaks(120)], None, "").target("y", False).samples, peaks(300, 1)
    small, large = (fit_auto(Auto(budget_us=budget_us), "none", samples, 0) for budget_us in (1, 50))
    costs = [operations(model.members, model.guarded_chains) for model in (small, large)]
    assert costs[0] <= OPERATIONS_PER_US < costs[1]
    assert np.std(small.outputs(new.spectra)[:, 0] - new.numbers("y")) < 0.15


def test_a_large_table_is_screened_and_all_of_it_is_used():
    table, new = peaks(3000), peaks(500, 1)
    model = fit_auto(Auto(effort=1), "none", Pool([table], None, "").target("y", False).samples, 0)
    assert np.std(model.outputs(new.spectra)[:, 0] - new.numbers("y")) < 0.058  # the lab's own error is 0.05


def test_last_season_helps_this_one_despite_a_drift():
    def drifted(table):
        return replace(table, spectra=1.05 * table.spectra + np.linspace(0, 0.1, table.spectra.shape[1]))

    this, last, new = drifted(peaks(15, 1)), peaks(100, bands=60), drifted(peaks(300, 2))
    alone, both = (rmse(calibrate(tables, "y", effort=1), new) for tables in ([this], [this, last]))
    assert both < 0.75 * alone


@pytest.mark.parametrize("case", ["ten rows", "three bands", "dead bands", "negative", "one odd value", "no noise"])
def test_awkward_tables(case):
    table = peaks(10 if case == "ten rows" else 30, bands=3 if case == "three bands" else 40)
    spectra, values = table.spectra.copy(), table.numbers("y")
    if case == "dead bands":
        spectra[:, :15] = 0
    elif case == "negative":
        spectra = 1e4 * (spectra - 1.3)
    elif case == "one odd value":
        values = np.arange(30) == 0
    elif case == "no noise":
        spectra = 1 + np.outer(values, spectra[0])
    calibration = calibrate(Table(spectra, table.axis, {"y": values.astype(float)}), "y")
    assert np.std(calibration.predict(spectra)["y"] - values) <= (0.01 if case == "no noise" else 1.01) * values.std()


def test_a_crop_and_first_steps_apply_to_every_member():
    table = peaks(30)
    table.spectra[:, -5:] = np.nan
    calibration = calibrate(table, "y", method="auto", preprocess="gaussian:1", crop=(900, 1500), effort=1)
    assert np.isfinite(calibration.predict(table.spectra)["y"]).all()


def test_options_of_pls_mean_pls():
    for options in {"components": 3}, {"preprocess": "snv"}:
        assert calibrate(peaks(20), "y", **options).traits[0].method == "pls"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effort": 4}, "less than or equal to 3"),
        ({"budget_us": float("nan")}, "budget_us"),
        ({"method": "pls", "effort": 1}, "not for pls"),
        ({"method": "auto", "components": 3}, "no setting 'components'"),
        ({"method": "auto", "preprocess": "svn"}, "unknown preprocessing step"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        calibrate(peaks(20), "y", **options)


def test_a_column_of_words_asks_for_classes(tomatoes):
    with pytest.raises(InputError, match=r"'ripeness' holds words such as .*: add --classes"):
        calibrate(tomatoes(20), "ripeness")


def test_it_beats_pls_on_real_maize(data):
    table = read_table(data / "spectra/maize_bulk.csv")
    auto, pls = (quoted(calibrate(table, "moisture_pct", method=method))["rmse"] for method in ("auto", "pls"))
    assert auto < 0.95 * pls
