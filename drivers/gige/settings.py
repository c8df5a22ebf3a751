"""A GigE Vision camera's keys in a line file."""

from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from ..settings import Feature, NotNegative, Positive, Settings


class GigeSettings(Settings):
    address: IPv4Address
    exposure_ms: Positive | None = None  # None keeps the camera's own, as for the rate
    lines_per_s: Positive | None = None
    encoder_trigger: Annotated[str, Field(pattern=r"^\w+$")] | None = None  # the input that it drives, such as Line0
    wavelengths: Path | None = None
    bands_nm: tuple[tuple[Positive, Positive], ...] = ()  # the regions to keep; by default, all
    features: tuple[Feature, ...] = ()
    saturation: Positive | None = None  # by default, the pixel format's full scale
    packet_bytes: Annotated[int, Field(ge=576, le=16_000)] | None = None
    latency_ms: NotNegative = 0  # from the end of an exposure to its first packet
    silence_ms: Positive = 150

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.encoder_trigger and self.lines_per_s:
            raise ValueError("with encoder_trigger the belt sets the rate: remove lines_per_s")
        if self.exposure_ms and self.lines_per_s and self.exposure_ms * self.lines_per_s > 1000:
            raise ValueError(f"exposure_ms is longer than a line, which lasts {1000 / self.lines_per_s:.3g} ms")
        if self.bands_nm and not self.wavelengths:
            raise ValueError("bands_nm needs a wavelengths file")
        return self
