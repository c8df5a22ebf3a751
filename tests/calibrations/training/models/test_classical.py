"""PLS, PCR, SVR and the trees."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from sortline.calibrations import archive
from sortline.calibrations.axis import Axis
from sortline.calibrations.chain import Chain
from sortline.calibrations.runtime import open_session
from sortline.calibrations.tables import Table
from sortline.calibrations.training import Preprocess, calibrate, classifier, regressor
from sortline.calibrations.training.graph import Graph

FEW = {"trees": 12}
CLASSIFIERS = {"pls": {}, "tree": {}, "forest": FEW, "adaboost": FEW}
REGRESSORS = CLASSIFIERS | {"pcr": {}, "svr": {}, "weighted-forest": FEW}


def bent_law(rows, width=4):
    """No linear model can learn it."""
    features = np.random.default_rng(rows).uniform(-1, 1, (rows, width))
    return features, np.abs(features[:, 0]) + features[:, 1] ** 2


def run_exported(model, features):
    graph = Graph(features, [], np.float64)
    session = open_session(graph.serialise([model.export(graph, Chain(features.shape[1]))]))
    return session.run(None, {"view0": graph.views[0].chain.apply(features)})[0]


@pytest.mark.parametrize("rows", [30, 300])
@pytest.mark.parametrize(
    ("name", "settings", "peer"),
    [
        ("pls", {"components": 5}, PLSRegression(5, scale=False)),
        ("pcr", {"components": 5}, make_pipeline(PCA(5, svd_solver="full"), LinearRegression())),
        ("svr", {"c": 10, "gamma": 0.128}, make_pipeline(StandardScaler(), SVR(C=10, gamma=0.001))),
    ],
)
def test_it_agrees_with_a_plain_scikit_learn_pipeline(tomatoes, rows, name, settings, peer):
    table = tomatoes(rows + 50)
    known, new, values = table.spectra[:rows], table.spectra[rows:], table.numbers("ssc")[:rows]
    expected = peer.fit(known, (values - values.mean()) / values.std()).predict(new) * values.std() + values.mean()
    np.testing.assert_allclose(regressor(name, **settings).fit(known, values).predict(new), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["pls", "pcr"])
def test_cross_validation_finds_the_planted_number_of_components(name):
    random = np.random.default_rng(0)
    scores = random.normal(size=(60, 3)) * [9, 3, 1]
    features = scores @ random.normal(size=(3, 200)) + 0.05 * random.normal(size=(60, 200))
    model = regressor(name).fit(features, scores @ [0.1, 0.3, 1] + 0.3 * random.normal(size=60))
    assert 3 <= model.components_ <= (3 if name == "pls" else 8)


@pytest.mark.parametrize("scale", [1, 1e-9])
@pytest.mark.parametrize("name", ["svr", "tree", "forest", "weighted-forest", "adaboost"])
def test_it_learns_a_planted_non_linear_law_on_any_scale(name, scale):
    (features, values), (new, truth) = bent_law(400), bent_law(200)
    assert r2_score(truth, regressor("pls").fit(features, values).predict(new)) < 0.1
    assert r2_score(truth, regressor(name, **REGRESSORS[name]).fit(scale * features, values).predict(scale * new)) > 0.7


@pytest.mark.parametrize("name", REGRESSORS)
def test_onnx_gives_the_values_of_the_trained_model(name):
    model, new = regressor(name, **REGRESSORS[name]).fit(*bent_law(80)), bent_law(500)[0]
    np.testing.assert_allclose(run_exported(model, new)[:, 0], model.predict(new), atol=1e-9)


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0, 0.6]])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classes_are_learnt_and_onnx_gives_their_probabilities(name, cuts):
    features, new = bent_law(300)[0], bent_law(500)[0]
    known, truth = (np.array(list("dcba"))[np.digitize(x[:, 0] + x[:, 2] / 3, cuts)] for x in (features, new))
    model = classifier(name, **CLASSIFIERS[name]).fit(features, known)
    assert np.mean(model.predict(new) == truth) > 0.75
    np.testing.assert_allclose(run_exported(model, new), model.predict_proba(new), atol=1e-9)


def test_onnx_takes_the_same_branch_within_rounding_of_a_threshold():
    model = regressor("tree", leaf_rows=1).fit(*bent_law(60))
    tree = model.estimator_.tree_
    edges = tree.threshold[tree.feature == 0] * model.scaler_.scale_[0] + model.scaler_.mean_[0]
    near = (edges[:, None] * (1 + np.linspace(-2e-7, 2e-7, 40))).ravel()
    new = np.column_stack([near, bent_law(near.size, 3)[0]])
    np.testing.assert_array_equal(run_exported(model, new)[:, 0], model.predict(new))


@pytest.mark.parametrize("name", ["tree", "forest"])
def test_a_tree_that_is_one_leaf_exports(name):
    features, values = bent_law(9)
    model = regressor(name, leaf_rows=5).fit(features, values)
    np.testing.assert_allclose(run_exported(model, features)[:, 0], model.predict(features))


def test_the_weighted_forest_weighs_each_tree_by_its_inverse_distance():
    (features, values), new = bent_law(40), bent_law(5)[0]
    model, scaler = regressor("weighted-forest", trees=6).fit(features, values), StandardScaler().fit(features)
    forest = RandomForestRegressor(6, max_features=2, max_leaf_nodes=2000, random_state=0)
    forest.fit(scaler.transform(features), values)
    for spectrum in new:
        weights = [1 / np.linalg.norm(spectrum - features[rows].mean(axis=0)) for rows in forest.estimators_samples_]
        each = [tree.predict(scaler.transform([spectrum]))[0] for tree in forest.estimators_]
        assert model.predict([spectrum])[0] == pytest.approx(np.dot(weights, each) / sum(weights))
        assert model.predict([spectrum])[0] != pytest.approx(np.mean(each))


def test_exported_adaboost_is_scikit_learns_weighted_median():
    (features, values), new = bent_law(80), bent_law(200)[0]
    peer = AdaBoostRegressor(DecisionTreeRegressor(max_depth=4, max_features=2), n_estimators=9, random_state=0)
    expected = make_pipeline(StandardScaler(), peer).fit(features, values).predict(new)
    np.testing.assert_allclose(run_exported(regressor("adaboost", trees=9).fit(features, values), new)[:, 0], expected)


@pytest.mark.parametrize("name", REGRESSORS)
def test_the_saved_calibration_matches_the_pipeline_and_shuffled_values_show_no_skill(tomatoes, tmp_path, name):
    table, new = tomatoes(50, bands=32), tomatoes(200, seed=1, bands=32).spectra.astype(np.float32)
    values = np.random.default_rng(0).permutation(table.numbers("ssc"))
    table = replace(table, spectra=table.spectra.astype(np.float32), columns={"ssc": values})
    pipeline = make_pipeline(Preprocess("snv,savgol:5:2:1"), regressor(name, **REGRESSORS[name]))
    archive.save(calibrate(table, "ssc", method=pipeline), tmp_path / "a.cal")
    loaded = archive.load(tmp_path / "a.cal")
    assert loaded.traits[0].figures["cross_validation"]["r2"] < 0.1
    np.testing.assert_allclose(loaded.predict(new)["ssc"], pipeline.fit(table.spectra, values).predict(new), atol=1e-3)


@pytest.mark.parametrize("name", REGRESSORS)
def test_it_fits_the_smallest_table_allowed(name):
    features, values = bent_law(10, 3)
    found = calibrate(
        Table(features, Axis([1, 2, 3]), {"y": values}), "y", method=regressor(name, **REGRESSORS[name])
    ).predict(features)
    assert np.isfinite(found["y"]).all()
