from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sortline.calibrations.axis import Axis
from sortline.calibrations.errors import InputError
from sortline.calibrations.status import Status
from sortline.calibrations.tables import Table
from sortline.calibrations.training import Preprocess, calibrate, classifier, regressor, selector
from sortline.calibrations.training.export import export
from sortline.calibrations.training.models.pls import Pls
from sortline.calibrations.training.recipe import as_recipe
from sortline.calibrations.training.runner import fit_recipe
from sortline.calibrations.training.samples import Pool
from sortline.calibrations.training.sampling import kennard_stone

PLS = '[model]\nname = "pls"\n'


@pytest.fixture
def recipe(tmp_path):
    def write(text):
        (tmp_path / "own.toml").write_text(text, "utf-8")
        return tmp_path / "own.toml"

    return write


def noise(rows, bands=40, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, bands)).astype(np.float32)


def table_of(spectra, **columns):
    return Table(spectra, Axis(900 + np.arange(spectra.shape[1])), columns)


def figures(calibration, stage="cross_validation"):
    return calibration.traits[0].figures[stage]


def test_a_file_and_a_pipeline_of_the_same_steps_give_the_same_estimates(tomatoes, recipe):
    table = tomatoes(60)
    file = recipe(f'\ufeffpreprocess = "snv,detrend"\n[[select]]\nname = "Pearson"\n{PLS}components = 4')
    pipeline = make_pipeline(Preprocess("snv"), Preprocess("detrend"), selector("pearson"), Pls(4))
    expected = pipeline.fit(table.spectra, table.numbers("ssc")).predict(table.spectra)
    for method in file, str(file), pipeline:
        calibration = calibrate(table, "ssc", method=method)
        np.testing.assert_allclose(calibration.predict(table.spectra)["ssc"], expected, atol=1e-3)
        assert len(calibration.views) == 1


@pytest.mark.parametrize("model", [Pls(2), regressor("svr", c=10, gamma=0.03)])
def test_outliers_are_judged_on_the_bands_that_selection_dropped_too(model):
    spectra = noise(80)
    pipeline = make_pipeline(SelectKBest(f_regression, k=2), model)
    calibration = calibrate(table_of(spectra, y=spectra[:, 3] - spectra[:, 30]), "y", method=pipeline)
    new = np.zeros((2, 40))
    new[:, 3], new[1, 10] = 1, 100
    found = calibration.predict(new)
    np.testing.assert_allclose(found["y"], 1, atol=0.15)
    assert list(found.status) == [Status.OK, Status.OUTLIER]


def test_selection_happens_inside_the_folds():
    pipeline = make_pipeline(SelectKBest(f_regression, k=20), Pls(2))
    calibration = calibrate(table_of(noise(40, 1000), y=noise(40, seed=1)[:, 0]), "y", method=pipeline)
    assert figures(calibration, "calibration")["r2"] > 0.8
    assert figures(calibration)["r2"] < 0.1


@pytest.mark.parametrize("rest", [PLS, f'[[select]]\nname = "pearson"\nthreshold = 0\n{PLS}', '[model]\nname = "tree"'])
def test_the_preprocessing_that_reveals_the_law_is_chosen(recipe, rest):
    random = np.random.default_rng(0)
    values = random.normal(size=80)
    spectra = (np.linspace(1, 2, 20) + 0.02 * values[:, None] * np.sin(np.arange(20))) * random.uniform(1, 9, (80, 1))
    method = recipe(f'preprocess = ["gaussian:1", "snv", "detrend"]\nouter_folds = 3\n{rest}')
    assert calibrate(table_of(spectra, y=values), "y", method=method).traits[0].model.startswith("snv;")


def test_an_outlier_is_removed_from_training_but_still_counts_in_the_error(recipe):
    spectra = noise(60, 5)
    values = spectra[:, 0].astype(float)
    values[7] += 60
    calibration = calibrate(table_of(spectra, y=values), "y", method=recipe(f"remove_outliers = true\n{PLS}"))
    np.testing.assert_allclose(calibration.predict(spectra)["y"], spectra[:, 0], atol=1e-3)
    assert figures(calibration)["rmse"] == pytest.approx(60 / np.sqrt(60), rel=0.01)


def test_scans_are_averaged_for_training_and_judged_singly_as_on_the_line(recipe):
    samples = np.repeat(np.arange(30), 4)
    spectra = noise(30, 5)[samples] + 0.5 * noise(120, 5, seed=1)
    values = noise(30, 5)[:, 0]
    method = recipe(f"average_scans = true\n{PLS}components = 2")
    calibration = calibrate(table_of(spectra, y=values[samples], fruit=samples), "y", group="fruit", method=method)
    expected = Pls(2).fit(spectra.reshape(30, 4, 5).mean(axis=1), values).predict(spectra)
    np.testing.assert_allclose(calibration.predict(spectra)["y"], expected, atol=1e-4)
    assert figures(calibration, "cross_validation_of_group_means")["rmse"] < 0.8 * figures(calibration)["rmse"]


def test_a_lab_value_written_once_serves_its_whole_lot_unless_values_belong_to_rows():
    lots = np.repeat(np.arange(12), 5)
    spectra, every = noise(12, 6)[lots] + 0.1 * noise(60, 6, seed=1), noise(12, 6)[lots, 0]
    once = np.where(np.arange(60) % 5 == 2, every, np.nan)
    full, sparse = (calibrate(table_of(spectra, y=y, lot=lots), "y", group="lot") for y in (every, once))
    assert (sparse.traits, sparse.provenance["rows_given_their_groups_value"]) == (full.traits, 48)
    once[0] = 0.5
    assert calibrate(table_of(spectra, y=once, lot=lots), "y", group="lot").traits[0].samples == 13


def test_the_kennard_stone_figures_come_from_a_model_that_never_saw_that_quarter(tomatoes):
    table = tomatoes(60)
    spectra, values = table.spectra, table.numbers("ssc")
    training = kennard_stone(spectra)
    residuals = Pls(4).fit(spectra[training], values[training]).predict(spectra[~training]) - values[~training]
    found = figures(calibrate(table, "ssc", method=Pls(4), kennard_stone=True), "prediction")
    assert (residuals.size, found["rmse"]) == (15, pytest.approx(np.sqrt(np.mean(residuals**2)), rel=1e-3))


def sided(rows, seed):
    """The law changes sign with the side, which shows in another band."""
    spectra, up = noise(rows, 8, seed), np.arange(rows) % 2 == 0
    spectra[:, 7] += 12 * up
    return spectra, np.where(up, 1, -1) * spectra[:, 0], np.where(up, "up", "down")


def test_routing_learns_a_law_for_each_side_and_uses_rows_of_unknown_side(recipe):
    (spectra, values, sides), (new, truth, _) = sided(80, 0), sided(200, 1)
    sides[:10] = ""
    table = table_of(spectra, y=values, side=sides)
    assert figures(calibrate(table, "y", method=Pls()))["r2"] < 0.2
    by_tree = recipe(f'route = "side"\nouter_folds = 3\n{PLS}[router]\nname = "tree"')
    for calibration in calibrate(table, "y", method=Pls(), route="Side"), calibrate(table, "y", method=by_tree):
        assert figures(calibration)["r2"] > 0.99
        np.testing.assert_allclose(calibration.predict(new)["y"], truth, atol=1e-3)


def test_a_route_may_hold_only_some_of_the_classes_or_just_one():
    spectra, _, sides = sided(90, 0)
    spectra[:, 0] += 3 * np.sign(spectra[:, 0])
    kinds = np.where(sides == "up", "b", np.where(spectra[:, 0] > 0, "a", "c"))
    table = table_of(spectra, kind=kinds, side=sides)
    calibration = calibrate(table, "kind", classes=True, method=classifier("pls"), route="side")
    np.testing.assert_array_equal(calibration.predict(spectra)["kind"], kinds)


@pytest.mark.parametrize("name", ["pls", "tree", "adaboost"])
def test_a_class_absent_from_a_fold_gets_no_probability(tomatoes, name):
    table = tomatoes(90, bands=32)
    trait = calibrate(table, "ripeness", classes=True, method=classifier("tree")).traits[0]
    samples = Pool([table], None, "").target("ripeness", True).samples
    model = fit_recipe(as_recipe(name, True), samples.take(samples.values != 1), 0)
    calibration = export([model], [trait], samples.spectra, samples.groups, table.axis, None, {}, 0)
    assert set(calibration.predict(table.spectra)["ripeness"]) == {"green", "red"}


def test_pretraining_rows_of_a_held_out_sample_are_held_out_too():
    seen = []

    class Watched(Pls):
        def fit(self, X, y, groups=None, pretrain=None):
            seen.append((set(y), set(pretrain[1]), pretrain[0].shape[1]))
            return super().fit(X, y, groups)

    real, values = noise(20), np.arange(20.0)
    cheap = table_of(
        np.vstack([real[:5], noise(25, seed=1)]), y=np.arange(30.0), fruit=[""] * 5 + list(map(str, range(5, 30)))
    )
    pipeline = make_pipeline(SelectKBest(f_regression, k=3), Watched(2))
    calibrate(table_of(real, y=values, fruit=range(20)), "y", group="fruit", method=pipeline, pretrain=cheap)
    assert len(seen) == 11
    assert all((cheap_values, width) == (own | set(range(20, 30)), 3) for own, cheap_values, width in seen)


def test_a_seed_repeats_a_random_recipe_and_progress_counts_its_fits(tomatoes, recipe):
    method, steps = recipe('outer_folds = 3\n[model]\nname = "forest"\ntrees = 5'), []
    first, again, other = (
        calibrate(tomatoes(30), "ssc", method=method, seed=seed, progress=lambda *step: steps.append(step))
        for seed in (1, 1, 2)
    )
    assert (first.model, first.traits) == (again.model, again.traits)
    assert first.model != other.model
    assert steps[:5] == [("ssc", done, 4) for done in range(5)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[model", "not TOML"),
        ("a = " + "[" * 5000, "not TOML"),
        ("#" * 70_000, "64 kB"),
        ('preprocess = "snv"', "model: field required"),
        (f"remove_outlier = true\n{PLS}", "unknown key 'remove_outlier'"),
        (f"outer_folds = 1\n{PLS}", "outer_folds"),
        ('[model]\nname = "_linear"', "unknown model '_linear': use one of adaboost"),
        (f'[[select]]\nname = "best"\n{PLS}', "unknown selector 'best'"),
        (f"{PLS}component = 3", "no setting 'component': it has components"),
        (f"{PLS}components = 0", "components = 0"),
        (f'{PLS}components = "many"', "valid integer"),
        ('[model]\nname = "softmax"', "add --classes"),
        (f'{PLS}[router]\nname = "tree"', "router"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_recipe_file_is_refused_with_its_name_and_the_cause(tomatoes, recipe, text, cause):
    with pytest.raises(InputError, match=f"own.toml.*{cause}"):
        calibrate(tomatoes(20), "ssc", method=recipe(text))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "absent.toml"}, "absent.toml: cannot be read"),
        ({"method": RandomForestRegressor()}, "cannot be exported"),
        ({"method": make_pipeline(StandardScaler(), Pls())}, "StandardScaler cannot stand there"),
        ({"method": classifier("pls")}, "does not predict quantities"),
        ({"method": "svr", "classes": True}, "leave out --classes"),
        ({"method": "forest", "components": 3}, "no setting 'components'"),
        ({"method": "pcnn"}, "give --pretrain"),
        ({"pretrain": table_of(noise(20))}, "leave out --pretrain"),
        ({"route": "side"}, "'up' has 2 of the 10 samples"),
        ({"route": "farm"}, "routing needs 2"),
        ({"method": regressor("svr", epsilon=9)}, "column 'ssc': SVR learnt nothing"),
    ],
)
def test_a_method_that_does_not_suit_is_refused_with_the_cause(tomatoes, options, cause):
    table = tomatoes(20)
    table = replace(table, columns={**table.columns, "side": ["up"] * 2 + ["down"] * 18, "farm": ["a"] * 20})
    with pytest.raises(InputError, match=cause):
        calibrate(table, "ssc", **options)


def test_bands_outside_a_recipes_own_crop_may_be_empty():
    spectra = noise(30)
    spectra[:, 0] = np.nan
    calibration = calibrate(table_of(spectra, y=spectra[:, 12]), "y", preprocess="Crop:910:914")
    np.testing.assert_allclose(calibration.predict(spectra)["y"], spectra[:, 12], atol=1e-4)


def test_a_spectrum_that_preprocessing_ruins_is_refused_even_if_training_would_drop_it(recipe):
    spectra = noise(30)
    spectra[4, 5:20] = 64
    method = recipe(f'preprocess = "gaussian:0.25,crop:910:913,snv"\nremove_outliers = true\n{PLS}')
    with pytest.raises(InputError, match="flat or infinite"):
        calibrate(table_of(spectra, y=spectra[:, 1]), "y", method=method)
