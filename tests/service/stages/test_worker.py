from itertools import chain

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sortline.calibrations.archive import save
from sortline.calibrations.status import Status
from sortline.calibrations.training import calibrate
from sortline.drivers.cups import Cups, steady
from sortline.drivers.simulator.tomato import Tomatoes
from sortline.service.linefile.reading import read_line
from sortline.service.stages.worker import Worker
from sortline.service.wire import NO_GRADE, BadMessageError

MS, LANES, SCANS, CUPS = 10**6, 4, 3, 6
WITH_FIXTURES = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def recording(empty_share=0.0):
    """The descriptor, scans and counts of six cups on each lane, and which cups hold fruit."""
    held = []
    cups = Cups(
        Tomatoes(3, 128, LANES, SCANS, empty_share),
        steady(0, 100 * MS),
        5 * MS,
        None,
        lambda *fed: held.extend(zip(*fed[:2], strict=True)),
    )
    blocks = [cups.take(cups.next_ns()) for _ in range(CUPS * SCANS)]
    rows, counts = (np.concatenate(part) for part in zip(*blocks, strict=True))
    return cups.descriptor, rows, counts, [(lane + 1, stamp_ns) for lane, stamp_ns in held]


def graded(worker, descriptor, rows, values, cuts=(), now_ns=None):
    worker.describe(descriptor)
    blocks = [worker.push(*block, now_ns) for block in zip(np.split(rows, cuts), np.split(values, cuts), strict=True)]
    items, results = (np.concatenate(part) for part in zip(*chain(*blocks, worker.flush(None)), strict=True))
    order = np.lexsort((items["lane"], items["item"]))
    return items[order], results[order, :, 0]


@pytest.fixture
def worker(line_file):
    return Worker(read_line(line_file()), "nir")


def test_scans_are_corrected_by_lane_averaged_and_graded_on_both_traits(worker, calibration):
    descriptor, rows, counts, _ = recording()
    items, estimates = graded(worker, descriptor, rows, counts)
    dark, white = descriptor.references
    reflectance = (counts.reshape(CUPS, SCANS, LANES, -1).mean(axis=1) - dark) / (white - dark)
    expected = calibration.predict(-np.log10(reflectance.reshape(CUPS * LANES, -1)))
    np.testing.assert_allclose(estimates, expected.results[..., 0], atol=2e-3)
    premium = (expected["ssc"] >= 7) & (expected["vitc"] >= 25)
    assert 0 < premium.sum() < premium.size
    np.testing.assert_array_equal(items["outlet"], np.where(expected.status, 0, np.where(premium, 1, 2)))


def test_empty_cups_are_counted_and_give_no_item(worker):
    descriptor, rows, counts, held = recording(empty_share=0.4)
    items, _ = graded(worker, descriptor, rows, counts)
    assert items[["lane", "stamp_ns"]].tolist() == held
    assert worker.take_empty_cups() == CUPS * LANES - len(held) > 0


@WITH_FIXTURES
@given(st.lists(st.integers(1, CUPS * SCANS * LANES - 1), unique=True))
def test_other_blocks_change_nothing(worker, cuts):
    descriptor, rows, counts, _ = recording(empty_share=0.2)
    whole, parts = graded(worker, descriptor, rows, counts), graded(worker, descriptor, rows, counts, sorted(cuts))
    assert (whole[0].tobytes(), whole[1].tobytes()) == (parts[0].tobytes(), parts[1].tobytes())


@WITH_FIXTURES
@given(st.lists(st.tuples(st.integers(LANES, (CUPS * SCANS - 1) * LANES - 1), st.integers(1, 30)), max_size=4))
def test_whatever_scans_are_lost_each_fruit_comes_out_once_and_in_its_place(worker, losses):
    descriptor, rows, counts, _ = recording()
    kept = np.ones(len(rows), bool)
    for start, count in losses:
        kept[start : min(start + count, len(rows) - LANES)] = False
    whole, whole_estimates = graded(worker, descriptor, rows, counts)
    items, estimates = graded(worker, descriptor, rows[kept], counts[kept])
    intact = kept.reshape(CUPS, SCANS, LANES).all(axis=1).ravel()
    assert items[["lane", "item"]].tolist() == whole[["lane", "item"]].tolist()
    np.testing.assert_array_equal(items["status"], np.where(intact, whole["status"], Status.GAP))
    np.testing.assert_array_equal(estimates[intact], whole_estimates[intact])
    np.testing.assert_allclose(items["stamp_ns"], whole["stamp_ns"], atol=10 * MS)


def test_a_spoiled_scan_sends_its_fruit_to_the_default_outlet_with_the_reason(line_file):
    worker = Worker(read_line(line_file(default_outlet="B")), "nir")
    descriptor, rows, counts, _ = recording()
    values = counts.astype(np.float32)
    values[0, 9], values[1], values[2, 50], values[3] = np.nan, 9000, 65535, descriptor.references[0, 3] + 5
    rows["flags"][SCANS * LANES] = 1
    items, estimates = graded(worker, descriptor, rows, values)
    assert list(items["status"][:5]) == [Status.NOT_FINITE, Status.FLAT, Status.SATURATED, Status.DARK, Status.GAP]
    assert items[["grade", "outlet"]][:5].tolist() == [(NO_GRADE, 2)] * 5
    assert np.isnan(estimates[:5]).all()


def test_old_references_and_old_scans_are_doubt(line_file):
    worker = Worker(read_line(line_file(sensors={"nir": {"max_reference_age_s": 0.25}})), "nir")
    descriptor, rows, counts, _ = recording()
    items, _ = graded(worker, descriptor, rows, counts)
    np.testing.assert_array_equal(items["status"] == Status.STALE_REFERENCE, items["item"] >= 3)
    assert "references are too old" in worker.problem(300 * MS)
    assert set(graded(worker, descriptor, rows, counts, now_ns=1000 * MS)[0]["status"]) == {Status.TOO_OLD}


def test_a_sensor_that_the_calibration_cannot_read_is_doubt_and_ill_health(worker):
    descriptor, rows, counts, _ = recording()
    shifted = descriptor.model_copy(update={"axis": tuple(np.add(descriptor.axis, 100))})
    assert set(graded(worker, shifted, rows, counts)[0]["status"]) == {Status.UNSUITABLE}
    assert "do not cover" in worker.problem(0)


def test_scans_that_do_not_fit_the_descriptor_are_refused(worker):
    descriptor, rows, counts, _ = recording()
    worker.describe(descriptor)
    with pytest.raises(BadMessageError, match="shape"):
        worker.push(rows, counts[:, 1:], None)
    rows["lane"][5] = LANES
    with pytest.raises(BadMessageError, match="lane"):
        worker.push(rows, counts, None)


def test_calibrations_run_side_by_side_and_rules_mix_classes_with_quantities(line_file, tomatoes, tmp_path):
    ripeness = calibrate(tomatoes(150), "ripeness", classes=True, method="pls", signal="absorbance", preprocess="snv")
    save(ripeness, tmp_path / "ripeness.cal")
    grades = [
        {"name": "best", "outlet": "A", "when": {"ripeness": ["red", "pink"], "vitc": {"min": 25}}},
        {"name": "fair", "outlet": "B", "when": {"ripeness": ["red", "pink"], "vitc": {"below": 25}}},
        {"name": "green", "outlet": "recheck", "when": {"ripeness": ["green"]}},
    ]
    worker = Worker(read_line(line_file(calibrations=["tomato.cal", "ripeness.cal"], grades=grades)), "nir")
    items, estimates = graded(worker, *recording()[:3])
    ok = items["status"] == Status.OK
    expected = np.where(estimates[:, 2] == 0, 2, np.where(estimates[:, 1] >= 25, 0, 1))
    assert set(expected[ok]) == {0, 1, 2}
    np.testing.assert_array_equal(items["grade"][ok], expected[ok])
