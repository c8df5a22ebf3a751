"""The `[sensors.NAME]` tables."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from sortline.drivers.gige.settings import GigeSettings
from sortline.drivers.ocean.settings import OceanSettings
from sortline.drivers.references.settings import ReferenceSettings
from sortline.drivers.sensor import Descriptor
from sortline.drivers.settings import Positive

from .keys import File, Host, Keys

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]


class SegmentingKeys(Keys):
    """What is not given is learned from a sample scan."""

    band: float | None = None
    over: float | None = None  # divides the band by this one
    above: float | None = None  # objects are where it is above this,
    below: float | None = None  # or below this
    area_px: Positive | None = None  # of a usual object
    dust_px: Count | None = None  # anything smaller is ignored
    trim_px: Annotated[int, Field(ge=0, le=100)] = 0

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.band is None and (self.over, self.above, self.below) != (None, None, None):
            raise ValueError("over, above and below need a band")
        if self.above is not None and self.below is not None:
            raise ValueError("give above or below, not both")
        return self


class CameraKeys(SegmentingKeys):
    mm_per_line: Annotated[float, Field(ge=0.001, le=100)]
    mm_per_pixel: Annotated[float, Field(ge=0.001, le=100)]
    left_mm: float = 0  # across the belt, of the first pixel's outer edge
    longest_mm: Positive = 30  # a longer object is marked as cut
    dim_below: Share = 0.7  # of the belt's brightness in the sample, which shows a failing lamp
    sample: File | None = None  # an ENVI cube or a recording


class SensorKeys(Keys):
    lanes: Annotated[int, Field(ge=1, le=1024)] = 1
    offset_mm: float = 0  # along the belt, from where outlets' distances are measured
    calibrations: Annotated[list[File], Field(min_length=1)] | None = None  # instead of the line's
    driver_host: Host | None = None
    worker_host: Host | None = None  # by default, the driver's
    max_reference_age_s: Positive = 8 * 3600
    camera: CameraKeys | None = None
    scans_per_item: Annotated[int, Field(ge=1, le=1024)] = 1
    scan_interval_ms: Positive = 5
    dark_below: Share = 0.01  # mean reflectance
    empty_below: Share = 0
    scans_empty_belt: bool = False  # so that a moving belt without scans is a fault

    @model_validator(mode="after")
    def _one_lane(self) -> Self:
        if self.camera and (self.lanes, self.scans_per_item) != (1, 1):
            raise ValueError("a camera has one lane and no scans_per_item")
        return self

    def mismatch(self, descriptor: Descriptor) -> str | None:
        if descriptor.lanes != self.lanes:
            return f"the sensor has {descriptor.lanes} lanes, and the line file says {self.lanes}"
        if bool(descriptor.pixels) != bool(self.camera):
            return "a camera, and only a camera, needs a camera table in the line file"
        return None


class SimulatorKeys(SensorKeys):
    kind: Literal["simulator"]
    camera: None = None
    bands: Annotated[int, Field(ge=16, le=8192)] = 256
    seed: Annotated[int, Field(ge=0)] = 1
    empty_share: Annotated[float, Field(ge=0, le=0.99)] = 0.1
    empty_below: Share = 0.1
    items: Count | None = None


class SeedSimulatorKeys(SensorKeys):
    kind: Literal["seed-simulator"]
    camera: CameraKeys
    pixels: Annotated[int, Field(ge=64, le=4096)] = 640
    bands: Annotated[int, Field(ge=16, le=1024)] = 224
    seed: Annotated[int, Field(ge=0)] = 1
    coverage: Annotated[float, Field(gt=0, le=0.4)] = 0.08
    items: Count | None = None


class ReplayKeys(SensorKeys):
    kind: Literal["replay"]
    camera: None = None
    table: File
    signal: Literal["counts", "reflectance", "absorbance"] | None = None
    items: Count | None = None  # by default, each row once


class CubeKeys(SensorKeys):
    kind: Literal["cube"]
    camera: CameraKeys
    cube: File
    dark: File | None = None
    white: File | None = None
    lines: Count | None = None  # by default, each line once


class RecordingKeys(SensorKeys):
    kind: Literal["recording"]
    recording: File


class ExternalKeys(SensorKeys):
    """Another program is the driver."""

    kind: Literal["external"]
    scans_empty_belt: bool = True


class LiveKeys(SensorKeys):
    scans_empty_belt: bool = True
    references: ReferenceSettings = ReferenceSettings()


class GigeKeys(LiveKeys, GigeSettings):
    kind: Literal["gige"]
    camera: CameraKeys
    wavelengths: File | None = None


class OceanKeys(LiveKeys, OceanSettings):
    kind: Literal["ocean"]
    camera: None = None
    lanes: Literal[1] = 1
    trigger_mode: Annotated[int, Field(ge=0, le=254)]  # no default: running free, every scan would be an item


class SensorPluginKeys(LiveKeys):
    kind: Literal["plugin"]
    plugin: str
    options: dict[str, Any] = Field(default_factory=dict)


AnySensor = Annotated[
    SimulatorKeys
    | SeedSimulatorKeys
    | ReplayKeys
    | CubeKeys
    | RecordingKeys
    | ExternalKeys
    | GigeKeys
    | OceanKeys
    | SensorPluginKeys,
    Field(discriminator="kind"),
]
