"""What a sensor gives: a descriptor, then blocks of scans."""

from enum import IntFlag
from typing import Annotated, Any, Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, model_validator

# A row for each scan: a spectrum of a point sensor, or a line of a camera.
SCAN = np.dtype(
    [
        ("item", "<i8"),  # the cup, trigger or camera line, on each lane. A number skipped is one lost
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


class Descriptor(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    axis: Annotated[tuple[float, ...], Field(min_length=3, max_length=32_768)]
    axis_unit: Literal["nm", "cm-1", "index"]
    signal: Literal["counts", "reflectance", "absorbance"] | None  # None only for a replay
    live: bool  # False for a replay, which a calibration of unknown signal kind may read
    lanes: Annotated[int, Field(ge=1, le=1024)] = 1
    scans_per_item: Annotated[int, Field(ge=1, le=1024)] = 1
    pixels: Annotated[int, Field(ge=1, le=16_384)] | None = None  # across the belt, for a camera
    exposure_ms: float | None = None
    saturation: float | None = None  # a reading of this or more is clipped
    # Dark and white counts: (2, lanes, bands), or for a camera (2, bands, pixels).
    references: InstanceOf[np.ndarray] | None = Field(default=None, exclude=True)
    references_ns: Annotated[int, Field(ge=0, lt=2**62)] | None = None  # when they were taken, on the scans' clock

    @model_validator(mode="after")
    def _references_fit(self) -> Self:
        shape = (2, len(self.axis), self.pixels) if self.pixels else (2, self.lanes, len(self.axis))
        if self.references is not None and (self.references.shape != shape or self.signal != "counts"):
            raise ValueError(f"references must be counts of shape {shape}, and have shape {self.references.shape}")
        return self

    def parts(self) -> tuple[dict[str, Any], NDArray[np.float32]]:
        """Plain fields, and the references as an array that may be empty."""
        return self.model_dump(), np.ascontiguousarray(() if self.references is None else self.references, np.float32)

    @classmethod
    def from_parts(cls, fields: dict[str, Any], references: NDArray[Any]) -> Self:
        return cls.model_validate(fields | {"references": references if references.size else None})


class Scans(NamedTuple):
    rows: NDArray[np.void]  # (scans,) of SCAN
    values: NDArray[Any]  # (scans, bands), or for a camera (lines, bands, pixels), of uint8, uint16 or float32


class Sensor(Protocol):
    def read(self, timeout_s: float) -> Descriptor | Scans | None:
        """What is ready now, or comes within the timeout. The arrays are the caller's, and are never reused.

        A descriptor comes first, and again whenever it changes. Raises OSError if the device is lost, after which
        the caller may try again, and EOFError when a finite source has ended.
        """

    def close(self) -> None: ...
