import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sortline.calibrations.errors import InputError
from sortline.calibrations.training import sampling
from sortline.calibrations.training.sampling import kennard_stone, select_samples, three_sigma


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(sampling, "BLOCK_VALUES", 500)


def test_three_sigma_drops_a_wrong_value_and_a_wrong_spectrum():
    random = np.random.default_rng(0)
    values, spectra = random.uniform(5, 9, 60), random.uniform(size=(60, 30))
    values[4], spectra[17] = 70, spectra[17] + 2
    assert list(np.flatnonzero(~three_sigma(values, spectra))) == [4, 17]
    assert three_sigma(np.full(7, 0.1), np.full((7, 5), 0.1)).all()


def test_kennard_stone_agrees_with_a_full_distance_matrix(small_blocks, tomatoes):
    spectra = tomatoes(80).spectra
    distances = cdist(spectra, spectra)
    chosen = list(np.unravel_index(distances.argmax(), distances.shape))
    while len(chosen) < 60:
        chosen.append(distances[chosen].min(axis=0).argmax())
    assert list(np.flatnonzero(kennard_stone(spectra))) == sorted(chosen)
    assert kennard_stone(np.ones((8, 3))).sum() == 6


def test_select_agrees_with_scipys_mahalanobis_distance(small_blocks):
    random = np.random.default_rng(0)
    x = random.normal(size=(120, 4)) @ random.normal(size=(4, 4))
    near = cdist(x, x, "mahalanobis", VI=np.linalg.inv(np.cov(x.T))) ** 2 / 4 <= 0.6
    left, chosen = np.arange(120), []
    while left.size:
        chosen.append(left[near[np.ix_(left, left)].sum(axis=1).argmax()])
        left = left[~near[chosen[-1], left]]
    assert list(np.flatnonzero(select_samples(x, nh=0.6, components=26))) == sorted(chosen)


def test_select_takes_one_sample_from_each_cluster():
    random = np.random.default_rng(0)
    clusters = np.repeat(np.arange(4), [50, 20, 5, 2])
    x = random.normal(size=(4, 30))[clusters] + 0.01 * random.normal(size=(77, 30))
    assert list(clusters[select_samples(x)]) == [0, 1, 2, 3]


@pytest.mark.parametrize("choose", [kennard_stone, select_samples])
def test_no_matrix_of_all_distances_is_held(choose):
    x = np.random.default_rng(0).normal(size=(6000, 4))
    tracemalloc.start()
    choose(x)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8 * 6000**2 / 4


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: kennard_stone(np.eye(4), share=75), "share"),
        (lambda: kennard_stone(np.full((4, 2), np.nan)), "empty"),
        (lambda: select_samples(np.eye(4), nh=0), "NH"),
        (lambda: three_sigma(np.ones(3), np.eye(4)), "3 lab values for 4 spectra"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
