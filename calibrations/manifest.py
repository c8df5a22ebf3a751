"""What a calibration says about itself: the JSON part of its file."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from .axis import Unit
from .matching import Signal

FORMAT_VERSION = 1
MAX_TRAITS = 32


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Trait(_Part):
    name: str
    unit: str = ""
    classes: tuple[str, ...] = ()  # empty for a quantity
    method: str  # as it was asked for
    model: str  # what the method settled on, in words
    samples: int
    half_interval: float | None = None  # of a quantity's 90 % interval; None if its error is unknown
    tolerance: Annotated[float, Field(ge=0)]  # how far the exported model may be from the trained one
    figures: dict[str, JsonValue]


class Limits(_Part):
    t2: float
    q: float


class ViewEntry(_Part):
    steps: Annotated[tuple[str, ...], Field(max_length=64)]
    limits: Limits | None


class Manifest(_Part):
    format_version: int
    traits: Annotated[tuple[Trait, ...], Field(min_length=1, max_length=MAX_TRAITS)]
    axis: tuple[float, ...]
    axis_unit: Unit
    signal: Signal | None
    precision: Literal["float32", "float64"]
    views: Annotated[tuple[ViewEntry, ...], Field(min_length=1, max_length=256)]
    provenance: dict[str, JsonValue]
