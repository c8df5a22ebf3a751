"""What the worker needs of an assembler, which turns a sensor's scans into items."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class Items(NamedTuple):
    rows: NDArray[np.void]  # of ITEM
    spectra: NDArray[np.float32] | None  # (items, bands), or None where every row already has a reason for no grade


class Assembler(Protocol):
    def use_references(self, references: NDArray[Any] | None) -> None: ...

    def use_bands(self, bands_read: slice) -> None:
        """Only a fault within these bands spoils an item."""

    def push(self, scans: NDArray[np.void], values: NDArray[Any]) -> list[Items]:
        """The items that these scans finish."""

    def shed(self, scans: NDArray[np.void], values: NDArray[Any]) -> list[Items]:
        """As `push`, for scans too old to grade, so it may save what work it can."""

    def flush(self, before_ns: int) -> list[Items]:
        """Gives up on the items whose latest scan is older than this."""

    def take_empty_cups(self) -> int: ...
