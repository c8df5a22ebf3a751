"""What the settings of devices share."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Positive = Annotated[float, Field(gt=0, le=1e9)]
NotNegative = Annotated[float, Field(ge=0, le=1e9)]
# A GenICam feature: "Name=value", or a command's "Name". They come in lists, as selectors repeat and order matters.
Feature = Annotated[str, Field(pattern=r"^\w+\s*(=[^\x00]*)?$", max_length=256)]
