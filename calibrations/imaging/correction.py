"""Dark and white correction for each element of a camera's sensor."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

DEAD_SHARE = 0.1  # of the band's usual response


class Correction(NamedTuple):
    """Reflectance is (counts - dark) * gain, both (bands, pixels). A dead element has a gain of 0."""

    dark: NDArray[np.float32]
    gain: NDArray[np.float32]

    @classmethod
    def of(
        cls, references: NDArray[Any] | None, bands: int, pixels: int, saturation: float | None = None
    ) -> "Correction":
        """Without references, values pass as they are."""
        if references is None:
            return cls(np.zeros((bands, pixels), np.float32), np.ones((bands, pixels), np.float32))
        dark, white = np.nan_to_num(references.astype(np.float32), nan=0, posinf=0, neginf=0)
        span = white - dark
        live = (
            (span > 0) & (span > DEAD_SHARE * np.median(span, axis=1, keepdims=True)) & (white < (saturation or np.inf))
        )
        return cls(dark, np.divide(1, span, out=np.zeros_like(span), where=live))

    def uncorrected(self) -> "Correction":
        """Leaves out the same dead elements, and keeps the rest as counts."""
        return Correction(np.zeros_like(self.dark), (self.gain != 0).astype(np.float32))
