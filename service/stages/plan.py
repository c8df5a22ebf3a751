"""A program made ready to grade one sensor's spectra. Making it is slow, and swapping it in is not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.errors import InputError
from sortline.calibrations.predictor import Predictor
from sortline.calibrations.status import Status
from sortline.drivers.sensor import Descriptor

from ..linefile.line import Line
from .grading import Graded, Grading
from .program import Program
from .shadow import Shadow


class Plan:
    def __init__(self, line: Line, program: Program) -> None:
        self.program, self.grading = program, Grading(line, program)
        self.shadow = Shadow(line, program, self.grading) if program.shadow else None
        self.legend: dict[str, Any] = self.grading.legend | (self.shadow.legend if self.shadow else {})
        self.descriptor: Descriptor | None = None  # of the sensor that it is bound to
        self.unsuitable = self.shadow_unsuitable = ""  # why the calibrations cannot read that sensor
        self._predictors: list[Predictor] = []
        self._shadow_predictors: list[Predictor] = []

    def bind(self, descriptor: Descriptor) -> None:
        self.descriptor = descriptor
        self._predictors, self.unsuitable = _bound(self.grading, descriptor)
        if self.shadow:
            self._shadow_predictors, self.shadow_unsuitable = _bound(self.shadow.grading, descriptor)

    @property
    def bands_read(self) -> slice:
        """By the live calibrations alone: a fault in a band that only the shadow reads must change no grade."""
        assert self.descriptor
        spans = [predictor.bands_read for predictor in self._predictors] or [slice(0, len(self.descriptor.axis))]
        return slice(min(span.start for span in spans), max(span.stop for span in spans))

    def grade(self, rows: NDArray[np.void], spectra: NDArray[np.float32] | None, refusal: Status | None) -> Graded:
        own_rows = rows.copy() if self.shadow else rows
        refusal = refusal or (Status.UNSUITABLE if self.unsuitable else None)
        if refusal or spectra is None:
            live = self.grading.refuse(rows, refusal or Status.GAP)
        else:
            live = self.grading.grade(rows, spectra, self._predictors)
        if not self.shadow:
            return live
        if refusal or spectra is None or self.shadow_unsuitable:
            return self.shadow.beside(live, self.shadow.grading.refuse(own_rows, Status.UNSUITABLE))
        return self.shadow.beside(live, self.shadow.grading.grade(own_rows, spectra, self._shadow_predictors))


def _bound(grading: Grading, descriptor: Descriptor) -> tuple[list[Predictor], str]:
    try:
        predictors = grading.predictors(descriptor)
    except InputError as error:
        return [], str(error)
    for predictor in predictors:
        predictor(np.ones((1, len(descriptor.axis)), np.float32))  # so that the first item is not the one that waits
    return predictors, ""
