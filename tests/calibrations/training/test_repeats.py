from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from sortline.calibrations.axis import Axis
from sortline.calibrations.tables import Table, read_table
from sortline.calibrations.training import calibrate
from sortline.calibrations.training.samples import Pool


def groups_of(tables, target, group=None, classes=False):
    pool = Pool(tables, group, "")
    pool.join_repeats([target], classes)
    return pool.target(target, classes).samples.groups


def scans(fruit, values, seed=0, **columns):
    random = np.random.default_rng(seed)
    spectra = 5 + random.normal(size=(fruit.max() + 1, 30))[fruit] + random.normal(0, 0.1, (fruit.size, 30))
    return Table(spectra, Axis(np.arange(900, 930)), {"y": values, **columns})


@pytest.mark.parametrize(
    ("name", "target", "samples"),
    [
        ("grape_sugar", "sugar_g_l", 274),  # runs of equal values
        ("wheat_kernels", "protein_pct", 523),  # sorted by value
        ("peach_brix", "ssc_brix", 50),
        ("maize_bulk", "moisture_pct", 150),
        ("wheat_bulk", "protein_pct", 150),
        ("glucose_mixtures", "glucose", 55),  # values at a floor
        ("mango_vitamin_c", "vitc_mg_100g", 121),
        ("rice_ageing_a", "ageing_h", 1800),
    ],
)
def test_distinct_real_samples_stay_apart(data, name, target, samples):
    table = read_table(data / f"spectra/{name}.csv")
    groups = groups_of([table], target, classes=target == "ageing_h")
    assert (groups.size, np.unique(groups).size) == (len(table), samples)


@pytest.mark.parametrize(("name", "target"), [("tomato_pulp_brix", "ssc_brix"), ("maize_three_instruments", "oil_pct")])
def test_a_column_that_names_real_samples_is_found(data, name, target):
    table = read_table(data / f"spectra/{name}.csv")
    assert adjusted_rand_score(table.labels("sample_id"), groups_of([table], target)) == 1


def test_real_repeats_are_found_from_spectra_alone(data):
    table = read_table(data / "spectra/tomato_pulp_brix.csv")
    bare = replace(table, columns={"y": table.columns["ssc_brix"]})
    assert adjusted_rand_score(table.labels("sample_id"), groups_of([bare], "y")) > 0.95


def test_shuffled_repeats_of_noise_show_no_skill():
    random = np.random.default_rng(1)
    fruit = random.permutation(np.repeat(np.arange(25), 3))
    table = scans(fruit, random.normal(size=25)[fruit], row=np.arange(75))
    found, overridden = (calibrate(table, "y", effort=1, group=group) for group in (None, "row"))
    assert found.provenance["repeats_recognised_by"] == "their spectra and lab values"
    assert found.traits[0].figures["cross_validation"]["r2"] < 0.3
    assert overridden.traits[0].figures["cross_validation"]["r2"] > 0.7


def test_two_seasons_may_each_number_their_fruit_from_one():
    fruit = np.repeat(np.arange(12), 2)
    values = np.random.default_rng(0).normal(size=(2, 12))
    seasons = [scans(np.arange(24), values[at][fruit], at, name=fruit) for at in range(2)]
    assert adjusted_rand_score(np.append(fruit, fruit + 12), groups_of(seasons, "y")) == 1


def test_a_rounded_copy_joins_its_original():
    table = scans(np.arange(40), np.arange(40.0))
    copies = replace(table, spectra=table.spectra.round(3)).take([3, 7])
    assert list(groups_of([table, copies], "y")[40:]) == [3, 7]


def test_levels_and_other_units_are_not_samples():
    level = np.repeat(np.arange(4), 10)
    assert np.unique(groups_of([scans(level, 1.5 * level, dose=level)], "y")).size == 40
    brix = np.random.default_rng(0).integers(80, 120, 200) / 10
    assert np.unique(groups_of([scans(np.arange(200), brix, g_l=10.8 * brix)], "y")).size == 200
