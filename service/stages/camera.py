"""Assembles a camera's lines into items, each with its place and size on the belt."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sortline.calibrations.imaging.correction import Correction
from sortline.calibrations.imaging.segmenter import STEP_LINES, Objects, Segmenter
from sortline.calibrations.imaging.settings import Segmenting
from sortline.calibrations.status import Status
from sortline.drivers.sensor import SCAN, Descriptor, ScanFlag

from ..linefile.sensors import CameraKeys
from ..wire import ITEM, BadMessageError
from .items import Items

Rows = NDArray[np.void]


class CameraAssembler:
    def __init__(
        self, descriptor: Descriptor, keys: CameraKeys, settings: Segmenting, lane: int, bands_read: slice, raw: bool
    ) -> None:
        self._descriptor, self._keys, self._lane = descriptor, keys, lane
        self._shape = len(descriptor.axis), descriptor.pixels or 0
        self._segmenter = Segmenter(
            settings, self._correction(descriptor.references), descriptor.saturation, bands_read, raw
        )
        self._scale_mm = keys.mm_per_line, keys.mm_per_pixel, float(keys.left_mm)  # an int would compile anew
        self._recent = np.zeros(self._segmenter.ring_lines, SCAN)
        self._hiding_lines = settings.least_area**0.5  # a gap this long could hide a whole object
        self._latest: tuple[int, int, float] | None = None  # the line, stamp and position of the latest line taken
        self._count, self._short_gap_mm = 0, 0.0

    def use_references(self, references: NDArray[Any] | None) -> None:
        self._segmenter.use_correction(self._correction(references))

    def use_bands(self, bands_read: slice) -> None:
        self._segmenter.use_bands(bands_read)

    def take_empty_cups(self) -> int:
        return 0

    def push(self, scans: Rows, values: NDArray[Any]) -> list[Items]:
        if values.shape[1:] != self._shape:
            raise BadMessageError("malformed", f"lines of shape {values.shape[1:]} from a camera of {self._shape}")
        found: list[Items] = []
        start, stop = _next_run(scans, 0)
        while start < stop:
            first: Any = scans.item(start)[:3]
            if self._latest and first[0] != self._latest[0] + 1:
                found += self._gap(self._latest, first)
            _remember(scans[start:stop], self._recent)
            found += self._items(self._segmenter.push(values[start:stop], first[0]))
            last: Any = scans.item(stop - 1)
            self._latest = last[:3]
            start, stop = _next_run(scans, stop) if stop < len(scans) else (0, 0)
        return found

    def shed(self, scans: Rows, values: NDArray[Any]) -> list[Items]:
        return []  # the next lines that are taken show these as a gap

    def flush(self, before_ns: int) -> list[Items]:
        overdue = self._latest and self._latest[1] < before_ns and self._segmenter.next_line is not None
        return self._items(self._segmenter.finish()) if overdue else []

    def warm_up(self) -> None:
        self._segmenter.warm_up()
        self.push(np.zeros(1, SCAN), np.zeros((1, *self._shape), np.uint16))
        _place(self._segmenter.finish().rows, self._recent, 0, 0, *self._scale_mm, np.zeros(0, ITEM))

    def _correction(self, references: NDArray[Any] | None) -> Correction:
        return Correction.of(references, *self._shape, self._descriptor.saturation)

    def _items(self, objects: Objects) -> list[Items]:
        if not len(objects.rows):
            return []
        rows = np.zeros(len(objects.rows), ITEM)
        _place(objects.rows, self._recent, self._count, self._lane, *self._scale_mm, rows)
        if self._short_gap_mm:  # the object's centre may lie in the gap, at either end of this piece
            rows["length_mm"][rows["status"] == Status.GAP] += 2 * self._short_gap_mm
        self._count += len(rows)
        return [Items(rows, objects.spectra)]

    def _gap(self, before: tuple[int, int, float], after: tuple[int, int, float]) -> list[Items]:
        """Marks what the gap cut. If it could hide a whole object, the unseen stretch of belt is an item too."""
        lines, keys = after[0] - before[0] - 1, self._keys
        self._short_gap_mm = lines * keys.mm_per_line if 0 < lines < self._hiding_lines else 0
        found = self._items(self._segmenter.finish(Status.GAP))
        self._segmenter.next_line = before[0] + 1  # so that it marks what starts at the gap's far side
        if lines >= self._hiding_lines:
            row = np.zeros(1, ITEM)
            row["item"], row["lane"], row["status"] = self._count, self._lane, Status.GAP
            row["stamp_ns"], row["scanned_ns"], row["position"] = (
                (before[1] + after[1]) // 2,
                after[1],
                (before[2] + after[2]) / 2,
            )
            row["length_mm"] = min(lines * keys.mm_per_line, 1e8)
            row["left_mm"], row["right_mm"] = keys.left_mm, keys.left_mm + self._shape[1] * keys.mm_per_pixel
            self._count += 1
            found.append(Items(row, None))
        return found


@njit(cache=True)
def _next_run(scans: Rows, start: int) -> tuple[int, int]:
    """The next consecutive, unspoiled lines, and no more than the segmenter takes at once."""
    while start < scans.size and not _usable(scans[start]):
        start += 1
    stop = min(start + 1, scans.size)
    while (
        stop < min(scans.size, start + STEP_LINES)
        and scans[stop]["item"] == scans[stop - 1]["item"] + 1
        and _usable(scans[stop])
    ):
        stop += 1
    return start, stop


@njit(cache=True)
def _usable(scan: np.void) -> bool:
    return bool(
        0 <= scan["item"] < 1 << 62 and 0 <= scan["stamp_ns"] < 1 << 62 and not scan["flags"] & ScanFlag.SPOILED.value
    )


@njit(cache=True)
def _remember(scans: Rows, recent: Rows) -> None:
    for scan in scans:
        recent[scan["item"] % recent.size] = scan


@njit(cache=True)
def _place(
    objects: Rows,
    recent: Rows,
    first_number: int,
    lane: int,
    mm_per_line: float,
    mm_per_pixel: float,
    left_mm: float,
    rows: Rows,
) -> None:
    for at, found in enumerate(objects):
        row, first, last = rows[at], recent[found["first"] % recent.size], recent[found["last"] % recent.size]
        row["item"], row["lane"], row["status"] = first_number + at, lane, found["status"]
        row["stamp_ns"], row["scanned_ns"] = (first["stamp_ns"] + last["stamp_ns"]) // 2, last["stamp_ns"]
        row["position"], row["length_mm"] = (
            (first["position"] + last["position"]) / 2,
            (found["last"] + 1 - found["first"]) * mm_per_line,
        )
        row["left_mm"], row["right_mm"] = (
            left_mm + found["left"] * mm_per_pixel,
            left_mm + (found["right"] + 1) * mm_per_pixel,
        )
