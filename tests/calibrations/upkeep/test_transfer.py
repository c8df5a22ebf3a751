from dataclasses import replace

import numpy as np
import pytest

from sortline.calibrations import archive
from sortline.calibrations.chain import Chain, Step
from sortline.calibrations.errors import InputError
from sortline.calibrations.kernels import Op
from sortline.calibrations.report import calibration_report
from sortline.calibrations.tables import Table, read_table
from sortline.calibrations.training import calibrate
from sortline.calibrations.upkeep import cutoff, select, transfer


@pytest.fixture(scope="module")
def maize(data):
    table = read_table(data / "spectra/maize_three_instruments.csv")
    return {name: table.take(table.labels("instrument") == name) for name in ("m5", "mp5", "mp6")}


def named(table, spectra=None):
    return Table(table.spectra if spectra is None else spectra, table.axis, {"fruit": np.arange(len(table))})


def rmse(calibration, spectra, table, name="ssc"):
    return np.sqrt(np.mean((calibration.predict(spectra)[name] - table.numbers(name)) ** 2))


def test_the_new_steps_are_the_matrices_they_stand_for():
    random = np.random.default_rng(0)
    x, weights, terms = random.normal(size=(3, 9)), random.normal(size=(5, 9)), random.normal(size=(4, 2, 9))
    banded = sum(np.eye(9, k=2 - row) * weights[row] for row in range(5))
    np.testing.assert_allclose(Chain(9, [Step(Op.BANDED, weights)]).apply(x), x @ banded)
    np.testing.assert_allclose(Chain(9, [Step(Op.LOW_RANK, terms)]).apply(x), x @ terms[:, 0].T @ terms[:, 1])
    for step in Step(Op.BANDED, np.ones((11, 9))), Step(Op.BANDED, weights[:4]), Step(Op.LOW_RANK, terms[..., 1:]):
        with pytest.raises(InputError, match="does not fit"):
            Chain(9, [step])


def test_a_real_instrument_is_accepted_and_its_error_is_stated_honestly(maize):
    folds, errors, claims, covered, accepted = maize["m5"].numbers("fold"), [], [], [], []
    for fold in range(5):
        old, new, test = (
            maize["m5"].take(folds != fold),
            maize["mp6"].take(folds != fold),
            maize["mp6"].take(folds == fold),
        )
        calibration, rows = calibrate(old, "moisture_pct", preprocess="none"), select(old, 10).rows
        moved = transfer(calibration, old, new.take(rows), pair="sample_id")
        assert (calibration.predict(test.spectra)["status"] == "outlier").all()
        found, (trait,) = moved.predict(test.spectra), moved.traits
        errors += list(own := found["moisture_pct"] - test.numbers("moisture_pct"))
        covered += list(np.abs(own) <= trait.half_interval)
        accepted += list(found["status"] == "ok")
        claims.append(trait.quoted_figures["rmse"])
        assert calibration.traits[0].verdict == "fit"
        assert trait.quoted_figures["rpd"] < 4
    assert (error := np.sqrt(np.mean(np.square(errors)))) < 0.2  # a calibration of its own gives 0.145
    assert 0.8 < np.mean(claims) / error < 1.4
    assert np.mean(covered) > 0.85
    assert np.mean(accepted) > 0.9
    bump = 0.02 * np.exp(-(((np.arange(700) - 300) / 10) ** 2))  # which the filter would smooth away
    assert (moved.predict(test.spectra + bump)["status"] == "outlier").all()


def test_a_transfer_can_be_saved_reported_cut_and_transferred_again(maize, tmp_path):
    calibration = calibrate(maize["m5"], "protein_pct", preprocess="snv", crop=(1200, 2400))
    before, pairs = archive.fingerprint(calibration), np.arange(0, 80, 8)
    first = transfer(calibration, maize["m5"], maize["mp5"].take(pairs), pair="sample_id")
    archive.save(transfer(first, maize["mp5"], maize["mp6"].take(pairs), pair="sample_id"), tmp_path / "b.cal")
    second = archive.load(tmp_path / "b.cal")
    assert archive.fingerprint(calibration) == before == second.provenance["changes"][0]["from"]
    assert len(second.views) == len(first.views)
    assert rmse(second, maize["mp6"].spectra, maize["mp6"], "protein_pct") < 0.22
    assert second.traits[0].half_interval > first.traits[0].half_interval > calibration.traits[0].half_interval
    assert "Expected after the transfer".lower() in calibration_report(second)
    cuts = [cutoff(own, maize[name], at_least=8.7).cut for own, name in ((calibration, "m5"), (second, "mp6"))]
    assert cuts[1] > cuts[0]


def test_one_calibration_serves_several_temperatures(calibration, tomatoes):
    def at(table, warming):  # the water band moves and grows
        shifted = np.array([np.interp(np.arange(128) + warming, np.arange(128), row) for row in table.spectra])
        return shifted * (1 + 0.03 * warming * np.exp(-(((np.arange(128) - 30) / 12) ** 2)))

    few, test = tomatoes(12, seed=5), tomatoes(200, seed=6)
    moved = transfer(calibration, named(few), [named(few, at(few, warming)) for warming in (-1, 0, 1)], pair="fruit")
    usual = rmse(calibration, test.spectra, test)
    assert rmse(calibration, at(test, 1), test) > 3 * usual
    for warming in -1, 0, 0.5, 1:
        assert rmse(moved, at(test, warming), test) < 1.25 * moved.traits[0].quoted_figures["rmse"] < 2.5 * usual
        assert np.mean(moved.predict(at(test, warming))["status"] == "ok") > 0.9


def test_easy_tables_do_not_hide_the_error_on_a_hard_one(calibration, tomatoes):
    def noisy(table):
        return table.spectra + np.random.default_rng(len(table)).normal(0, 0.01, table.spectra.shape)

    few, test = tomatoes(40, seed=5), tomatoes(300, seed=6)
    tables = [named(few)] * 3 + [named(few, noisy(few))]
    moved = transfer(calibration, named(few), tables, pair="fruit", method="offset")
    assert rmse(moved, noisy(test), test) > 3 * rmse(moved, test.spectra, test)
    assert moved.traits[0].quoted_figures["rmse"] == pytest.approx(rmse(moved, noisy(test), test), rel=0.25)


def test_validation_chooses_pds_where_the_bands_differ_in_gain(calibration, tomatoes):
    few, test, gain = tomatoes(8, seed=5), tomatoes(200, seed=6), np.random.default_rng(0).uniform(0.7, 1.3, 128)
    moved = transfer(calibration, named(few), named(few, few.spectra * gain + 0.1), pair="fruit")
    assert moved.provenance["changes"][0]["method"] == "pds-1"
    assert rmse(moved, test.spectra * gain + 0.1, test) < 1.02 * rmse(calibration, test.spectra, test)


def test_pairs_that_do_not_match_make_a_calibration_unfit(calibration, tomatoes):
    classifier = calibrate(tomatoes(150), "ripeness", classes=True, preprocess="snv")
    old, new = named(tomatoes(20, seed=5)), named(tomatoes(20, seed=6))
    for own in calibration, classifier:
        assert transfer(own, old, new, pair="fruit").traits[0].verdict == "unfit" != own.traits[0].verdict
        assert transfer(own, old, old, pair="fruit").traits[0].verdict != "unfit"


def test_bad_input_names_its_cause(maize):
    calibration, (m5, mp5, _) = calibrate(maize["m5"], "oil_pct", preprocess="snv"), maize.values()
    with pytest.raises(InputError, match="share 4 names in column 'sample_id'"):
        transfer(calibration, m5, mp5.take(range(4)), pair="sample_id")
    with pytest.raises(InputError, match="Give first the table from the instrument"):
        transfer(calibration, mp5, m5, pair="sample_id")
    with pytest.raises(InputError, match="unknown transfer method 'best'"):
        transfer(calibration, m5, mp5, pair="sample_id", method="best")
    with pytest.raises(InputError, match="no evidence"):
        transfer(replace(calibration, evidence=None), m5, mp5, pair="sample_id")
