import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from sortline.calibrations.tables import read_table
from sortline.calibrations.training.pls_kernel import CrossValidation, held_out_outputs, pls_path


def peer(components):
    return PLSRegression(components, scale=False, tol=1e-26, max_iter=100_000)


@pytest.mark.parametrize(
    ("name", "target"),
    [("wheat_kernels", "protein_pct"), ("peach_brix", "ssc_brix"), ("maize_three_instruments", "moisture_pct")],
)
def test_nearly_collinear_real_spectra_agree_with_scikit_learn(data, name, target):
    table = read_table(data / f"spectra/{name}.csv")
    x, y, folds = table.spectra.astype(float), table.numbers(target), np.arange(len(table)) % 4
    (weights, biases), held_out = pls_path(x, y[:, None], 25), held_out_outputs(x, y[:, None], folds, 25)
    errors = CrossValidation(x, y, folds).errors(25)
    for count in 1, 8, 25:
        fitted = (x @ weights[count - 1] + biases[count - 1])[:, 0]
        np.testing.assert_allclose(fitted, peer(count).fit(x, y).predict(x), atol=1e-5 * y.std())
        expected = cross_val_predict(peer(count), x, y, cv=PredefinedSplit(folds))
        np.testing.assert_allclose(held_out[count - 1, :, 0], expected, atol=1e-5 * y.std())
        assert errors[count - 1] == pytest.approx(np.sqrt(np.mean((expected - y) ** 2)), rel=1e-5)


@pytest.mark.parametrize("width", [17, 200])
@pytest.mark.parametrize("outputs", [1, 3])
def test_column_subsets_uneven_folds_and_several_outputs_agree_with_scikit_learn(width, outputs):
    random = np.random.default_rng(0)
    x = 1000 + random.normal(size=(70, width))
    y = x[:, :9] @ random.normal(size=(9, outputs)) + random.normal(size=(70, outputs))
    folds, columns = random.choice([2, 5, 9], 70), random.permutation(width)[:13]
    validation = CrossValidation(x, y, folds)
    expected = cross_val_predict(peer(5), x[:, columns], y, cv=PredefinedSplit(folds)).reshape(y.shape)
    np.testing.assert_allclose(validation.held_out(5, columns)[-1], expected, atol=1e-7)
    assert validation.errors(5, columns)[-1] == pytest.approx(np.sqrt(np.mean((expected - y) ** 2)))
    np.testing.assert_allclose(pls_path(x, y, 5)[0][-1], peer(5).fit(x, y).coef_.T, atol=1e-8)


@pytest.mark.parametrize(("rows", "width", "rank"), [(60, 12, 3), (30, 900, 4), (8, 40, 8), (50, 2, 2)])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_components_beyond_the_rank_stay_at_least_squares(rows, width, rank, scale):
    random = np.random.default_rng(1)
    x = scale * (5 + random.normal(size=(rows, rank)) @ random.normal(size=(rank, width)))
    y, folds = random.normal(size=(rows, 1)), np.arange(rows) % 4
    least_squares = LinearRegression()
    np.testing.assert_allclose(pls_path(x, y, 20)[0][-1], least_squares.fit(x, y).coef_.T, atol=1e-8 / scale)
    expected = cross_val_predict(least_squares, x, y, cv=PredefinedSplit(folds))
    np.testing.assert_allclose(held_out_outputs(x, y, folds, 20)[-1], expected, atol=1e-7)


@pytest.mark.parametrize("width", [3, 300])
def test_constant_features_or_targets_give_the_mean(width):
    random = np.random.default_rng(2)
    x, y, folds = random.normal(size=(21, width)), random.normal(size=(21, 1)), np.arange(21) % 3
    weights, biases = pls_path(np.full_like(x, 0.1), y, 4)
    assert not weights.any()
    np.testing.assert_allclose(biases, y.mean())
    means = np.array([y[folds != fold].mean() for fold in folds])
    np.testing.assert_allclose(held_out_outputs(np.full_like(x, 0.1), y, folds, 4)[-1, :, 0], means)
    np.testing.assert_allclose(held_out_outputs(x, np.full_like(y, 0.1), folds, 4), 0.1)
