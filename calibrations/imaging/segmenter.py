"""The streaming segmenter: camera lines in, and each object out as soon as it has ended."""

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..errors import InputError
from ..status import Status
from .blobs import BLOB, find_blobs
from .correction import Correction
from .instructions import TILE
from .settings import Segmenting
from .shapes import OBJECT, shape_blobs
from .spectra import mean_spectra

Rows = NDArray[np.void]
Array = NDArray[Any]
STEP_LINES = 64  # lines taken at once, which bounds all scratch memory
DTYPES = (np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.float32))


class Objects(NamedTuple):
    rows: NDArray[np.void]  # of OBJECT
    spectra: NDArray[np.float32]  # (objects, bands)

    @classmethod
    def joined(cls, parts: Iterable["Objects"]) -> "Objects":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Segmenter:
    """It keeps each block until the objects on it have ended, so a caller must not write to a block again.

    `raw` asks for mean counts. Only saturation within `bands_read` leaves a pixel out.
    """

    def __init__(
        self,
        settings: Segmenting,
        correction: Correction,
        saturation: float | None = None,
        bands_read: slice = slice(None),
        raw: bool = False,
    ) -> None:
        self._settings, self._raw, self._saturation = settings, raw, np.float32(saturation or np.inf)
        self._shape = bands, pixels = correction.gain.shape
        if not all(0 <= band < bands for band in settings.background.bands):
            raise InputError(f"the background rule reads bands {settings.background.bands}, and the camera has {bands}")
        self.use_bands(bands_read)
        self._usual_area = float(settings.usual_area or np.inf)
        self.ring_lines = settings.max_lines + STEP_LINES + 1
        self._masks, self._addresses = (
            np.zeros((self.ring_lines, pixels), np.uint8),
            np.zeros(self.ring_lines, np.int64),
        )
        self._blobs, self._runs = np.zeros(pixels + 2, BLOB), np.zeros((pixels // 2 + 1, 3), np.int64)
        self._counts, self._ended = np.zeros(3, np.int64), np.empty(STEP_LINES * (pixels + 2), BLOB)
        self._held: deque[tuple[int, NDArray[Any]]] = deque()  # blocks, each with the number of the line after it
        self._like: NDArray[Any] = np.empty(0, np.uint16)
        self._none = Objects(np.empty(0, OBJECT), np.empty((0, bands), np.float32))
        self.next_line: int | None = None
        self.use_correction(correction)

    def use_bands(self, bands_read: slice) -> None:
        self._bands_read = bands_read.indices(self._shape[0])[:2]

    def use_correction(self, correction: Correction) -> None:
        """Folds it into the background rule, which then works on counts."""
        applied = correction.uncorrected() if self._raw else correction
        self._dark, self._gain = (np.pad(array, ((0, 0), (0, TILE))) for array in applied)
        bands, weights, threshold = self._settings.background
        gain, dark = correction.gain[list(bands)], correction.dark[list(bands)]
        own_weights = gain * np.array(weights, np.float32)[:, None]
        alive = (gain != 0).all(axis=0)
        live, dead = np.flatnonzero(alive), np.flatnonzero(~alive)
        if not live.size:
            raise InputError("in the bands that tell objects from the belt, the white is no brighter than the dark")
        nearest = live[np.interp(dead, live, np.arange(live.size)).round().astype(int)]
        thresholds = (threshold + (own_weights * dark).sum(axis=0)).astype(np.float32)
        self._marking = np.array(bands, np.int64), own_weights, thresholds, np.column_stack([dead, nearest])

    def push(self, lines: NDArray[Any], first_line: int | None = None) -> Objects:
        """Takes consecutive lines (lines, bands, pixels). Numbers skipped before them are lost lines."""
        if lines.shape[1:] != self._shape or (lines.dtype is not self._like.dtype and lines.dtype not in DTYPES):
            got = f"{lines.shape[1:]} in {lines.dtype}"
            raise InputError(f"expected lines of {self._shape} in uint8, uint16 or float32, and got {got}")
        if not lines.flags.carray:
            lines = lines.copy()
        first_line = (self.next_line or 0) if first_line is None else first_line
        if first_line == self.next_line and lines.dtype is self._like.dtype and 0 < len(lines) <= STEP_LINES:
            return self._step(lines, first_line, 0)
        found, status = [], Status.OK
        if len(lines) and (first_line != self.next_line or lines.dtype != self._like.dtype):
            status = Status.CUT if self.next_line is None else Status.GAP
            found.append(self.finish(status))
            self._like = np.empty(0, lines.dtype)
        for start in range(0, len(lines), STEP_LINES):
            found.append(self._step(lines[start : start + STEP_LINES], first_line + start, status.value * (start == 0)))
        return found[0] if len(found) == 1 else Objects.joined([self._none, *found])

    def finish(self, status: Status = Status.CUT) -> Objects:
        """Ends the stream here. What was still open comes out, marked."""
        blobs = self._blobs[: self._counts[0]]
        # A speck at a gap may be the tip of an object that the gap hid.
        blobs = blobs[blobs["area"] >= (1 if status == Status.GAP else self._settings.least_area)]
        blobs["status"] = np.maximum(blobs["status"], status)
        found = self._objects(blobs) if len(blobs) else self._none
        self._counts[:], self.next_line = 0, None
        self._held.clear()
        return found

    def warm_up(self) -> None:
        """Compiles the kernels for each type of pixel."""
        for dtype in DTYPES:
            self.push(np.zeros((1, *self._shape), dtype))
            self._objects(self._ended[:0])
            self.finish()

    def _step(self, lines: NDArray[Any], first_line: int, status: int) -> Objects:
        settings = self._settings
        found = Objects._make(
            _find_and_measure(
                lines, first_line, status, *self._marking, settings.least_area, settings.max_lines, self._masks,
                self._addresses, self._blobs, self._runs, self._counts, self._ended, self._usual_area, settings.trim,
                self._dark, self._gain, *self._bands_read, self._saturation,
            )
        )  # fmt: skip
        self.next_line = first_line + len(lines)
        self._held.append((self.next_line, lines))
        while self._held and self._held[0][0] <= self._counts[2]:
            self._held.popleft()
        return found

    def _objects(self, blobs: NDArray[np.void]) -> Objects:
        found = _measure(
            blobs, self._masks, self._addresses, self._like, self._usual_area, self._settings.trim,
            self._dark, self._gain, *self._bands_read, self._saturation,
        )  # fmt: skip
        return Objects(*found)


@njit(cache=True, nogil=True)
def _measure(
    blobs: Rows, masks: Array, addresses: Array, like: Array, usual_area: float, trim: int,
    dark: Array, gain: Array, first_band: int, stop_band: int, saturation: np.float32,
) -> tuple[Rows, Array]:  # fmt: skip
    rows, own_masks = shape_blobs(blobs, masks, usual_area, trim)
    spectra = np.empty((len(rows), gain.shape[0]), np.float32)
    if len(rows):
        mean_spectra(rows, own_masks, addresses, like, dark, gain, (first_band, stop_band), saturation, spectra)
    return rows, spectra


@njit(cache=True, nogil=True)
def _find_and_measure(
    lines: Array, first_line: int, status: int, bands: Array, weights: Array, thresholds: Array, stand_ins: Array,
    least_area: int, max_lines: int, masks: Array, addresses: Array, blobs: Rows, runs: Array, counts: Array,
    ended: Rows, usual_area: float, trim: int, dark: Array, gain: Array, first_band: int, stop_band: int,
    saturation: np.float32,
) -> tuple[Rows, Array]:  # fmt: skip
    """One call for a block, since each call from Python costs as much as a line of bare belt."""
    count = find_blobs(
        lines, first_line, status, bands, weights, thresholds, stand_ins, least_area, max_lines,
        masks, addresses, blobs, runs, counts, ended,
    )  # fmt: skip
    return _measure(
        ended[:count], masks, addresses, lines.ravel(), usual_area, trim, dark, gain, first_band, stop_band, saturation
    )
