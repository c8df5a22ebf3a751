"""The spectral axis of a table, a sensor or a calibration."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

Unit = Literal["nm", "cm-1", "index"]
MIN_BANDS = 3
MAX_BANDS = 32_768


@dataclass(frozen=True, eq=False, init=False)
class Axis:
    """Band centres that strictly rise or strictly fall. With the unit `index` they only number the bands."""

    values: NDArray[np.float64]
    unit: Unit

    def __init__(self, values: ArrayLike, unit: Unit = "nm") -> None:
        centres = np.array(values, dtype=np.float64)
        if unit not in get_args(Unit):
            raise InputError(f"unknown axis unit {unit!r}: use one of {', '.join(get_args(Unit))}")
        if centres.ndim != 1 or not MIN_BANDS <= centres.size <= MAX_BANDS:
            raise InputError(f"an axis needs {MIN_BANDS} to {MAX_BANDS:,} bands, and this has {centres.size:,}")
        if not np.isfinite(centres).all() or (unit != "index" and centres.min() <= 0):
            raise InputError(f"an axis in {unit} needs finite values above zero")
        steps = np.diff(centres)
        if not ((steps > 0).all() or (steps < 0).all()):
            raise InputError("an axis must rise or fall throughout, with no band repeated")
        object.__setattr__(self, "values", centres)
        object.__setattr__(self, "unit", unit)

    def __len__(self) -> int:
        return self.values.size

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Axis) and self.unit == other.unit and np.array_equal(self.values, other.values)

    def __str__(self) -> str:
        span = f"{self.values.min():g} to {self.values.max():g}"
        return (
            f"{len(self)} bands, numbered {span}" if self.unit == "index" else f"{len(self)} bands, {span} {self.unit}"
        )
