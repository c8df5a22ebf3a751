"""What a validation found, and what to do about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..calibration import Calibration
from ..evidence import HeldOut
from ..manifest import Trait
from ..training.folds import group_means
from ..wording import number
from .offers import Offer
from .significance import Finding

ADVISED_SAMPLES = 20
MANY_DISTRUSTED = 0.15  # five times what the outlier limits are set to reject
GROWN_ERROR = 1.1
ERRS_MORE = "The calibration does worse here than it claims."
UNFAMILIAR = "The samples or the instrument have changed: too many spectra are outliers."
RECALIBRATE = "Calibrate again with this table beside the old."


@dataclass(frozen=True)
class TraitValidation:
    trait: Trait
    held_out: HeldOut  # the rows that were judged; their groups count from 0 in the table's order
    places: tuple[str, ...]  # of each group's first row
    distrusted: int  # rows with a lab value that the line would not have graded
    figures: dict[str, Any]
    findings: dict[str, Finding]  # bias, sep and slope; for classes, error_rate
    chart_sep: float | None = None  # what the control chart's limits are multiples of
    alarms: Mapping[str, list[int]] | None = None  # by rule, the groups at which it is broken
    offer: Offer | None = None

    @property
    def means(self) -> NDArray[np.float64]:
        return sample_means(self.held_out)

    @property
    def outcome(self) -> Literal["holds", "correctable", "worse", "unknown"]:
        if self._is_unfamiliar or self._errs_more:
            return "worse"
        return "correctable" if self.offer else "holds" if self.trait.quoted_figures else "unknown"

    @property
    def advice(self) -> list[str]:
        """A headline, and then sentences."""
        lines = {
            "holds": ["The calibration holds.", "No test finds a change that matters, so no correction is offered."],
            "correctable": ["The calibration has drifted, and can be corrected."],
            "worse": [ERRS_MORE if self._errs_more else UNFAMILIAR, RECALIBRATE],
            "unknown": ["The calibration claims no error to compare with.", "Import it again with this table."],
        }[self.outcome]
        if offer := self.offer:
            change = f"{'add' if offer.intercept > 0 else 'subtract'} {number(abs(offer.intercept), 4)}"
            how = change if offer.kind == "bias" else f"multiply by {offer.slope:.4g} and {change}"
            lines.append(
                f"The tests support a {offer.kind} correction: {how}. On samples left out, "
                f"it takes the RMSE from {number(self.figures['rmse'])} to {number(offer.rmse)}."
            )
        if self.distrusted:
            lines.append(f"Rows left out as outliers or spoiled, as on a line: {self.distrusted}.")
        if len(self.places) < ADVISED_SAMPLES:
            lines.append(f"With fewer than {ADVISED_SAMPLES} samples the tests find only large changes.")
        return lines

    @property
    def _errs_more(self) -> bool:
        failed = {name for name, finding in self.findings.items() if finding.significant}
        has_grown = self.figures.get("rmse", 0) > GROWN_ERROR * self.trait.quoted_figures.get("rmse", np.inf)
        return bool(failed & {"sep", "error_rate"} or (failed and has_grown and not self.offer))

    @property
    def _is_unfamiliar(self) -> bool:
        return self.distrusted > max(3, MANY_DISTRUSTED * (self.distrusted + self.held_out.measured.size))


@dataclass(frozen=True)
class Validation:
    calibration: Calibration
    source: str
    traits: tuple[TraitValidation, ...]
    trained_on: int  # rows left out because the calibration is known to have learnt from them


def sample_means(held_out: HeldOut) -> NDArray[np.float64]:
    """(2, samples): each sample's lab value and mean estimate."""
    return group_means(np.column_stack(held_out[:2]), held_out.groups.astype(np.intp)).T
