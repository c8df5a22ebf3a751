"""The keys of a sensor's references in a line file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..settings import Feature, NotNegative, Positive, Settings

Kind = Literal["dark", "white"]
Share = Annotated[float, Field(gt=0, le=1)]


class Presenter(Settings):
    """How the machine itself shows the sensor dark or white, and takes it away again."""

    features: tuple[Feature, ...] = ()
    features_after: tuple[Feature, ...] = ()
    command: tuple[str, ...] = ()  # a program and its arguments
    command_after: tuple[str, ...] = ()
    every_s: Positive | None = None

    @model_validator(mode="after")
    def _presents(self) -> Self:
        if not (self.features or self.command):
            raise ValueError("give features or a command that present the reference")
        return self


class ReferenceSettings(Settings):
    warm_up_s: NotNegative = 600
    reference_scans: Annotated[int, Field(ge=2, le=10_000)] = 50
    settle_ms: NotNegative = 500  # for a shutter or tile to finish moving
    reference_timeout_s: Positive = 30
    dark_limit: Share = 0.25  # of saturation
    white_tolerance: Share = 0.1
    dark: Presenter | None = None
    white: Presenter | None = None
