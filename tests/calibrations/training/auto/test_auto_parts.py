import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from sortline.calibrations.chain import Chain
from sortline.calibrations.training.auto.blend import best_shares, pruned_shares, softmax_link
from sortline.calibrations.training.auto.evidence import LEVEL_VARIANCE, Evidence
from sortline.calibrations.training.auto.process import fit_process, ridge
from sortline.calibrations.training.auto.spaces import bands, components, sharpened

ROWS = np.arange(40)


def curve(rows=40, width=12, seed=0):
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, width))
    features -= features.mean(axis=0)
    return features, (np.sin(2 * features[:, :1]) + features[:, 1:2] + random.normal(0, 0.1, (rows, 1)))


def reference_kernel(covariance, left, right):
    curved = Matern(np.sqrt(3), nu=1.5)(left * covariance.curved_scales, right * covariance.curved_scales)
    return LEVEL_VARIANCE + left * covariance.linear_scales**2 @ right.T + covariance.curved_variance * curved


@pytest.mark.parametrize("tied", [False, True])
def test_the_gradient_is_that_of_the_cost(tied):
    features, targets = curve()
    evidence = Evidence(components(bands(features)), np.hstack([targets, targets**2]), ROWS[:30], tied)
    settings = np.random.default_rng(1).normal(0, 0.3, evidence.setting_count)
    numeric = approx_fprime(settings, lambda at: evidence.cost(at)[0], 1e-5)
    np.testing.assert_allclose(evidence.cost(settings)[1], numeric, atol=5e-3)


def test_a_process_is_that_of_scikit_learn():
    (features, targets), (new, _) = curve(), curve(seed=1)
    space = sharpened(bands(features), 0.6)
    covariance = Evidence(space, targets, ROWS, False).likeliest(20)
    member, _ = fit_process(Chain(12), np.zeros(12), space, covariance, targets, ROWS, ROWS)
    reference = KernelRidge(alpha=1, kernel="precomputed")
    reference.fit(reference_kernel(covariance, space.columns, space.columns), targets - targets.mean())
    expected = reference.predict(reference_kernel(covariance, new @ space.basis, space.columns)) + targets.mean()
    np.testing.assert_allclose(member.outputs(new), expected, atol=1e-4)


def test_tuning_finds_the_bands_that_matter():
    features, targets = curve(150, 48)
    covariance = Evidence(bands(features), targets, np.arange(150), True).likeliest(30)
    assert covariance.curved_scales[:2].min() > 3 * covariance.curved_scales[8:].max()


def test_held_out_errors_are_those_of_fitting_without_each_group():
    features, targets = curve(width=5)
    groups = np.random.default_rng(0).permutation(np.repeat([0, 2, 3, 5, 6, 9], [1, 1, 3, 4, 11, 20]))
    noise = np.linspace(0.5, 3, 40)
    _, errors = ridge(features.copy(), targets, groups, noise)
    for group in np.unique(groups):
        held = groups == group
        refitted = Ridge(1, fit_intercept=False).fit(features[~held], targets[~held, 0], 1 / noise[~held])
        np.testing.assert_allclose(errors[held, 0], targets[held, 0] - refitted.predict(features[held]))


def test_shares_are_those_of_a_general_optimiser():
    errors = np.random.default_rng(0).normal(size=(6, 9)) + np.linspace(0, 2, 6)[:, None]
    products = errors @ errors.T
    total = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    expected = minimize(
        lambda w: w @ products @ w, np.full(6, 1 / 6), bounds=[(0, 1)] * 6, constraints=total, tol=1e-12
    )
    np.testing.assert_allclose(best_shares(products, np.ones(6, bool)), expected.x, atol=1e-5)


@pytest.mark.parametrize(("most", "kept"), [(12, [1, 1, 1]), (10, [0, 1, 1]), (1, [0, 1, 0]), (0.1, [0, 1, 0])])
def test_pruning_drops_what_gives_least_for_its_cost(most, kept):
    shares = pruned_shares(np.diag([1, 1.1, 1.2]), lambda kept: kept @ [10, 1, 1], most)
    assert list(shares > 0) == kept
    assert shares.sum() == pytest.approx(1)


def test_a_class_that_was_not_met_is_never_chosen():
    classes = np.tile([0, 2], 10)
    mixing, offset = softmax_link(np.eye(3)[classes], classes)
    assert list((np.eye(3) @ mixing + offset).argmax(axis=1)[[0, 2]]) == [0, 2]
    assert not mixing[:, 1].any() and offset[1] < -30
