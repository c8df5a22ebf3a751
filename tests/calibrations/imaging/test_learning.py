import numpy as np
import pytest

from sortline.calibrations.errors import InputError
from sortline.calibrations.status import Status
from sortline.drivers.sensor import Descriptor
from sortline.service.devices.samples import learn
from sortline.service.extraction import Objects, objects_in
from sortline.service.linefile.sensors import SegmentingKeys

CAMERA = Descriptor(axis=tuple(range(1000, 1300, 10)), axis_unit="nm", signal=None, live=False, pixels=120)
SLOPE = np.linspace(0.8, 1.2, 30)[:, None]


def belt(seed=0.6, background=0.1, radius=7, step=24):
    """Discs on a grid, with dust between them."""
    random = np.random.default_rng(0)
    mask = np.hypot(*(np.indices((120, 120)) % step - step // 2)) <= radius
    dusty = mask | (random.random(mask.shape) < 0.002)
    lines = np.where(dusty[:, None], seed * SLOPE, background) + random.normal(0, 0.01, (120, 30, 120))
    return lines.astype(np.float32), (120 // step) ** 2


def found(lines, **keys):
    return Objects.joined(objects_in([lines], CAMERA, learn(SegmentingKeys(**keys), CAMERA, [lines]))).rows


@pytest.mark.parametrize(
    ("scene", "keys"),
    [
        ({}, {}),
        ({"seed": 0.2, "background": 0.9}, {}),
        ({"radius": 10.5}, {}),  # seeds cover more than the belt does
        ({"step": 120}, {}),
        ({}, {"band": 1100}),
        ({"background": 0.6}, {"band": 1290, "over": 1000}),
        ({"background": 0.6}, {"band": 1000, "over": 1290, "below": 0.83}),
        ({}, {"band": 1100, "above": 0.3, "area_px": 150}),
    ],
)
def test_it_finds_every_seed_and_no_dust(scene, keys):
    lines, count = belt(**scene)
    assert found(lines, **keys)["status"].tolist() == [Status.OK] * count


def test_noisy_bands_do_not_mislead_it():
    (lines, count), random = belt(), np.random.default_rng(1)
    lines[:, :5] = random.normal(0, 50, (120, 5, 120))
    lines[:, 5], lines[:, 6] = np.nan, 3
    lines[:60, 22:] += 20  # bands that split the belt itself cleanly in two
    rows = found(lines)
    assert len(rows) == count
    assert np.median(rows["area"]) == 149


def test_a_dim_seed_among_bright_ones_stays_whole():
    lines, count = belt()
    lines[:24, :, :24] = 0.1 + 0.35 * (lines[:24, :, :24] - 0.1)
    rows = found(lines)
    assert (len(rows), rows["area"].min()) == (count, 149)


def test_a_tray_on_a_darker_belt_is_not_an_object():
    lines, _ = belt(seed=0.9, background=0.24, radius=5)
    lines[48:] = 0
    assert len(found(lines)) == 10


def test_an_empty_belt_and_a_band_off_the_axis_are_refused():
    with pytest.raises(InputError, match="no objects stand out"):
        found(np.random.default_rng(0).normal(0.1, 0.01, (120, 30, 120)).astype(np.float32))
    with pytest.raises(InputError, match="the band 700 is not on the camera's axis"):
        found(belt()[0], band=700)
