import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from sortline.calibrations.errors import InputError
from sortline.calibrations.imaging.correction import Correction
from sortline.calibrations.imaging.segmenter import Objects, Segmenter
from sortline.calibrations.imaging.settings import Background, Segmenting
from sortline.calibrations.status import Status

BANDS, SEED = 5, np.array([200, 180, 160, 140, 120])
RULE = Background((0,), (1.0,), 100.0)


def segmenter(pixels, references=None, saturation=None, rule=RULE, bands_read=slice(None), raw=False, **keys):
    correction = Correction.of(references, BANDS, pixels, saturation)
    return Segmenter(Segmenting(rule, **keys), correction, saturation, bands_read, raw)


def segment(lines, cuts=(), **options):
    own = segmenter(lines.shape[2], **options)
    return Objects.joined([*(own.push(block.copy()) for block in np.split(lines, sorted(cuts))), own.finish()])


def disc(line, pixel, radius=8, shape=(60, 70)):
    lines, pixels = np.indices(shape)
    return np.hypot(lines - line, pixels - pixel) <= radius


def scan(mask, dtype=np.uint16):
    return np.where(mask[:, None], SEED[:, None], 10).astype(dtype)


@st.composite
def scenes(draw):
    """Anything from noise to large winding blobs, and where to cut it into blocks."""
    random, shape = np.random.default_rng(draw(st.integers(0, 999))), draw(st.tuples(*[st.integers(1, 150)] * 2))
    field = ndimage.gaussian_filter(random.random(shape), draw(st.sampled_from([0, 1, 3])))
    mask = field >= np.quantile(field, draw(st.sampled_from([0, 0.3, 0.5, 0.7, 0.95])))
    lines = random.integers(0, 250, (shape[0], BANDS, shape[1]))
    lines[:, 0] = np.where(mask, 101 + lines[:, 0] // 2, lines[:, 0] // 3)
    cuts = draw(st.lists(st.integers(0, shape[0]), max_size=12) | st.just(range(shape[0])))
    return mask, lines.astype(draw(st.sampled_from([np.uint8, np.uint16, np.float32]))), cuts


@given(scenes(), st.sampled_from([1, 4]))
def test_it_finds_the_objects_of_ndimage_label_however_the_lines_are_cut(scene, least_area):
    mask, lines, cuts = scene
    labels, expected = ndimage.label(mask)[0], []
    for number, (along, across) in enumerate(ndimage.find_objects(labels), 1):
        own_lines, own_pixels = np.nonzero(labels[along, across] == number)
        own_lines, own_pixels = own_lines + along.start, own_pixels + across.start
        at_edge = 0 in (along.start, across.start) or along.stop == len(mask) or across.stop == mask.shape[1]
        box = along.start, along.stop - 1, across.start, across.stop - 1, own_lines.size, Status.CUT * at_edge
        if own_lines.size >= least_area:
            spectrum = lines[own_lines, :, own_pixels].mean(axis=0, dtype=float)
            expected.append((*box, own_lines.mean(), own_pixels.mean(), *spectrum))
    rows, spectra = segment(lines, cuts, least_area=least_area)
    places = rows[["first", "last", "left", "right", "area", "status", "line", "pixel"]].tolist()
    found = [(*place, *spectrum) for place, spectrum in zip(places, spectra, strict=True)]
    np.testing.assert_allclose(sorted(found), sorted(expected), rtol=1e-5)


@settings(max_examples=30)
@given(scenes(), st.integers(0, 2), st.sampled_from([7, 512]))
def test_other_blocks_change_no_bit_of_the_result(scene, trim, max_lines):
    mask, lines, cuts = scene
    references = np.random.default_rng(0).uniform(0, 0.2, (2, BANDS, mask.shape[1])) + np.array([0, 1])[:, None, None]
    options = {"references": references, "saturation": 248, "usual_area": 30, "trim": trim, "max_lines": max_lines}
    whole, cut = segment(lines, **options), segment(lines, cuts, **options)
    fields = [name for name in whole.rows.dtype.names if name != "mask_at"]
    assert whole.rows[fields].tolist() == cut.rows[fields].tolist()
    np.testing.assert_array_equal(whole.spectra, cut.spectra)
    assert whole.rows["area"].sum() == segment(lines, references=references).rows["area"].sum()


def test_an_object_comes_out_with_the_first_line_after_it():
    own = segmenter(70)
    counts = [len(own.push(line[None]).rows) for line in scan(disc(20, 30))]
    assert np.flatnonzero(counts).tolist() == [29]


@pytest.mark.parametrize("degrees", range(0, 180, 30))
def test_touching_seeds_are_split_and_each_keeps_its_own_spectrum(degrees):
    other = 20 + 15 * np.sin(np.radians(degrees)), 35 + 15 * np.cos(np.radians(degrees))
    lines = scan(disc(20, 35) | disc(*other))
    lines[:, 1][disc(*other)] = 80
    rows, spectra = segment(lines, usual_area=200)
    order = np.argsort(-spectra[:, 1])
    assert rows["status"].tolist() == [Status.OK] * 2
    np.testing.assert_allclose(rows[["line", "pixel"]][order].tolist(), [(20, 35), other], atol=0.7)
    np.testing.assert_allclose(spectra[order, 1], [180, 80], atol=5)


def test_a_chain_of_three_is_split_in_three():
    assert segment(scan(disc(20, 15) | disc(22, 30) | disc(35, 37)), usual_area=200).rows["status"].tolist() == [0] * 3


def test_seeds_without_a_neck_are_a_double_and_a_large_seed_is_not():
    overlapping = np.any([disc(30, pixel) for pixel in range(20, 33)], axis=0)
    assert segment(scan(overlapping), usual_area=200).rows["status"].tolist() == [Status.DOUBLE]
    assert segment(scan(disc(30, 30, 9.5)), usual_area=200).rows["status"].tolist() == [Status.OK]


def test_both_pieces_at_a_gap_are_marked_however_small_the_first():
    lines, own = scan(disc(20, 15) | disc(26, 40) | disc(45, 58)), segmenter(70, least_area=30)
    rows = Objects.joined([own.push(lines[:19], 0), own.push(lines[21:], 21), own.finish()]).rows
    assert sorted(rows[["pixel", "status"]].tolist()) == [(15, Status.GAP)] * 2 + [(40, Status.GAP)] * 2 + [(58, 0)]


def test_each_element_is_corrected_and_dead_ones_are_left_out():
    random, mask = np.random.default_rng(0), np.pad(np.ones((20, 20), bool), ((20, 20), (20, 30)))
    dark, span = random.uniform(100, 200, (BANDS, 70)), random.uniform(2000, 3000, (BANDS, 70))
    span[0, 30] = span[2, 28] = 0  # one is in the band that finds the seed, which it must not cut in two
    lines = np.rint(dark + span * scan(mask) / 250).astype(np.uint16)
    lines[:, 3, 27] = 4095  # stuck
    span[3, 27] = 4095 - dark[3, 27]
    options = {"references": np.array([dark, dark + span]), "saturation": 4095, "rule": RULE._replace(threshold=0.4)}
    rows, spectra = segment(lines, **options)
    assert rows["status"].tolist() == [Status.OK]
    np.testing.assert_allclose(spectra[0], SEED / 250, atol=1e-4)
    assert segment(lines, raw=True, **options).spectra[0, 4] == pytest.approx(lines[:, 4][mask].mean())


@pytest.mark.parametrize(("dtype", "glint"), [(np.uint8, 255), (np.uint16, 300), (np.float32, np.nan)])
def test_a_saturated_pixel_is_left_out_of_every_band(dtype, glint):
    lines = scan(disc(30, 30), dtype)
    lines[:, 1][disc(30, 30, 3)], lines[:, 2][disc(30, 30, 3)] = glint, 250
    rows, spectra = segment(lines, saturation=255)
    assert (rows["status"].tolist(), spectra.tolist()) == ([Status.OK], [SEED.tolist()])
    lines[:, 1][disc(30, 30, 7)] = glint
    assert segment(lines, saturation=255).rows["status"].tolist() == [Status.SATURATED]
    assert segment(lines, saturation=255, bands_read=slice(2, 5)).rows["status"].tolist() == [Status.OK]


def test_trimming_leaves_the_rim_out_of_the_spectrum_but_not_the_area():
    mask = disc(30, 30) | disc(10, 60, 1)
    lines = scan(mask)
    lines[:, 1][disc(30, 30) & ~ndimage.binary_erosion(mask)] = 20
    rows, spectra = segment(lines, trim=1)
    assert (rows["area"].sum(), spectra.tolist()) == (mask.sum(), [SEED.tolist()] * 2)
    assert segment(lines).spectra[1, 1] < 160


def test_an_endless_object_comes_out_in_marked_pieces_and_holds_no_memory():
    stripe = scan(np.broadcast_to(disc(30, 30)[30], (50, 70)))
    own, area, sizes = segmenter(70, max_lines=100), 0, []
    own.push(np.zeros_like(stripe))
    tracemalloc.start()
    for _ in range(400):
        rows = own.push(stripe.copy()).rows
        assert (rows["status"] == Status.CUT).all()
        area += rows["area"].sum()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert area + own.finish().rows["area"].sum() == 400 * 50 * 17
    assert max(sizes) < 6 * stripe.nbytes


def test_what_it_cannot_read_is_refused():
    with pytest.raises(InputError, match=r"expected lines of \(5, 70\)"):
        segmenter(70).push(np.zeros((1, BANDS, 71), np.uint16))
    with pytest.raises(InputError, match="int32"):
        segmenter(70).push(np.zeros((1, BANDS, 70), np.int32))
    with pytest.raises(InputError, match="white is no brighter than the dark"):
        segmenter(70, references=np.ones((2, BANDS, 70)))
