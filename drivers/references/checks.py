"""Decides whether a new reference can be trusted."""

import numpy as np
from numpy.typing import NDArray

from ..errors import SetupError
from ..sensor import Descriptor
from .average import Average
from .settings import Kind, ReferenceSettings
from .store import Held, Reference

LEAST_SPAN = 0.02  # of saturation, between dark and white
MOST_DARK_RISE = 0.03  # of that span
MOST_FLICKER = 0.05  # of that span, from scan to scan
MOST_CLIPPED = 0.001  # of a camera's elements
LIT = 0.2  # of the brightest band or pixel. Dimmer ones are too noisy to compare
RESET = "If the change is meant, take it again with reset"


def accept(
    kind: Kind,
    average: Average,
    taken_ns: int,
    held: Held,
    sensor: Descriptor,
    settings: ReferenceSettings,
    reset: bool,
) -> Held:
    """Raises SetupError with the reason to refuse it. `reset` leaves out the comparisons with earlier references."""
    new = Reference(average.mean.astype(np.float32), taken_ns)
    if not np.isfinite(new.counts).all():
        raise SetupError("its scans hold values that are not numbers")
    if kind == "dark":
        _check_dark(new.counts, held, sensor, settings, reset)
        return held._replace(dark=new, white=None) if reset else held._replace(dark=new)
    if held.dark is None:
        raise SetupError("take the dark reference first")
    span = new.counts - held.dark.counts
    _check_white(span, average, held.dark.counts, sensor)
    if reset or held.first_span is None:
        return held._replace(white=new, first_span=span)
    if held.white:
        levels = _levels(span, sensor) / _levels(held.white.counts - held.dark.counts, sensor)
        level = levels[np.abs(levels - 1).argmax()]
        if abs(level - 1) > settings.white_tolerance:
            raise SetupError(f"it is {level:.0%} of the last white: the tile is dirty or the lamp has changed. {RESET}")
    _check_pattern(span, held.first_span, sensor, settings.white_tolerance)
    return held._replace(white=new)


def _levels(counts: NDArray[np.float32], sensor: Descriptor) -> NDArray[np.float64]:
    """The mean of each lane, or of a camera's whole line."""
    return np.atleast_1d(counts.mean(axis=None if sensor.pixels else 0, dtype=np.float64))


def _check_dark(
    dark: NDArray[np.float32], held: Held, sensor: Descriptor, settings: ReferenceSettings, reset: bool
) -> None:
    levels = _levels(dark, sensor)
    if sensor.saturation and (share := levels.max() / sensor.saturation) > settings.dark_limit:
        raise SetupError(f"it is not dark: it reads {share:.0%} of saturation, over dark_limit. Is the shutter closed?")
    if held.dark and held.white and not reset:
        old = _levels(held.dark.counts, sensor)
        if (rise := ((levels - old) / (_levels(held.white.counts, sensor) - old)).max()) > MOST_DARK_RISE:
            raise SetupError(f"it is not dark: it has risen by {rise:.0%} of the white. Is the shutter closed? {RESET}")


def _check_white(span: NDArray[np.float32], average: Average, dark: NDArray[np.float32], sensor: Descriptor) -> None:
    if sensor.saturation:
        clipped = (average.peak >= sensor.saturation) & (dark < sensor.saturation / 2)  # hot elements always clip
        if clipped.mean() > (MOST_CLIPPED if sensor.pixels else 0):
            raise SetupError(f"it is saturated in {clipped.any(axis=1).sum()} bands: shorten the exposure")
    levels = _levels(span, sensor)
    if levels.min() <= LEAST_SPAN * (sensor.saturation or float(dark.mean())):
        raise SetupError("it is hardly brighter than the dark: is the lamp on, the shutter open and the tile in place?")
    if (flicker := (np.std(average.levels, axis=1) / levels).max()) > MOST_FLICKER:
        raise SetupError(f"its scans differ by {flicker:.0%}: something moved over the tile, or the lamp flickers")


def _check_pattern(span: NDArray[np.float32], first: NDArray[np.float32], sensor: Descriptor, tolerance: float) -> None:
    """Against the first white, not the last, so that dirt cannot creep in by small steps."""
    if sensor.pixels and (change := _unevenness(span.sum(axis=0), first.sum(axis=0))).max() > tolerance:
        raise SetupError(f"the tile is dirty: pixel {change.argmax()} has changed by {change.max():.0%}. {RESET}")
    spectra = [(span.sum(axis=1), first.sum(axis=1))] if sensor.pixels else zip(span.T, first.T, strict=True)
    for now, then in spectra:
        # The third worst band, as single ones go dead or hot.
        if (worst := np.sort(_unevenness(now, then))[-3]) > tolerance:
            raise SetupError(f"the tile is dirty or stained: its spectrum has changed by {worst:.0%}. {RESET}")


def _unevenness(now: NDArray[np.float32], then: NDArray[np.float32]) -> NDArray[np.float64]:
    lit, change = then >= LIT * then.max(), np.zeros(len(now))
    ratio = now[lit] / then[lit]
    change[lit] = np.abs(ratio / max(float(np.median(ratio)), 1e-6) - 1)
    return change
