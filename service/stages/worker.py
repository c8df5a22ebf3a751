"""The worker's work: one sensor's scans in, graded items out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.errors import InputError
from sortline.calibrations.predictor import Predictor
from sortline.calibrations.status import Status
from sortline.drivers.actuator import NEVER_NS
from sortline.drivers.sensor import SCAN, Descriptor

from ..linefile.line import Line
from .cups import CupAssembler, Items
from .grading import Graded, Grading

SHED_SHARE = 0.5  # of the time to the nearest gate. Shedding any later would leave every item just too late
LEAST_SHED_AGE_MS = 10


class Worker:
    """Times are on the clock of the scans. Pass None where this host does not have that clock."""

    def __init__(self, line: Line, sensor: str) -> None:
        self._line, self._sensor, self._keys = line, sensor, line.sensors[sensor]
        self.grading = Grading(line, sensor)
        nearest_ms = min(line.time_to_decide_ms(sensor, outlet) for outlet in line.outlets)
        self._shed_age_ns = int(1e6 * max(SHED_SHARE * nearest_ms, LEAST_SHED_AGE_MS))
        self._descriptor: Descriptor | None = None
        self._assembler: CupAssembler | None = None
        self._predictors: list[Predictor] = []
        self._unsuitable = ""
        self._stale_ns = NEVER_NS
        self._warm_up()

    def describe(self, descriptor: Descriptor, same_run: bool = False) -> Graded | None:
        """Returns the items that the change cut short."""
        if descriptor.lanes != self._keys.lanes:
            raise InputError(f"the sensor has {descriptor.lanes} lanes, and the line file says {self._keys.lanes}")
        old, self._descriptor = self._descriptor, descriptor
        taken_ns = None if descriptor.references is None else descriptor.references_ns
        self._stale_ns = NEVER_NS if taken_ns is None else taken_ns + int(1e9 * self._keys.max_reference_age_s)
        if same_run and old and self._assembler and _but_for_references(old) == _but_for_references(descriptor):
            self._assembler.use_references(descriptor.references)
            return None
        cut_short = self.flush(None)
        try:
            self._predictors, self._unsuitable = self.grading.predictors(descriptor), ""
        except InputError as error:
            self._predictors, self._unsuitable = [], str(error)
        spans = [predictor.bands_read for predictor in self._predictors] or [slice(0, len(descriptor.axis))]
        bands_read = slice(min(span.start for span in spans), max(span.stop for span in spans))
        first_lane = self._line.lanes[self._sensor].start
        self._assembler = CupAssembler(descriptor, self._keys, first_lane, bands_read, self.grading.takes_counts)
        return cut_short

    def push(self, scans: NDArray[np.void], values: NDArray[Any], now_ns: int | None) -> Graded | None:
        assert self._assembler is not None, "a descriptor comes first"
        rows, spectra = self._assembler.push(scans, values)
        if not len(rows):
            return None
        if self._unsuitable:
            return self.grading.refuse(rows, Status.UNSUITABLE)
        latest_ns = scans.item(-1)[1]
        if now_ns is not None and now_ns - latest_ns > self._shed_age_ns:
            return self.grading.refuse(rows, Status.TOO_OLD)
        if latest_ns > self._stale_ns:
            rows["status"][(rows["status"] == Status.OK) & (rows["scanned_ns"] > self._stale_ns)] = (
                Status.STALE_REFERENCE
            )
        return self.grading.grade(rows, spectra, self._predictors)

    def flush(self, now_ns: int | None) -> Graded | None:
        """Gives up on items whose remaining scans are overdue, or with None on all unfinished ones."""
        before_ns = NEVER_NS if now_ns is None else now_ns - self._shed_age_ns - int(1e6 * self._keys.scan_interval_ms)
        items: Items | None = self._assembler.flush(before_ns) if self._assembler else None
        return self.grading.refuse(items.rows, Status.GAP) if items and len(items.rows) else None

    def problem(self, now_ns: int | None) -> str:
        if self._descriptor is None:
            return "the driver has not described its sensor"
        if now_ns is not None and now_ns > self._stale_ns:
            return "the dark and white references are too old: take them again"
        return self._unsuitable

    def take_empty_cups(self) -> int:
        return self._assembler.take_empty_cups() if self._assembler else 0

    def _warm_up(self) -> None:
        """Compiles every kernel, so that the first item is not the one that waits. Loading did the calibrations'."""
        descriptor = Descriptor(axis=(1, 2, 3), axis_unit="nm", signal=None, live=False)
        assembler = CupAssembler(descriptor, self._keys, 1, slice(0, 3), raw=False)
        assembler.flush(0)
        self.grading.refuse(assembler.push(np.zeros(1, SCAN), np.zeros((1, 3), np.float32)).rows, Status.GAP)


def _but_for_references(descriptor: Descriptor) -> tuple[object, ...]:
    return descriptor.model_dump(exclude={"references_ns"}), descriptor.references is None
