"""A candidate's estimates beside the live ones. It decides nothing."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.status import Status

from ..linefile.line import Line
from ..wire import NO_GRADE
from .grading import Graded, Grading
from .program import Program

SUFFIX = " (shadow)"


class Shadow:
    """Its estimates and its grade travel as further traits, so that clients and the ledger keep them."""

    def __init__(self, line: Line, program: Program, live: Grading) -> None:
        self.grading = Grading(line, replace(program, calibrations=program.shadow or ()))
        own, names = self.grading.legend, live.legend["traits"]
        classes = {name + SUFFIX: labels for name, labels in (own["classes"] | {"grade": own["grades"]}).items()}
        self.legend = {
            "traits": [*names, *(name + SUFFIX for name in (*own["traits"], "grade"))],
            "classes": live.legend["classes"] | classes,
            "shadow": own["calibrations"],
        }
        self._shared = [name for name in own["traits"] if name in names and name not in own["classes"]]
        self._columns = [names.index(name) for name in self._shared], [own["traits"].index(n) for n in self._shared]
        self._counts = np.zeros(4, np.int64)  # items; outliers of the live one; of the candidate; the same grade
        self._sums = np.zeros((3, len(self._shared)))  # of 1, the difference and its square

    def beside(self, live: Graded, own: Graded) -> Graded:
        grades, statuses = own.rows["grade"], (live.rows["status"], own.rows["status"])
        outliers = [np.count_nonzero(status == Status.OUTLIER) for status in statuses]
        self._counts += np.array([len(grades), *outliers, np.count_nonzero(grades == live.rows["grade"])])
        differences = own.results[:, self._columns[1], 0] - live.results[:, self._columns[0], 0]
        known = np.isfinite(differences)
        differences = np.where(known, differences, 0)
        self._sums += known.sum(axis=0), differences.sum(axis=0), (differences**2).sum(axis=0)
        grade: NDArray[np.float32] = np.where(grades == NO_GRADE, np.nan, grades).astype(np.float32)
        return Graded(live.rows, np.hstack([live.results, own.results, np.tile(grade[:, None, None], 2)]))

    def comparison(self) -> dict[str, Any]:
        items, shares = int(self._counts[0]), (self._counts[1:] / max(self._counts[0], 1)).tolist()
        means = (self._sums[1:] / np.maximum(self._sums[0], 1)).T.tolist()
        return {
            "items": items,
            **dict(zip(("live_outlier_share", "outlier_share", "same_grade_share"), shares, strict=True)),
            "differences": {
                name: {"mean": mean, "rms": square**0.5}
                for name, (mean, square) in zip(self._shared, means, strict=True)
            },
        }
