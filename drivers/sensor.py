"""What a sensor gives: a descriptor, then blocks of scans."""

from dataclasses import dataclass
from enum import IntFlag
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

# A row for each scan. The array beside the rows holds a spectrum for each.
SCAN = np.dtype(
    [
        ("item", "<i8"),  # the cup or trigger, counted without skipping on each lane
        ("stamp_ns", "<i8"),  # the middle of the exposure, on the driver's monotonic clock
        ("position", "<f8"),  # encoder counts at that moment, or NaN where only time tells the position
        ("lane", "<u2"),  # of this sensor, from 0
        ("scan", "<u2"),  # of this item, from 0
        ("flags", "<u4"),
    ]
)


class ScanFlag(IntFlag):
    SPOILED = 1  # the device reported it damaged
    EMPTY = 2  # a photo-eye saw nothing in the cup


@dataclass(frozen=True, eq=False)
class Descriptor:
    axis: NDArray[np.float64]
    axis_unit: Literal["nm", "cm-1", "index"]
    signal: Literal["counts", "reflectance", "absorbance"] | None  # None only for a replay
    live: bool  # False for a replay, which a calibration of unknown signal kind may read
    lanes: int = 1
    scans_per_item: int = 1
    exposure_ms: float | None = None
    saturation: float | None = None  # a reading of this or more is clipped
    references: NDArray[np.float32] | None = None  # (2, lanes, bands): dark and white counts
    references_ns: int | None = None  # when they were taken, on the clock of the scans


class Scans(NamedTuple):
    rows: NDArray[np.void]  # (scans,) of SCAN
    values: NDArray[Any]  # (scans, bands) of uint8, uint16 or float32


class Sensor(Protocol):
    def read(self, timeout_s: float) -> Descriptor | Scans | None:
        """What is ready now, or comes within the timeout. The arrays are the caller's, and are never reused.

        A descriptor comes first, and again whenever it changes. Raises OSError if the device is lost, after which
        the caller may try again, and EOFError when a finite source has ended.
        """

    def close(self) -> None: ...
