import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.neural_network import MLPClassifier

from sortline.calibrations.training.models._dense import ACTIVATIONS, Dense, Network


def problem(activation, outputs):
    rng, dense = np.random.default_rng(0), Dense(4, 5, outputs, activation)
    targets = np.eye(outputs)[np.arange(12) % outputs] if outputs > 1 else rng.normal(size=(12, 1))
    return dense, rng.normal(size=dense.size), rng.normal(size=(12, 4)), targets


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_gradient_matches_finite_differences(activation, outputs):
    dense, weights, x, targets = problem(activation, outputs)
    expected = approx_fprime(weights, lambda w: dense.loss(w, x, targets) + 0.05 * w @ w)
    loss, gradient = dense.loss_and_gradient(weights, x, targets, decay=0.1)
    assert loss == pytest.approx(dense.loss(weights, x, targets) + 0.05 * weights @ weights)
    np.testing.assert_allclose(gradient, expected, atol=1e-5)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_jacobian_matches_finite_differences(activation):
    dense, weights, x, _ = problem(activation, 1)
    expected = approx_fprime(weights, lambda w: Network(dense, w)(x)[:, 0])
    np.testing.assert_allclose(dense.jacobian(weights, x), expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_probabilities_match_scikit_learn_given_its_weights():
    dense, _, x, targets = problem("sigmoid", 3)
    peer = MLPClassifier([5], activation="logistic", max_iter=5, random_state=0).fit(x, targets.argmax(axis=1))
    weights = np.concatenate([peer.coefs_[0], peer.intercepts_[0], peer.coefs_[1], peer.intercepts_[1]], axis=None)
    np.testing.assert_allclose(Network(dense, weights)(x), peer.predict_proba(x), atol=1e-12)
