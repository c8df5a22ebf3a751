import subprocess
import sys

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sortline.calibrations.errors import InputError
from sortline.calibrations.runtime import open_session
from sortline.calibrations.training import Preprocess, classifier, regressor
from sortline.calibrations.training.graph import Graph
from sortline.calibrations.training.models._network import held_out_rows

NETWORKS = ["elm", "bpnn", "cs-bpnn", "ics-bpnn", "ann", "pcnn", "cnn", "softmax"]


def mixtures(rows, seed=0, bands=40):
    """Spectra of three peaks, and a trait that is far from linear in their heights."""
    rng = np.random.default_rng(seed)
    heights = rng.uniform(-1, 1, (rows, 3))
    peaks = np.exp(-(((np.linspace(0, 1, bands) - np.array([[0.2], [0.5], [0.8]])) / 0.12) ** 2))
    spectra = 2 + heights @ peaks + rng.normal(0, 1e-4, (rows, bands))
    return spectra, 10 + heights[:, 0] * heights[:, 1] + heights[:, 2] ** 2


def fit(name, x, y, **settings):
    if name == "softmax":
        return classifier(name, **settings).fit(x, np.digitize(y, [10.1, 10.5]))
    extras = {"pretrain": (x[::2], y[::2] - 0.3)} if name == "pcnn" else {}
    return regressor(name, **settings).fit(x, y, **extras)


def outputs(model, x):
    return model.predict_proba(x) if hasattr(model, "classes_") else model.predict(x)[:, None]


def rmse(model, x, y):
    return np.sqrt(np.mean((model.predict(x) - y) ** 2))


@pytest.mark.parametrize("name", NETWORKS[:-1])
def test_it_learns_a_planted_law_that_pls_misses(name):
    training, new = mixtures(400), mixtures(300, seed=1)
    assert rmse(fit(name, *training), *new) < 0.4 * rmse(PLSRegression(3).fit(*training), *new)


def test_the_classifier_learns_curved_borders_that_lda_misses():
    (x, y), (new_x, new_y) = mixtures(600), mixtures(300, seed=1)
    labels, new_labels = (np.where(values > 10.3, "aged", "fresh") for values in (y, new_y))
    assert LinearDiscriminantAnalysis().fit(x, labels).score(new_x, new_labels) < 0.65
    assert classifier("softmax").fit(x, labels).score(new_x, new_labels) > 0.9


def test_pcnn_takes_the_law_from_cheap_samples_and_their_bias_from_real_ones():
    (cheap_x, cheap_y), real, new = mixtures(300, seed=2), mixtures(12), mixtures(300, seed=1)
    pcnn = regressor("pcnn").fit(*real, pretrain=(cheap_x, cheap_y + 1 + 0.2 * cheap_x[:, 8]))
    assert rmse(pcnn, *new) < 0.5 * rmse(regressor("ann").fit(*real), *new)


def test_the_tests_of_linearity_choose_the_activation():
    x, _ = mixtures(150)
    noise = np.random.default_rng(1).normal(0, 0.02, 150)
    assert "relu" in regressor("ann", steps=1).fit(x, x[:, 8] + noise).summary_
    assert "tanh" in regressor("ann", steps=1).fit(x, np.exp(2 * x[:, 8]) + noise).summary_


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "settings"), [*((name, {}) for name in NETWORKS), *(("ann", {"activation": a}) for a in ("relu", "swish"))]
)
def test_onnx_agrees_with_the_trained_model(name, settings, dtype):
    (x, y), (new, _) = mixtures(60), mixtures(20, seed=1)
    chain = Preprocess("savgol:5:2:1").fit(x).chain_
    model, graph = fit(name, chain.apply(x), y, **settings), Graph(x, [], dtype)
    session = open_session(graph.serialise([model.export(graph, chain)]))
    (found,) = session.run(None, {"view0": graph.views[0].chain.apply(new).astype(dtype)})
    np.testing.assert_allclose(found, outputs(model, chain.apply(new)), atol=1e-3)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_seed_repeats_exactly(name):
    x, y = mixtures(60)
    first, again, other = (outputs(fit(name, x, y, random_state=seed), x) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("name", NETWORKS)
def test_sizes_scale_down_to_a_tiny_table_with_a_dead_band(name):
    x, y = mixtures(10, bands=3)
    x[:, 1] = 0.3
    assert np.isfinite(outputs(fit(name, x, y), x)).all()


@pytest.mark.parametrize("name", NETWORKS)
def test_unfittable_input_names_its_cause(name):
    x, y = mixtures(30)
    for features, values, cause in (
        (x[:3], y[:3], "at least 5 samples"),
        (x, np.ones(30), "every lab value is the same"),
        (np.ones_like(x), y, "every spectrum is the same"),
        (np.where(x > 2.9, np.nan, x), y, "empty or infinite"),
    ):
        with pytest.raises(InputError, match=cause):
            fit(name, features, values)
    with pytest.raises(InputError, match="hidden must be a whole number from 1"):
        fit(name, x, y, **{"extra_hidden" if name == "softmax" else "hidden": 0})


@pytest.mark.parametrize("name", ["ann", "pcnn", "cnn"])
def test_a_diverging_network_is_refused(name):
    with pytest.raises(InputError, match=r"diverged.*learning_rate"):
        fit(name, *mixtures(60), learning_rate=1e5, steps=50)


def test_pcnn_asks_for_its_second_table():
    with pytest.raises(InputError, match="--pretrain"):
        regressor("pcnn").fit(*mixtures(20))


def test_scans_of_one_sample_are_held_out_together():
    groups = np.tile(list("abcdefgh"), 3)
    held = held_out_rows(groups, 24, 4, seed=0)
    assert held.sum() == 6
    assert not set(groups[held]) & set(groups[~held])


def test_without_jax_only_the_cnn_fails_and_says_what_to_install():
    script = """
import sys; sys.modules["jax"] = sys.modules["optax"] = None
import numpy as np
from sortline.calibrations.training import regressor
x = np.random.default_rng(0).normal(size=(20, 30))
print(regressor("bpnn").fit(x, x[:, 0]).summary_)
regressor("cnn").fit(x, x[:, 0])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "BPNN of" in result.stdout
    assert "InputError" in result.stderr
    assert "pip install 'sortline[nets]'" in result.stderr
