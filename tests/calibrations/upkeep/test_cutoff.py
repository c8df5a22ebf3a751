from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from sortline.calibrations.errors import InputError
from sortline.calibrations.evidence import HeldOut
from sortline.calibrations.tables import read_table
from sortline.calibrations.training import calibrate
from sortline.calibrations.upkeep import cutoff
from sortline.calibrations.upkeep.deconvolution import outcomes


def test_the_promise_holds_on_held_out_real_fruit_and_a_cut_at_the_limit_breaks_it(data):
    tasks = [("grape_sugar", "sugar_g_l"), ("maize_bulk", "protein_pct"), ("wheat_kernels", "protein_pct")]
    packed, naive = [], []
    for name, target in tasks:
        table = read_table(data / f"spectra/{name}.csv")
        halves = np.random.default_rng(0).permutation(len(table)) % 2
        for half in 0, 1:
            calibration, lot = calibrate(table.take(halves != half), target, method="pls"), table.take(halves == half)
            truth, found = lot.numbers(target), calibration.predict(lot.spectra)
            for side, sign, share in ("at_least", 1, 0.4), ("at_most", -1, 0.6):
                limit = np.quantile(truth, share)
                result = cutoff(calibration, replace(lot, columns={}), **{side: limit})
                cuts = sign * np.inf if result.cut is None else result.cut, limit
                is_packed, is_naive = ((sign * found[target] >= sign * at) & (found.status == 0) for at in cuts)
                assert result.packed == pytest.approx(is_packed.mean())
                packed.append(sign * truth[is_packed] < sign * limit)
                naive.append(sign * truth[is_naive] < sign * limit)
    assert np.concatenate(packed).size > np.concatenate(naive).size / 2  # packing nothing would keep any promise
    assert 0.01 < np.concatenate(packed).mean() <= 0.05 < np.concatenate(naive).mean()


@pytest.mark.parametrize(("mean", "spread"), [(12, 1.5), (11, 1), (13, 0.7)])
def test_shares_match_the_normal_case_for_a_lot_unlike_the_lab_samples(mean, spread):
    random = np.random.default_rng(0)

    def estimate(truth):
        return 2.4 + 0.8 * truth + random.normal(0, 0.6, truth.size)

    lab = random.normal(12, 1.5, 4000)
    held_out = HeldOut(lab, estimate(lab), np.arange(lab.size))
    cuts, bad, in_spec = outcomes(held_out, estimate(random.normal(mean, spread, 20_000)), 12, 0, 1)
    truths = np.linspace(4, 20, 4000)
    packed = norm.pdf(truths, mean, spread) * norm.sf(12.4, 2.4 + 0.8 * truths, 0.6)
    assert np.interp(12.4, cuts, bad.mean(axis=0)) == pytest.approx(
        packed[truths < 12].sum() / packed.sum(), rel=0.15, abs=0.005
    )
    assert in_spec.mean() == pytest.approx(norm.sf(12, mean, spread), abs=0.015)


def test_a_limit_beyond_the_lot_packs_all_or_nothing(calibration, tomatoes):
    lot = tomatoes(200, seed=3)
    nothing, everything = (cutoff(calibration, lot, target="SSC", at_least=limit) for limit in (30, -5))
    assert (nothing.cut, nothing.packed, nothing.lot_in_spec) == (None, 0, 0)
    assert everything.packed == pytest.approx(1 - everything.distrusted)


def test_a_tighter_tolerance_costs_yield(calibration, tomatoes):
    lot = tomatoes(300, seed=3)
    loose, tight = (cutoff(calibration, lot, target="ssc", at_least=7, tolerance=share) for share in (0.1, 0.01))
    assert tight.cut > loose.cut
    assert tight.packed < loose.packed
    assert tight.good_lost > loose.good_lost


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (50, {"target": "ssc"}, "either --at-least or --at-most"),
        (50, {"target": "ssc", "at_least": np.nan}, "one number"),
        (50, {"at_least": 7}, "--target: 'ssc', 'vitc'"),
        (50, {"target": "brix", "at_least": 7}, "no trait 'brix'"),
        (50, {"target": "ssc", "at_least": 7, "tolerance": 5}, "tolerance"),
        (8, {"target": "ssc", "at_least": 7}, "needs 20"),
    ],
)
def test_bad_input_names_its_cause(calibration, tomatoes, rows, options, cause):
    with pytest.raises(InputError, match=cause):
        cutoff(calibration, tomatoes(rows, seed=3), **options)
