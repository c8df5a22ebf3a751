from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from sortline.calibrations import archive
from sortline.calibrations.errors import InputError
from sortline.calibrations.evidence import HeldOut
from sortline.calibrations.tables import Table
from sortline.calibrations.training import calibrate
from sortline.calibrations.upkeep import correct, validate
from sortline.calibrations.upkeep.offers import offer_for
from sortline.calibrations.upkeep.significance import alarms, bias_test, sep_test, slope_test


def drifted(table, change):
    return replace(table, columns={"ssc": change(table.numbers("ssc"))})


def test_the_tests_agree_with_scipy_statsmodels_and_printed_tables():
    random = np.random.default_rng(1)
    estimated = random.normal(12, 2, 20)
    measured = 1 + 0.9 * estimated + random.normal(0, 0.5, 20)
    bias, errors = bias_test(estimated - measured), estimated - measured
    assert bias.p == pytest.approx(stats.ttest_rel(estimated, measured).pvalue)
    assert bias.high == pytest.approx(2.093 * errors.std(ddof=1) / np.sqrt(20), rel=1e-3)
    assert slope_test(measured, estimated).p == pytest.approx(
        sm.OLS(measured, sm.add_constant(estimated)).fit().t_test("x1 = 1").pvalue
    )
    assert sep_test(1, 21, 1, 120).high == pytest.approx(np.sqrt(1.66), rel=1e-2)
    assert [sep_test(sep, 21, 1, 120).significant for sep in (1.28, 1.3)] == [False, True]


def test_a_sound_calibration_is_seldom_offered_a_correction():
    random, offers = np.random.default_rng(0), []
    for _ in range(300):
        estimated = random.normal(12, 2, 25)
        measured = estimated + random.normal(0, 0.5, 25)
        findings = {"bias": bias_test(estimated - measured), "slope": slope_test(measured, estimated)}
        offers.append(offer_for(HeldOut(measured, estimated, np.arange(25)), measured, estimated, findings) is not None)
    assert 0.02 < np.mean(offers) < 0.13  # two tests at 5 %


def test_an_offers_error_is_that_of_refitting_without_each_sample():
    random = np.random.default_rng(0)
    x = random.normal(size=15)
    y = 2 * x + random.normal(0, 0.3, 15)
    offer = offer_for(HeldOut(y, x, np.arange(15)), y, x, {"bias": bias_test(x - y), "slope": slope_test(y, x)})
    expected = [np.polyval(np.polyfit(np.delete(x, at), np.delete(y, at), 1), x[at]) for at in range(15)]
    np.testing.assert_allclose(offer.held_out.estimated, expected)


def test_each_rule_of_the_control_chart():
    errors = np.array([0.5, -3.1, 0.2, -0.1, 2.1, -0.3, 2.2, -1, *[0.4] * 9, -0.1])
    assert alarms(errors, 1) == {
        "beyond the action limit": [1],
        "two of three beyond a warning limit": [6],
        "nine in a row on one side": [16],
    }
    assert alarms(errors[:1], 1) == {}


@pytest.mark.parametrize(("change", "kind"), [(lambda ssc: ssc + 0.8, "bias"), (lambda ssc: 1.4 * ssc - 2.8, "slope")])
def test_a_drift_is_corrected_in_a_new_file_for_that_trait_alone(calibration, tomatoes, tmp_path, change, kind):
    validation = validate(calibration, drifted(tomatoes(60, seed=7), change))
    assert validation.traits[0].offer.kind == kind
    archive.save(correct(validation), tmp_path / "new.cal")
    new, test = archive.load(tmp_path / "new.cal"), drifted(tomatoes(400, seed=8), change)
    before, after, truth = calibration.predict(test.spectra), new.predict(test.spectra), test.numbers("ssc")
    assert np.mean((after["ssc"] - truth) ** 2) < 0.7 * np.mean((before["ssc"] - truth) ** 2)
    assert 0.8 < np.mean((after["ssc_low"] <= truth) & (truth <= after["ssc_high"])) < 0.98
    np.testing.assert_array_equal(after["vitc"], before["vitc"])
    twice = correct(validate(new, drifted(test, lambda ssc: ssc + 1)))
    assert np.mean(twice.predict(test.spectra)["ssc"] - truth) == pytest.approx(1, abs=0.02)


def test_nothing_is_offered_without_a_drift_or_for_mere_noise(calibration, tomatoes):
    table = tomatoes(40, seed=7)
    validation = validate(calibration, table)
    assert [(result.outcome, result.offer) for result in validation.traits] == [("holds", None)] * 2
    with pytest.raises(InputError, match="support no correction"):
        correct(validation)
    (noisy,) = validate(calibration, drifted(table, lambda ssc: ssc + np.resize([1, -1], 40))).traits
    assert (noisy.outcome, noisy.findings["sep"].significant) == ("worse", True)


def test_many_outliers_are_not_called_a_larger_error(calibration, tomatoes):
    table = tomatoes(60, seed=7)
    spectra = table.spectra.copy()
    spectra[40:, 50:60] += 0.3
    result = validate(calibration, replace(table, spectra=spectra)).traits[0]
    assert (result.outcome, result.findings["sep"].significant) == ("worse", False)
    assert "too many spectra are outliers" in result.advice[0]


def test_a_significant_trifle_is_left_alone(calibration, tomatoes):
    table = tomatoes(5000, seed=7)
    before = validate(calibration, table).traits[0]
    level = drifted(table, lambda ssc: ssc + before.figures["bias"] + 0.07 * before.figures["sep"])
    (result,) = validate(calibration, level).traits
    assert result.findings["bias"].significant
    assert result.offer is None


def test_repeated_scans_count_once(calibration, tomatoes):
    table = tomatoes(15, seed=7)
    scans = np.repeat(table.spectra, 4, axis=0) + np.random.default_rng(0).normal(0, 1e-6, (60, 128))
    repeated = Table(scans, table.axis, {"Lab": np.repeat(table.numbers("ssc"), 4), "fruit": np.arange(60) // 4})
    (found,) = validate(calibration, repeated, columns={"ssc": "lab"}, group="fruit").traits
    assert found.findings["bias"].p == pytest.approx(
        validate(calibration, table).traits[0].findings["bias"].p, abs=0.01
    )


def test_classes_are_tested_by_their_error_rate(tomatoes):
    calibration, table = calibrate(tomatoes(150), "ripeness", classes=True, preprocess="snv"), tomatoes(60, seed=7)
    assert validate(calibration, table).traits[0].outcome == "holds"
    shuffled = replace(table, columns={"ripeness": np.roll(table.labels("ripeness"), 1)})
    assert validate(calibration, shuffled).traits[0].outcome == "worse"
    with pytest.raises(InputError, match="row 1, column 'ripeness': 'blue' is none of the classes"):
        validate(calibration, replace(table, columns={"ripeness": ["blue"] * 60}))


def test_bad_input_names_its_cause(calibration, tomatoes):
    table = tomatoes(30, seed=7)
    for bad, cause in [
        (tomatoes(150), "learnt from"),
        (table.take(range(6)), "only 6 separate samples"),
        (replace(table, columns={}), "no lab values for 'ssc' or 'vitc'"),
        (replace(table, spectra=table.spectra[:, ::-1]), "30 rows are outliers"),
        (replace(table, spectra=table.spectra * np.nan), "30 rows are outliers or spoiled"),
    ]:
        with pytest.raises(InputError, match=cause):
            validate(calibration, bad)
