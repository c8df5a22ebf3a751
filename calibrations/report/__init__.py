"""Self-contained HTML reports. No line process imports this."""

from .of_calibration import calibration_report
from .of_validation import validation_report
from .page import refuse_to_overwrite, save

__all__ = ["calibration_report", "refuse_to_overwrite", "save", "validation_report"]
