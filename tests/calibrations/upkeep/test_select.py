from dataclasses import replace

import numpy as np
import pytest

from sortline.calibrations.errors import InputError
from sortline.calibrations.tables import Table, read_table
from sortline.calibrations.training import calibrate
from sortline.calibrations.upkeep import select
from sortline.calibrations.upkeep.selecting import NOISE, _greedy


def test_each_pick_is_the_one_that_a_full_recomputation_finds():
    features, chosen = np.random.default_rng(0).normal(size=(30, 6)), []

    def doubt_left(rows):
        return np.trace(features @ np.linalg.inv(np.eye(6) + features[rows].T @ features[rows] / NOISE) @ features.T)

    for _ in range(12):
        chosen.append(min(set(range(30)) - set(chosen), key=lambda row: doubt_left([*chosen, row])))
    assert _greedy(features, features[:0], np.zeros(30, bool), 12) == chosen


def test_chosen_samples_calibrate_better_than_random_ones(data):
    table = read_table(data / "spectra/wheat_bulk.csv")

    def error(rows):
        found = calibrate(table.take(rows), "moisture_pct", preprocess="snv").predict(table.spectra)["moisture_pct"]
        return np.delete(found - table.numbers("moisture_pct"), rows).std()

    random = [error(np.random.default_rng(seed).choice(len(table), 25, replace=False)) for seed in range(7)]
    assert error(select(Table(table.spectra, table.axis), 25).rows) < np.median(random)


def test_a_fruit_is_chosen_once_and_never_if_measured_spoiled_or_foreign(tomatoes):
    base = tomatoes(40)
    spectra = np.repeat(base.spectra, 2, axis=0) + np.random.default_rng(0).normal(0, 1e-4, (80, 128))
    spectra[20:22], spectra[22:24] = np.nan, np.sin(np.arange(128))
    table = Table(spectra, base.axis, {"fruit": np.arange(80) // 2, "ssc": [7.0, np.nan] * 10 + [np.nan] * 60})
    chosen = select(table, 28, group="fruit", measured="ssc")
    assert sorted(chosen.rows) == list(range(24, 80, 2))
    assert np.flatnonzero(chosen.scans).tolist() == list(range(24, 80))
    assert chosen.passed_over.tolist() == [20, 21, 22, 23]
    with pytest.raises(InputError, match="cannot choose 29 of its 28"):
        select(table, 29, group="fruit", measured="ssc")


def test_beside_a_calibration_it_seeks_what_is_new(calibration, tomatoes):
    lot = tomatoes(100, seed=2)
    bump = 0.03 * np.exp(-(((np.arange(128) - 90) / 6) ** 2)) * (np.arange(100) < 20)[:, None]
    lot = replace(lot, spectra=lot.spectra + bump)
    assert np.mean(select(lot, 5, calibration=calibration).rows < 20) > np.mean(select(lot, 5).rows < 20)
