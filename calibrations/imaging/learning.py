"""Learns from a sample scan how to tell objects from the belt, and how large one is."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..axis import Axis
from ..errors import InputError
from ..status import Status
from .correction import Correction
from .segmenter import Segmenter
from .settings import Background, Segmenting

Array = NDArray[np.floating[Any]]
SAMPLE_VALUES = 1 << 25  # read from a scan to learn from
SAMPLE_STRETCHES = 4
SAMPLE_PIXELS = 12_000
BANDS_AT_ONCE = 32
SCORE_BANDS = 4
LEAST_SEPARATION = 0.72  # of the variance lies between the classes; for one bell curve it is 0.64
NEARER_SHARE = 0.35  # of the way from the belt's level to Otsu's threshold,
CLEAR_SPREADS = 8  # but this many of the belt's median deviations clear of it
DUST_SHARE = 0.15  # of the usual area


class Stretches:
    """A short scan whole, or a few stretches of a long one. Each is read when it is needed, to keep memory low."""

    def __init__(self, read_lines: Callable[[int, int], NDArray[Any]], line_count: int, line_values: int) -> None:
        lines = max(SAMPLE_VALUES // line_values, 100 * SAMPLE_STRETCHES)
        count, self._length = (1, line_count) if line_count <= lines else (SAMPLE_STRETCHES, lines // SAMPLE_STRETCHES)
        self._read_lines, self._starts = read_lines, np.linspace(0, line_count - self._length, count, dtype=int)

    def __len__(self) -> int:
        return self._starts.size

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self._read_lines(start, start + self._length) for start in self._starts.tolist())


Sample = Stretches | list[NDArray[Any]]


def band_rule(axis: Axis, band: float, over: float | None, threshold: float, above: bool) -> Background:
    """Objects are where the band, or its ratio to the band `over`, is above or below the threshold."""
    numbers, sign = _nearest_bands(axis, band, over), 1.0 if above else -1.0
    if over is None:
        return Background(numbers, (sign,), sign * threshold)
    return Background(numbers, (sign, -sign * threshold), 0.0)  # a / b > t is a - t b > 0


def learn_background(
    sample: Sample,
    correction: Correction,
    axis: Axis,
    band: float | None = None,
    over: float | None = None,
) -> Background:
    """The threshold and its side for a band or a ratio, or else for the clean bands' first principal component."""
    pixels = _some_pixels(sample, correction)
    if band is None:
        bands = _clean_bands(pixels)
        centred = pixels[:, bands] - pixels[:, bands].mean(axis=0, dtype=np.float64)
        spread = centred.std(axis=0) + 1e-30
        weights = np.linalg.svd(centred / spread, full_matrices=False).Vh[0] / spread
        scores = pixels[:, bands] @ weights

        def rule(threshold: float, above: bool) -> Background:
            sign = 1 if above else -1
            return Background(tuple(bands.tolist()), tuple((sign * weights).tolist()), sign * threshold)

    else:
        chosen = pixels[:, _nearest_bands(axis, band, over)]
        scores = chosen[:, 0] if over is None else chosen[:, 0] / np.maximum(chosen[:, 1], 1e-6)

        def rule(threshold: float, above: bool) -> Background:
            return band_rule(axis, band, over, threshold, above)

    (threshold,), (separation,) = _otsu(scores.clip(*np.quantile(scores, [0.001, 0.999]))[:, None])
    if not separation >= LEAST_SEPARATION:
        raise InputError(
            "no objects stand out from the belt. Scan the belt with objects on it, or give a band and a threshold"
        )
    # The belt is the side that hangs together.
    above = min(True, False, key=lambda up: _blobs(sample, correction, rule(threshold, up))["area"].max(initial=0))
    return rule(_nearer_the_belt(threshold, scores, above), above)


def learn_sizes(sample: Sample, correction: Correction, settings: Segmenting) -> Segmenting:
    """The usual area is that of the blob which holds the median pixel, so that no amount of dust misleads it."""
    blobs = _blobs(sample, correction, settings.background)
    if not len(blobs):
        raise InputError("no objects were found in it. Scan the belt with objects on it, or change the threshold")
    whole = blobs[blobs["status"] == Status.OK]
    whole = whole if whole["area"].sum() > DUST_SHARE * blobs["area"].sum() else blobs
    areas = np.sort(whole["area"])
    typical = areas[np.searchsorted(np.cumsum(areas), areas.sum() / 2)]
    usual = float(np.median(areas[areas >= DUST_SHARE * typical]))  # by count again, or doubles would weigh twice
    return replace(settings, usual_area=usual, least_area=max(2, round(DUST_SHARE * usual)))


def _nearer_the_belt(threshold: float, scores: Array, above: bool) -> float:
    """Objects vary far more than the belt does, so a threshold midway would cut a dim one into pieces."""
    sign = 1 if above else -1
    belt = np.sort(sign * (threshold - scores))  # as distances from the threshold
    objects, belt = np.split(belt, [belt.searchsorted(0)])
    # A belt may have several shades. The nearest lies past the objects' dim rims, which are smaller than they are.
    distance = belt[min(objects.size, belt.size // 2)]
    clear = CLEAR_SPREADS * np.median(np.abs(belt - np.median(belt)))
    return float(threshold - sign * max(0, distance - max(NEARER_SHARE * distance, clear)))


def _blobs(sample: Sample, correction: Correction, background: Background) -> NDArray[np.void]:
    bands = list(background.bands)  # only these, since no spectrum is wanted
    sample = [lines[:, bands] for lines in sample]
    settings = Segmenting(background._replace(bands=tuple(range(len(bands)))), max_lines=max(map(len, sample)))
    segmenter = Segmenter(settings, Correction(correction.dark[bands], correction.gain[bands]))
    return np.concatenate([found.rows for lines in sample for found in (segmenter.push(lines), segmenter.finish())])


def _nearest_bands(axis: Axis, *centres: float | None) -> tuple[int, ...]:
    wanted = [centre for centre in centres if centre is not None]
    for centre in wanted:
        if not axis.values.min() <= centre <= axis.values.max():
            raise InputError(f"the band {centre:g} is not on the camera's axis ({axis})")
    return tuple(int(np.abs(axis.values - centre).argmin()) for centre in wanted)


def _some_pixels(sample: Sample, correction: Correction) -> Array:
    """Reflectance (pixels, bands). A value that is dead or not finite takes its band's median."""
    random, chosen = np.random.default_rng(0), []
    for lines in sample:
        line, pixel = random.integers((len(lines), lines.shape[2]), size=(SAMPLE_PIXELS // len(sample), 2)).T
        gain = np.where(correction.gain == 0, np.nan, correction.gain)[:, pixel].T
        chosen.append((lines[line, :, pixel] - correction.dark[:, pixel].T) * gain)
    pixels = np.vstack(chosen, dtype=np.float32)
    for values in pixels.T:
        if not (finite := np.isfinite(values)).all():
            values[~finite] = np.median(values[finite]) if finite.any() else 0
    return pixels


def _otsu(columns: Array) -> tuple[list[float], list[float]]:
    """For each column, the threshold with most variance between its two sides, and that variance's share."""
    ordered, count = np.sort(columns.astype(np.float64), axis=0), len(columns)
    below = np.arange(1, count)[:, None]
    between = np.cumsum(ordered - ordered.mean(axis=0), axis=0)[:-1] ** 2 / (below * (count - below))
    best, each = between.argmax(axis=0), np.arange(columns.shape[1])
    thresholds = (ordered[best, each] + ordered[best + 1, each]) / 2
    return thresholds.tolist(), (
        between[best, each] / (ordered.var(axis=0) + 1e-30) * (ordered[-1] > ordered[0])
    ).tolist()


def _clean_bands(pixels: Array) -> NDArray[np.intp]:
    """Bands that split the pixels well, and as most others do. A noisy band may split them well, but its own way."""
    some = (pixels[:, start : start + BANDS_AT_ONCE] for start in range(0, pixels.shape[1], BANDS_AT_ONCE))
    thresholds, separations = np.hstack([_otsu(columns) for columns in some])
    sides = (pixels > thresholds).astype(np.float32)
    sides -= sides.mean(axis=0)
    sides /= sides.std(axis=0) + 1e-9
    agreement = (sides.T @ sides / len(sides)) ** 2
    leader = (agreement @ separations).argmax()
    quality = agreement[leader] * separations
    good = np.flatnonzero(quality >= 0.95 * quality.max())
    return np.unique(good[np.linspace(0, good.size - 1, SCORE_BANDS).round().astype(int)])
