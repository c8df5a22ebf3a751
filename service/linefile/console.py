"""The `[console]` table."""

from typing import Annotated

from pydantic import Field

from .keys import Address, Keys

Days = Annotated[float, Field(gt=0, le=36_500)]


class ConsoleKeys(Keys):
    address: str = "127.0.0.1"  # of the page
    port: Address = 8470  # if not given and taken, or 0, the system chooses
    names: list[str] = Field(default_factory=list)  # that a browser may know the page by, beside localhost
    keep_days: Days = 365  # each item. Pack-outs, changes and lab samples stay for good
    max_gb: Annotated[float, Field(ge=0.001)] | None = None  # past this, the oldest spectra and then items go early
    keep_spectra: bool = False
    spectra_days: Days = 7
