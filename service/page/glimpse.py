"""A worker's latest spectra and camera lines. It keeps them only while a page keeps asking."""

import time
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.drivers.sensor import Descriptor

from ..control import Reply
from ..stages.grading import Graded
from ..stages.items import Items
from ..stages.worker import Worker

WATCH_S = 4
SPECTRA, MOST_BANDS = 16, 320
LINES, MOST_PIXELS, MOST_MARKS = 768, 512, 2000


class Glimpse:
    """All that is more than copying is left to the console."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._until_s = worker, 0.0
        self._forget()

    def answer(self, request: Reply) -> Reply:
        if self._worker.onlooker is None or self._plan is not self._worker.plan or self._is_stale():
            self._forget()
        self._worker.onlooker, self._until_s = self._see, time.monotonic() + WATCH_S
        if not (descriptor := self._descriptor):
            return {}
        grading = self._plan.grading
        return {
            "axis": descriptor.axis[:: self._band_step],
            "axis_unit": descriptor.axis_unit,
            "signal": grading.signal_of(descriptor),
            "grades": grading.rules.names,
            "spectra": b"".join(spectra.tobytes() for _, spectra in self._spectra),
            "spectra_grades": b"".join(grades.tobytes() for grades, _ in self._spectra),
            "belt": self._belt and self._belt.parts(),
        }

    def _is_stale(self) -> bool:
        return self._descriptor is not self._worker.descriptor

    def _forget(self) -> None:
        self._plan, self._descriptor = self._worker.plan, self._worker.descriptor
        self._band_step = -(-len(self._descriptor.axis) // MOST_BANDS) if self._descriptor else 1
        self._spectra: deque[tuple[NDArray[np.uint8], NDArray[np.float32]]] = deque(maxlen=SPECTRA)
        self._belt: _Belt | None = None

    def _see(self, scans: NDArray[np.void], values: NDArray[Any], blocks: list[Items], graded: list[Graded]) -> None:
        if time.monotonic() > self._until_s:
            self._worker.onlooker = None
            return
        if self._plan is not self._worker.plan or self._is_stale():
            self._forget()
        for (_, spectra), (rows, _) in zip([block for block in blocks if len(block.rows)], graded, strict=True):
            if spectra is not None:
                self._spectra.append((rows["grade"][-SPECTRA:], spectra[-SPECTRA:, :: self._band_step].copy()))
        if self._descriptor and self._descriptor.pixels:
            self._belt = self._belt or _Belt(self._descriptor, values.dtype)
            self._belt.add(scans, values, graded)


class _Belt:
    """One band of the latest lines, in a ring, and the items found on them."""

    def __init__(self, descriptor: Descriptor, dtype: np.dtype[Any]) -> None:
        self._step = -(-(descriptor.pixels or 1) // MOST_PIXELS)
        self._band, self._references = len(descriptor.axis) // 2, b""
        if (references := descriptor.references) is not None:
            references = references[..., :: self._step]
            self._band = int((references[1] - references[0]).sum(axis=1).argmax())  # the least noisy
            self._references = references[:, self._band].astype(np.float32).tobytes()
        self._at = descriptor.axis[self._band]
        self._counts = np.zeros((LINES, len(range(0, descriptor.pixels or 1, self._step))), dtype)
        self._numbers, self._stamps_ns = np.full(LINES, -1 - LINES, np.int64), np.zeros(LINES, np.int64)
        self._marks: deque[bytes] = deque(maxlen=LINES)

    def add(self, scans: NDArray[np.void], values: NDArray[Any], graded: list[Graded]) -> None:
        slots = scans["item"] % LINES
        self._counts[slots] = values[:, self._band, :: self._step]
        self._numbers[slots], self._stamps_ns[slots] = scans["item"], scans["stamp_ns"]
        self._marks.extend(block.rows[-MOST_MARKS:].tobytes() for block in graded)

    def parts(self) -> Reply:
        return {
            "band": self._at,
            "pixel_step": self._step,
            "dtype": self._counts.dtype.name,
            "counts": self._counts.tobytes(),
            "numbers": self._numbers.tobytes(),
            "stamps_ns": self._stamps_ns.tobytes(),
            "references": self._references,
            "items": b"".join(self._marks),
        }
