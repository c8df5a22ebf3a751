"""ISO 12099's tests of bias, SEP and slope, and its rules for a control chart. An error is estimate minus lab value."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import stats

from ..wording import number

Array = NDArray[np.float64]
LEVEL = 0.05
WARNING_SEPS, ACTION_SEPS, RUN_LENGTH = 2, 3, 9


@dataclass(frozen=True)
class Finding:
    value: float
    low: float | None  # between these, chance explains the value
    high: float
    p: float

    @property
    def significant(self) -> bool:
        return self.p < LEVEL

    @property
    def expected(self) -> str:
        return f"up to {number(self.high)}" if self.low is None else f"{number(self.low)} to {number(self.high)}"


def bias_test(errors: Array) -> Finding:
    return _t_test(float(errors.mean()), 0, float(stats.sem(errors)), errors.size - 1)


def slope_test(measured: Array, estimated: Array) -> Finding | None:
    """Of the lab values on the estimates, against 1."""
    if np.ptp(estimated) == 0:
        return None
    line = stats.linregress(estimated, measured)
    return _t_test(float(line.slope), 1, float(np.nan_to_num(line.stderr)), measured.size - 2)


def sep_test(sep: float, samples: int, expected: float, expected_freedom: float) -> Finding:
    """Whether the SEP is larger than the calibration's own: a one-sided F test."""
    ratio = stats.f(samples - 1, expected_freedom)
    return Finding(
        sep, None, expected * float(np.sqrt(ratio.isf(LEVEL))), float(ratio.sf((sep / (expected + 1e-150)) ** 2))
    )


def alarms(errors: Array, sep: float) -> dict[str, list[int]]:
    """For each rule, the places in the run of samples at which it is broken."""

    def ends(flags: NDArray[np.bool_], among: int, least: int) -> NDArray[np.bool_]:
        return np.asarray(flags & (sliding_window_view(np.pad(flags, (among - 1, 0)), among).sum(axis=1) >= least))

    rules = {
        "beyond the action limit": np.abs(errors) > ACTION_SEPS * sep,
        "two of three beyond a warning limit": ends(np.abs(errors) > WARNING_SEPS * sep, 3, 2),
        "nine in a row on one side": ends(errors > 0, RUN_LENGTH, RUN_LENGTH)
        | ends(errors < 0, RUN_LENGTH, RUN_LENGTH),
    }
    return {rule: np.flatnonzero(broken).tolist() for rule, broken in rules.items() if broken.any()}


def _t_test(value: float, expected: float, standard_error: float, freedom: int) -> Finding:
    reach = float(stats.t.isf(LEVEL / 2, freedom)) * standard_error
    p = 2 * stats.t.sf(abs(value - expected) / (standard_error + 1e-150), freedom)
    return Finding(value, expected - reach, expected + reach, float(p))
