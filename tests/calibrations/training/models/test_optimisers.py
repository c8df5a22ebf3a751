from itertools import islice, pairwise

import numpy as np
import optax
import pytest
from scipy.optimize import least_squares, rosen, rosen_der

from sortline.calibrations.training.models import _optimisers as optimisers
from sortline.calibrations.training.models import cs_bpnn
from sortline.calibrations.training.models._cuckoo import cuckoo_search, levy_steps
from sortline.calibrations.training.models.ics_bpnn import IcsBpnn


def valley(weights):
    return rosen(weights), rosen_der(weights)


def test_adam_takes_the_steps_of_optax():
    expected, peer = np.array([-1.0, 0.5, 2.0]), optax.adam(0.05)
    state = peer.init(expected)
    for weights in islice(optimisers.adam(valley, expected, 0.05), 30):
        moves, state = peer.update(rosen_der(expected), state)
        expected = expected + np.asarray(moves)
        np.testing.assert_allclose(weights, expected, atol=1e-4)


def test_levenberg_marquardt_ends_where_minpack_does():
    times = np.linspace(0, 3, 40)
    measured = 2 * np.exp(-1.3 * times) + np.random.default_rng(0).normal(0, 0.05, 40)

    def residuals(w):
        return w[0] * np.exp(w[1] * times) - measured

    def jacobian(w):
        return np.exp(w[1] * times)[:, None] * np.column_stack([np.ones(40), w[0] * times])

    *_, found = islice(optimisers.levenberg_marquardt(residuals, jacobian, np.ones(2)), 100)
    np.testing.assert_allclose(found, least_squares(residuals, np.ones(2), method="lm").x, rtol=1e-5)


def test_levenberg_marquardt_with_more_weights_than_rows_finds_the_shortest_solution():
    matrix = np.random.default_rng(0).normal(size=(4, 9))
    *_, found = islice(optimisers.levenberg_marquardt(lambda w: matrix @ w - 1, lambda w: matrix, np.zeros(9)), 50)
    np.testing.assert_allclose(found, np.linalg.pinv(matrix) @ np.ones(4), atol=1e-9)


def test_scaled_conjugate_gradients_solve_a_quadratic_in_a_step_a_dimension():
    curvatures = np.geomspace(1, 100, 6)
    steps = optimisers.scaled_conjugate_gradient(lambda w: (curvatures @ w**2 / 2, curvatures * w), np.ones(6))
    *_, found = islice(steps, 6)
    np.testing.assert_allclose(found, 0, atol=1e-3)


def test_scaled_conjugate_gradients_descend_rosenbrocks_valley():
    path = list(islice(optimisers.scaled_conjugate_gradient(valley, np.array([-1.2, 1.0])), 300))
    assert all(rosen(later) <= rosen(earlier) for earlier, later in pairwise(path))
    np.testing.assert_allclose(path[-1], 1, atol=1e-5)


def test_early_stopping_keeps_the_best_step_and_waits_no_longer_than_its_patience():
    steps = iter([5, 3, 4, 2, 6, 7, 1])
    assert optimisers.stop_early(9, steps, float, most_steps=100, patience=2) == 2
    assert next(steps) == 1


def test_levy_steps_have_a_tail_of_exponent_one_and_a_half():
    sizes = np.abs(levy_steps(np.random.default_rng(0), (1_000_000,)))
    assert np.log10(np.sum(sizes > 5) / np.sum(sizes > 50)) == pytest.approx(1.5, abs=0.1)


@pytest.mark.parametrize("redraw", [False, True])
def test_cuckoo_search_finds_a_planted_point_and_only_clipping_lands_on_a_bound(redraw):
    planted, tried = np.array([0.9, -0.5, 0.2, -0.8]), []

    def cost(point):
        tried.append(point.copy())
        return np.sum((point - planted) ** 2)

    found = cuckoo_search(cost, 4, 25, np.full(100, 0.75), redraw, np.random.default_rng(0))
    np.testing.assert_allclose(found, planted, atol=0.05)  # as many blind draws come no nearer than about 0.1
    assert np.abs(tried).max() <= 1
    assert (np.abs(tried).max() == 1) != redraw


@pytest.mark.parametrize(
    ("model", "first", "last", "redraw"), [(cs_bpnn.CsBpnn, 0.25, 0.25, False), (IcsBpnn, 0.1, 0.75, True)]
)
def test_each_search_runs_as_its_study_says_and_lowers_the_training_error(monkeypatch, model, first, last, redraw):
    calls = []

    def watched(cost, size, *settings):
        found = cuckoo_search(cost, size, *settings)
        blind = min(map(cost, np.random.default_rng(1).uniform(-1, 1, (25, size))))
        calls.append((*settings[:3], cost(found) / blind))
        return found

    monkeypatch.setattr(cs_bpnn, "cuckoo_search", watched)
    x = np.random.default_rng(0).normal(size=(80, 4))
    model().fit(x, x[:, 0])
    ((nests, abandon, redrawn, gain),) = calls
    assert (nests, redrawn) == (25, redraw)
    np.testing.assert_allclose(abandon, np.linspace(first, last, 100))
    assert gain < 0.8
