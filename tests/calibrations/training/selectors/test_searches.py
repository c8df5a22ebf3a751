"""The selectors that search by PLS, and Pearson's."""

import numpy as np
import pytest
from chemotools.feature_selection import VIPSelector
from scipy.stats import pearsonr
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from sortline.calibrations.errors import InputError
from sortline.calibrations.tables import read_table
from sortline.calibrations.training.pls_bands import Bands
from sortline.calibrations.training.selectors import selector
from sortline.calibrations.training.selectors._projections import projection_chains
from sortline.calibrations.training.selectors.autoops import informative_vectors

SEARCHES = ["cars", "scars", "ga", "autoops", "spa", "spasa"]
ALL = [*SEARCHES, "pearson"]
PLANTED = [7, 23, 51]


def planted(rows, width=60, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, width))
    return x, x[:, PLANTED] @ [1, -1, 1] + 0.1 * random.normal(size=rows)


@pytest.mark.parametrize("rows", [150, 400])
@pytest.mark.parametrize("name", ["cars", "scars", "ga", "autoops", "pearson"])
def test_planted_bands_are_found_and_most_others_dropped(name, rows):
    kept = selector(name).fit(*planted(rows)).get_support(indices=True)
    assert set(PLANTED) <= set(kept)
    assert len(kept) <= 25


@pytest.mark.parametrize("name", ["cars", "scars", "ga", "autoops", "pearson"])
def test_the_band_of_each_class_is_found(name):
    x, classes = planted(150)[0], np.arange(150) % 4
    one_hot = np.eye(4)[classes]
    x[:, PLANTED] += 4 * one_hot[:, :3]
    kept = selector(name).fit(x, one_hot).get_support(indices=True)
    assert set(PLANTED) <= set(kept)
    assert len(kept) <= 30


def test_evolution_beats_as_many_random_masks():
    x = planted(200, width=200)[0]
    y = x[:, ::20].sum(axis=1)  # ten bands, which no random mask holds together
    evolved = selector("ga", max_bands=40).fit(x, y)
    assert 2 <= evolved.get_support().sum() <= 40
    assert evolved.rmsecv_ < 0.6 * selector("ga", max_bands=40, generations=1, population=1200).fit(x, y).rmsecv_


def test_only_scars_isolates_a_band_whose_coefficient_is_small_but_stable():
    x, y = planted(200)
    x[:, PLANTED[0]] *= 1000
    stable, large = (selector(name).fit(x, y).get_support(indices=True) for name in ("scars", "cars"))
    assert set(PLANTED) <= set(stable)
    assert len(stable) < 25 < len(large)


def test_spa_takes_one_band_from_each_peak_and_spasa_finds_their_number():
    random = np.random.default_rng(0)
    peaks = np.exp(-0.5 * ((np.arange(60) - np.array(PLANTED)[:, None]) / 2) ** 2)
    amounts = random.normal(size=(80, 3))
    x, y = amounts @ peaks, amounts @ [1, -1, 1]
    for found in selector("spa", length=3).fit(x + 1e-3 * random.normal(size=x.shape), y), selector("spasa").fit(x, y):
        np.testing.assert_allclose(found.get_support(indices=True), PLANTED, atol=8)
        assert found.rmsecv_ < 0.01


def test_spasa_stops_short_where_more_bands_add_only_noise():
    x, y = planted(60)
    x[:, PLANTED] *= 3
    kept = selector("spasa").fit(x, y).get_support(indices=True)
    assert set(PLANTED) <= set(kept)
    assert len(kept) < 12


def test_chains_on_real_spectra_agree_with_plain_projection_and_least_squares(data):
    table = read_table(data / "spectra/maize_three_instruments.csv")
    x, y = table.spectra[:, ::2].astype(float), table.numbers("oil_pct")[:, None]
    x, y = x - x.mean(axis=0), y - y.mean()
    chains, explained = projection_chains(x.T, y, 30)
    for start in 0, 171, 349:
        left, chain = x.copy(), [start]
        while len(chain) < 30:
            last = left[:, chain[-1]]
            left -= np.outer(last, last @ left / (last @ last))
            chain.append(np.linalg.norm(left, axis=0).argmax())
        assert list(chains[start]) == chain
        assert explained[start, 19] == pytest.approx(np.sum(y**2) - np.linalg.lstsq(x[:, chain[:20]], y)[1][0])


def test_informative_vectors_agree_with_scikit_learn_and_chemotools(tomatoes):
    table = tomatoes(60)
    x, y = table.spectra.astype(float), table.numbers("ssc")
    pls, centred = PLSRegression(4, scale=False).fit(x, y), x - x.mean(axis=0)
    modelled, pure = pls.x_scores_ @ pls.x_loadings_.T, np.polyfit(y, x, 1)[0]
    interferents = PCA(4, svd_solver="full").fit(x - np.outer(y, pure)).components_
    expected = {
        "coefficients": pls.coef_[0],
        "correlation": pearsonr(x, y[:, None]).statistic,
        "covariance": np.cov(x.T, y)[-1, :-1],
        "vip": VIPSelector(pls).fit(x).feature_scores_,
        "weights": np.linalg.norm(pls.x_weights_, axis=1),
        "residual": (modelled**2).sum(axis=0) / ((centred - modelled) ** 2).sum(axis=0),
        "nas": pure - interferents.T @ (interferents @ pure),
    }
    for name, found in informative_vectors(Bands(x), y[:, None], 4).items():
        np.testing.assert_allclose(found, np.abs(expected[name]), rtol=1e-5, err_msg=name)


def test_pearson_agrees_with_scipy_and_never_keeps_nothing():
    x, y = planted(40)
    strengths = np.abs(pearsonr(x, y[:, None]).statistic)
    np.testing.assert_array_equal(selector("pearson", threshold=0.2).fit(x, y).get_support(), strengths > 0.2)
    assert set(selector("pearson", threshold=1).fit(x, y).get_support(indices=True)) == set(strengths.argsort()[-2:])


def test_repeated_scans_stay_in_one_fold():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 4)
    x, y = random.normal(size=(20, 200))[groups] + 0.01 * random.normal(size=(80, 200)), random.normal(size=20)[groups]
    search = selector("spa", shortlist=1)
    assert search.fit(x, y).rmsecv_ < 0.6 * y.std() < search.fit(x, y, groups.astype(str)).rmsecv_


@pytest.mark.parametrize("name", ALL)
def test_a_seed_repeats_exactly_in_a_pipeline(tomatoes, name):
    table = tomatoes(40)
    pipeline = make_pipeline(selector(name), PLSRegression(2))
    first, again = (clone(pipeline).fit(table.spectra, table.numbers("ssc")) for _ in range(2))
    np.testing.assert_array_equal(first.predict(table.spectra), again.predict(table.spectra))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ALL)
def test_sizes_scale_down_to_tiny_flat_and_noise_free_tables(name):
    random = np.random.default_rng(0)
    for rows, width in (3, 1), (3, 40), (5, 2), (30, 3), (8, 9):
        x = random.normal(size=(rows, width))
        x[:, 2:-1] = 0.1
        for y in x[:, 0], np.eye(3)[np.arange(rows) % 2]:
            assert 1 <= selector(name).fit(x, y).get_support().sum() <= width
    assert selector(name).fit([[1, 0], [-1, 0], [1, 1], [-1, 1]], [1, -1, -1, 1]).get_support().any()


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x, y: (x[:2], y[:2]), "minimum of 3"),
        (lambda x, y: (x, y[1:]), "inconsistent numbers"),
        (lambda x, y: (x, np.ones_like(y)), "every lab value is the same"),
        (lambda x, y: (np.ones_like(x), y), "every spectrum is the same"),
        (lambda x, y: (np.where(x > 2, np.nan, x), y), "NaN"),
        (lambda x, y: (x, np.where(y > 1, np.inf, y)), "infinity"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(name, spoil, cause):
    with pytest.raises(InputError, match=cause):
        selector(name).fit(*spoil(*planted(20)))


@pytest.mark.parametrize(
    ("name", "settings", "groups", "cause"),
    [
        ("cars", {"rounds": 0}, None, "rounds must be"),
        ("scars", {"sample_share": 80}, None, "sample_share must be"),
        ("ga", {"min_bands": 9, "max_bands": 5}, None, "max_bands must be"),
        ("spa", {"folds": 1}, None, "folds must be"),
        ("spasa", {}, [0, 1] * 10, "3 separate samples"),
        ("autoops", {}, [0, 1, 2], "one group for each"),
    ],
)
def test_a_bad_setting_is_named(name, settings, groups, cause):
    with pytest.raises(InputError, match=cause):
        selector(name, **settings).fit(*planted(20), groups)
