"""An Ocean spectrometer's keys in a line file."""

from ipaddress import IPv4Address
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..settings import NotNegative, Positive, Settings


class OceanSettings(Settings):
    exposure_ms: Positive  # the integration time
    serial: Annotated[str, Field(min_length=1, max_length=64)] | None = None
    address: IPv4Address | None = None  # None for USB
    port: Annotated[int, Field(ge=1, le=65_535)] = 57_357
    model: Literal["HDX", "FX"] = "HDX"  # at that address
    trigger_mode: Annotated[int, Field(ge=0, le=254)] = 0  # as the model's manual numbers them; 0 runs free
    scans_per_item: Annotated[int, Field(ge=1, le=1024)] = 1
    item_gap_ms: Positive | None = None  # a longer pause between scans starts a new item
    stale_scans: Annotated[int, Field(ge=0, le=100)] = 3
    latency_ms: NotNegative = 0  # from the end of an exposure to the spectrum's arrival
    silence_ms: Positive = 150

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.trigger_mode and self.scans_per_item > 1 and self.item_gap_ms is None:
            raise ValueError(
                "several triggered scans an item need item_gap_ms: longer than the pause between one item's scans,"
                " and shorter than that between two items"
            )
        if self.item_gap_ms is not None and self.item_gap_ms <= self.exposure_ms:
            raise ValueError("item_gap_ms must be longer than exposure_ms")
        return self
