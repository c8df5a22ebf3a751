import numpy as np
import pytest

from sortline.calibrations.errors import InputError
from sortline.calibrations.training import selector
from sortline.calibrations.training.models._dense import Dense, Network
from sortline.calibrations.training.selectors.miv import mean_impacts

PLANTED = [3, 9, 14]


def planted(classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 18))
    if classes:
        return x * np.geomspace(0.01, 100, 18), np.eye(3)[x[:, PLANTED].argmax(axis=1)]
    return x * np.geomspace(0.01, 100, 18), np.tanh(x[:, PLANTED] @ [0.5, -0.5, 0.5]) + rng.normal(0, 0.1, 400)


def test_impacts_are_those_of_moving_each_input_in_turn():
    rng, dense = np.random.default_rng(0), Dense(5, 4, 3, "sigmoid")
    network, x, moves = Network(dense, rng.normal(size=dense.size)), rng.normal(size=(9, 5)), rng.random(5)
    expected = [(network(x + move) - network(x - move)).mean(axis=0) for move in np.diag(moves)]
    np.testing.assert_allclose(mean_impacts(network, x, moves), expected, atol=1e-12)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("name", ["miv", "mivopt"])
def test_it_finds_planted_wavelengths_whatever_their_scale_and_repeats(name, classes):
    fitted, again, *others = (selector(name, random_state=seed).fit(*planted(classes)) for seed in (0, 0, 1, 2, 3, 4))
    kept = [set(each.get_support(indices=True)) for each in (fitted, *others)]
    assert all(set(PLANTED) <= bands for bands in kept)
    assert np.median([len(bands) for bands in kept]) <= 5  # a held-out error is noisy, so one seed may keep more
    np.testing.assert_array_equal(fitted.impacts_, again.impacts_)
    assert fitted.threshold_ == again.threshold_


def test_a_threshold_out_of_range_is_refused():
    with pytest.raises(InputError, match="threshold must be a number from 0 to 1"):
        selector("miv", threshold=37).fit(*planted(False))
