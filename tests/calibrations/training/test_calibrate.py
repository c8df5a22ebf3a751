from dataclasses import replace

import numpy as np
import pytest
from chemotools.derivative import SavitzkyGolay
from chemotools.outliers import HotellingT2, QResiduals
from chemotools.scatter import StandardNormalVariate
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from sortline.calibrations.axis import Axis
from sortline.calibrations.errors import InputError
from sortline.calibrations.status import Status
from sortline.calibrations.tables import Table, read_table
from sortline.calibrations.training import calibrate


def error_of(calibration):
    return calibration.traits[0].figures["cross_validation"]


def test_estimates_and_distances_agree_with_scikit_learn_and_chemotools(data):
    table = read_table(data / "spectra/grape_sugar.csv")
    training, new = table.take(table.numbers("fold") != 0), table.take(table.numbers("fold") == 0)
    calibration = calibrate(training, "sugar_g_l", preprocess="snv,savgol:11:2:1", components=9)
    found = calibration.predict(new.spectra)

    steps = make_pipeline(StandardNormalVariate(), SavitzkyGolay(11, 2, 1, mode="interp")).fit(training.spectra)
    features, new_features = steps.transform(training.spectra), steps.transform(new.spectra)
    pls = PLSRegression(9, scale=False).fit(features, training.numbers("sugar_g_l"))
    np.testing.assert_allclose(found["sugar_g_l"], pls.predict(new_features), atol=0.005)
    pca = PCA(len(calibration.views[0].guard.basis), svd_solver="full").fit(features)
    for column, peer in enumerate([HotellingT2(pca), QResiduals(pca)]):
        expected = peer.fit(features).predict_residuals(new_features)
        np.testing.assert_allclose(found.distances[0, :, column], expected, rtol=0.01)


@pytest.mark.parametrize("rows", [30, 200])
def test_about_3_percent_of_good_samples_are_rejected_and_intervals_cover_90(tomatoes, rows):
    rejected, covered = [], []
    for seed in range(10):
        table = tomatoes(rows + 500, seed)
        calibration = calibrate(table.take(np.arange(rows)), "ssc", preprocess="snv", seed=seed)
        new = table.take(np.arange(rows, len(table)))
        found, measured = calibration.predict(new.spectra), new.numbers("ssc")
        rejected.append(np.mean(found.status != Status.OK))
        covered.append(np.mean((found["ssc_low"] <= measured) & (measured <= found["ssc_high"])))
    assert 0.01 < np.mean(rejected) < 0.055
    assert 0.86 < np.mean(covered) < 0.96


def test_real_tables_keep_their_good_new_samples(data):
    rejected = []
    for name, target in ("grape_sugar", "sugar_g_l"), ("peach_brix", "ssc_brix"), ("wheat_bulk", "moisture_pct"):
        table = read_table(data / f"spectra/{name}.csv")
        for fold in range(5):
            held = table.numbers("fold") == fold
            calibration = calibrate(table.take(~held), target, preprocess="snv", components=6)
            rejected += list(calibration.predict(table.spectra[held]).status != Status.OK)
    assert 0.005 < np.mean(rejected) < 0.06


def test_repeat_scans_would_flatter_the_error_if_they_were_not_recognised(data):
    table = read_table(data / "spectra/tomato_pulp_brix.csv")
    grouped, recognised, apart = (
        np.mean(
            [error_of(calibrate(table, "ssc_brix", group=group, method="pls", seed=seed))["rmse"] for seed in range(3)]
        )
        for group in ("sample_id", None, "scan")
    )
    assert 0.3 < grouped < 0.42
    assert recognised == grouped
    assert apart < 0.9 * grouped


def test_shuffled_values_show_no_skill_even_with_every_row_repeated(tomatoes):
    table = tomatoes(40)
    shuffled = replace(table, columns={"ssc": np.random.default_rng(0).permutation(table.numbers("ssc"))})
    assert error_of(calibrate(shuffled.take(np.repeat(np.arange(40), 3)), "ssc"))["r2"] < 0.1


def test_each_trait_uses_the_rows_that_have_its_value(tomatoes):
    table = tomatoes(80)
    vitc, spectra = table.numbers("vitc").copy(), table.spectra.copy()
    vitc[::2], spectra[1, 5], spectra[2] = np.nan, np.nan, 0.5
    both = calibrate(Table(spectra, table.axis, {"ssc": table.numbers("ssc"), "vitc": vitc}), ["SSC", "vitc"])
    assert [(trait.name, trait.samples) for trait in both.traits] == [("ssc", 78), ("vitc", 39)]
    assert both.provenance["unusable_rows"] == 2
    alone = calibrate(table.take(np.arange(3, 80, 2)), "vitc")
    np.testing.assert_allclose(both.predict(table.spectra)["vitc"], alone.predict(table.spectra)["vitc"], atol=1e-3)


def test_a_second_table_on_another_axis_is_resampled_and_used(tomatoes):
    calibration = calibrate([tomatoes(30), tomatoes(40, seed=1, bands=200)], "ssc", preprocess="snv")
    assert (len(calibration.axis), calibration.traits[0].samples) == (128, 70)
    assert error_of(calibration)["r2"] > 0.9


@pytest.mark.parametrize("cuts", [[7], [6.3, 7.7]])
def test_classes_get_probabilities_that_match_their_accuracy(tomatoes, cuts):
    table = tomatoes(800)
    labels = np.array(["a", "b", "c"])[np.digitize(table.numbers("ssc"), cuts)]
    training = replace(table, columns={"kind": labels}).take(np.arange(300))
    found = calibrate(training, "kind", classes=True, preprocess="snv").predict(table.spectra[300:])
    accuracy = np.mean(found["kind"] == labels[300:])
    assert accuracy > 0.85
    assert abs(found["kind_probability"].mean() - accuracy) < 0.05


def test_a_small_signal_on_a_large_baseline_is_exported_in_float64():
    random = np.random.default_rng(0)
    values = random.normal(size=60)
    baseline = 3000 * random.normal(size=(60, 1)) * np.linspace(1, 2, 50)
    spectra = (baseline + 0.02 * values[:, None] * np.sin(np.arange(50))).astype(np.float32)
    calibration = calibrate(
        Table(spectra, Axis(np.arange(900, 950)), {"y": values}), "y", preprocess="none", components=2
    )
    assert calibration.precision == "float64"
    expected = PLSRegression(2, scale=False).fit(spectra.astype(float), values).predict(spectra.astype(float))
    np.testing.assert_allclose(calibration.predict(spectra)["y"], expected, atol=1e-4)


def test_a_seed_repeats_exactly(tomatoes):
    first, again = (calibrate(tomatoes(40), "ssc", seed=3) for _ in range(2))
    assert (first.model, first.traits) == (again.model, again.traits)


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        ([1.0] * 20, {}, "every lab value is the same"),
        ([1.0, 2.0] + [np.nan] * 18, {}, "only 2 separate samples"),
        (["a"] * 19 + ["b"], {"classes": True}, "the class 'b' has 1"),
        (range(20), {"signal": "transmission"}, "unknown signal kind"),
        (range(20), {"method": "magic"}, "unknown method"),
        (range(20), {"group": "lot"}, "lot"),
    ],
)
def test_what_cannot_be_calibrated_is_refused_with_its_cause(tomatoes, values, options, cause):
    with pytest.raises(InputError, match=cause):
        calibrate(replace(tomatoes(20), columns={"y": list(values)}), "y", **options)
