"""Words and numbers that the command line and the reports share."""

import numpy as np

STAGES = {
    "transfer": "expected after the transfer",
    "correction": "after the correction",
    "cross_validation": "cross-validated",
    "cross_validation_of_group_means": "averaged over each group's scans",
    "prediction": "on the prediction set",
}
FINDINGS = {"bias": "Bias", "sep": "SEP", "slope": "Slope", "error_rate": "Error rate"}


def score(value: float) -> str:
    """Rounded down, or 2.499 would read as 2.50 and yet miss a bar of 2.5."""
    return f"{(value * 100 + 1e-9) // 1 / 100:.2f}"


def number(value: float, digits: int = 3) -> str:
    """To a few significant digits, with no exponent, and with every digit before the point."""
    if abs(value) >= 10**digits:
        return f"{value:,.0f}"
    return np.format_float_positional(value, digits, unique=False, fractional=False, trim="-")
