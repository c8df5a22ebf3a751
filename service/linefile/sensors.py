"""The `[sensors.NAME]` tables."""

from typing import Annotated, Literal

from pydantic import Field

from .keys import File, Keys, Positive

Share = Annotated[float, Field(ge=0, le=1)]


class SensorKeys(Keys):
    lanes: Annotated[int, Field(ge=1, le=1024)] = 1
    offset_mm: float = 0  # along the belt, from where outlets' distances are measured
    calibrations: Annotated[list[File], Field(min_length=1)] | None = None  # instead of the line's
    max_reference_age_s: Positive = 8 * 3600


class PointKeys(SensorKeys):
    scans_per_item: Annotated[int, Field(ge=1, le=1024)] = 1
    scan_interval_ms: Positive = 5
    dark_below: Share = 0.01  # mean reflectance
    empty_below: Share = 0


class SimulatorKeys(PointKeys):
    kind: Literal["simulator"]
    bands: Annotated[int, Field(ge=16, le=8192)] = 256
    seed: Annotated[int, Field(ge=0)] = 1
    empty_share: Annotated[float, Field(ge=0, le=0.99)] = 0.1
    empty_below: Share = 0.1
    items: Annotated[int, Field(ge=1)] | None = None


class ReplayKeys(PointKeys):
    kind: Literal["replay"]
    table: File
    signal: Literal["counts", "reflectance", "absorbance"] | None = None
    items: Annotated[int, Field(ge=1)] | None = None  # by default, each row once


AnySensor = Annotated[SimulatorKeys | ReplayKeys, Field(discriminator="kind")]
